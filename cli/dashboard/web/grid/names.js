// @ts-check
// Shortens names where they are alike, and keeps the parts that tell them apart.

/** @param {string} name */
const partsOf = (name) => name.match(/[a-z]+[^a-z0-9]*|[0-9]+[^a-z0-9]*|./gi) ?? [];

/**
 * Returns a function that shortens one of these names until it fits, if it can.
 * @param {string[]} names
 * @returns {(name: string, fits: (text: string) => boolean) => string}
 */
export function shortener(names) {
  /** @type {Map<string, Set<string>>} the parts that follow each beginning */
  const following = new Map();
  for (const name of names) {
    let start = '';
    for (const part of partsOf(name)) {
      following.set(start, (following.get(start) ?? new Set()).add(part));
      start += part;
    }
  }
  return (name, fits) => {
    if (fits(name)) return name;
    const parts = partsOf(name);
    const rivals = parts.map((part, i) => [...(following.get(parts.slice(0, i).join('')) ?? [])].filter((other) => other !== part));
    const shown = () => parts.join('').replace(/[-.]?…+/g, '…');
    const isTooLong = () => parts.length > 1 && !fits(shown());
    // The last part stays as long as it can, and the first nearly so.
    for (const i of [...[...parts.keys()].slice(1, -1), 0, parts.length - 1]) {
      if (isTooLong() && rivals[i].length === 0) parts[i] = '…';
    }
    // If that is not enough, a word ends with the letter that no other in its place has.
    for (const [i, part] of parts.entries()) {
      let length = 2;
      while (length < part.length && rivals[i].some((other) => other.startsWith(part.slice(0, length)))) length++;
      if (isTooLong() && length < part.length - 1) parts[i] = `${part.slice(0, length)}…`;
    }
    return fits(shown()) ? shown() : shown().replace(/^…|…$/g, '');
  };
}
