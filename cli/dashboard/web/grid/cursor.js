// @ts-check
// The grid's cursor. It holds names, so it stays on its cell while others come and go.

/** @import {Route} from '../route.js' */

import { redraw } from '../frame.js';
import { hrefOf } from '../route.js';
import { reveal } from './viewport.js';

/**
 * @typedef {{row: number, column: number}} Cell where -1 is a header
 * @typedef {{clusters: string[], policies: string[]}} Axes
 */

/** @type {{cluster?: string, policy?: string} | undefined} */
let cursor;
let followed = '';

/**
 * Returns the cursor's cell. It jumps to whatever the address newly selects,
 * as it does in a grid that is only now being drawn.
 * @param {Axes} axes
 * @param {Route} at
 * @returns {Cell}
 */
export function locate(axes, { cluster, policy }) {
  const selection = cluster || policy ? `${cluster} ${policy}` : '';
  const jumps = selection !== '' && (selection !== followed || !document.getElementById('grid'));
  followed = selection;
  if (jumps) cursor = { cluster, policy };

  /** @type {(names: string[], name?: string) => number} */
  const find = (names, name) => (names.length === 0 || (cursor && !name) ? -1 : Math.max(0, names.indexOf(name ?? '')));
  const cell = { row: find(axes.clusters, cursor?.cluster), column: find(axes.policies, cursor?.policy) };
  if (jumps) reveal(cell);
  return cell;
}

/**
 * Shows a cell's details.
 * @param {Axes} axes
 * @param {Cell} cell
 */
export function open(axes, { row, column }) {
  cursor = { cluster: axes.clusters[row], policy: axes.policies[column] };
  location.hash = hrefOf(cursor.cluster, cursor.policy);
  redraw();
}

/**
 * Handles the keys of ARIA's grid pattern.
 * @param {KeyboardEvent} event
 * @param {Axes} axes
 * @param {Route} at
 * @param {number} page how many rows are in view
 */
export function onKey(event, axes, at, page) {
  const { row, column } = locate(axes, at);
  const far = event.ctrlKey || event.metaKey;
  /** @type {Record<string, [number, number] | undefined>} */
  const moves = {
    ArrowUp: [row - 1, column],
    ArrowDown: [row + 1, column],
    ArrowLeft: [row, column - 1],
    ArrowRight: [row, column + 1],
    PageUp: [Math.max(0, row - page), column],
    PageDown: [row + page, column],
    Home: [far ? -1 : row, -1],
    End: [far ? Infinity : row, Infinity],
  };
  const move = moves[event.key];
  if (event.key === 'Enter' || event.key === ' ') {
    open(axes, { row, column });
    if (event.key === 'Enter') document.getElementById('panel')?.focus();
  } else if (move && !event.altKey) {
    /** @type {(index: number, names: string[]) => number} */
    const within = (index, names) => Math.max(-1, Math.min(index, names.length - 1));
    const to = { row: within(move[0], axes.clusters), column: within(move[1], axes.policies) };
    cursor = { cluster: axes.clusters[to.row], policy: axes.policies[to.column] };
    reveal({ row: Math.max(to.row, row === to.row ? -1 : 0), column: Math.max(to.column, column === to.column ? -1 : 0) });
    redraw();
  } else {
    return;
  }
  event.preventDefault();
}
