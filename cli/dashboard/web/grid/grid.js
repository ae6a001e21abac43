// @ts-check
// Clusters by policies. Only the cells in view exist, so the grid itself keeps
// the focus and names the cursor's cell.

/** @import {Props} from '../dom.js' */
/** @import {Route} from '../route.js' */
/** @import {Slice} from '../search.js' */
/** @import {Cluster, Policy} from '../types.js' */

import { h } from '../dom.js';
import { fullName, labels } from '../format.js';
import { stateAt } from '../state.js';
import { locate, onKey, open } from './cursor.js';
import { drawn, layOut } from './layout.js';
import { shortener } from './names.js';
import { onScroll, track, viewport } from './viewport.js';

/** @param {number} n */
const px = (n) => `${n}px`;

const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement('canvas').getContext('2d'));
const { fontFamily } = getComputedStyle(document.body);

/** @type {WeakMap<object, ReturnType<typeof shortener>>} */
const shorteners = new WeakMap();

/**
 * Fits the name of one of a list's items into a width.
 * @param {{name: string}[]} list
 * @param {string} name
 * @param {number} width
 * @param {boolean} roomy which has the larger type in grid.css
 */
function fit(list, name, width, roomy) {
  const shorten = shorteners.get(list) ?? shortener(list.map((item) => item.name));
  shorteners.set(list, shorten);
  ruler.font = `${roomy ? '550 13.5px' : '500 12.5px'} ${fontFamily}`;
  return shorten(name, (text) => ruler.measureText(text).width < width - 2);
}

/**
 * @param {Cluster[]} clusters
 * @param {Slice} slice
 * @param {Route} at
 */
export function grid(clusters, { rows, columns }, at) {
  const axes = { clusters: rows.map((row) => clusters[row].name), policies: columns.map(({ id }) => id) };
  const layout = layOut(viewport.width, columns.length);
  track(layout, axes.clusters, `${at.q} ${at.only}`);
  const cursor = locate(axes, at);
  const drawnRows = drawn(viewport.top, viewport.height - layout.head, layout.row, rows.length, cursor.row);
  const drawnColumns = drawn(viewport.left, viewport.width - layout.side, layout.column, columns.length, cursor.column);

  /** @type {(row: number, column: number, role: string, classes: string, title: string) => Props} */
  const cell = (row, column, role, classes, title) => ({
    key: axes.policies[column], role, title, class: classes, 'aria-colindex': column + 2,
    id: row === cursor.row && column === cursor.column && `cursor-${row}-${column}`,
    'aria-selected': (row >= 0 || column >= 0) && axes.clusters[row] === at.cluster && axes.policies[column] === at.policy && 'true',
    style: { left: px(column < 0 ? 0 : layout.side + column * layout.column) },
  });

  const head = h('div', { key: 'head', role: 'row', class: 'head', 'aria-rowindex': 1 },
    h('div', cell(-1, -1, 'columnheader', 'corner', ''), 'Cluster'),
    drawnColumns.map((column) => {
      const policy = columns[column];
      const title = `${policy.kind} ${fullName(policy)}: ${policy.state}`;
      const hasNamesake = columns.some((other) => other !== policy && other.kind === policy.kind && other.name === policy.name);
      return h('div', { ...cell(-1, column, 'columnheader', `mark ${policy.state}`, title), 'aria-label': title },
        h('span', {}, hasNamesake ? fullName(policy) : fit(columns, policy.name, layout.roomy ? layout.column - 35 : layout.head - 61, layout.roomy)));
    }),
    kindBands(columns, layout.side, layout.column));

  const body = drawnRows.map((row) => {
    const cluster = clusters[rows[row]];
    const name = fit(clusters, cluster.name, layout.side - 27 - (cluster.offline ? (layout.roomy ? 48 : 21) : 0), layout.roomy);
    return h('div', { key: `row ${cluster.name}`, role: 'row', 'aria-rowindex': row + 2, style: { top: px(layout.head + row * layout.row) } },
      h('div', { ...cell(row, -1, 'rowheader', '', [cluster.name, ...labels(cluster)].join('\n')), 'aria-label': name !== cluster.name && cluster.name },
        h('b', {}, name),
        cluster.offline && h('em', { class: 'mark Unreachable' }, 'offline'),
        layout.roomy && h('small', {}, labels(cluster).join(' '))),
      drawnColumns.map((column) => {
        const state = stateAt(columns[column], rows[row]);
        const title = `${fullName(columns[column])} on ${cluster.name}: ${state ?? 'Not placed'}`;
        const props = cell(row, column, 'gridcell', state ? `mark ${state}` : 'absent', title);
        props['aria-label'] = title;
        return h('div', props, layout.roomy && state);
      }));
  });

  /** @param {MouseEvent} event */
  const click = (event) => {
    const target = /** @type {Element} */ (event.target).closest('[aria-colindex]');
    if (target) open(axes, { row: Number(target.parentElement?.ariaRowIndex) - 2, column: Number(target.ariaColIndex) - 2 });
  };
  const page = Math.max(1, Math.floor((viewport.height - layout.head) / layout.row));
  return h('div', {
    key: 'grid', id: 'grid', class: layout.roomy ? 'card roomy' : 'card compact', role: 'grid', tabindex: 0,
    'aria-label': 'Clusters by policies', 'aria-readonly': 'true', 'aria-activedescendant': `cursor-${cursor.row}-${cursor.column}`,
    'aria-rowcount': rows.length + 1, 'aria-colcount': columns.length + 1,
    style: { '--head': px(layout.head), '--side': px(layout.side), '--row': px(layout.row), '--column': px(layout.column) },
    on: { click, scroll: onScroll, keydown: (event) => onKey(event, axes, at, page) },
  },
    h('div', { role: 'rowgroup', style: { width: px(layout.side + columns.length * layout.column), height: px(layout.head + rows.length * layout.row) } },
      head, body));
}

/**
 * Names each run of columns of one kind. Their labels say the same to a screen reader.
 * @param {Policy[]} columns
 * @param {number} side
 * @param {number} width
 */
function kindBands(columns, side, width) {
  return [...new Set(columns.map(({ kind }) => kind))].map((kind) => {
    const first = columns.findIndex((policy) => policy.kind === kind);
    const span = columns.findLastIndex((policy) => policy.kind === kind) + 1 - first;
    return h('p', { key: kind, 'aria-hidden': true, style: { left: px(side + first * width), width: px(span * width) } },
      h('span', {}, kind.replace(/Policy$/, '')));
  });
}
