// @ts-check
// The pieces that the panel's pages share.

/** @import {Child, Children} from '../dom.js' */
/** @import {NodeCount, Replicas, State} from '../types.js' */

import { message } from '../commands.js';
import { h } from '../dom.js';
import { count, number } from '../format.js';
import { icon } from '../parts.js';

/**
 * @param {string} kind
 * @param {Children} name
 */
export const title = (kind, ...name) => h('header', {}, kind && h('p', { class: 'kind' }, kind), h('h2', { id: 'panel-title' }, name));

/**
 * Returns nothing for a section with no content.
 * @param {string} name
 * @param {Children} content
 */
export function section(name, ...content) {
  const view = h('section', { key: name }, h('h3', {}, name), content);
  return view.children.length > 1 && view;
}

/** @param {[string, Child][]} pairs of which those with no value are left out */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return known.length > 0 && h('dl', {}, known.map(([term, value]) => [h('dt', {}, term), h('dd', {}, value)]));
}

/**
 * @param {string} href
 * @param {State} state
 * @param {string} name
 * @param {string} aside
 * @param {string} [text]
 */
export const item = (href, state, name, aside, text) =>
  h('a', { key: href, class: 'item', href }, icon(state), h('b', {}, name), h('small', {}, aside), text && h('span', { class: 'text' }, message(text)));

/** @param {{nodes?: NodeCount[], replicas?: Replicas}} counted */
export const figures = ({ nodes = [], replicas }) => [
  section('Nodes', facts(nodes.map((n) => [n.runtime, describeNodes(n)]))),
  section('Pods', replicas && h('p', {}, `${number(replicas.ready)} of ${count(replicas.desired, 'replica')} ready`)),
];

/** @param {NodeCount} nodes */
function describeNodes(nodes) {
  const states = /** @type {const} */ (['ready', 'progressing', 'failed', 'unsupported']);
  const counts = states.filter((state) => nodes[state] > 0).map((state) => `${number(nodes[state])} ${state}`).join(', ');
  return nodes.outranked ? `${counts}; another profile wins on ${number(nodes.outranked)}` : counts;
}
