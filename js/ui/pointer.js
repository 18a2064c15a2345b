import { distance, mix, subtract } from "../model/geometry.js";

const CLICK_SLACK = { mouse: 3, pen: 5, touch: 8 };

/**
 * Turns mouse, pen and touch on a stage into presses, hovers and pinches.
 *
 * `press(spot, event)` gives `{ click?, drag?, finish?, abandon? }`; `drag` gets the trail of spots
 * so far. `pinch(factor, spot, shift)` follows two fingers. Gives a function that abandons a press.
 */
export function trackPointer(stage, { press, hover, pinch }) {
  const { canvas } = stage;
  const fingers = new Map();
  let held = null;

  const abandon = () => {
    const was = held;
    held = null;
    was?.gesture.abandon?.();
    return Boolean(was);
  };

  const release = (asClick) => {
    const was = held;
    held = null;
    if (was?.dragged) was.gesture.finish?.();
    else if (asClick) was?.gesture.click?.();
    removeEventListener("blur", interrupt);
  };

  // A release can be missed, over another window or in a system gesture. What was drawn is kept.
  const interrupt = () => {
    fingers.clear();
    release(false);
  };

  const movePinch = (event) => {
    const before = [...fingers.values()];
    fingers.set(event.pointerId, stage.spotOf(event));
    const now = [...fingers.values()];
    const [from, to] = [before, now].map(([a, b]) => mix(a, b, 0.5));
    pinch?.(distance(...now) / (distance(...before) || 1), to, subtract(to, from));
  };

  canvas.onpointerdown = (event) => {
    const spot = stage.spotOf(event);
    const touch = event.pointerType === "touch";
    if (touch && held?.pen) return; // Palm rejection.
    canvas.setPointerCapture(event.pointerId);
    abandon();
    if (touch) fingers.set(event.pointerId, spot);
    if (fingers.size > 1) return;
    const pen = event.pointerType === "pen";
    held = { id: event.pointerId, pen, trail: [spot], gesture: press(spot, event) };
    addEventListener("blur", interrupt);
  };

  canvas.onpointermove = (event) => {
    const spot = stage.spotOf(event);
    if (fingers.has(event.pointerId)) {
      if (fingers.size === 2) return movePinch(event);
      fingers.set(event.pointerId, spot);
    }
    if (held?.id === event.pointerId && !event.buttons) interrupt();
    if (held?.id === event.pointerId) {
      held.trail.push(spot);
      held.dragged ||= distance(spot, held.trail[0]) > (CLICK_SLACK[event.pointerType] ?? 3);
      if (held.dragged) held.gesture.drag?.(held.trail);
    }
    if (event.pointerType !== "touch") hover?.(spot);
  };

  canvas.onpointerup = (event) => {
    fingers.delete(event.pointerId);
    if (held?.id === event.pointerId) release(true);
  };
  canvas.onpointercancel = interrupt;
  canvas.onpointerleave = () => hover?.(null);
  canvas.oncontextmenu = (event) => {
    event.preventDefault();
    event.stopPropagation();
  };
  return abandon;
}
