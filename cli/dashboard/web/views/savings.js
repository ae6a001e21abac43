// @ts-check
// What following each RecommendationPolicy's advice would free, and what it would add.

/** @import {Route} from '../route.js' */
/** @import {ClusterSavings, Fleet, Savings, TargetSaving} from '../types.js' */

import { h } from '../dom.js';
import { bytes, cores, count, fullName, number } from '../format.js';
import { clusterLink, empty, heading, noMatch, paged, table, unreadable } from '../parts.js';
import { hrefOf } from '../route.js';
import { search } from '../search.js';

/** @typedef {{title: string, field: 'cores' | 'memory' | 'storage' | 'loadBalancers', format: (n: number) => string}} Resource */

/** @type {Resource[]} */
const resources = [
  { title: 'CPU', field: 'cores', format: cores },
  { title: 'Memory', field: 'memory', format: bytes },
  { title: 'Storage', field: 'storage', format: bytes },
  { title: 'Load balancers', field: 'loadBalancers', format: number },
];

/**
 * @param {Fleet} fleet
 * @param {Route} at
 */
export function savingsView({ savings, health }, at) {
  const found = savings.flatMap((s) => {
    /** @type {<T extends {cluster: string}>(items: T[]) => T[]} */
    const narrow = (items) => search(items, at.q, ({ cluster }) => [s.policy, cluster]);
    const narrowed = { ...s, clusters: narrow(s.clusters), largest: narrow(s.largest) };
    return narrowed.clusters.length > 0 || search([s], at.q, () => [s.policy]).length > 0 ? [narrowed] : [];
  });
  return [
    heading('Savings', 'What following the advice would free', savings.length > 1 && '. Policies may cover the same workloads, so they are not added up.'),
    health.missing?.includes('RecommendationPolicy') ? unreadable('RecommendationPolicy')
      : savings.length === 0 ? empty('No advice yet', 'A RecommendationPolicy has each cluster compare what its workloads request with what they use.')
      : found.length === 0 ? noMatch() : found.map(card),
  ];
}

/** @param {Savings} s */
function card(s) {
  const present = resources.filter(({ field }) => s.free[field] > 0 || s.add[field] > 0);
  /** @type {(label: string, value: string, note: string) => import('../dom.js').View} */
  const figure = (label, value, note) => h('div', { key: label }, h('dt', {}, label), h('dd', {}, value, h('small', {}, note)));
  return h('article', { key: s.policy, class: 'card' },
    h('header', {},
      h('div', {}, h('p', { class: 'kind' }, 'RecommendationPolicy'),
        h('h2', {}, h('a', { href: hrefOf(undefined, `recommendationpolicy/${s.policy}`) }, s.policy))),
      s.clustersWithoutData > 0 && h('p', {}, `${count(s.clustersWithoutData, 'cluster has', 'clusters have')} no data yet`)),
    h('dl', { class: 'figures' },
      present.map(({ title, field, format }) => figure(`${title} to free`, format(s.free[field]), s.add[field] > 0 ? `and ${format(s.add[field])} to add` : 'and none to add')),
      figure('Targets to change', number(s.changes), `of ${number(s.targets)} looked at`),
      figure('At risk', number(s.atRisk), 'short of what they use')),
    s.clusters.length > 0 && present.length > 0 && h('div', { class: 'charts' }, present.map((resource) => chart(s, resource))),
    s.largest.length > 0 &&
      table('Largest savings', ['Largest savings', 'Cluster', 'Advice', ...present.map(({ title }) => `#${title}`)], s.largest.map((target) => targetRow(target, present))));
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
