// @ts-check
// The address holds all that the user has chosen: #/fleet?q=eu&cluster=edge-1.

import { redraw } from './frame.js';

/**
 * @typedef {object} Route
 * @property {string} view
 * @property {string} [q] the search
 * @property {string} [only] a state that the grid is narrowed to
 * @property {string} [cluster]
 * @property {string} [policy]
 */

/** @returns {Route} */
export function route() {
  const [view, ...query] = location.hash.replace(/^#\/?/, '').split('?');
  return { ...Object.fromEntries(new URLSearchParams(query.join('?'))), view: view || 'fleet' };
}

/** @param {Route} to */
export function href({ view, ...params }) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value)).toString();
  return `#/${view}${query && '?'}${query.replaceAll('%2F', '/')}`;
}

/**
 * Returns the present address with some changes.
 * @param {Partial<Route>} changes
 */
export const hrefWith = (changes) => href({ ...route(), ...changes });

/**
 * Returns the address of a cell, a cluster or a policy, or with neither, of none.
 * @param {string} [cluster]
 * @param {string} [policy]
 */
export const hrefOf = (cluster, policy) =>
  route().view === 'fleet' ? hrefWith({ cluster, policy }) : href({ view: 'fleet', cluster, policy });

/**
 * Changes the address, and leaves no step for the Back button.
 * @param {Partial<Route>} changes
 */
export function amend(changes) {
  location.replace(hrefWith(changes));
}

addEventListener('hashchange', redraw);
