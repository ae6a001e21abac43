// @ts-check
// Each state has a word, a shape and a colour, so none rests on colour alone.

/** @import {Policy, State} from './types.js' */

/** @type {Record<string, State | undefined>} the letters of a policy's cells, worst first */
export const byLetter = { F: 'Failed', U: 'Unreachable', '?': 'Unknown', P: 'Progressing', W: 'Waiting', S: 'Stable', R: 'Ready' };

export const states = /** @type {State[]} */ (Object.values(byLetter));

/** @type {Record<State, string>} */
export const meaning = {
  Failed: 'This lasts until its cause is mended.',
  Unreachable: 'The cluster is offline, and lacks what it should hold.',
  Unknown: 'Whether the cluster holds what it should is not known: the hub is not running, or your rights do not reveal it.',
  Progressing: 'The cluster is on its way to what it should hold.',
  Waiting: 'The cluster is held back on purpose.',
  Stable: 'The cluster is ready on the last good revision, since a later one has failed or was undone.',
  Ready: 'The cluster last reported ready for exactly what it should hold.',
};

/**
 * @param {Policy} policy
 * @param {number} row
 */
export const stateAt = (policy, row) => byLetter[policy.cells[row]];

/**
 * Counts the cells of each state.
 * @param {Policy[]} policies
 * @param {Iterable<number>} rows
 */
export function tally(policies, rows) {
  /** @type {Record<State, number>} */
  const counts = { Failed: 0, Unreachable: 0, Unknown: 0, Progressing: 0, Waiting: 0, Stable: 0, Ready: 0 };
  for (const row of rows) {
    for (const policy of policies) {
      const state = stateAt(policy, row);
      if (state) counts[state]++;
    }
  }
  return counts;
}
