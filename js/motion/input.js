// The editor's pointer and keyboard.

import { clamp, subtract } from "../model/geometry.js";
import { beginGesture, doubleClick, grabAt, nudge } from "../model/gestures.js";
import { element } from "../ui/dom.js";
import { trackPointer } from "../ui/pointer.js";
import { TOOLS } from "./toolbar.js";

const REACH = { mouse: 10, pen: 10, touch: 20 };
const STEP_MILLISECONDS = 200;
const PEN_ERASER = 5;
const NUDGES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const CURSORS = {
  point: "grab",
  spot: "crosshair",
  joint: "grab",
  dial: "grab",
  bend: "copy",
  path: "move",
  region: "pointer",
};

export function listenForInput(editor) {
  const { root, stage } = editor;
  // ComfyUI takes Ctrl+Z and Delete for the graph before any element can, unless a text field has
  // the focus. So an unseen one holds it.
  const keys = element("input", {
    className: "aa-keys",
    ariaLabel: "Drawing",
    readOnly: true,
    inputMode: "none",
  });
  const focus = () => keys.focus({ preventScroll: true });
  stage.root.append(keys);
  root.dataset.captureWheel = "true";
  root.addEventListener("mousedown", (event) => {
    if (event.target.closest("input, select, textarea")) return;
    event.preventDefault();
    focus();
  });
  root.addEventListener("change", ({ target }) => target.matches("select") && focus());
  // A pressed button may be removed or disabled, which would pass the keyboard to the graph.
  root.addEventListener("click", ({ target }) => target.closest("button") && focus(), true);
  // The graph's handlers stop an outside click from moving the focus and the selection, so Ctrl+C
  // would still go to the editor.
  const leave = ({ target }) => {
    if (root.contains(target)) return;
    document.activeElement.blur();
    getSelection().removeAllRanges();
  };
  root.addEventListener("focusin", () => addEventListener("pointerdown", leave, true));
  root.addEventListener("focusout", () => removeEventListener("pointerdown", leave, true));

  const abandon = listenForPointer(editor, focus);
  root.addEventListener("keydown", (event) => {
    const onButton = event.target.matches("button, select");
    if (onButton && (event.ctrlKey || event.metaKey)) focus();
    const action = actionFor(editor, event, abandon);
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    if (onButton) focus();
    action();
  });
  return focus;
}

function listenForPointer(editor, focus) {
  const { root, stage, session, viewport, preview } = editor;
  const pan = (from) => (trail) => {
    viewport.pan(subtract(trail.at(-1), from));
    from = trail.at(-1);
    preview.redraw();
  };
  stage.canvas.ondblclick = (event) => {
    event.stopPropagation();
    doubleClick(editor.scene, stage.spotOf(event), REACH.mouse);
  };
  let lastStep = 0;
  // A trackpad sends many small turns, and with Shift, browsers report them as sideways.
  const stepRegion = ({ deltaX, deltaY, timeStamp }) => {
    if (timeStamp - lastStep < STEP_MILLISECONDS) return;
    lastStep = timeStamp;
    editor.hover.step(-Math.sign(deltaY || deltaX));
  };
  stage.canvas.onwheel = (event) => {
    if (!root.matches(":focus-within")) return;
    event.preventDefault();
    if (event.shiftKey) return stepRegion(event);
    editor.zoom(Math.exp(-clamp(event.deltaY, -100, 100) / 400), stage.spotOf(event));
  };
  return trackPointer(stage, {
    press(spot, event) {
      focus();
      const erasing = event.button === PEN_ERASER;
      if (event.button && !erasing) return { drag: pan(spot) };
      preview.seek(0);
      session.set({ key: null });
      const reach = REACH[event.pointerType] ?? REACH.mouse;
      const gesture = beginGesture(editor.scene, spot, { reach, invert: event.altKey || erasing });
      if (!gesture.drag) return { ...gesture, drag: pan(spot) };
      return { ...gesture, finish: () => session.commit(), abandon: () => session.discardDraft() };
    },
    hover(spot) {
      editor.pointer = spot;
      const part = spot && grabAt(editor.scene, spot, REACH.mouse)?.part;
      stage.canvas.style.cursor =
        CURSORS[part] ?? (session.tool === "select" ? "default" : "crosshair");
      preview.redraw();
    },
    pinch(factor, spot, shift) {
      viewport.pan(shift);
      editor.zoom(factor, spot);
    },
  });
}

function actionFor(editor, event, abandon) {
  const { session, preview } = editor;
  const key = event.key.toLowerCase();
  if (event.altKey || event.target.matches("textarea")) return null;
  if (event.ctrlKey || event.metaKey) {
    if (key !== "z" && key !== "y") return null;
    const travel = () => (key === "y" || event.shiftKey ? session.redo() : session.undo());
    // With auto-queue on, older frontends undo the graph too, in the next frame. Had the drawing
    // changed before that, they would undo this undo.
    return () => abandon() || requestAnimationFrame(travel);
  }
  const onControl = !event.target.matches(".aa-keys");
  if (event.target.matches("[type=number]")) return null;
  if (onControl && event.key in NUDGES) return null;
  if (event.target.matches("button, select") && [" ", "enter"].includes(key)) return null;
  if (event.key in NUDGES) {
    const shift = NUDGES[event.key].map((side) => side * (event.shiftKey ? 10 : 1));
    return () => abandon() || nudge(editor.scene, shift);
  }
  const tool = Object.keys(TOOLS).find((name) => TOOLS[name].key === key);
  if (tool) return () => session.useTool(tool);
  const resizeBrush = (factor) => () =>
    session.set({ brushRadius: clamp(session.brushRadius * factor, 0.003, 0.1) });
  const remove = () => abandon() || session.deleteSelected();
  return {
    delete: remove,
    backspace: remove,
    enter: () => session.set({ extending: false }),
    escape: () => abandon() || editor.stepBack(),
    " ": () => preview.toggle(),
    "[": resizeBrush(0.8),
    "]": resizeBrush(1.25),
    "-": () => editor.hover.step(-1),
    "+": () => editor.hover.step(1),
    "=": () => editor.hover.step(1),
    f: () => editor.fit(),
  }[key];
}
