// @ts-check
// What part of the grid is in view, and the scrolling that a frame leaves to do.

/** @import {Layout} from './layout.js' */

import { redraw } from '../frame.js';
import { showing } from './layout.js';

export const viewport = { top: 0, left: 0, width: 0, height: 0 };

/** @type {{layout: Layout, clusters: string[], filter: string} | undefined} what the last frame drew */
let shown;

/** @type {{row: number, column: number} | undefined} */
let wanted;

/** @type {HTMLElement | null} */
let observed = null;
let shift = 0;
const observer = new ResizeObserver(redraw);

/**
 * Notes what is about to be drawn. If clusters have come or gone above the top
 * row, the grid moves with it, so that nothing seems to move.
 * @param {Layout} layout
 * @param {string[]} clusters
 * @param {string} filter
 */
export function track(layout, clusters, filter) {
  if (shown && shown.filter !== filter) {
    shift = -Infinity;
  } else if (shown && viewport.top > 0) {
    const was = Math.floor(viewport.top / shown.layout.row);
    const is = clusters.indexOf(shown.clusters[was]);
    shift = is < 0 ? 0 : is * layout.row - was * shown.layout.row;
  }
  shown = { layout, clusters, filter };
}

/**
 * Scrolls a cell into view, after the next frame.
 * @param {{row: number, column: number}} cell
 */
export function reveal(cell) {
  wanted = cell;
}

/** Runs after each frame, and asks for another if that drew the wrong part. */
export function settleGrid() {
  const grid = document.getElementById('grid');
  if (grid !== observed) {
    observer.disconnect();
    if (grid) observer.observe(grid);
    observed = grid;
  }
  if (!grid || !shown) {
    shown = undefined;
    return;
  }
  if (shift !== 0) grid.scrollTop = Math.max(0, grid.scrollTop + shift);
  shift = 0;

  const { clientWidth: width, clientHeight: height } = grid;
  // The layout depends on the width, so until that is known no cell has its place.
  if (wanted && width === viewport.width) {
    const { layout } = shown;
    grid.scrollTop = showing(grid.scrollTop, height - layout.head, layout.row, wanted.row);
    grid.scrollLeft = showing(grid.scrollLeft, width - layout.side, layout.column, wanted.column);
    grid.scrollIntoView({ block: 'nearest' }); // On a phone, the panel may cover it.
    wanted = undefined;
  }
  const { scrollTop: top, scrollLeft: left } = grid;
  if (top !== viewport.top || left !== viewport.left || width !== viewport.width || height !== viewport.height) redraw();
  Object.assign(viewport, { top, left, width, height });
}

/** @param {Event} event */
export function onScroll(event) {
  const grid = /** @type {HTMLElement} */ (event.currentTarget);
  Object.assign(viewport, { top: grid.scrollTop, left: grid.scrollLeft });
  redraw();
}
