// What happens to this pack's templates, which have `"aa_template": true` in their `extra`.

import { app } from "../../../scripts/app.js";
import { hash } from "../model/fingerprint.js";
import { sitesIn, sourceOf, upstreamOf, valueOf } from "../model/graph.js";
import { DRAG } from "../model/wiring.js";

const MIN_SCALE = 0.8; // Below this, the editor's words are too small to read.
const INSET = { left: 80, top: 135, right: 20, bottom: 20 }; // Clear of ComfyUI's own bars.

/** Sets up a template, and removes its flag so that the artist saves an ordinary workflow. */
export function openTemplate() {
  const graph = app.rootGraph;
  if (!graph.extra?.aa_template) return;
  delete graph.extra.aa_template;
  for (const site of sitesIn(graph)) {
    if (site.node.type !== DRAG) continue;
    const drawing = hash(valueOf(site, "motion"));
    site.node.properties.sample = { picture: loadedPictures(site)[0], drawing };
  }
  showReadably(graph);
}

/**
 * Clears a template's sample drawing when another picture is loaded, since it fits only its own.
 * Undo restores it. A drawing that the artist has changed is kept.
 */
export function clearSampleOnNewPicture(site, session) {
  const { properties } = site.node;
  const { picture, drawing } = properties.sample ?? {};
  if (!picture || !sourceOf(site, "image") || loadedPictures(site).includes(picture)) return;
  delete properties.sample;
  if (hash(session.text) === drawing) session.clear();
}

function loadedPictures(site) {
  const source = sourceOf(site, "image");
  return [...(source ? upstreamOf(source).values() : [])]
    .filter((entry) => entry.site.node.type === "LoadImage")
    .map((entry) => valueOf(entry.site, "image"));
}

/** Shows a template from its top left at a readable zoom. ComfyUI would shrink it to fit. */
function showReadably({ nodes }) {
  const { canvas, ds } = app.canvas;
  const [left, top] = [0, 1].map((axis) => Math.min(...nodes.map(({ pos }) => pos[axis])));
  const [right, bottom] = [0, 1].map((axis) =>
    Math.max(...nodes.map(({ pos, size }) => pos[axis] + size[axis])),
  );
  const fit = Math.min(
    (canvas.clientWidth - INSET.left - INSET.right) / (right - left),
    (canvas.clientHeight - INSET.top - INSET.bottom) / (bottom - top),
  );
  ds.scale = Math.min(1, Math.max(MIN_SCALE, fit));
  ds.offset = [INSET.left / ds.scale - left, INSET.top / ds.scale - top];
  app.canvas.setDirty(true, true);
}
