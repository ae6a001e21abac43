// @ts-check
// The frame around the views, and the keys that work everywhere.

/** @import {Child} from './dom.js' */
/** @import {Route} from './route.js' */
/** @import {Fleet} from './types.js' */

import { h, patch } from './dom.js';
import { onFrame } from './frame.js';
import { settleGrid } from './grid/viewport.js';
import { follow, live } from './live.js';
import { indicator, notices } from './notices.js';
import { empty } from './parts.js';
import { amend, href, hrefOf, route } from './route.js';
import { themeButton } from './theme.js';
import { costsView } from './views/costs.js';
import { fleetView } from './views/fleet.js';
import { marketView } from './views/market.js';
import { rolloutsView } from './views/rollouts.js';
import { savingsView } from './views/savings.js';

/** @type {{name: string, title: string, searches: string, draw: (fleet: Fleet, at: Route) => Child}[]} */
const views = [
  { name: 'fleet', title: 'Fleet', searches: 'clusters, labels, policies', draw: fleetView },
  { name: 'rollouts', title: 'Rollouts', searches: 'policies, stages, phases', draw: rolloutsView },
  { name: 'market', title: 'Market', searches: 'offers, contracts', draw: marketView },
  { name: 'costs', title: 'Costs', searches: 'clusters, months', draw: costsView },
  { name: 'savings', title: 'Savings', searches: 'clusters, labels, workloads', draw: savingsView },
];

const app = /** @type {HTMLElement} */ (document.getElementById('app'));
const searchBox = () => /** @type {HTMLInputElement} */ (document.getElementById('search'));

function draw() {
  const at = route();
  const { health } = live.fleet;
  const view = views.find(({ name }) => name === at.view) ?? views[0];
  const focused = document.activeElement;
  patch(app, h('div', {},
    h('header', { class: 'top' },
      h('div', { class: 'brand' }, h('img', { src: 'icons/hubward.svg', alt: '' }), h('b', {}, 'Hubward'), h('span', { title: health.hub }, health.hub)),
      h('nav', { 'aria-label': 'Views' },
        views.map(({ name, title }) => h('a', { href: href({ view: name }), 'aria-current': name === view.name && 'page' }, title))),
      h('div', { class: 'search', role: 'search' },
        h('input', {
          id: 'search', type: 'search', autocomplete: 'off', spellcheck: 'false', 'aria-keyshortcuts': '/',
          'aria-label': `Search ${view.searches}`, placeholder: `Search ${view.searches}`,
          on: { input: () => amend({ q: searchBox().value }) },
        }),
        h('kbd', { 'aria-hidden': true }, '/')),
      indicator(),
      themeButton()),
    notices(),
    h('main', { key: view.name, class: view.name, tabindex: -1 },
      health.loading ? empty('Reading the hub', 'The fleet appears once every kind has been listed.') : view.draw(live.fleet, at))));

  // A link that leads to another view is gone by now, and its focus with it.
  if (focused && !focused.isConnected) {
    /** @type {HTMLElement} */ (document.querySelector('#panel.selected') ?? document.querySelector('main')).focus({ preventScroll: true });
  }
  if (searchBox().value !== (at.q ?? '')) searchBox().value = at.q ?? '';
  document.title = [view.title, health.hub, 'Hubward'].filter(Boolean).join(' · ');
  settleGrid();
}

addEventListener('keydown', (event) => {
  if (event.key === 'Escape' && (route().cluster || route().policy)) {
    event.preventDefault(); // The browser would also clear the search.
    location.hash = hrefOf();
    document.getElementById('grid')?.focus();
  } else if (event.target === searchBox()) {
    if (event.key === 'Enter') document.getElementById('grid')?.focus();
    if (event.key === 'Escape') {
      amend({ q: '' });
      /** @type {HTMLElement} */ (document.getElementById('grid') ?? document.querySelector('main')).focus();
    }
  } else if (event.key === '/' && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    searchBox().focus();
    searchBox().select();
  }
});
document.addEventListener('visibilitychange', follow);
follow();
onFrame(draw);
