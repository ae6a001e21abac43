// @ts-check
// A search is some words, each of which must occur, in any case.

/** @import {Cluster, Fleet, Policy, State} from './types.js' */

import { labels } from './format.js';
import { stateAt, tally } from './state.js';

/** @param {string} [query] */
const wordsOf = (query = '') => query.toLowerCase().split(/\s+/).filter(Boolean);

/**
 * @template T
 * @param {T[]} items
 * @param {string | undefined} query
 * @param {(item: T) => (string | undefined)[]} texts
 */
export function search(items, query, texts) {
  const words = wordsOf(query);
  if (words.length === 0) return items;
  return items.filter((item) => {
    const text = texts(item).join(' ').toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

/** @param {Cluster} cluster */
const clusterTexts = (cluster) => [cluster.name, ...labels(cluster), cluster.offline && 'offline'];

/**
 * @typedef {object} Slice the part of the fleet that the grid shows
 * @property {number[]} rows indexes of clusters
 * @property {Policy[]} columns
 * @property {Record<State, number>} counts of the cells that the search leaves
 */

/** @type {{inputs: unknown[], slice: Slice} | undefined} */
let last;

/**
 * A word narrows the clusters if it matches any, and likewise the policies. The
 * same inputs give the same object, so that scrolling costs no search.
 * @param {Fleet} fleet
 * @param {string} [query]
 * @param {string} [only] a state that each row and column must have
 * @returns {Slice}
 */
export function sliceOf({ clusters, policies }, query, only) {
  const inputs = [clusters, policies, query, only];
  if (last?.inputs.every((input, i) => input === inputs[i])) return last.slice;

  let rows = [...clusters.keys()];
  let columns = policies;
  for (const word of wordsOf(query)) {
    const someRows = search(rows, word, (row) => clusterTexts(clusters[row]));
    const someColumns = search(columns, word, (policy) => [policy.id]);
    if (someRows.length > 0 || someColumns.length === 0) rows = someRows;
    if (someColumns.length > 0) columns = someColumns;
  }
  const counts = tally(columns, rows);
  if (only) {
    rows = rows.filter((row) => columns.some((policy) => stateAt(policy, row) === only));
    columns = columns.filter((policy) => rows.some((row) => stateAt(policy, row) === only));
  }
  last = { inputs, slice: { rows, columns, counts } };
  return last.slice;
}
