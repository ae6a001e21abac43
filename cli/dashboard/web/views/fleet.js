// @ts-check
// The grid, with its filters and its panel.

/** @import {Route} from '../route.js' */
/** @import {Slice} from '../search.js' */
/** @import {Fleet} from '../types.js' */

import { joinCommand } from '../commands.js';
import { h } from '../dom.js';
import { count, number } from '../format.js';
import { grid } from '../grid/grid.js';
import { panel } from '../panel/panel.js';
import { command, empty, heading, noMatch, unreadable } from '../parts.js';
import { hrefWith } from '../route.js';
import { sliceOf } from '../search.js';
import { meaning, states } from '../state.js';

/**
 * @param {Fleet} fleet
 * @param {Route} at
 */
export function fleetView(fleet, at) {
  const { clusters, policies, health } = fleet;
  const slice = sliceOf(fleet, at.q, at.only);
  const offline = clusters.filter((cluster) => cluster.offline).length;
  const facts = [
    part(slice.rows.length, clusters.length, 'cluster', 'clusters'),
    part(slice.columns.length, policies.length, 'policy', 'policies'),
    offline > 0 && `${number(offline)} offline`,
  ];

  let content;
  if (health.missing?.includes('Spoke')) {
    content = unreadable('Spoke');
  } else if (clusters.length === 0 && health.shell.tenant) {
    content = empty('No cluster is granted to your namespace', "Ask the hub's administrator for a ClusterGrant.");
  } else if (clusters.length === 0) {
    content = empty('No cluster has joined yet', 'A cluster shows here as soon as it enrols. To join one:', command(joinCommand()));
  } else {
    content = slice.rows.length === 0 ? noMatch() : grid(clusters, slice, at);
  }
  const isBlank = clusters.length === 0 && policies.length === 0;
  return [
    h('div', { key: 'summary', class: 'summary' }, heading('Fleet', facts.filter(Boolean).join(' · ')), !isBlank && filters(slice, at)),
    h('div', { key: 'split', class: 'split' }, content, !isBlank && panel(fleet, at)),
  ];
}

/** @type {(shown: number, all: number, one: string, many: string) => string} */
const part = (shown, all, one, many) => (shown < all ? `${number(shown)} of ` : '') + count(all, one, many);

/**
 * The filters are also the grid's legend.
 * @param {Slice} slice
 * @param {Route} at
 */
function filters({ counts }, at) {
  return h('nav', { class: 'filters', 'aria-label': 'Show only' },
    states.filter((state) => !['Unknown', 'Stable'].includes(state) || counts[state] > 0 || at.only === state).map((state) => {
      const chosen = at.only === state;
      return h('a', {
        key: state, href: hrefWith({ only: chosen ? '' : state }), title: meaning[state],
        class: `mark ${state}${counts[state] ? '' : ' zero'}`, 'aria-current': chosen && 'true',
      }, h('b', {}, number(counts[state])), ` ${state.toLowerCase()}`);
    }));
}
