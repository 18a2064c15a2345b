// The motion document as plain data. It is immutable: every change returns a new document.
// An item is addressed by its place, `{ list, index }`.

import { schema } from "./schema.js";

export const EMPTY_TEXT = '{"version": 1, "arrows": []}';

/** Each list, and what one of its items is called. */
export const LISTS = { arrows: "Arrow", streams: "Stream", sways: "Sway", holds: "Hold" };
/** The lists whose items have a path of `points`. */
export const PATH_LISTS = ["arrows", "streams", "sways"];

const isListOf = (value, test) => Array.isArray(value) && value.every(test);
const isPoint = (value) => isListOf(value, Number.isFinite) && value.length === 2;
const isPath = (value) => isListOf(value, isPoint) && value.length > 0;
const isEdit = (edit) => isPoint(edit?.click) || isPath(edit?.brush) || isPath(edit?.cut);
const isArrow = (arrow) =>
  isPath(arrow?.points) &&
  isListOf(arrow.edits ?? [], isEdit) &&
  isListOf(arrow.joints ?? [], isPoint) &&
  isListOf(arrow.times ?? [], Number.isFinite) &&
  isListOf(arrow.keys ?? [], (key) => key instanceof Object);
const isHold = (hold) => isListOf(hold?.edits, isEdit);

/**
 * Gives `{ document }`, or `{ problem }` for a text that cannot be drawn. Only the structure is
 * checked here. The server's parser validates every field.
 */
export function readDocument(text) {
  let found;
  try {
    found = JSON.parse(text.trim() || EMPTY_TEXT);
  } catch {
    return { problem: "The motion document is not valid JSON." };
  }
  if (found?.version > schema.version) {
    return { problem: "The motion document is from a newer release. Update the pack." };
  }
  const document = { version: null, arrows: [], holds: [], streams: [], sways: [], ...found };
  const sound =
    Number.isInteger(document.version) &&
    document.version >= 1 &&
    PATH_LISTS.every((list) => isListOf(document[list], isArrow)) &&
    isListOf(document.holds, isHold);
  return sound ? { document } : { problem: "The motion document is damaged." };
}

/** The oldest version that has all its fields, so that the workflow opens in older releases. */
function leastVersion(value) {
  if (!(value instanceof Object)) return 1;
  return Object.entries(value).reduce(
    (least, [name, inner]) => Math.max(least, schema.versions[name] ?? 1, leastVersion(inner)),
    1,
  );
}

export function writeDocument(document) {
  const used = Object.fromEntries(
    Object.entries(document).filter(([name, list]) => name === "arrows" || list.length !== 0),
  );
  // Five decimals are a twentieth of a pixel at the largest size.
  const round = (_, value) => (typeof value === "number" ? Number(value.toFixed(5)) : value);
  return JSON.stringify({ ...used, version: leastVersion(used) }, round);
}

export const itemAt = (document, place) => document[place?.list]?.[place.index];

/** Each item that has a path, as `[item, place]`. */
export const pathsOf = (document) =>
  PATH_LISTS.flatMap((list) => document[list].map((item, index) => [item, { list, index }]));

export const fieldOf = (item, name) => item[name] ?? schema.defaults[name];

/** Whether an arrow stays on one spot, though it may have several keys there. */
export const isPin = ({ points }) => points.every((point) => String(point) === String(points[0]));

/** Which of an item's points lies on the thing that it moves. */
export const spotIndex = ({ points, arrive }) => (arrive ? points.length - 1 : 0);

/** The point of the picture that an arrow moves. */
export const spotOf = (arrow) => arrow.points[spotIndex(arrow)];

export const samePlace = (a, b) => a?.list === b?.list && a?.index === b?.index;

/** Gives the new document and the new item's place. */
export function withItem(document, list, item) {
  const place = { list, index: document[list].length };
  return [{ ...document, [list]: [...document[list], item] }, place];
}

/** The document with another's items appended. Its own faces take precedence. */
export function joined(document, other) {
  const lists = Object.keys(LISTS).map((list) => [list, [...document[list], ...other[list]]]);
  return { ...other, ...document, ...Object.fromEntries(lists) };
}

export function withoutItem(document, { list, index }) {
  return { ...document, [list]: document[list].toSpliced(index, 1) };
}

/** Sets an item's fields. Defaults are left out, which keeps the document short. */
export function withFields(document, place, fields) {
  const entries = Object.entries({ ...itemAt(document, place), ...fields });
  const item = Object.fromEntries(
    entries.filter(([name, value]) => value !== undefined && value !== schema.defaults[name]),
  );
  return { ...document, [place.list]: document[place.list].with(place.index, item) };
}
