// @ts-check
// A search is some words, each of which must occur, in any case.

/** @import {Cluster, Fleet, Policy, State} from './types.js' */

import { labels } from './format.js';
import { stateAt, tally } from './state.js';

/** @param {string} [query] */
const wordsOf = (query = '') => query.toLowerCase().split(/[\s,]+/).filter(Boolean);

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
    const terms = texts(item).join(' ').toLowerCase().split(/[\s,]+/);
    return words.every((word) => terms.some((term) => matches(term, word)));
  });
}

/**
 * A word with an equals sign is a label. Its value must be whole, or else empty for any, and
 * its key may lack the prefix.
 * @param {string} term
 * @param {string} word
 */
function matches(term, word) {
  if (!word.includes('=')) return term.includes(word);
  const label = word.endsWith('=') ? term.slice(0, term.indexOf('=') + 1) : term;
  return label === word || label.endsWith(`/${word}`);
}

/** @param {Cluster} cluster */
export const clusterTexts = (cluster) => [cluster.name, ...labels(cluster), cluster.offline && 'offline'];

/**
 * @typedef {object} Slice the part of the fleet that the grid shows
 * @property {number[]} rows indexes of clusters
 * @property {Policy[]} columns
 * @property {Record<State, number>} counts of the cells that the search leaves
 */

/** @type {{inputs: unknown[], slice: Slice} | undefined} */
let last;

/**
 * A word narrows either the clusters or the policies. If it matches both, it is for the
 * clusters, unless it is a policy's whole name or kind, and no cluster's name. The same
 * inputs give the same object, so that scrolling costs no search.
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
    const textsOf = (/** @type {number} */ row) => clusterTexts(clusters[row]);
    const isWhole = policies.some(({ name, kind, delivers }) => [name, kind.toLowerCase(), delivers.toLowerCase()].includes(word));
    const isForPolicies = isWhole
      ? !clusters.some(({ name }) => name === word)
      : search(clusters, word, clusterTexts).length === 0;
    if (!isForPolicies) rows = search(rows, word, textsOf);
    else columns = search(columns, word, (policy) => [policy.id]);
    if (isForPolicies && columns.length === 0) rows = [];
  }
  const counts = tally(columns, rows);
  if (only) {
    rows = rows.filter((row) => columns.some((policy) => stateAt(policy, row) === only));
    columns = columns.filter((policy) => rows.some((row) => stateAt(policy, row) === only));
  }
  last = { inputs, slice: { rows, columns, counts } };
  return last.slice;
}
