// @ts-check
// What the panel shows while nothing is selected.

/** @import {Fleet, Policy} from '../types.js' */

import { h } from '../dom.js';
import { fullName, words } from '../format.js';
import { paged } from '../parts.js';
import { hrefOf } from '../route.js';
import { states } from '../state.js';
import { item, section, title } from './parts.js';

/** @param {Fleet} fleet */
export function attention({ clusters, policies, health }) {
  const troubled = policies.filter(({ state }) => state !== 'Ready');
  troubled.sort((a, b) => states.indexOf(a.state) - states.indexOf(b.state));
  const [somePolicies, morePolicies] = paged('troubled', troubled, 8);
  const [offline, moreOffline] = paged('offline', clusters.filter((cluster) => cluster.offline), 8);
  const isPartial = health.missing?.some((kind) => health.policyKinds.includes(kind) || kind === 'Spoke');

  const isCalm = troubled.length === 0 && offline.length === 0 && !(health.noReplica && clusters.length > 0);
  const hasNoPolicy = policies.length === 0 && !isPartial;
  const anyKind = new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(health.policyKinds);
  return [
    title('', !isCalm ? 'Needs attention' : hasNoPolicy ? 'No policy yet' : 'Nothing needs attention'),
    hasNoPolicy && h('p', {}, `Apply a ${anyKind} to the hub, and it becomes a column of the grid.`),
    isCalm && !hasNoPolicy && h('p', {}, `Every policy ${isPartial ? 'that you can see is ready' : 'is ready, and every cluster is connected'}. Choose a cell to see its nodes.`),
    section('Policies', somePolicies.map(policyItem), morePolicies),
    section('Offline clusters', offline.map((c) => item(hrefOf(c.name), 'Unreachable', c.name, words(c.offline?.reason ?? ''), c.offline?.message)), moreOffline),
  ];
}

/** @param {Policy} policy */
const policyItem = (policy) => item(hrefOf(undefined, policy.id), policy.state, fullName(policy), words(policy.reason), policy.message);
