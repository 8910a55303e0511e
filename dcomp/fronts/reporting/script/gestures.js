/** Turns a mouse's and fingers' events into pointing, tapping, dragging and zooming. */

/**
 * @typedef {object} Gestures Positions are in pixels from the element's corner.
 * @property {(x: number, y: number) => void} point
 * @property {() => void} leave
 * @property {(x: number, y: number) => void} tap
 * @property {(right: number, down: number) => void} drag
 * @property {(factor: number, x: number, y: number) => void} zoom
 */

// A press that moves less than this is a tap.
const SLACK = 5;

/**
 * @param {HTMLElement} element
 * @param {Gestures} gestures
 */
export function onGestures(element, gestures) {
  /** @type {Map<number, [number, number]>} */
  const pressed = new Map();
  let travelled = 0;
  /**
   * @param {MouseEvent} event
   * @returns {[number, number]}
   */
  const position = (event) => {
    const { left, top } = element.getBoundingClientRect();
    return [event.clientX - left - element.clientLeft, event.clientY - top - element.clientTop];
  };

  element.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    travelled = pressed.size ? Infinity : 0;
    pressed.set(event.pointerId, position(event));
    element.setPointerCapture(event.pointerId);
  });
  element.addEventListener("pointermove", (event) => {
    const [now, before] = [position(event), pressed.get(event.pointerId)];
    if (!before) return gestures.point(...now);
    pressed.set(event.pointerId, now);
    const other = [...pressed.values()].find((each) => each !== now);
    if (other) return gestures.zoom(distance(now, other) / (distance(before, other) || 1), ...other);
    travelled += distance(now, before);
    if (travelled > SLACK) gestures.drag(now[0] - before[0], now[1] - before[1]);
  });
  element.addEventListener("pointerup", (event) => {
    if (pressed.delete(event.pointerId) && travelled <= SLACK) gestures.tap(...position(event));
  });
  element.addEventListener("pointercancel", (event) => pressed.delete(event.pointerId));
  element.addEventListener("pointerleave", gestures.leave);
  element.addEventListener("dblclick", (event) => gestures.zoom(2, ...position(event)));
  element.addEventListener(
    "wheel",
    (event) => {
      // A plain wheel scrolls the page. A pinch on a touchpad arrives with the Ctrl key.
      if (!(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      gestures.zoom(Math.exp(-Math.min(Math.max(event.deltaY, -40), 40) / 100), ...position(event));
    },
    { passive: false },
  );
}

/**
 * @param {[number, number]} one
 * @param {[number, number]} other
 */
function distance(one, other) {
  return Math.hypot(one[0] - other[0], one[1] - other[1]);
}
