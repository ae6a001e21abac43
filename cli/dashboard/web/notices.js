// @ts-check
// Says how far the page can be trusted.

/** @import {Children} from './dom.js' */
/** @import {State} from './types.js' */

import { message } from './commands.js';
import { h } from './dom.js';
import { time } from './format.js';
import { live } from './live.js';
import { icon } from './parts.js';

/** @type {Record<string, string | undefined>} what the page calls a kind that is no policy */
const plurals = {
  Spoke: 'Spokes',
  SpokeReport: 'SpokeReports',
  Contract: 'Contracts',
  MaintenanceWindow: 'MaintenanceWindows',
  ClusterGrant: 'ClusterGrants',
  ControllerRevision: 'ControllerRevisions',
  Secret: 'shared Secrets',
  ConfigMap: 'shared ConfigMaps',
};

const affectCells = ['SpokeReport', 'ControllerRevision', 'Secret', 'ConfigMap'];

/**
 * @param {State} tone
 * @param {string} title
 * @param {Children} text
 */
const notice = (tone, title, ...text) => h('div', { key: title, class: `notice ${tone}` }, icon(tone), h('p', {}, h('b', {}, title), ' ', text));

export function notices() {
  const { error, staleSince, noReplica, missing = [] } = live.fleet.health;
  const names = new Intl.ListFormat('en', { type: 'disjunction' }).format(missing.map((kind) => plurals[kind] ?? kind.replace(/y$/, 'ies')));
  return h('div', { key: 'notices', class: 'notices', role: 'status' },
    live.lostAt && notice('Failed', 'hubward ui has stopped.', `This page is from ${time(live.lostAt)}. Run it again, and open the address that it prints.`),
    staleSince && notice('Unreachable', 'The hub is unreachable.', `This page is stale since ${time(staleSince)}, and catches up by itself. `, h('code', {}, error)),
    noReplica && notice('Unreachable', `No replica of the hub is running in ${noReplica.namespace}.`,
      message(`Clusters keep what they hold, but their state is not known, and no change reaches them. Fix: ${noReplica.fix}`)),
    names && notice('Unknown', 'Some of the fleet is not visible to you.', `You cannot list and watch ${names}.`,
      missing.some((kind) => affectCells.includes(kind)) && " A cell that depends on them is inferred from the hub's counts, or Unknown.",
      missing.includes('Contract') && ' The grid leaves out what runs under a contract.'));
}

export function indicator() {
  const { loading, staleSince, noReplica } = live.fleet.health;
  const state = live.lostAt || staleSince || noReplica ? 'Stale' : loading ? 'Loading' : 'Live';
  return h('span', { class: `indicator ${state}` }, state);
}
