// @ts-check
// One cluster, with its policies, the worst first.

/** @import {Capacity, Fleet, Maintenance} from '../types.js' */

import { onHub } from '../commands.js';
import { h } from '../dom.js';
import { duration, fullName, labels, number, resources, time } from '../format.js';
import { detailOf, nodesOf } from '../live.js';
import { badge, causeCard, command } from '../parts.js';
import { hrefOf, hrefWith } from '../route.js';
import { stateAt, states } from '../state.js';
import { nodeList } from './nodes.js';
import { facts, item, section, title } from './parts.js';

/**
 * @param {Fleet} fleet
 * @param {number} row
 */
export function clusterDetails({ clusters, policies, health }, row) {
  const cluster = clusters[row];
  const detail = detailOf(cluster.name);
  const items = states.map((state) =>
    policies.filter((policy) => stateAt(policy, row) === state).map((policy) => {
      const cause = detail?.places.find((place) => place.policy === policy.id)?.causes?.[0];
      return item(hrefOf(cluster.name, policy.id), state, fullName(policy), policy.kind, [cause?.node, cause?.message].filter(Boolean).join(': '));
    }));
  const tags = labels(cluster).map((label) => h('a', { class: 'tag', href: hrefWith({ q: label }) }, label));
  return [
    title('Cluster', cluster.name),
    health.noReplica ? badge('Unknown', 'Connection unknown') : cluster.offline ? [badge('Unreachable', 'Offline'), causeCard(cluster.offline)] : badge('Ready', 'Connected'),
    facts([
      ['Kubernetes', cluster.kubernetesVersion], ['Hubward', cluster.version], ['Labels', tags.length > 0 && tags],
      ['Picks', detail?.drained ? 'Drained, so policies move away' : detail?.cordoned && 'Cordoned, so no policy newly picks it'],
    ]),
    section('Policies', items),
    section(cluster.offline ? 'Nodes, as last reported' : 'Nodes', detail?.capacity && nodes(detail.capacity), !cluster.offline && nodeList(nodesOf(cluster.name))),
    section('Maintenance windows', detail?.maintenance && windows(detail.maintenance)),
    section('Left behind', detail?.leftovers?.map((left) => causeCard(left.causes[0], h('b', {}, `${left.kind} ${fullName(left)}`)))),
    section('From the hub', command(onHub(`hubward describe spoke ${cluster.name}`)), !cluster.offline && command(onHub(`hubward nodes --cluster ${cluster.name}`))),
  ];
}

/** @param {Capacity} capacity */
const nodes = (capacity) => facts([
  ['Count', number(capacity.nodes)],
  ['Architecture', capacity.architectures?.join(', ')],
  ['Allocatable', resources(capacity.allocatable)],
  ['Free', resources(capacity.free)],
]);

/** @param {Maintenance} maintenance */
function windows({ closed, until, windows: all }) {
  const state = closed ? 'Closed' : 'Open';
  return facts([
    ['Now', until ? `${state} until ${time(until)}` : closed ? 'Closed, and never opens' : state],
    ...all.map((w) => /** @type {[string, import('../dom.js').Child]} */ ([w.name, [h('code', {}, w.schedule), ` in ${w.timeZone}, for ${duration(w.duration)}`]])),
  ]);
}
