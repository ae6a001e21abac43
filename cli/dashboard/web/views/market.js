// @ts-check
// What clusters offer each other, and what they have bought.

/** @import {Children} from '../dom.js' */
/** @import {Route} from '../route.js' */
/** @import {Contract, ContractPhase, Fleet, Offer, State} from '../types.js' */

import { message } from '../commands.js';
import { h } from '../dom.js';
import { count, price, resources, time } from '../format.js';
import { badge, clusterLink, empty, heading, noMatch, paged, table, unreadable } from '../parts.js';
import { search } from '../search.js';

/** @type {Record<ContractPhase, State>} */
const toneByPhase = { Pending: 'Progressing', Held: 'Waiting', Active: 'Ready', Refused: 'Failed', Ended: 'Waiting' };

/**
 * @param {Fleet} fleet
 * @param {Route} at
 */
export function marketView({ clusters, offers, contracts, health }, at) {
  const offline = new Set(clusters.filter((cluster) => cluster.offline).map(({ name }) => name));
  const foundOffers = search(offers, at.q, (o) => [o.provider, o.flavor, o.architecture, o.buyerSelector, ...Object.keys(o.available ?? {})]);
  const foundContracts = search(contracts, at.q, (c) => [c.name, c.buyer, c.provider, c.flavor, c.phase]);
  const [someOffers, moreOffers] = paged('offers', foundOffers, 25);
  const [someContracts, moreContracts] = paged('contracts', foundContracts, 25);

  // A tenant's view has no offer, and only the contracts that their namespace may use.
  const isTenant = Boolean(health.shell.tenant);
  const isHidden = (/** @type {string} */ kind) => health.missing?.includes(kind) || (isTenant && kind === 'SpokeReport');

  /** @type {(name: string, kind: string, all: number, found: number, none: [string, string], ...list: Children) => Children} */
  const part = (name, kind, all, found, none, ...list) => [
    h('h2', { key: name }, name),
    h('section', { key: name, 'aria-label': name },
      isHidden(kind) ? unreadable(kind) : all === 0 ? empty(...none) : found === 0 ? noMatch() : h('div', { class: 'card' }, list)),
  ];
  return [
    heading('Market', [
      !isHidden('SpokeReport') && count(offers.filter(({ provider }) => !offline.has(provider)).length, 'offer'),
      !isHidden('Contract') && count(contracts.filter(({ phase }) => phase === 'Active').length, 'active contract'),
    ].filter(Boolean).join(' · ')),
    part('Offers', 'SpokeReport', offers.length, foundOffers.length,
      ['No cluster offers capacity', 'A cluster lends its spare capacity once it has a Flavor.'],
      table('Offers', ['Provider', 'Flavor', 'Available', 'Largest pod', 'Open to', '#Price per CPU'], someOffers.map((o) => offerRow(o, offline.has(o.provider)))),
      moreOffers),
    part('Contracts', 'Contract', contracts.length, foundContracts.length,
      [isTenant ? 'Your namespace has no contract' : 'Nothing has been bought', 'A Solver or a Reservation on the cluster that needs capacity makes a contract.'],
      table('Contracts', ['Buyer', 'Provider', 'Resources', 'Phase', 'Ends', '#Price per CPU'], someContracts.map(contractRow)),
      moreContracts),
  ];
}

/** @param {string | false | undefined} text */
const below = (text) => text && h('small', {}, text);

/**
 * @param {Offer} offer
 * @param {boolean} isOffline
 */
const offerRow = (offer, isOffline) => ({
  key: `${offer.provider}/${offer.flavor}`,
  cells: [
    [clusterLink(offer.provider), below(isOffline && 'offline, so not on offer')],
    [offer.flavor, below(offer.architecture)],
    resources(offer.available),
    resources(offer.largestPiece),
    [offer.buyerSelector || 'Every cluster', below(offer.access === 'FunctionsOnly' && 'for functions only')],
    price(offer.price),
  ],
});

/** @param {Contract} contract */
const contractRow = (contract) => ({
  key: contract.name,
  cells: [
    [clusterLink(contract.buyer), below(contract.name)],
    [clusterLink(contract.provider), below(contract.flavor)],
    resources(contract.resources),
    [badge(toneByPhase[contract.phase], contract.phase), below(contract.phase !== 'Active' && message(contract.message ?? ''))],
    time(contract.ends),
    price(contract.price),
  ],
});
