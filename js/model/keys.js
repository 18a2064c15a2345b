// An arrow's keys: a time, and perhaps an easing and values, for each of its points. Each function
// gives the fields to change. A `timing` is the server's `{ times, way_out }` for the arrow.

import { fieldOf, spotOf } from "./document.js";
import { clamp, distance } from "./geometry.js";

export const MIN_DURATION = 0.02;
const MIN_TIME_LEFT = 0.1;
const WAIT_LENGTH = 0.25;

const timesOf = (arrow, timing) => (arrow.times?.length ? arrow.times : timing.times);
const keysOf = (arrow) => arrow.points.map((_, index) => arrow.keys?.[index] ?? {});
const ifAny = (keys) => (keys.some((key) => Object.keys(key).length) ? keys : undefined);

/** The share of the clip that the arrow's first way out takes. */
const lengthOf = (arrow, timing) =>
  ((fieldOf(arrow, "end") - fieldOf(arrow, "start")) * timing.way_out) / fieldOf(arrow, "repeats");

/** When, in the clip, the arrow first reaches each point. */
export const keyTimes = (arrow, timing) =>
  timesOf(arrow, timing).map((time) => fieldOf(arrow, "start") + time * lengthOf(arrow, timing));

const ownTime = (arrow, timing, time) =>
  clamp((time - fieldOf(arrow, "start")) / lengthOf(arrow, timing), 0, 1);

/** A `{ start, end }` after its "start", its "end" or "both" have been dragged by `shift`. */
export function shiftedSpan({ start, end }, part, shift) {
  if (part === "start") return { start: clamp(start + shift, 0, end - MIN_DURATION), end };
  if (part === "end") return { start, end: clamp(end + shift, start + MIN_DURATION, 1) };
  const moved = clamp(shift, -start, 1 - end);
  return { start: start + moved, end: end + moved };
}

/**
 * Schedules an arrow that continues from where `leader` stops. Returns the arrows and the new
 * arrow's fields. The arrows on that spot are compressed in time if they leave too little of it.
 */
export function following(arrows, leader) {
  const mates = arrows.filter((arrow) => !arrow.adds && !distance(spotOf(arrow), spotOf(leader)));
  const end = Math.max(0, ...mates.map((arrow) => fieldOf(arrow, "end")));
  const scale = end > 1 - MIN_TIME_LEFT ? mates.length / (mates.length + 1) : 1;
  const hurried = (arrow) => ({
    ...arrow,
    ...(arrow.start && { start: arrow.start * scale }),
    end: fieldOf(arrow, "end") * scale,
  });
  return [
    arrows.map((arrow) => (mates.includes(arrow) ? hurried(arrow) : arrow)),
    { ...(end && { start: end * scale }), extent: leader.extent },
  ];
}

/** Moves a key to a time of the clip, but never past its neighbours. */
export function movingKey(arrow, timing, index, time) {
  const times = timesOf(arrow, timing);
  const own = clamp(ownTime(arrow, timing, time), times[index - 1] ?? 0, times[index + 1] ?? 1);
  return { times: times.with(index, own) };
}

const inserting = (arrow, times, index, point, time) => ({
  points: arrow.points.toSpliced(index, 0, point),
  times: times.toSpliced(index, 0, time),
  keys: ifAny(keysOf(arrow).toSpliced(index, 0, {})),
});

/** A key at a time of the clip, at which the arrow is at `point`. */
export function addingKey(arrow, timing, time, point) {
  const [times, own] = [timesOf(arrow, timing), ownTime(arrow, timing, time)];
  const index = Math.max(1, times.filter((earlier) => earlier < own).length);
  const beside = [index - 1, index].map((other) => arrow.points[other]);
  const resting = beside.find((other) => other && distance(other, point) < 1e-3);
  const added = inserting(arrow, times, index, resting ?? point, Math.max(own, times[0]));
  // A pin has only one key, so it also needs one at the end for its final turn and size.
  return times.length > 1 ? added : inserting(added, added.times, 2, added.points[0], 1);
}

/** Adds a pause at a key. The legs on both sides each give up some of their time. */
export function addingWait(arrow, timing, index) {
  const times = timesOf(arrow, timing);
  const [before, now, after] = [times[index - 1] ?? 0, times[index], times[index + 1] ?? 1];
  const [from, to] = [
    Math.max(now - WAIT_LENGTH / 2, (before + now) / 2),
    Math.min(now + WAIT_LENGTH / 2, (now + after) / 2),
  ];
  return inserting(arrow, times.with(index, from), index + 1, arrow.points[index], to);
}

/** Sets one value of a key. An undefined value is interpolated from the other keys. */
export function settingKey(arrow, timing, index, name, value) {
  const entries = Object.entries({ ...keysOf(arrow)[index], [name]: value });
  const key = Object.fromEntries(entries.filter(([, kept]) => kept !== undefined));
  return { times: timesOf(arrow, timing), keys: ifAny(keysOf(arrow).with(index, key)) };
}

export const removingPoint = (arrow, index) => ({
  points: arrow.points.toSpliced(index, 1),
  times: arrow.times?.toSpliced(index, 1),
  keys: arrow.keys && ifAny(arrow.keys.toSpliced(index, 1)),
});

/** Inserts a point, timed midway between its neighbours. Appending compresses the other times. */
export function addingPoint(arrow, index, point) {
  const { points, times } = arrow;
  if (!times?.length) return { points: points.toSpliced(index, 0, point) };
  if (index < points.length) {
    return inserting(arrow, times, index, point, (times[index - 1] + times[index]) / 2);
  }
  const sooner = times.map((time) => (time * (index - 1)) / index);
  return inserting(arrow, sooner, index, point, 1);
}

/** The indices of a point and of the consecutive points that coincide with it: a pause. */
export function waitingWith({ points, times }, index) {
  const same = (other) => times && points[other] && !distance(points[other], points[index]);
  let [first, last] = [index, index];
  while (same(first - 1)) first--;
  while (same(last + 1)) last++;
  return [...points.keys()].slice(first, last + 1);
}

/** The same path from its other end. Each leg keeps its easing. */
export function reversing({ points, times, keys }) {
  const reversed = keys?.map((key, index) => ({ ...key, easing: keys[index + 1]?.easing }));
  return {
    points: points.toReversed(),
    times: times?.toReversed().map((time) => 1 - time),
    keys: reversed?.reverse(),
  };
}
