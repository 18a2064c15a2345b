// The selected arrow's handles beside its path: its joints, and the dial for yaw and pitch.

import { fieldOf, spotOf, withFields } from "./document.js";
import { add, clamp, distance, distanceToPath, subtract } from "./geometry.js";
import { limitsOf, schema } from "./schema.js";

export const DIAL_RADIUS = 16;
const DIAL_OFFSET = 40;
const DEGREES_PER_PIXEL = 0.75;

const arrowOf = ({ selection, selected }) => (selection?.list === "arrows" ? selected : null);

/** The selected limb's spots on the stage, from its tip to its root. */
export function chainOf({ session, viewport }) {
  const arrow = arrowOf(session);
  return arrow?.joints?.length ? [spotOf(arrow), ...arrow.joints].map(viewport.toStage) : [];
}

/** The yaw and pitch dial, `{ centre, knob }`. Outside the large view, it shows only once used. */
export function dialOf({ session, viewport, large }) {
  const arrow = arrowOf(session);
  if (!arrow || arrow.joints?.length || !(large || arrow.yaw || arrow.pitch)) return null;
  const [start, end] = [spotOf(arrow), arrow.points.at(arrow.arrive ? 0 : -1)];
  const centre = add(viewport.toStage(start), [0, end[1] < start[1] ? DIAL_OFFSET : -DIAL_OFFSET]);
  const scale = DIAL_RADIUS / limitsOf("yaw")[1];
  const turned = [fieldOf(arrow, "yaw") * scale, -fieldOf(arrow, "pitch") * scale];
  return { centre, knob: add(centre, turned) };
}

/** As `pick`'s candidates, with the parts "joint" and "dial". */
export function rigHandles(scene, spot) {
  const place = scene.session.selection;
  const joints = chainOf(scene)
    .slice(1)
    .map((joint, index) => ({ part: "joint", place, index, away: distance(spot, joint) }));
  const dial = dialOf(scene);
  const onDial = dial && distance(spot, dial.centre) <= DIAL_RADIUS;
  return onDial ? [...joints, { part: "dial", place, away: 0 }] : joints;
}

export function dragRig({ session, viewport }, { part, place, index }) {
  const { document, selected } = session;
  const turned = (name, pixels) =>
    clamp(Math.round(fieldOf(selected, name) + pixels * DEGREES_PER_PIXEL), ...limitsOf(name));
  return {
    drag(trail) {
      const [right, down] = subtract(trail.at(-1), trail[0]);
      const point = viewport.toPicture(trail.at(-1)).map((side) => clamp(side, -0.5, 1.5));
      const fields =
        part === "dial"
          ? { yaw: turned("yaw", right), pitch: turned("pitch", -down) }
          : { joints: selected.joints.with(index, point) };
      session.draft(withFields(document, place, fields));
    },
  };
}

/** A double click resets the dial, takes a joint out, or puts one into a bone. Gives the fields. */
export function doubleClickRig(scene, hit, spot, reach) {
  const { joints } = scene.session.selected ?? {};
  if (hit?.part === "dial") return { yaw: undefined, pitch: undefined };
  if (hit?.part === "joint") return joints.length > 1 && { joints: joints.toSpliced(hit.index, 1) };
  const chain = chainOf(scene);
  const bone = chain
    .slice(1)
    .findIndex((end, at) => distanceToPath(spot, [chain[at], end]) < reach);
  if (bone < 0 || ["point", "spot"].includes(hit?.part) || joints.length >= schema.most_joints)
    return null;
  return { joints: joints.toSpliced(bone, 0, scene.viewport.toPicture(spot)) };
}
