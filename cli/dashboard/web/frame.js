// @ts-check
// Whatever changes the page's state asks for a frame, and each frame draws once.

let draw = () => {};
let requested = false;

/** @param {() => void} callback */
export function onFrame(callback) {
  draw = callback;
  redraw();
}

export function redraw() {
  if (requested) return;
  requested = true;
  requestAnimationFrame(() => {
    requested = false;
    draw();
  });
}
