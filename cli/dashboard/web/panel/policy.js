// @ts-check
// One policy, as its status has it.

/** @import {Fleet, Policy} from '../types.js' */

import { h } from '../dom.js';
import { argument, fullName, words } from '../format.js';
import { badge, causeCard, command, shares } from '../parts.js';
import { href, hrefOf } from '../route.js';
import { tally } from '../state.js';
import { facts, figures, section, title } from './parts.js';

/**
 * @param {Fleet} fleet
 * @param {Policy} policy
 */
export function policyDetails({ clusters }, policy) {
  const { rollout, revision, problems = [] } = policy;
  const counts = tally([policy], clusters.keys());
  return [
    title(policy.kind, fullName(policy)),
    badge(policy.state, words(policy.reason)),
    h('p', {}, policy.message),
    facts([
      ['Revision', revision && h('code', {}, revision)],
      ['Rollout', rollout && h('a', { href: href({ view: 'rollouts', q: policy.id }) }, words(rollout.phase))],
    ]),
    section('Clusters', Object.values(counts).some(Boolean) && shares(counts)),
    section('Problems', problems.map((problem) => causeCard(problem, problem.cluster && h('a', { href: hrefOf(problem.cluster, policy.id) }, problem.cluster)))),
    figures(policy),
    section('From the hub', command(`kubectl describe ${argument(policy)}`)),
  ];
}
