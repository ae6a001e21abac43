// @ts-check
// The panel beside the grid shows what is selected, or else what needs attention.

/** @import {Route} from '../route.js' */
/** @import {Fleet} from '../types.js' */

import { h } from '../dom.js';
import { hrefOf } from '../route.js';
import { attention } from './attention.js';
import { cellDetails } from './cell.js';
import { clusterDetails } from './cluster.js';
import { title } from './parts.js';
import { policyDetails } from './policy.js';

/**
 * @param {Fleet} fleet
 * @param {Route} at
 */
export function panel(fleet, at) {
  const selected = Boolean(at.cluster || at.policy);
  // A link in the panel is replaced by what it leads to, so the panel takes the focus.
  /** @param {MouseEvent} event */
  const click = (event) => {
    if (/** @type {Element} */ (event.target).closest('a')) document.getElementById('panel')?.focus();
  };
  return h('aside', { id: 'panel', class: selected ? 'card selected' : 'card', tabindex: -1, 'aria-labelledby': 'panel-title', on: { click } },
    h('div', { key: `${at.cluster} ${at.policy}` },
      selected && h('a', { class: 'tool close', href: hrefOf(), 'aria-label': 'Close', title: 'Close (Esc)' }),
      selected ? details(fleet, at) : attention(fleet)));
}

/**
 * @param {Fleet} fleet
 * @param {Route} at
 */
function details(fleet, at) {
  const row = fleet.clusters.findIndex(({ name }) => name === at.cluster);
  const policy = fleet.policies.find(({ id }) => id === at.policy);
  const gone = (row < 0 && at.cluster) || (!policy && at.policy);
  if (gone) return [title('Not found', gone), h('p', {}, 'The hub has nothing by this name, or no longer.')];
  if (!policy) return clusterDetails(fleet, row);
  return row < 0 ? policyDetails(fleet, policy) : cellDetails(fleet.clusters[row], policy, row);
}
