// Draws regions, arrows and handles over the picture. Sizes are in the stage's pixels, so marks stay
// the same size at any zoom.

import { fieldOf, isPin, itemAt, pathsOf, samePlace } from "../model/document.js";
import { add, distance, sampleAt, subtract } from "../model/geometry.js";
import { PAINT_TOOLS } from "../model/gestures.js";
import { bends } from "../model/picking.js";
import { circle, edgedStroke, fill, pathRound, pathThrough, SHADOW, stroke } from "../ui/stage.js";
import { paintRig } from "./rig.js";

const COLOURS = ["#38bdf8", "#fb7ba2", "#a3e635", "#fb923c", "#c4a1ff", "#2dd4bf"];
// Streams do not start with blue, which would not show on water.
const FIRST_COLOURS = { arrows: 0, streams: 3, sways: 2 };
const HOLD_COLOUR = "#fde047";
const ERASE_COLOUR = "#f43f5e";
const INK = "#10151c";
const HEAD_LENGTH = 13;
const REGION_FADE = 0.25; // Of the clip.

/** Arrows that move one object share its colour. */
export function colourOf(place, regions) {
  if (place.list === "holds") return HOLD_COLOUR;
  const region = regions.find(({ places }) => places.some((other) => samePlace(other, place)));
  const { list, index } = region?.places[0] ?? place;
  return COLOURS[(index + FIRST_COLOURS[list]) % COLOURS.length];
}

/** The drawing at rest. `strokes` are brush edits that the regions do not show yet. */
export function paintDrawing(context, scene, { strokes, pointer }) {
  const { session, viewport, regions } = scene;
  const painting = PAINT_TOOLS.includes(session.tool);
  regions.forEach((region) => paintRegion(context, scene, region));
  strokes.forEach((edit) => paintStroke(context, scene, edit));
  session.selected?.shadow?.forEach((edit) => edit.brush && paintStroke(context, scene, edit));
  if (painting) session.selected?.edits?.forEach((edit) => paintMark(context, viewport, edit));
  if (session.extending && pointer) {
    context.setLineDash([3, 6]);
    const last = viewport.toStage(session.selected.points.at(-1));
    edgedStroke(context, pathThrough([last, pointer]), "white", 1.5);
    context.setLineDash([]);
  }
  context.globalAlpha = painting ? 0.6 : 1;
  pathsOf(session.document).forEach(([arrow, place]) => {
    const selected = samePlace(place, session.selection) && !painting;
    const colour = colourOf(place, regions);
    paintPath(context, scene, place, { colour, width: selected ? 3 : 2.25, selected });
    if (selected) paintRig(context, scene, colour);
    if (selected) paintHandles(context, scene, arrow, colour);
    paintStart(context, viewport.toStage(arrow.points[0]), arrow, place.index, colour, selected);
  });
  context.globalAlpha = 1;
  if (painting && pointer) {
    edgedStroke(context, circle(pointer, session.brushRadius * viewport.longSide), "white", 1);
  }
}

/** Over a moving picture: faint paths, and a dot where each arrow has got to. */
export function paintProgress(context, scene, trackOf, time) {
  context.globalAlpha = Math.max(0, 1 - time / REGION_FADE);
  scene.regions.forEach((region) => paintRegion(context, scene, region));
  scene.session.document.arrows.forEach((_, index) => {
    const colour = colourOf({ list: "arrows", index }, scene.regions);
    context.globalAlpha = 0.45;
    paintPath(context, scene, { list: "arrows", index }, { colour, width: 1.5 });
    context.globalAlpha = 1;
    if (!trackOf(index)) return;
    const dot = circle(scene.viewport.toStage(sampleAt(trackOf(index), time)), 4);
    edgedStroke(context, dot, "white", 2);
    fill(context, dot, colour);
  });
}

export function paintShadows(context, viewport, outline) {
  const path = pathRound(outline, viewport);
  fill(context, path, "rgb(255 255 255 / 18%)");
  context.setLineDash([0.5, 4]);
  edgedStroke(context, path, "white", 1.5);
  context.setLineDash([]);
}

function paintRegion(context, { session, viewport, regions }, { places, outline }) {
  const path = pathRound(outline, viewport);
  const selected = places.some((place) => samePlace(place, session.selection));
  const colour = colourOf(places[0], regions);
  fill(context, path, `${colour}${selected ? "4d" : "26"}`);
  context.setLineDash(places[0].list === "holds" ? [5, 5] : []);
  stroke(context, path, colour, selected ? 1.75 : 1);
  context.setLineDash([]);
}

function paintStroke(context, { session, viewport, regions }, { brush, radius, subtract }) {
  const colour = subtract ? ERASE_COLOUR : colourOf(session.selection, regions);
  const path = pathThrough([brush[0], ...brush].map(viewport.toStage));
  stroke(context, path, `${colour}80`, 2 * radius * viewport.longSide);
}

function paintMark(context, viewport, edit) {
  if (edit.cut) edgedStroke(context, pathThrough(edit.cut.map(viewport.toStage)), ERASE_COLOUR, 2);
  if (!edit.click) return;
  const [x, y] = viewport.toStage(edit.click);
  fill(context, circle([x, y], 6), edit.subtract ? ERASE_COLOUR : "#16a34a");
  stroke(context, new Path2D(`M${x - 3} ${y}h6${edit.subtract ? "" : "m-3 -3v6"}`), "white", 1.5);
}

function paintPath(context, { session, viewport, curveOf }, place, { colour, width, selected }) {
  const arrow = itemAt(session.document, place);
  if (isPin(arrow)) return;
  const curve = curveOf(place.index, place.list).map(viewport.toStage);
  const repeat = fieldOf(arrow, "repeat");
  // A loop ends under its own start, and a return points both ways.
  const headsAt = {
    loop: [curve.slice(0, Math.ceil(curve.length * 0.9))],
    return: [curve, clearOfStart(curve)],
  };
  const heads = (place.list === "sways" ? swings(curve) : (headsAt[repeat] ?? [curve])).map(
    arrowhead,
  );
  const line = pathThrough(curve);
  [line, ...heads].forEach((path) => stroke(context, path, SHADOW, width + 2));
  heads.forEach((head) => stroke(context, head, colour, width));
  context.setLineDash(place.list === "streams" ? [7, 7] : []);
  stroke(context, line, colour, width);
  context.setLineDash([]);
  heads.forEach((head) => fill(context, head, selected ? "white" : colour));
}

/** Two short lines, from a curve's tip out to either side. */
function swings(curve) {
  const tip = curve.at(-1);
  const along = tipDirection(curve);
  const scale = (HEAD_LENGTH + 2) / (Math.hypot(...along) || 1);
  return [scale, -scale].map((side) => [tip, add(tip, [-along[1] * side, along[0] * side])]);
}

function tipDirection(curve) {
  const tip = curve.at(-1);
  return subtract(tip, curve.findLast((spot) => distance(spot, tip) > HEAD_LENGTH) ?? curve[0]);
}

/** The curve backwards, stopping short of the badge at its start. */
function clearOfStart(curve) {
  const first = curve.findIndex((spot) => distance(spot, curve[0]) > HEAD_LENGTH);
  return curve.slice(Math.max(0, first)).reverse();
}

function arrowhead(curve) {
  const tip = curve.at(-1);
  const [x, y] = tipDirection(curve);
  const head = new Path2D();
  const placing = new DOMMatrix().translate(...tip).rotateFromVector(x, y);
  head.addPath(new Path2D(`M0 0l-${HEAD_LENGTH} -5l2.5 5l-2.5 5z`), placing);
  return head;
}

function paintHandles(context, scene, arrow, colour) {
  for (const { spot } of bends(scene)) {
    fill(context, circle(spot, 5.5), "rgb(16 21 28 / 75%)");
    stroke(context, new Path2D(`M${spot[0] - 2.5} ${spot[1]}h5m-2.5 -2.5v5`), "white", 1.25);
  }
  // The badge is the first point's handle, and the arrowhead the last one's.
  for (const point of arrow.points.slice(1, fieldOf(arrow, "repeat") === "loop" ? undefined : -1)) {
    const handle = circle(scene.viewport.toStage(point), 3.5);
    edgedStroke(context, handle, colour, 2.5);
    fill(context, handle, "white");
  }
}

/** A numbered badge: round for an arrow, and a diamond for a pin. */
function paintStart(context, [x, y], arrow, index, colour, selected) {
  const diamond = `M${x} ${y - 11}l11 11l-11 11l-11 -11z`;
  const badge = isPin(arrow) ? new Path2D(diamond) : circle([x, y], 8.5);
  if (selected) edgedStroke(context, badge, "white", 4);
  else stroke(context, badge, SHADOW, 2);
  fill(context, badge, colour);
  const style = { font: "700 10px sans-serif", textAlign: "center", textBaseline: "middle" };
  Object.assign(context, style, { fillStyle: INK }).fillText(index + 1, x, y + 0.5);
}
