// What lies under the pointer. A scene is `{ session, viewport, curveOf, regions, large }`, and a
// spot is a position on the stage, in pixels.

import { fieldOf, pathsOf, samePlace } from "./document.js";
import { distance, distanceToPath, encloses, sampleAt } from "./geometry.js";
import { rigHandles } from "./rig.js";

const MIN_SPAN_FOR_BEND = 44;

/** The spots halfway between the selected arrow's points, where a drag adds a point. */
export function bends({ session, viewport, curveOf }) {
  const arrow = session.selected;
  if (!arrow?.points || arrow.points.length < 2) return [];
  const ends = arrow.points.map(viewport.toStage);
  if (fieldOf(arrow, "repeat") === "loop") ends.push(ends[0]);
  const curve = curveOf(session.selection.index, session.selection.list);
  const middleOf = (span) => viewport.toStage(sampleAt(curve, (span + 0.5) / (ends.length - 1)));
  return ends
    .slice(1)
    .flatMap((end, span) =>
      distance(ends[span], end) < MIN_SPAN_FOR_BEND
        ? []
        : { index: span + 1, spot: middleOf(span) },
    );
}

/** The points that can be dragged: all of the selected arrow's, and the others' two ends. */
function handles(arrow, selected) {
  return selected ? [...arrow.points.keys()] : [...new Set([0, arrow.points.length - 1])];
}

/** Gives `{ part: "point" | "joint" | "dial" | "bend" | "path" | "region", place, index }`, or null. */
export function pick(scene, spot, reach) {
  const { session, viewport, curveOf, regions } = scene;
  const nearest = (candidates) =>
    candidates.filter(({ away }) => away <= reach).sort((a, b) => a.away - b.away)[0];
  const arrows = pathsOf(session.document);
  const points = arrows.flatMap(([arrow, place]) => {
    const selected = samePlace(place, session.selection);
    return handles(arrow, selected).map((index) => ({
      part: "point",
      place,
      index,
      // Of two handles in one spot, the selected arrow's wins.
      away: distance(spot, viewport.toStage(arrow.points[index])) - (selected ? 1 : 0),
    }));
  });
  const middles = bends(scene).map((bend) => ({
    part: "bend",
    place: session.selection,
    index: bend.index,
    away: distance(spot, bend.spot),
  }));
  const paths = arrows.map(([, place]) => ({
    part: "path",
    place,
    away: distanceToPath(spot, curveOf(place.index, place.list).map(viewport.toStage)) * 1.5,
  }));
  const region = regions.findLast(({ outline }) => encloses(outline, viewport.toPicture(spot)));
  const area = region ? { part: "region", place: region.places[0] } : null;
  return (
    nearest([...points, ...rigHandles(scene, spot)]) ?? nearest(middles) ?? nearest(paths) ?? area
  );
}
