// Puts a view in a node, in the classic canvas and in Nodes 2.0 alike.

import { app } from "../../../scripts/app.js";
import { siteOf } from "../model/graph.js";
import { element } from "../ui/dom.js";
import { fileChanges, stampsOf } from "./files.js";
import { fileFromRun, serverChanges } from "./runs.js";

// No event tells of every change that matters: an upload, another pack's script, a rewiring inside
// a subgraph. So views that are on screen read the wiring again at this interval.
export const WATCH_MILLISECONDS = 150;

/** Tells undo history and autosave of a change that did not end with a mouse click. */
export function announceChange() {
  app.canvas.emitBeforeChange();
  app.canvas.emitAfterChange();
}

/**
 * `view` has `root`, `value`, `preview`, `watch(wiring)` and `pause()`, after which the next `watch`
 * starts anew. `readWiring` is one of the functions in wiring.js. `onWatch(site)` runs at each
 * look at the wiring, even while the node is off screen.
 */
export function addViewWidget(node, name, view, { readWiring, onWatch, minWidth, minHeight }) {
  // An empty title keeps the input's own tooltip from covering the picture.
  const frame = element("div", { className: "aa-widget", title: "" }, view.root);
  frame.style.minHeight = `${minHeight}px`;
  const widget = node.addDOMWidget(name, "AA_VIEW", frame, {
    getValue: () => view.value,
    setValue: (value) => (view.value = value),
    getMinHeight: () => minHeight + 20,
    hideOnZoom: false,
    hideInPanel: true,
    // With a socket, a subgraph could take the value over as a copy that no view shows or updates.
    socketless: true,
  });
  frame.addEventListener("wheel", forwardWheel);
  // Otherwise ComfyUI would delete the node that holds the focused control.
  frame.addEventListener("keydown", (event) => {
    if (["Delete", "Backspace"].includes(event.key)) event.stopPropagation();
  });

  let changesSeen = serverChanges;
  const watch = () => {
    reclaimPlace(node, frame);
    const site = siteOf(app.rootGraph, node);
    if (site) onWatch?.(site);
    if (!site || !view.root.getClientRects().length) return view.pause();
    if (changesSeen !== serverChanges && view.preview.failed) view.pause();
    changesSeen = serverChanges;
    const wiring = readWiring(app.rootGraph, site, fileFromRun);
    const { picture, mask, depth, camera } = wiring;
    const poses = (camera ?? []).map((move) => move.pose_file);
    stampsOf([picture?.file, mask?.file, depth?.file, ...poses].filter(Boolean));
    view.watch({ ...wiring, fileChanges });
  };
  let timer;
  after(node, "onAdded", () => {
    frame.inert = false;
    clearInterval(timer);
    timer = setInterval(watch, WATCH_MILLISECONDS);
  });
  after(node, "onRemoved", () => {
    frame.inert = true;
    clearInterval(timer);
    view.pause();
  });
  return { widget, minWidth, minHeight };
}

export function after(object, method, action) {
  const original = object[method];
  object[method] = function (...args) {
    const result = original?.apply(this, args);
    action(...args);
    return result;
  };
}

/**
 * Replaces a stale element with `frame`. After an undo or a change of tab, Nodes 2.0 before
 * frontend 1.62 builds a new node but leaves the old element on screen, whose edits are not saved.
 */
export function reclaimPlace(node, frame) {
  if (frame.isConnected || node.graph !== app.canvas.graph) return;
  const old = `[data-node-id="${CSS.escape(node.id)}"] .${frame.classList[0]}`;
  document.querySelector(old)?.replaceWith(frame);
}

/** A wheel turn that the view did not use zooms the graph, as it does over any other node. */
export function forwardWheel(event) {
  if (event.defaultPrevented || event.currentTarget.matches(":focus-within")) return;
  event.preventDefault();
  app.canvas.canvas.dispatchEvent(new WheelEvent("wheel", event));
}

/** Ctrl+Enter, for a dialog. Frontend 1.62 ignores its own shortcuts while one is open. */
export function runOnShortcut(event) {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.altKey) return;
  event.preventDefault();
  event.stopPropagation();
  app.extensionManager.command.execute(`Comfy.QueuePrompt${event.shiftKey ? "Front" : ""}`);
}
