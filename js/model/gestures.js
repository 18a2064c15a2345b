// What each tool does with the pointer. A gesture is `{ click?, drag? }`: `click()` runs if the
// pointer lifts where it landed, and `drag(trail)` drafts a document from the spots it has passed.
// A gesture without `drag` pans the view.

import { isPin, itemAt, samePlace, spotIndex, spotOf, withFields, withItem } from "./document.js";
import { add, clamp, encloses, simplify, subtract } from "./geometry.js";
import { addingPoint, following, removingPoint, waitingWith } from "./keys.js";
import { pick } from "./picking.js";
import { doubleClickRig, dragRig } from "./rig.js";
import { schema } from "./schema.js";

const SKETCH_TOLERANCE = 2.5;
const BRUSH_TOLERANCE = 0.75;
const STROKE_TOLERANCE = 6;
const STROKE_LISTS = { stream: "streams", sway: "sways" };

export const PAINT_TOOLS = ["hold", "add", "remove", "shadow", "cut"];
export const ARROW_TOOLS = ["arrow", "curve", "sketch"];

export const isOnPicture = (point) => point.every((side) => side >= 0 && side <= 1);
const nearPicture = (point) => point.map((side) => clamp(side, -1, 2));
export const ontoPicture = (point) => point.map((side) => clamp(side, 0.0005, 0.9995));

/** An arrow may leave the picture, but must have its spot on it to move anything. */
const asPath = (points, item) =>
  points.map((point, index) =>
    index === spotIndex({ ...item, points })
      ? ontoPicture(point)
      : point.map((side) => clamp(side, -schema.reach, schema.reach)),
  );

/**
 * What a press at this spot would grab, with the current tool. The part "spot" is where an
 * arrow or a stroke starts, from which a drawing tool draws another.
 */
export function grabAt(scene, spot, reach) {
  const { tool, selection, extending } = scene.session;
  if (PAINT_TOOLS.includes(tool)) return null;
  const hit = pick(scene, spot, reach);
  if (!hit || tool === "select") return hit;
  // The drawing tools must be able to start on a region, and to continue across another arrow.
  if (extending) return hit.part === "point" && samePlace(hit.place, selection) ? hit : null;
  if (hit.part === "region") return null;
  const item = itemAt(scene.session.document, hit.place);
  const starts = hit.part === "point" && hit.index === spotIndex(item) && !isPin(item);
  return starts && tool !== "pin" ? { ...hit, part: "spot" } : hit;
}

export function beginGesture(scene, spot, { reach, invert }) {
  const { session, viewport } = scene;
  if (session.problem) return {};
  if (startsHold(session) && invert) return eraseFromHold(scene, spot);
  if (session.tool === "cut") return cut(scene);
  if (PAINT_TOOLS.includes(session.tool)) return paint(scene, spot, invert);
  const hit = grabAt(scene, spot, reach);
  if (hit?.part === "joint" || hit?.part === "dial") return dragRig(scene, hit);
  if (hit?.part === "spot" && !invert) return create(scene, spot, hit.place);
  if (hit) return reshape(scene, hit);
  if (session.extending) return extend(scene, spot);
  if (session.tool === "select" || !isOnPicture(viewport.toPicture(spot))) {
    return { click: () => session.select(null) };
  }
  return create(scene, spot);
}

const isOnPoint = (hit) => hit?.part === "point" || hit?.part === "spot";

/** A double click finishes a curve, or takes a point out of one. */
export function doubleClick(scene, spot, reach) {
  const { session } = scene;
  const hit = grabAt(scene, spot, reach);
  const points = session.selected?.points;
  const rigged = doubleClickRig(scene, hit, spot, reach);
  if (session.extending) {
    session.set({ extending: false });
  } else if (rigged) {
    session.commit(withFields(session.document, session.selection, rigged));
  } else if (isOnPoint(hit) && points?.length > 2) {
    session.commit(
      withPath(session.document, hit.place, removingPoint(session.selected, hit.index)),
    );
  }
}

export function nudge({ session, viewport }, shift) {
  const points = session.selected?.points;
  if (!points) return;
  const moved = points.map((point) => viewport.toPicture(add(viewport.toStage(point), shift)));
  session.commit(withPath(session.document, session.selection, { points: moved }));
}

const withPath = (document, place, { points, ...keys }) =>
  withFields(document, place, { ...keys, points: asPath(points, itemAt(document, place)) });

/**
 * The gesture that creates an item. `after` is the place of an item on whose spot it starts. A new
 * arrow is then timed to follow that one.
 */
function create({ session, viewport }, spot, after = null) {
  const { document, tool, nextExtent } = session;
  const list = STROKE_LISTS[tool] ?? "arrows";
  const extent = ARROW_TOOLS.includes(tool) && nextExtent !== "whole" && { extent: nextExtent };
  const earlier = itemAt(document, after);
  const [arrows, turn] =
    list === "arrows" && after?.list === list
      ? following(document.arrows, earlier)
      : [document.arrows];
  const arrowThrough = (spots) => {
    const points = asPath(spots.map(viewport.toPicture));
    const item = { points: earlier ? points.with(0, spotOf(earlier)) : points, ...extent, ...turn };
    return withItem({ ...document, arrows }, list, item);
  };
  const spotsOf = (trail) => {
    if (tool in STROKE_LISTS) return simplify(trail, STROKE_TOLERANCE);
    if (tool === "sketch") return simplify(trail, SKETCH_TOLERANCE);
    return tool === "pin" ? [trail.at(-1)] : [spot, trail.at(-1)];
  };
  return {
    click() {
      if (tool !== "pin" && tool !== "curve") return session.select(after);
      const [drawn, selection] = arrowThrough([spot]);
      session.set({ document: drawn, selection, extending: tool === "curve" });
      session.commit();
    },
    drag(trail) {
      session.draft(...arrowThrough(spotsOf(trail)));
      session.set({ extending: tool === "curve" });
    },
  };
}

function extend({ session, viewport }, spot) {
  const { document, selection, selected } = session;
  const reaching = (end) =>
    withPath(
      document,
      selection,
      addingPoint(selected, selected.points.length, viewport.toPicture(end)),
    );
  return {
    click: () => session.commit(reaching(spot)),
    drag: (trail) => session.draft(reaching(trail.at(-1))),
  };
}

function reshape({ session, viewport }, { part, place, index }) {
  const { document } = session;
  if (!samePlace(place, session.selection)) session.select(place);
  if (part === "region") return {};
  const { selected } = session;
  const { points } = selected;
  return {
    drag(trail) {
      const [from, to] = [trail[0], trail.at(-1)].map(viewport.toPicture);
      const shifted = (point) => add(point, subtract(to, from));
      const moved = {
        point() {
          const moving = waitingWith(selected, index);
          return {
            points: points.map((point, at) => (moving.includes(at) ? shifted(point) : point)),
          };
        },
        bend: () => addingPoint(selected, index, to),
        path() {
          // The whole arrow stops at the picture's edge, and keeps its shape.
          const spot = spotOf(selected);
          const shift = subtract(ontoPicture(shifted(spot)), spot);
          return { points: points.map((point) => add(point, shift)) };
        },
      };
      session.draft(withPath(document, place, (moved[part] ?? moved.point)()));
    },
  };
}

function cut({ session, viewport }) {
  const { document, selection, selected } = session;
  return {
    drag(trail) {
      const line = simplify(trail, SKETCH_TOLERANCE).map(viewport.toPicture).map(nearPicture);
      const edits = [...(selected.edits ?? []), { cut: line }];
      session.draft(withFields(document, selection, { edits }));
    },
  };
}

const startsHold = ({ tool, selection }) => tool === "hold" && selection?.list !== "holds";

/** With no hold selected, the eraser selects the hold under it, or else the newest. */
function eraseFromHold(scene, spot) {
  const { session, viewport, regions } = scene;
  const { holds } = session.document;
  if (!holds.length) return {};
  const under = regions.findLast(
    ({ places, outline }) =>
      places[0].list === "holds" && encloses(outline, viewport.toPicture(spot)),
  );
  session.select(under?.places[0] ?? { list: "holds", index: holds.length - 1 });
  return paint(scene, spot, true);
}

/** The gesture of the painting tools: a click picks the object under it, and a drag paints. */
function paint({ session, viewport }, spot, invert) {
  const { document, selection, selected, tool, brushRadius } = session;
  const isNew = startsHold(session);
  const sign = (tool === "remove") !== invert ? { subtract: true } : {};
  const withEdit = (shape) => {
    const edit = { ...shape, ...sign };
    if (isNew) return withItem(document, "holds", { edits: [edit] });
    const name = tool === "shadow" ? "shadow" : "edits";
    return [withFields(document, selection, { [name]: [...(selected[name] ?? []), edit] })];
  };
  return {
    click() {
      const point = viewport.toPicture(spot);
      const shape = tool === "shadow" ? { brush: [point], radius: brushRadius } : { click: point };
      if (isOnPicture(point)) session.commit(...withEdit(shape));
    },
    drag(trail) {
      const brush = simplify(trail, BRUSH_TOLERANCE).map(viewport.toPicture).map(nearPicture);
      session.draft(...withEdit({ brush, radius: brushRadius }));
    },
  };
}
