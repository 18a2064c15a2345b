// What the workflow round a node means for its preview: the files and values to send to the server,
// and a note for whatever the preview cannot show. `fileFromRun(site, input)` gives the file that
// a run saved for an input, if the graph behind that input is still as it was.

import { changesEachRun } from "./fingerprint.js";
import {
  BYPASSED,
  executionId,
  inputWidgets,
  isActive,
  sitesIn,
  sourceOf,
  valueOf,
  widgetOf,
} from "./graph.js";

export const DRAG = "AADragToSparseFlow";
const CAMERA = "AACameraPathToPlucker";
const ADD_LAYER = "AAAddLayer";
const ACTION = "AAAction";
const UNIFY = "AAGenerateUnifiedFlow";
// The defaults in nodes/camera.py. A camera node with one of these inherits its chain's value.
const SHARED_DEFAULTS = { pivot: "", field_of_view: 55 };
const WITH_PREVIOUS = "with previous";
const MAX_CHAIN = 100; // Nodes can be wired in a ring.

/**
 * `{ file, alpha, marks }` for a wired picture or mask. `file` is undefined until a run makes it,
 * and `marks` is the input's switch, if it has one.
 */
function pictureInput(site, name, fileFromRun) {
  const source = sourceOf(site, name);
  if (!source) return null;
  const marks = valueOf(site, `${name}_marks`);
  const switched = marks && { marks };
  if (source.node.type !== "LoadImage") return { file: fileFromRun(site, name), ...switched };
  return { file: valueOf(source, "image"), alpha: source.slot === 1, ...switched };
}

/** `site` and the nodes before it, each wired to the next one's `input`. */
function chainFrom(site, input) {
  const chain = [];
  for (; site && chain.length < MAX_CHAIN; site = sourceOf(site, input)) chain.push(site);
  return chain;
}

const includes = (chain, site) => chain.some((link) => executionId(link) === executionId(site));

/** The camera nodes that share a pivot and a field of view with `site`: all that are on its chains. */
export function chainMates(graph, site) {
  const mates = [...sitesIn(graph)]
    .filter((end) => end.node.type === CAMERA && isActive(end))
    .map((end) => chainFrom(end, "previous"))
    .filter((chain) => includes(chain, site))
    .flat()
    .filter((link) => link.node.type === CAMERA);
  return [...new Map([site, ...mates].map((link) => [link.node, link])).values()];
}

/** The chain up to `site`, with the pivot and field of view that a later node sets for it. */
function chainAsSaved(graph, site) {
  const chain = cameraChain(site);
  if (!chain) return null;
  const mates = chainMates(graph, site);
  for (const [name, unset] of Object.entries(SHARED_DEFAULTS)) {
    if (chain.some((move) => move[name] !== unset)) continue;
    const shared = mates.map((mate) => valueOf(mate, name)).filter((value) => value !== unset);
    if (shared.includes(undefined)) return null;
    chain.at(-1)[name] = shared[0] ?? unset;
  }
  return chain;
}

/** The values of the camera nodes that end at `site`, first to last, or null if one needs a run. */
function cameraChain(site) {
  const valuesOf = (link) => {
    if (link.node.type !== CAMERA || sourceOf(link, "poses")) return null;
    const values = inputWidgets(link.node).map(({ name }) => [name, valueOf(link, name)]);
    return values.some(([, value]) => value === undefined) ? null : Object.fromEntries(values);
  };
  const chain = chainFrom(site, "previous").reverse().map(valuesOf);
  return chain.includes(null) ? null : chain;
}

/** The first Generate Unified Flow that `site` feeds, directly or down a chain of its own kind. */
function unifierOf(graph, site, input, chainInput) {
  const feeds = (unifier) => includes(chainFrom(sourceOf(unifier, input), chainInput), site);
  return [...sitesIn(graph)].find(
    (other) => other.node.type === UNIFY && isActive(other) && feeds(other),
  );
}

/** The mask for a chain of drawings. The last one that is wired applies to all. */
function maskOf(site, unifier, fileFromRun) {
  return (
    chainFrom(unifier ? sourceOf(unifier, "arrows") : site, "arrows")
      .filter((link) => link.node.type === DRAG)
      .map((link) => pictureInput(link, "mask", fileFromRun))
      .find(Boolean) ?? null
  );
}

function depthOf(unifier, fileFromRun) {
  if (!unifier) return {};
  const depth = pictureInput(unifier, "depth", fileFromRun);
  if (depth && !("alpha" in depth)) delete depth.marks; // A run saves the depth with white near.
  return {
    depth,
    parallax: valueOf(unifier, "parallax"),
    ...(valueOf(unifier, "loop") && { loop: true }),
    ...outputOf(unifier),
  };
}

/** The video's window, unless it is simply the whole picture. */
function outputOf(unifier) {
  const names = ["width", "height", "window", "hide_borders"];
  const [width, height, place = 0.5, zoom = false] = names.map((name) => valueOf(unifier, name));
  return (width && height) || zoom ? { output: { width, height, place, zoom } } : {};
}

/** Store the window's place on the Generate Unified Flow that a drawing or camera node feeds. */
export function setWindowPlace(graph, site, place) {
  const links = site.node.type === DRAG ? ["arrows", "arrows"] : ["camera", "previous"];
  const unifier = unifierOf(graph, site, ...links);
  if (unifier) widgetOf(unifier.node, "window").value = place;
}

/** The stretch of the clip, `[from, to]`, that each of a camera's moves has. */
export function cameraSlots(camera) {
  let stage = -1;
  const stages = camera.map(({ timing }) =>
    stage < 0 || timing !== WITH_PREVIOUS ? ++stage : stage,
  );
  // A shake that joins other moves shakes the whole chain before it.
  const joins = (index) => camera[index].move === "shake" && stages[index] === stages[index - 1];
  return stages.map((own, index) => [joins(index) ? 0 : own, own + 1].map((n) => n / (stage + 1)));
}

/** Set widgets of a move, counted from the first, of the camera that goes with a drawing. */
export function setCameraMove(graph, site, index, values) {
  const camera = sourceOf(unifierOf(graph, site, "arrows", "arrows"), "camera");
  const { node } = chainFrom(camera, "previous").reverse()[index];
  for (const [name, value] of Object.entries(values)) widgetOf(node, name).value = value;
}

/** The nodes whose arrows are wired into a drawing. Added layers are in the preview already. */
const arrowSources = (site) =>
  chainFrom(sourceOf(site, "arrows"), "arrows").filter(({ node }) => node.type !== ADD_LAYER);

/** Switch off the Animate Subject nodes whose motion a drawing has taken over. */
export function bypassActions(graph, site, keepsMask) {
  for (const { node } of arrowSources(site)) {
    const mask = keepsMask && node.getInputLink(node.findInputSlot("mask"));
    if (mask && node.graph === site.node.graph && !sourceOf(site, "mask")) {
      node.graph.getNodeById(mask.origin_id).connect(mask.origin_slot, site.node, "mask");
      widgetOf(site.node, "mask_marks").value = widgetOf(node, "mask_marks").value;
    }
    node.mode = BYPASSED;
  }
  graph.setDirtyCanvas(true);
}

export function motionWiring(graph, site, fileFromRun) {
  const unifier = unifierOf(graph, site, "arrows", "arrows");
  const camera = unifier ? cameraChain(sourceOf(unifier, "camera")) : [];
  const sources = arrowSources(site);
  const hasAction = sources.some(({ node }) => node.type === ACTION);
  const wired = JSON.parse((hasAction && fileFromRun(site, "arrows")) || "{}");
  const inherited = wired.mask ? { file: wired.mask, marks: "white" } : null;
  const mask = maskOf(site, unifier, fileFromRun) ?? inherited;
  const picture = pictureInput(site, "image", fileFromRun);
  const models = unifier && sourceOf(unifier, "models");
  const allActions = hasAction && sources.every(({ node }) => node.type === ACTION);
  const actions = allActions && wired.strokes && wired;
  const notes = [
    picture?.file &&
      changesEachRun(sourceOf(site, "image")) &&
      "This is the last run's picture. Fix the seed, or the next run makes another.",
    mask && `The wired mask says what moves.${mask.file ? "" : " Run once to preview it."}`,
    sourceOf(site, "motion") && "The motion input is wired, so this drawing is not used.",
    sources.length > 0 && "The wired arrows are added when the workflow runs.",
    allActions && `To edit them here, ${actions ? "" : "run once and "}press Take over.`,
    !camera && "The camera needs a run, so only Preview Flow shows it.",
    unifier && sourceOf(unifier, "reference") && "Only Preview Flow shows the reference motion.",
    models &&
      valueOf(models, "flow_model") !== "none" &&
      "Only Preview Flow shows the trained generator's flow.",
  ];
  return {
    picture,
    mask,
    ...(actions && { actions }),
    camera: camera ?? [],
    ...depthOf(unifier, fileFromRun),
    notes: notes.filter(Boolean),
  };
}

/** Without a picture of its own, a camera node borrows that of the flow it feeds. */
export function cameraWiring(graph, site, fileFromRun) {
  const unifier = unifierOf(graph, site, "camera", "previous");
  const pictures = [site, unifier].map(
    (owner) => owner && pictureInput(owner, "image", fileFromRun),
  );
  return {
    picture: pictures[0] ?? pictures[1] ?? null,
    camera: chainAsSaved(graph, site),
    ...depthOf(unifier, fileFromRun),
  };
}
