// What the workflow round a node means for its preview: the files and values to send to the server,
// and a note for whatever the preview cannot show. `fileFromRun(site, input)` gives the file that
// the last run saved for an input.

import { executionId, isActive, sitesIn, sourceOf, valueOf } from "./graph.js";

const CAMERA = "AACameraPathToPlucker";
const UNIFY = "AAGenerateUnifiedFlow";
const MOST_MOVES = 64;

/** `{ file, alpha }` for a wired picture or mask; `file` is undefined until a run makes it. */
function pictureInput(site, name, fileFromRun) {
  const source = sourceOf(site, name);
  if (!source) return null;
  if (source.node.type !== "LoadImage") return { file: fileFromRun(site, name) };
  return { file: valueOf(source, "image"), alpha: source.slot === 1 };
}

/** The camera nodes that end at `site`, first to last, or null if one needs a run. */
function cameraChain(site) {
  const chain = [];
  for (; site; site = sourceOf(site, "previous")) {
    if (site.node.type !== CAMERA || sourceOf(site, "poses") || chain.length === MOST_MOVES) {
      return null;
    }
    const names = site.node.widgets.filter((widget) => widget.options?.serialize !== false);
    const values = names.map(({ name }) => [name, valueOf(site, name)]);
    if (values.some(([, value]) => value === undefined)) return null;
    chain.unshift(Object.fromEntries(values));
  }
  return chain;
}

/** The first Generate Unified Flow that `site` feeds, directly or down a chain of its own kind. */
function unifierOf(graph, site, input, chainInput) {
  const feeds = (unifier) => {
    let source = sourceOf(unifier, input);
    for (let hops = 0; source && hops < MOST_MOVES; hops++) {
      if (executionId(source) === executionId(site)) return true;
      source = sourceOf(source, chainInput);
    }
    return false;
  };
  return [...sitesIn(graph)].find(
    (other) => other.node.type === UNIFY && isActive(other) && feeds(other),
  );
}

function depthOf(unifier, fileFromRun) {
  if (!unifier) return {};
  return {
    depth: pictureInput(unifier, "depth", fileFromRun),
    parallax: valueOf(unifier, "parallax"),
  };
}

export function motionWiring(graph, site, fileFromRun) {
  const unifier = unifierOf(graph, site, "arrows", "arrows");
  const camera = unifier ? cameraChain(sourceOf(unifier, "camera")) : [];
  const notes = [
    sourceOf(site, "motion") && "The motion input is wired, so this drawing is not used.",
    sourceOf(site, "arrows") && "The wired arrows are added when the workflow runs.",
    !camera && "The camera needs a run, so only Preview Flow shows it.",
    unifier && sourceOf(unifier, "reference") && "Only Preview Flow shows the reference motion.",
  ];
  return {
    picture: pictureInput(site, "image", fileFromRun),
    mask: pictureInput(site, "mask", fileFromRun),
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
    camera: cameraChain(site),
    ...depthOf(unifier, fileFromRun),
  };
}
