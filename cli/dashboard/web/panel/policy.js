// @ts-check
// One policy, as its status has it.

/** @import {Fleet, Pick, Policy} from '../types.js' */

import { message, onHub } from '../commands.js';
import { h } from '../dom.js';
import { argument, count, fullName, number, words } from '../format.js';
import { badge, causeCard, command, paged, shares } from '../parts.js';
import { href, hrefOf } from '../route.js';
import { stateAt, tally } from '../state.js';
import { facts, figures, item, section, title } from './parts.js';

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
    h('p', {}, message(policy.message)),
    facts([
      ['Revision', revision && h('code', {}, revision)],
      ['Rollout', rollout && h('a', { href: href({ view: 'rollouts', q: policy.id }) }, words(rollout.phase))],
    ]),
    section('Sources', policy.sources?.map(({ name, digest }) => h('p', {}, h('b', {}, name), ' ', digest ? h('code', {}, digest) : 'is not fetched'))),
    section('Clusters', Object.values(counts).some(Boolean) && shares(counts)),
    policy.pick && picks(clusters.map(({ name }) => name), policy, policy.pick),
    section('Problems', problems.map((problem) => causeCard(problem, problem.cluster && h('a', { href: hrefOf(problem.cluster, policy.id) }, problem.cluster)))),
    figures(policy),
    section('From the hub', command(onHub(`kubectl describe ${argument(policy)}`))),
  ];
}

/**
 * @param {string[]} names of all clusters
 * @param {Policy} policy
 * @param {Pick} pick
 */
function picks(names, policy, { count: wanted, spreadBy, picked = [], leaving = [], ruledOut = [] }) {
  const [shown, more] = paged(`picks ${policy.id}`, [...leaving, ...picked], 8);
  return section('Picks',
    h('p', {}, `${number(picked.length)} of ${count(wanted, 'cluster')} picked${spreadBy ? `, spread by ${spreadBy}` : ''}.`),
    ruledOut.map(({ filter, clusters }) => h('p', {}, `Ruled out: ${count(clusters, 'cluster')} ${filter}.`)),
    shown.map((one) =>
      item(hrefOf(one.cluster, policy.id), stateAt(policy, names.indexOf(one.cluster)) ?? 'Waiting', one.cluster, leaving.includes(one) ? 'Leaving' : 'Picked', one.why)),
    more);
}
