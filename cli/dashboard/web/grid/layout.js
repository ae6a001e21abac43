// @ts-check
// The grid's measures, in pixels. Row and column -1 are the headers.

/**
 * @typedef {object} Layout
 * @property {boolean} roomy whether cells have room for a word
 * @property {number} head the height of the policies' names
 * @property {number} side the width of the clusters' names
 * @property {number} row
 * @property {number} column
 */

const minRoomyColumn = 116;
const overscan = 3;

/**
 * @param {number} width
 * @param {number} columns
 * @returns {Layout}
 */
export function layOut(width, columns) {
  const side = width < 560 ? 164 : 204;
  const share = Math.floor((width - side) / Math.max(columns, 1));
  return share >= minRoomyColumn
    ? { roomy: true, head: 66, side, row: 48, column: Math.min(share, 240) }
    : { roomy: false, head: 156, side, row: 30, column: Math.max(30, Math.min(share, 64)) };
}

/**
 * Returns the indexes to draw along one axis: those in view, a few around them,
 * and the cursor's, which must exist for a screen reader wherever it is.
 * @param {number} scrolled
 * @param {number} room
 * @param {number} size of one item
 * @param {number} total
 * @param {number} cursor
 */
export function drawn(scrolled, room, size, total, cursor) {
  const first = Math.max(0, Math.floor(scrolled / size) - overscan);
  const end = Math.min(total, Math.ceil((scrolled + Math.max(0, room)) / size) + overscan);
  const indexes = Array.from({ length: Math.max(0, end - first) }, (_, i) => first + i);
  if (cursor >= 0 && cursor < first) indexes.unshift(cursor);
  if (cursor >= end) indexes.push(cursor);
  return indexes;
}

/**
 * Returns the nearest scroll position that shows an item.
 * @param {number} scrolled
 * @param {number} room
 * @param {number} size
 * @param {number} index
 */
export const showing = (scrolled, room, size, index) =>
  index < 0 ? scrolled : Math.min(index * size, Math.max(scrolled, (index + 1) * size - room));
