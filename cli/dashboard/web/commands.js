// @ts-check
// The commands that the page prints reach the right cluster, whatever the current context is.

import { time } from './format.js';
import { live } from './live.js';

const shell = () => live.fleet.health.shell;

/**
 * Adds the flags that lead a command to the hub.
 * @param {string} line
 */
export function onHub(line) {
  const { hub, hubNamespace, tenant } = shell();
  const readsHub = /^hubward (describe|drain|explain|rollout|status) /.test(`${line} `);
  if (line.startsWith('hubward token ')) return line + hubNamespace.replace('--hub-namespace', '--namespace') + hub;
  return line + (readsHub ? hubNamespace + (line.includes(' -n ') ? '' : tenant) : '') + hub;
}

/**
 * Returns the context that has a cluster's name, if there is one.
 * @param {string} cluster
 */
export const contextOf = (cluster) => shell().contexts?.find((name) => name === cluster);

/**
 * @param {string} cluster
 * @param {string} line
 */
export const onCluster = (cluster, line) => (contextOf(cluster) ? `${line} --context ${cluster}${shell().file}` : `${line} --context CONTEXT`);

export const joinCommand = () => `hubward join${shell().join}${shell().hubNamespace} --context CLUSTER`;

const timestamp = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)/g;

// A message may also quote a cluster, whose commands are not for the hub.
const forHub = /(?<=: )(hubward (cleanup hub|drain|rollout|status|token)|kubectl (get spokes|annotate --overwrite \w+policy\/|-n \S+ (scale|describe) [^;]*hubward-hub))[^;]*/g;

/**
 * Gives one of the hub's messages the page's time zone, and its commands the hub's context.
 * @param {string} text
 */
export const message = (text) => text.replace(timestamp, (at) => (Number.isNaN(Date.parse(at)) ? at : time(at))).replace(forHub, onHub);
