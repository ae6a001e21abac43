// @ts-check
// A cluster's nodes, the worst first. They come from the cluster itself, through the hub.

/** @import {ClusterNode, Nodes, NodeState, State} from '../types.js' */

import { message } from '../commands.js';
import { h } from '../dom.js';
import { paged } from '../parts.js';

/** @type {Record<NodeState, State>} worst first */
const marks = { Failed: 'Failed', Unknown: 'Unknown', Progressing: 'Progressing', Unsupported: 'Waiting', Ready: 'Ready', Unmanaged: 'Waiting' };

const titles = { off: 'Access to clusters is off', forbidden: 'Access to its nodes is refused', unanswered: 'The cluster did not answer' };

/** @param {Nodes} [answer] */
export function nodeList(answer) {
  if (!answer) return h('p', { class: 'nodes' }, 'Asking the cluster for its nodes…');
  if (answer.problem) {
    return h('div', { key: 'problem', class: 'nodes cause' }, h('p', { class: 'where' }, h('b', {}, titles[answer.problem])), h('p', { class: 'message' }, message(answer.message ?? '')));
  }
  if (answer.nodes.length === 0) return h('p', { class: 'nodes' }, 'The cluster has no nodes.');
  const order = Object.keys(marks);
  const [shown, more] = paged(`nodes ${answer.cluster}`, answer.nodes.toSorted((a, b) => order.indexOf(a.state) - order.indexOf(b.state)), 10);
  return h('div', { key: 'list', class: 'nodes' }, shown.map(nodeItem), more);
}

/** @param {ClusterNode} node */
function nodeItem({ name, ready, runtime, runtimeVersion, profile, profileInEffect, state, message: text }) {
  const facts = [
    `${runtime} ${runtimeVersion ?? ''}`.trim(),
    profile && `profile ${profile}${profileInEffect ? '' : ' (unconfirmed)'}`,
    ready !== 'True' && 'the Node is not ready',
  ];
  return h('div', { key: name, class: 'item' },
    h('span', { class: `icon mark ${marks[state] ?? 'Unknown'}`, 'aria-hidden': true }), h('b', {}, name), h('small', {}, state),
    h('span', { class: 'text' }, facts.filter(Boolean).join(' · ')),
    text && h('span', { class: 'text', title: text }, message(text)));
}
