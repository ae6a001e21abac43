// @ts-check
// The page follows the system's theme until the user switches it.

import { h } from './dom.js';
import { redraw } from './frame.js';

const system = matchMedia('(prefers-color-scheme: dark)');
const root = document.documentElement;
const isDark = () => (root.dataset.theme ? root.dataset.theme === 'dark' : system.matches);

function toggle() {
  const dark = !isDark();
  root.dataset.theme = dark === system.matches ? '' : dark ? 'dark' : 'light';
  redraw();
  withStorage((storage) => storage.setItem('theme', root.dataset.theme ?? ''));
}

/** @param {(storage: Storage) => void} use */
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    // The browser blocks site data, so the choice ends with the page.
  }
}

export const themeButton = () =>
  h('button', { class: 'tool theme', 'aria-label': 'Dark mode', title: 'Dark mode', 'aria-pressed': String(isDark()), on: { click: toggle } });

withStorage((storage) => (root.dataset.theme = storage.getItem('theme') ?? ''));
system.addEventListener('change', redraw);
