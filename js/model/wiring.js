// What the workflow round a node means for its preview: the files and values to send to the server,
// and a note for whatever the preview cannot show. `fileFromRun(site, input)` gives the file that
// the last run saved for an input.

import { executionId, isActive, sitesIn, sourceOf, valueOf } from "./graph.js";

const CAMERA = "AACameraPathToPlucker";
const UNIFY = "AAGenerateUnifiedFlow";
const LONGEST_CHAIN = 100; // Nodes can be wired in a ring.

/** `{ file, alpha }` for a wired picture or mask; `file` is undefined until a run makes it. */
function pictureInput(site, name, fileFromRun) {
  const source = sourceOf(site, name);
  if (!source) return null;
  if (source.node.type !== "LoadImage") return { file: fileFromRun(site, name) };
  return { file: valueOf(source, "image"), alpha: source.slot === 1 };
}

/** `site` and the nodes before it, each wired to the next one's `input`. */
function chainFrom(site, input) {
  const chain = [];
  for (; site && chain.length < LONGEST_CHAIN; site = sourceOf(site, input)) chain.push(site);
  return chain;
}

/** The values of the camera nodes that end at `site`, first to last, or null if one needs a run. */
function cameraChain(site) {
  const valuesOf = (link) => {
    if (link.node.type !== CAMERA || sourceOf(link, "poses")) return null;
    const widgets = link.node.widgets.filter((widget) => widget.options?.serialize !== false);
    const values = widgets.map(({ name }) => [name, valueOf(link, name)]);
    return values.some(([, value]) => value === undefined) ? null : Object.fromEntries(values);
  };
  const chain = chainFrom(site, "previous").reverse().map(valuesOf);
  return chain.includes(null) ? null : chain;
}

/** The first Generate Unified Flow that `site` feeds, directly or down a chain of its own kind. */
function unifierOf(graph, site, input, chainInput) {
  const feeds = (unifier) =>
    chainFrom(sourceOf(unifier, input), chainInput).some(
      (link) => executionId(link) === executionId(site),
    );
  return [...sitesIn(graph)].find(
    (other) => other.node.type === UNIFY && isActive(other) && feeds(other),
  );
}

/** The last mask in a chain of drawings counts for all of them. */
function maskOf(site, unifier, fileFromRun) {
  return (
    chainFrom(unifier ? sourceOf(unifier, "arrows") : site, "arrows")
      .filter((link) => link.node.type === site.node.type)
      .map((link) => pictureInput(link, "mask", fileFromRun))
      .find(Boolean) ?? null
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
  const mask = maskOf(site, unifier, fileFromRun);
  const notes = [
    mask && `The wired mask says what moves.${mask.file ? "" : " Run once to preview it."}`,
    sourceOf(site, "motion") && "The motion input is wired, so this drawing is not used.",
    sourceOf(site, "arrows") && "The wired arrows are added when the workflow runs.",
    !camera && "The camera needs a run, so only Preview Flow shows it.",
    unifier && sourceOf(unifier, "reference") && "Only Preview Flow shows the reference motion.",
    unifier && sourceOf(unifier, "models") && "Only Preview Flow shows the wired models' flow.",
  ];
  return {
    picture: pictureInput(site, "image", fileFromRun),
    mask,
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
