// @ts-check
// What clusters have bought from each other, in CPU-hours and in each currency.

/** @import {Route} from '../route.js' */
/** @import {Cost, Fleet} from '../types.js' */

import { h } from '../dom.js';
import { decimal, month } from '../format.js';
import { empty, heading, noMatch, paged, table, unreadable } from '../parts.js';
import { search } from '../search.js';

/**
 * What one card adds up: the CPU-hours, or the money in one currency.
 * @typedef {{unit: string, field: 'cpuHours' | 'amount', rows: Cost[]}} Measure
 */

/**
 * @param {Fleet} fleet
 * @param {Route} at
 */
export function costsView({ costs }, at) {
  const rows = search(costs.rows, at.q, (c) => [c.month, month(c.month), c.buyer, c.provider, c.currency ?? 'free']);
  const currencies = [...new Set(rows.flatMap(({ currency }) => currency ?? []))].sort();
  /** @type {Measure[]} */
  const measures = currencies.map((unit) => ({ unit, field: 'amount', rows: rows.filter(({ currency }) => currency === unit) }));
  measures.push({ unit: 'CPU-hours', field: 'cpuHours', rows });
  const [shown, more] = paged('costs', rows, 25);
  return [
    heading('Costs', at.q ? 'What matches the search' : 'What clusters have bought from each other', ', by month in UTC', currencies.length > 1 && '. Currencies are not added up.'),
    costs.unreadable ? unreadable('ContractHistory')
      : costs.loading ? empty('Reading the hub', 'The costs appear once their records have been listed.')
      : costs.rows.length === 0 ? empty('No costs yet', 'Once a cluster buys capacity, the hub keeps its CPU-hours and their price for 13 months.')
      : rows.length === 0 ? noMatch() : [
        measures.map((measure) => card(measure, costs.months)),
        h('div', { key: 'table', class: 'card' }, table('Costs', ['Month', 'Buyer', 'Provider', '#CPU-hours', '#Amount'], shown.map(costRow)), more),
      ],
  ];
}

/**
 * @param {Measure} measure
 * @param {'month' | 'buyer' | 'provider'} by
 */
function sums({ rows, field }, by) {
  /** @type {Map<string, number>} */
  const sum = new Map();
  for (const row of rows) sum.set(row[by], (sum.get(row[by]) ?? 0) + row[field]);
  return sum;
}

/**
 * @param {Measure} measure
 * @param {string[]} months
 */
function card(measure, months) {
  const monthly = sums(measure, 'month');
  const [previous, present] = months.slice(-2);
  /** @type {(label: string, value: number | undefined, note: string) => import('../dom.js').View} */
  const figure = (label, value, note) => h('div', { key: label }, h('dt', {}, label), h('dd', {}, decimal(value ?? 0), h('small', {}, note)));
  return h('article', { key: measure.unit, class: 'card', 'aria-label': measure.unit },
    h('header', {}, h('h2', {}, measure.unit)),
    h('dl', { class: 'figures' },
      figure('This month', monthly.get(present), `${month(present)}, so far`),
      figure('Last month', monthly.get(previous), month(previous)),
      figure('In all', [...monthly.values()].reduce((a, b) => a + b), `since ${month(months[0])}`)),
    h('div', { class: 'charts' },
      chart('By month', months.slice(Math.max(0, months.findIndex((m) => monthly.has(m)))).map((m) => [month(m), monthly.get(m) ?? 0])),
      h('div', {}, ranking(measure, 'buyer'), ranking(measure, 'provider'))));
}

/**
 * @param {Measure} measure
 * @param {'buyer' | 'provider'} by
 */
function ranking(measure, by) {
  const [shown, more] = paged(`costs ${measure.unit} ${by}`, [...sums(measure, by)].sort((a, b) => b[1] - a[1]), 5);
  return chart(`By ${by}`, shown, more);
}

/**
 * @param {string} title
 * @param {[string, number][]} bars
 * @param {import('../dom.js').Child} [more]
 */
function chart(title, bars, more) {
  const most = Math.max(...bars.map(([, value]) => value)) || 1;
  return h('figure', { key: title, 'aria-label': title },
    h('figcaption', {}, h('b', {}, title)),
    h('ol', {}, bars.map(([label, value]) =>
      h('li', { key: label },
        h('span', { class: 'label' }, label),
        h('span', { class: 'plot', 'aria-hidden': true }, h('i', { style: { width: `${(100 * value) / most}%` } })),
        h('span', { class: 'value' }, decimal(value))))),
    more);
}

/**
 * A cluster may have left since, so its name is no link.
 * @param {Cost} cost
 */
const costRow = ({ month: when, buyer, provider, cpuHours, amount, currency }) => ({
  key: `${when} ${buyer} ${provider} ${currency}`,
  cells: [month(when), buyer, provider, decimal(cpuHours), currency ? `${decimal(amount)} ${currency}` : 'Free'],
});
