// @ts-check
// One policy on one cluster: the nodes or the bundle's objects that fail, and why.

/** @import {Cluster, Place, Policy} from '../types.js' */

import { contextOf, message, onCluster, onHub } from '../commands.js';
import { h } from '../dom.js';
import { argument, fullName, number } from '../format.js';
import { detailOf, live } from '../live.js';
import { badge, causeCard, clusterLink, command, icon, paged } from '../parts.js';
import { hrefOf } from '../route.js';
import { meaning, stateAt } from '../state.js';
import { figures, section, title } from './parts.js';

/**
 * @param {Cluster} cluster
 * @param {Policy} policy
 * @param {number} row
 */
export function cellDetails(cluster, policy, row) {
  const state = stateAt(policy, row);
  const detail = detailOf(cluster.name);
  const pick = detail?.picks[policy.id];
  const places = detail?.places.filter((place) => place.policy === policy.id) ?? [];
  const failure = policy.rollout?.failure;
  const stoppedHere = failure?.cluster === cluster.name && !places.some(({ causes }) => causes?.some((cause) => cause.message === failure.message));
  const { object, namespace, why } = places[0] ?? {};
  return [
    title(policy.kind, h('a', { href: hrefOf(undefined, policy.id) }, fullName(policy)), h('span', {}, ' on '), clusterLink(cluster.name)),
    state && badge(state),
    h('p', {}, why ? message(why) : state ? meaning[state] : pick ? 'The policy selects this cluster, and has not picked it.' : whyAbsent(policy),
      state === 'Ready' && cluster.offline && ' It is offline now.'),
    places.some((place) => place.inferred) && state !== 'Unknown' &&
      h('p', { key: 'inferred' }, "This is inferred from the hub's counts, since you may not read all that the policy depends on."),
    places.map((place) => h('div', { key: place.namespace, class: 'place' },
      (places.length > 1 || place.namespace !== policy.namespace) &&
        section(place.namespace === policy.namespace ? 'As a selected cluster' : 'Under a contract', h('p', {}, `${place.state} in the namespace ${place.namespace}`)),
      section(place.causes?.length === 1 ? 'Cause' : 'Causes', place.causes?.map((cause) => causeCard(cause))),
      figures(place),
      objects(`${cluster.name} ${policy.id} ${place.namespace}`, place))),
    section('Picked', pick && h('p', {}, message(pick))),
    section('Why the rollout stopped', stoppedHere && causeCard(failure)),
    section('From the hub', command(onHub(`hubward explain ${argument(policy)} --cluster ${cluster.name}`))),
    section(`On ${cluster.name}`, object && [
      command(onCluster(cluster.name, `kubectl describe ${argument({ kind: policy.delivers, name: object, namespace })}`)),
      !contextOf(cluster.name) && h('small', {}, `CONTEXT is your context for ${cluster.name}.`),
    ]),
  ];
}

/**
 * Lists a bundle's objects, of which those that are not ready come first.
 * @param {string} list its name
 * @param {Place} place
 */
function objects(list, { contents }) {
  if (!contents) return false;
  const [shown, more] = paged(list, contents.objects, 10);
  return section('Objects',
    shown.map(({ object, state, message: text }, i) => {
      const [kind, ...name] = object.split(' ');
      return h('div', { key: `${i} ${object}`, class: 'item object' },
        icon(state), h('b', { title: object }, name.join(' ')), h('small', {}, kind), text && h('span', { class: 'text', title: text }, message(text)));
    }),
    more || (Boolean(contents.omitted) && h('p', {}, `And ${number(contents.total - contents.objects.length)} more, of ${number(contents.total)}.`)));
}

/** @param {Policy} policy */
function whyAbsent({ namespace }) {
  // A contract lends a namespace, so only a namespaced policy can run under one.
  const mayBeBought = namespace && live.fleet.health.missing?.includes('Contract');
  return `The policy's placement does not select this cluster${mayBeBought ? ', unless by a contract, which you may not read' : ''}.`;
}
