// @ts-check
// Follows the server. Each event has the sections of the fleet that have changed.

/** @import {Detail, Fleet, Nodes} from './types.js' */

import { redraw } from './frame.js';

export const live = {
  /** @type {Fleet} */
  fleet: {
    health: { hub: '', shell: { hub: '', join: '', hubNamespace: '', tenant: '', file: '' }, loading: true, policyKinds: [] },
    clusters: [], policies: [], offers: [], contracts: [], costs: { months: [], rows: [] }, savings: [],
  },

  /** @type {Date | undefined} when the server stopped answering */
  lostAt: undefined,
};

/** @type {EventSource | undefined} */
let source;
let events = 0;

// A browser allows six connections to a server, so a hidden tab gives up its own.
export function follow() {
  source?.close();
  if (document.hidden && events > 0) return;
  source = new EventSource('api/events');
  source.onmessage = (event) => {
    live.fleet = { ...live.fleet, ...JSON.parse(event.data) };
    live.lostAt = undefined;
    events++;
    redraw();
  };
  source.onerror = () => {
    live.lostAt ??= new Date();
    redraw();
  };
}

/** @type {Detail | undefined} */
let detail;
let asked = '';
let asking = false;

/**
 * Returns what is known of a cluster, and asks again if that may be out of date.
 * @param {string} cluster
 */
export function detailOf(cluster) {
  const wanted = `${events} ${cluster}`;
  if (asked !== wanted && !asking) {
    [asked, asking] = [wanted, true];
    fetch(`api/clusters/${encodeURIComponent(cluster)}`)
      .then(async (response) => void (detail = await response.json()))
      .catch(() => {}) // The stream has failed too, and says so.
      .finally(() => {
        asking = false;
        redraw();
      });
  }
  return detail?.cluster === cluster ? detail : undefined;
}

// No event tells of a node, so the list is read again this often while it is in view.
const nodesPause = 5000;

/** @type {{cluster: string, answer?: Nodes, isDue: boolean, stop?: AbortController}} */
let nodes = { cluster: '', isDue: true };

/**
 * Returns a cluster's nodes, as it last gave them.
 * @param {string} cluster
 */
export function nodesOf(cluster) {
  if (nodes.cluster !== cluster) {
    nodes.stop?.abort();
    nodes = { cluster, isDue: true };
  }
  const own = nodes;
  if (own.isDue) {
    [own.isDue, own.stop] = [false, new AbortController()];
    fetch(`api/clusters/${encodeURIComponent(cluster)}/nodes`, { signal: own.stop.signal })
      .then(async (response) => void (own.answer = await response.json()))
      .catch(() => {}) // The stream has failed too, and says so.
      .finally(() => {
        redraw();
        setTimeout(() => {
          own.isDue = true;
          redraw();
        }, nodesPause);
      });
  }
  return own.answer;
}
