// @ts-check
// The pieces that several views use.

/** @import {Child, Children, View} from './dom.js' */
/** @import {Cause, State} from './types.js' */

import { message } from './commands.js';
import { h } from './dom.js';
import { number } from './format.js';
import { redraw } from './frame.js';
import { hrefOf, hrefWith } from './route.js';
import { states } from './state.js';

/**
 * @param {State} state
 * @param {string} [text]
 */
export const badge = (state, text = state) => h('span', { class: `badge mark ${state}` }, text);

/** @param {State} state */
export const icon = (state) => h('span', { class: `icon mark ${state}`, role: 'img', 'aria-label': state });

/** @param {string} name */
export const clusterLink = (name) => h('a', { href: hrefOf(name) }, name);

/**
 * Each word is a box, so that no line breaks within a flag.
 * @param {string} line
 */
export const command = (line) => h('code', { class: 'command' }, line.split(' ').map((word, i) => [i > 0 && ' ', h('span', {}, word)]));

/**
 * @param {string} title
 * @param {Children} text
 */
export const heading = (title, ...text) => h('header', { class: 'heading' }, h('h1', {}, title), h('p', {}, text));

/**
 * @param {string} title
 * @param {string} text
 * @param {Child} [action]
 */
export const empty = (title, text, action) => h('div', { key: 'empty', class: 'empty card' }, h('h2', {}, title), h('p', {}, text), action);

export const noMatch = () =>
  empty('Nothing matches', 'Try fewer words, or a part of a name.', h('a', { href: hrefWith({ q: '', only: '' }) }, 'Show everything'));

/** @param {string} kind */
export const unreadable = (kind) => empty('Not visible to you', `This needs list and watch on the hub's ${kind} objects.`);

/**
 * @param {Cause} cause
 * @param {Child} [where] what to name besides its node
 */
export const causeCard = ({ node, reason, message: text }, where) =>
  h('div', { class: 'cause' },
    h('p', { class: 'where' }, where, node && h('span', {}, 'Node ', h('b', {}, node)), h('code', {}, reason)),
    text && h('p', { class: 'message' }, message(text)));

/**
 * A bar of shares, with the same in words below it.
 * @param {Record<State, number>} counts
 */
export function shares(counts) {
  const present = states.filter((state) => counts[state] > 0).reverse();
  return h('div', { class: 'shares' },
    h('div', { class: 'bar', 'aria-hidden': true }, present.map((s) => h('i', { key: s, class: s, style: { 'flex-grow': String(counts[s]) } }))),
    h('p', {}, present.map((s) => h('span', { key: s, class: `mark ${s}` }, `${number(counts[s])} ${s.toLowerCase()}`))));
}

/**
 * @param {string} label
 * @param {string[]} columns of which one that begins with # holds numbers
 * @param {{key: string, cells: Children}[]} rows
 */
export function table(label, columns, rows) {
  const classes = columns.map((column) => column.startsWith('#') && 'number');
  const names = columns.map((column) => column.replace('#', ''));
  return h('div', { class: 'table' },
    h('table', { 'aria-label': label },
      h('thead', {}, h('tr', {}, columns.map((column, i) => h('th', { scope: 'col', class: classes[i] }, names[i])))),
      h('tbody', {}, rows.map(({ key, cells }) => h('tr', { key }, cells.map((cell, i) => h('td', { class: classes[i], 'data-label': names[i] }, h('div', {}, cell))))))));
}

/** @type {Map<string, number>} */
const limits = new Map();

/**
 * Returns a list's first items, and a button for more if there are any.
 * @template T
 * @param {string} list its name
 * @param {T[]} items
 * @param {number} first
 * @returns {[T[], View | false]}
 */
export function paged(list, items, first) {
  const limit = limits.get(list) ?? first;
  const click = () => {
    limits.set(list, limit + 100);
    redraw();
  };
  const rest = items.length - limit;
  return [items.slice(0, limit), rest > 0 && h('button', { class: 'more', on: { click } }, `Show more (${number(rest)} left)`)];
}
