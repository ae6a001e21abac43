// @ts-check
// Views describe the page, and patch() changes only what differs, so focus, scroll
// and selected text outlive an update. A string is always text, never markup.

/**
 * @typedef {object} Special
 * @property {string} [key] identifies an element among siblings that come and go
 * @property {Record<string, string>} [style]
 * @property {{[E in keyof HTMLElementEventMap]?: (event: HTMLElementEventMap[E]) => void}} [on]
 *
 * @typedef {Special & Record<string, unknown>} Props the rest are attributes; false and undefined leave one out
 * @typedef {{tag: string, props: Props, children: (View | string)[]}} View
 * @typedef {View | string | false | undefined | Children} Child
 * @typedef {Child[]} Children
 */

/** @type {WeakMap<Node, Props>} */
const applied = new WeakMap();

/** @type {WeakMap<Node, Map<string, ChildNode>>} */
const childrenOf = new WeakMap();

/**
 * @param {string} tag
 * @param {Props} [props]
 * @param {Children} children
 * @returns {View}
 */
export function h(tag, props = {}, ...children) {
  return { tag, props, children: flatten(children, []) };
}

/**
 * @param {Children} children
 * @param {(View | string)[]} flat
 */
function flatten(children, flat) {
  for (const child of children) {
    if (Array.isArray(child)) flatten(child, flat);
    else if (child) flat.push(child);
  }
  return flat;
}

/**
 * Makes an element match a view.
 * @param {HTMLElement} element
 * @param {View} view
 */
export function patch(element, view) {
  patchProps(element, view.props);
  const before = childrenOf.get(element);
  if (!before && view.children.length === 0) return;

  /** @type {Map<string, ChildNode>} */
  const after = new Map();
  for (const child of view.children) {
    const isText = typeof child === 'string';
    let key = isText ? '' : `${child.tag} ${child.props.key ?? ''}`;
    while (after.has(key)) key += '\n';
    const node = before?.get(key) ?? (isText ? new Text() : document.createElement(child.tag));
    if (!isText) patch(/** @type {HTMLElement} */ (node), child);
    else if (node.textContent !== child) node.textContent = child;
    after.set(key, node);
  }
  before?.forEach((node, key) => after.has(key) || node.remove());
  let next = element.firstChild;
  for (const node of after.values()) {
    // A node that is moved loses the focus, so the others move around that one.
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else element.insertBefore(node, next);
  }
  childrenOf.set(element, after);
}

/**
 * @param {HTMLElement} element
 * @param {Props} props
 */
function patchProps(element, props) {
  const was = applied.get(element) ?? {};
  applied.set(element, props);
  for (const name in was) {
    if (!(name in props)) element.removeAttribute(name);
  }
  for (const name in props) {
    const value = props[name];
    if (name === 'key' || name === 'style' || name === 'on' || value === was[name]) continue;
    if (value === false || value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, String(value));
  }
  for (const name in props.style) {
    if (props.style[name] !== was.style?.[name]) element.style.setProperty(name, props.style[name]);
  }
  for (const type in props.on) element.addEventListener(type, dispatch);
}

/**
 * Calls the handler of the element's latest view.
 * @param {Event} event
 */
function dispatch(event) {
  const handlers = applied.get(/** @type {Node} */ (event.currentTarget))?.on;
  /** @type {Record<string, (event: Event) => void> | undefined} */ (handlers)?.[event.type]?.(event);
}
