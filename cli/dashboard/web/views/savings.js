// @ts-check
// What following each RecommendationPolicy's advice would free, and what it would add.

/** @import {Route} from '../route.js' */
/** @import {Amounts, Cluster, ClusterSavings, Fleet, Savings, TargetSaving} from '../types.js' */

import { onHub } from '../commands.js';
import { h } from '../dom.js';
import { bytes, cores, count, fullName, number } from '../format.js';
import { causeCard, clusterLink, command, empty, heading, noMatch, paged, table, unreadable } from '../parts.js';
import { hrefOf } from '../route.js';
import { clusterTexts, search } from '../search.js';

/** @typedef {{title: string, field: 'cores' | 'memory' | 'storage' | 'loadBalancers', format: (n: number) => string}} Resource */

/** @type {Resource[]} */
const resources = [
  { title: 'CPU', field: 'cores', format: cores },
  { title: 'Memory', field: 'memory', format: bytes },
  { title: 'Storage', field: 'storage', format: bytes },
  { title: 'Load balancers', field: 'loadBalancers', format: number },
];

/** @typedef {Savings & {byWorkload: boolean}} Found */

/**
 * @param {Amounts[]} list
 * @returns {Amounts}
 */
function sum(list) {
  const total = { cores: 0, memory: 0, storage: 0, loadBalancers: 0 };
  for (const amounts of list) for (const { field } of resources) total[field] += amounts[field];
  return total;
}

/**
 * Returns what a search leaves of a policy's savings. If it matches no cluster, it is for workloads.
 * @param {Savings} s
 * @param {Map<string, Cluster>} known
 * @param {string} [query]
 * @returns {Found}
 */
function narrow(s, known, query) {
  const texts = (/** @type {{cluster: string}} */ { cluster }) => [s.policy, ...clusterTexts(known.get(cluster) ?? { name: cluster })];
  const [clusters, leftOut] = [search(s.clusters, query, texts), search(s.leftOut, query, texts)];
  const largest = search(s.largest, query, (target) => [...texts(target), target.kind, fullName(target), target.recommender]);
  return { policy: s.policy, clusters, leftOut, largest, byWorkload: clusters.length === 0 && largest.length > 0 };
}

/**
 * @param {Fleet} fleet
 * @param {Route} at
 */
export function savingsView({ savings, clusters, health }, at) {
  const known = new Map(clusters.map((cluster) => [cluster.name, cluster]));
  const found = savings.map((s) => narrow(s, known, at.q))
    .filter((s) => s.clusters.length + s.leftOut.length + s.largest.length > 0 || search([s], at.q, () => [s.policy]).length > 0);
  const isHidden = health.missing?.includes('RecommendationPolicy') || !health.policyKinds.includes('RecommendationPolicy');
  return [
    heading('Savings', 'What following the advice would free', at.q && ', for what matches the search', savings.length > 1 && '. Policies may cover the same workloads, so they are not added up.'),
    isHidden ? unreadable('RecommendationPolicy')
      : savings.length === 0 ? empty('No advice yet', 'A RecommendationPolicy has each cluster compare what its workloads request with what they use.')
      : found.length === 0 ? noMatch() : found.map(card),
  ];
}

/** @param {Found} s */
function card(s) {
  const free = sum((s.byWorkload ? s.largest : s.clusters).map((counted) => counted.free));
  const add = sum(s.clusters.map((cluster) => cluster.add));
  const total = (/** @type {'targets' | 'changes' | 'atRisk'} */ field) => number(s.clusters.reduce((n, cluster) => n + cluster[field], 0));
  const present = resources.filter(({ field }) => free[field] !== 0 || add[field] > 0);
  const [largest, moreLargest] = paged(`largest ${s.policy}`, s.largest, 10);
  const [leftOut, moreLeftOut] = paged(`left out ${s.policy}`, s.leftOut, 3);
  /** @type {(label: string, value: string, note: string) => import('../dom.js').View} */
  const figure = (label, value, note) => h('div', { key: label }, h('dt', {}, label), h('dd', {}, value, h('small', {}, note)));
  return h('article', { key: s.policy, class: 'card' },
    h('header', {},
      h('div', {}, h('p', { class: 'kind' }, 'RecommendationPolicy'),
        h('h2', {}, h('a', { href: hrefOf(undefined, `recommendationpolicy/${s.policy}`) }, s.policy))),
      s.leftOut.length > 0 && h('p', {}, `${count(s.leftOut.length, 'cluster has', 'clusters have')} no current figures`)),
    s.byWorkload && h('dl', { class: 'figures' },
      present.map(({ title, field, format }) =>
        figure(`${title} to ${free[field] < 0 ? 'add' : 'free'}`, format(Math.abs(free[field])), `for ${count(s.largest.length, 'workload')}`))),
    s.clusters.length > 0 && h('dl', { class: 'figures' },
      present.map(({ title, field, format }) => figure(`${title} to free`, format(free[field]), add[field] > 0 ? `and ${format(add[field])} to add` : 'and none to add')),
      figure('Targets to change', total('changes'), `of ${total('targets')} looked at`),
      figure('At risk', total('atRisk'), 'short of what they use')),
    s.clusters.some(({ atRisk }) => atRisk > 0) &&
      h('div', { key: 'risk', class: 'at-risk' }, h('small', {}, 'To name the workloads at risk:'), command(onHub(`hubward recommendations --at-risk --rule ${s.policy}`))),
    s.clusters.length > 0 && present.length > 0 && h('div', { key: 'charts', class: 'charts' }, present.map((resource) => chart(s, resource))),
    largest.length > 0 &&
      table('Largest savings', ['Largest savings', 'Cluster', 'Advice', ...present.map(({ title }) => `#${title}`)], largest.map((target) => targetRow(target, present))),
    moreLargest,
    leftOut.length > 0 && h('section', { class: 'left-out' },
      h('h3', {}, 'Not counted'), leftOut.map((problem) => causeCard(problem, clusterLink(problem.cluster))), moreLeftOut));
}

/**
 * Bars go right of the axis for what is freed, and left, hatched, for what is added.
 * @param {Savings} s
 * @param {Resource} resource
 */
function chart(s, { title, field, format }) {
  const ranked = s.clusters.toSorted((a, b) => b.free[field] - a.free[field] || b.add[field] - a.add[field]);
  const [shown, more] = paged(`savings ${s.policy}`, ranked, 10);
  const most = (/** @type {'free' | 'add'} */ side) => Math.max(...shown.map((c) => c[side][field]));
  const [mostAdded, span] = [most('add'), most('add') + most('free') || 1];
  const percent = (/** @type {number} */ n) => `${(100 * n) / span}%`;

  /** @param {ClusterSavings} c */
  const row = ({ cluster, free, add }) =>
    h('li', { key: cluster },
      clusterLink(cluster),
      h('small', {}, add[field] > 0 && `add ${format(add[field])}`),
      h('span', { class: 'plot', 'aria-hidden': true, style: { '--axis': percent(mostAdded) } },
        h('i', { class: 'add', style: { width: percent(add[field]) } }),
        h('i', { class: 'free', style: { width: percent(free[field]) } })),
      h('span', { class: 'value' }, format(free[field])));
  return h('figure', { key: field },
    h('figcaption', {}, h('b', {}, `${title} by cluster`), mostAdded > 0 && h('span', { class: 'add' }, 'to add'), h('span', { class: 'free' }, 'to free')),
    h('ol', {}, shown.map(row)),
    more);
}

/**
 * @param {TargetSaving} target
 * @param {Resource[]} present
 */
const targetRow = (target, present) => ({
  key: `${target.cluster} ${target.kind} ${fullName(target)}`,
  cells: [
    [fullName(target), h('small', {}, target.kind)],
    clusterLink(target.cluster),
    target.recommender,
    ...present.map(({ field, format }) => (target.free[field] < 0 ? `add ${format(-target.free[field])}` : format(target.free[field]))),
  ],
});
