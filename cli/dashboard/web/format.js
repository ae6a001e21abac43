// @ts-check
// Numbers, times and names, as people read them.

/** @import {Cluster, Price, Resources} from './types.js' */

const whole = new Intl.NumberFormat('en');
const rounded = new Intl.NumberFormat('en', { maximumSignificantDigits: 3, maximumFractionDigits: 0, roundingPriority: 'morePrecision' });
const hundredths = new Intl.NumberFormat('en', { maximumFractionDigits: 2 });
const twoPlaces = new Intl.NumberFormat('en', { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const monthAndYear = new Intl.DateTimeFormat('en', { month: 'short', year: 'numeric', timeZone: 'UTC' });
const moment = new Intl.DateTimeFormat(undefined, { year: 'numeric', month: 'short', day: 'numeric', hour: 'numeric', minute: '2-digit', timeZoneName: 'short' });

/** @param {number} n */
export const number = (n) => whole.format(n);

/** @param {number} n */
export const decimal = (n) => twoPlaces.format(n);

/**
 * @param {number} n
 * @param {string} one
 */
export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;

/** @param {number} n */
export const cores = (n) => `${(n >= 0.01 && n < 1 ? hundredths : rounded).format(n)} ${n === 1 ? 'core' : 'cores'}`;

/** @param {number} n */
export function bytes(n) {
  const units = ['MiB', 'GiB', 'TiB', 'PiB'];
  const power = Math.max(0, units.findLastIndex((_, i) => Math.abs(n) >= 1024 ** (i + 2)));
  return `${rounded.format(n / 1024 ** (power + 2))} ${units[power]}`;
}

/** @param {string | Date} at */
export const time = (at) => moment.format(new Date(at));

/**
 * Turns 2026-01 into Jan 2026.
 * @param {string} text
 */
export const month = (text) => monthAndYear.format(new Date(text));

/**
 * Shortens one of Go's durations: 1h0m0s is 1h.
 * @param {string} text
 */
export const duration = (text) => text.replace(/(?<=[hm])0s$/, '').replace(/(?<=h)0m$/, '');

/** @param {Price} [p] */
export const price = (p) => (p ? `${p.amount} ${p.currency} / ${duration(p.period ?? '1h')}` : 'Free');

/** @param {Resources} [list] */
export const resources = (list) =>
  Object.entries(list ?? {}).map(([name, amount]) => `${amount} ${name === 'cpu' ? 'CPU' : name}`).join(', ') || 'Nothing';

/**
 * Turns AwaitingApproval into "Awaiting approval".
 * @param {string} reason
 */
export const words = (reason) => reason.replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);

/** @param {Cluster} cluster */
export const labels = (cluster) => Object.entries(cluster.labels ?? {}).map(([key, value]) => `${key}=${value}`);

/** @param {{namespace?: string, name: string}} object */
export const fullName = ({ namespace, name }) => (namespace ? `${namespace}/${name}` : name);

/**
 * Returns the arguments that name a policy, or what it delivers, on a command line.
 * @param {{kind: string, name: string, namespace?: string}} object
 */
export const argument = ({ kind, name, namespace }) => `${kind.toLowerCase()}/${name}${namespace ? ` -n ${namespace}` : ''}`;
