// Shows at the foot of each node what nodes/messages.py sends for it.

import { app } from "../../../scripts/app.js";
import { executionId, sitesIn } from "../model/graph.js";
import { Notes } from "../model/notes.js";
import { box } from "../ui/dom.js";
import { followJobs } from "./jobs.js";
import { showToast } from "./toast.js";
import { forwardWheel, reclaimPlace, WATCH_MILLISECONDS } from "./widget.js";

const MARGIN = 8;

// Notes belong to the workflow's tab, because an undo or a change of tab builds every node anew.
const notesByTab = new WeakMap();
const panels = new WeakMap();
const toastClosers = [];

export function activeNotes() {
  const tab = app.extensionManager.workflow.activeWorkflow ?? app;
  if (!notesByTab.has(tab)) notesByTab.set(tab, new Notes());
  return notesByTab.get(tab);
}

export function listenForNotes() {
  const end = (_, notes) => notes.end();
  followJobs(activeNotes, {
    execution_cached: ({ nodes }, notes) => {
      notes.begin(nodes);
      for (const close of toastClosers.splice(0)) close();
    },
    "animateanything.note": (note, notes) => notes.add(note) && announce(note),
    executed: ({ node, output }, notes) => output?.aa_notes && notes.settle(node, output.aa_notes),
    execution_success: end,
    execution_error: end,
    execution_interrupted: end,
  });
  setInterval(showNotes, WATCH_MILLISECONDS);
}

/**
 * Shows errors, and warnings from inside subgraphs, as toasts. The node may be out of sight, and
 * ComfyUI's pop-up holds three lines of an error on frontend 1.45 and none of it on 1.62.
 */
function announce({ node, level, text }) {
  if (level !== "error" && !(level === "warning" && node.includes(":"))) return;
  toastUntilNextRun(level, text);
}

export const toastUntilNextRun = (level, text) => toastClosers.push(showToast(level, text));

/** Why `validate_inputs` rejected the last job. ComfyUI's pop-up leaves the reason out. */
function refusals(site) {
  const errors =
    site.node.type?.startsWith("AA") &&
    app.extensionManager.lastNodeErrors?.[executionId(site)]?.errors;
  return (errors || [])
    .filter(({ type }) => type === "custom_validation_failed")
    .map(({ details }) => ({ level: "error", text: details }));
}

function showNotes() {
  if (!app.canvas?.graph) return;
  const notes = activeNotes();
  // The nodes inside a subgraph are shared by all its uses, so each shows the notes of them all.
  const sites = [...sitesIn(app.rootGraph)].filter(({ node }) => node.graph === app.canvas.graph);
  for (const [node, uses] of Map.groupBy(sites, (site) => site.node)) {
    const lines = uses.flatMap((site) => [...notes.on(executionId(site)), ...refusals(site)]);
    if (lines.length && !panels.has(node)) panels.set(node, new Panel(node));
    panels.get(node)?.show(lines);
    if (!lines.length) panels.delete(node);
  }
}

/** A widget that is as tall as its text. It is there only while the node has notes. */
class Panel {
  #list = box("aa-node-note-list");
  #frame = box("aa-node-notes", this.#list);
  #shown = "";
  #height = 0;

  constructor(node) {
    this.node = node;
    this.heightBefore = node.size[1];
    this.widget = node.addDOMWidget("aa_notes", "AA_NOTES", this.#frame, {
      serialize: false,
      hideInPanel: true,
      hideOnZoom: false,
      margin: MARGIN,
    });
    this.widget.serialize = false;
    // A fixed size leaves the node's spare height to its editor or player.
    this.widget.computeLayoutSize = undefined;
    this.widget.computeSize = () => [0, this.#height + 2 * MARGIN];
    this.#frame.addEventListener("wheel", forwardWheel);
  }

  show(lines) {
    const { node } = this;
    if (!lines.length) return this.#remove();
    reclaimPlace(node, this.#frame);
    if (JSON.stringify(lines) !== this.#shown) {
      this.#shown = JSON.stringify(lines);
      this.#list.replaceChildren(...lines.map(({ level, text }) => box(`aa-${level}`, text)));
    }
    // The frontend places the element when it next draws. Until then it is one letter wide.
    const { offsetWidth, offsetHeight } = this.#list;
    if (offsetWidth < node.size[0] / 2) {
      if (!this.#height && !node.collapsed && app.canvas.isNodeVisible(node))
        node.setDirtyCanvas(true);
    } else if (offsetHeight !== this.#height) this.#resize(offsetHeight);
  }

  #remove() {
    this.node.removeWidget(this.widget);
    this.#resize(0);
  }

  /** Removes the height added for earlier notes. The frontend then grows the node to fit. */
  #resize(height) {
    const { node } = this;
    const grewForNotes = node.size[1] <= this.heightBefore + this.#height + 4 * MARGIN;
    this.heightBefore = grewForNotes ? Math.min(node.size[1], this.heightBefore) : node.size[1];
    this.#height = height;
    node.setSize([node.size[0], this.heightBefore]);
    node.arrange();
    node.setDirtyCanvas(true, true);
  }
}
