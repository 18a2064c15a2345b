// The large view's timeline: a row for each arrow and camera move, and a key for each point.

import { fieldOf, isPin, itemAt, samePlace, withFields } from "../model/document.js";
import { clamp, sampleAt } from "../model/geometry.js";
import { addingKey, keyTimes, movingKey, shiftedSpan } from "../model/keys.js";
import { cameraSlots } from "../model/wiring.js";
import { box, button, element, setPressed } from "../ui/dom.js";
import { KeySettings } from "./key_settings.js";
import { colourOf } from "./paint.js";

const CAMERA_COLOUR = "#94a3b8";
const CLICK_SLACK = 3;
const DOUBLE_CLICK_MILLISECONDS = 400;

const percent = (share) => `${100 * share}%`;
const snapped = (time) => Math.round(100 * time) / 100;

function placed(target, data, from, to) {
  Object.assign(target.dataset, data);
  Object.assign(target.style, { left: percent(from), width: to && percent(to - from) });
  return target;
}

export class Timeline {
  #rows = box("aa-tracks");
  #playhead = box("aa-playhead");
  #shown = "";
  #listed = [];
  #camera = [];
  /** `{ index, start, end }` while a camera move's bar is dragged, and until the node has it. */
  #cameraDraft = null;
  #held = null;
  #lastPress = { timeStamp: -Infinity };

  /** `setMove(index, fields)` sets widgets of a node in the camera's chain. */
  constructor(editor, setMove) {
    Object.assign(this, { editor, setMove });
    this.key = new KeySettings(editor.session, (index) => editor.curves.arrows.timingOf(index));
    const sheet = box("aa-sheet", this.#rows, box("aa-lanes", this.#playhead));
    this.root = box("aa-timeline aa-large-only", box("aa-scroll", sheet), this.key.root);
    // The rows are made anew during a drag, so their parent holds the pointer.
    Object.assign(this.#rows, {
      onpointerdown: (event) => this.#press(event),
      onpointermove: (event) => this.#move(event),
      onlostpointercapture: () => this.#release(),
    });
  }

  show(camera = []) {
    const { scene, preview } = this.editor;
    if (camera !== this.#camera && !this.#held) this.#cameraDraft = null;
    this.#camera = camera;
    this.#listed = [...this.#arrowRows(scene), ...this.#cameraRows()];
    this.#playhead.style.left = percent(preview.playback.time);
    this.key.show();
    if (JSON.stringify(this.#listed) === this.#shown) return;
    this.#shown = JSON.stringify(this.#listed);
    this.#rows.replaceChildren(...this.#listed.map((row, index) => this.#row(row, index)));
  }

  #arrowRows({ session, regions }) {
    return session.document.arrows.map((arrow, index) => {
      const place = { list: "arrows", index };
      const timing = this.editor.curves.arrows.timingOf(index);
      const selected = samePlace(place, session.selection);
      const known = timing?.times.length === arrow.points.length;
      return {
        place,
        selected,
        label: `${isPin(arrow) ? "Pin" : "Arrow"} ${index + 1}`,
        colour: colourOf(place, regions),
        slot: [0, 1],
        span: { start: fieldOf(arrow, "start"), end: fieldOf(arrow, "end") },
        repeats: fieldOf(arrow, "repeats"),
        keys: known ? keyTimes(arrow, timing) : [],
        waits: arrow.points.map(
          (point, at) => !isPin(arrow) && String(point) === String(arrow.points[at + 1]),
        ),
        chosen: selected ? session.key : null,
      };
    });
  }

  #cameraRows() {
    return cameraSlots(this.#camera).map((slot, index) => {
      const { move } = this.#camera[index];
      const { start = 0, end = 1 } =
        this.#cameraDraft?.index === index ? this.#cameraDraft : this.#camera[index];
      const label = move[0].toUpperCase() + move.slice(1);
      return { move: index, label, colour: CAMERA_COLOUR, slot, span: { start, end }, keys: [] };
    });
  }

  #row({ place, selected, label, colour, slot, span, repeats = 1, keys, waits, chosen }, row) {
    const [start, end] = [span.start, span.end].map((time) => slot[0] + time * (slot[1] - slot[0]));
    const bar = element("div", { className: "aa-bar", title: "Drag to change when it moves" });
    bar.style.setProperty("--repeats", repeats);
    const grips = Object.entries({ start, end }).map(([part, time]) => {
      const title = part === "start" ? "When it sets off" : "When it arrives";
      const grip = element("div", { className: "aa-grip", ariaLabel: `${label} ${part}`, title });
      return placed(grip, { part }, time);
    });
    const rests = keys.flatMap((time, index) =>
      waits[index] ? placed(box("aa-wait"), {}, time, keys[index + 1]) : [],
    );
    const diamonds = keys.map((time, index) => {
      const title = "Drag to change when it gets here. Click for this key's settings.";
      const onclick = () => this.editor.session.select(place, index);
      const key = button({ label: `${label} key ${index + 1}`, title, text: false, onclick });
      setPressed(key, index === chosen);
      return placed(key, { part: "key", index }, time);
    });
    const free = placed(box("aa-slot"), {}, ...slot);
    placed(bar, { part: "both" }, start, end);
    const lane = box("aa-lane", free, bar, ...rests, ...grips, ...diamonds);
    lane.dataset.row = row;
    const onclick = () => this.editor.session.select(place);
    const name = place
      ? button({ label: `${label} row`, title: label, text: false, onclick })
      : box("");
    name.append(label);
    if (place) setPressed(name, selected);
    const track = box("aa-track", name, lane);
    track.style.setProperty("--aa-item", colour);
    return track;
  }

  /** Not clamped, since a grip may stand beyond the clip's end. */
  #timeAt({ clientX }) {
    const { left, width } = this.#playhead.parentElement.getBoundingClientRect();
    return (clientX - left) / width;
  }

  #press(event) {
    const lane = event.target.closest(".aa-lane");
    if (!lane || event.button) return;
    const { session, preview } = this.editor;
    const [row, time] = [this.#listed[lane.dataset.row], this.#timeAt(event)];
    const { part, index } = event.target.dataset;
    const before = this.#lastPress;
    this.#lastPress = event;
    const soon = event.timeStamp - before.timeStamp < DOUBLE_CLICK_MILLISECONDS;
    const again = soon && Math.hypot(event.x - before.x, event.y - before.y) < CLICK_SLACK;
    if (again && row.place && part !== "key")
      return this.#addKey(row.place, snapped(clamp(time, 0, 1)));
    if (row.place) session.select(row.place, part === "key" ? Number(index) : null);
    if (!part) preview.seek(clamp(time, 0, 1));
    this.#rows.setPointerCapture(event.pointerId);
    const { document } = session;
    const timing = row.place && this.editor.curves.arrows.timingOf(row.place.index);
    this.#held = { row, part, index: Number(index), time, x: event.x, document, timing };
  }

  #move(event) {
    const held = this.#held;
    if (!held || !(held.dragged ||= Math.abs(event.x - held.x) > CLICK_SLACK)) return;
    const { session, preview } = this.editor;
    const { row, part, index, document, timing } = held;
    const time = this.#timeAt(event);
    if (!part) return preview.seek(clamp(time, 0, 1));
    const shift = snapped((time - held.time) / (row.slot[1] - row.slot[0]));
    if (!row.place) {
      this.#cameraDraft = { index: row.move, ...shiftedSpan(row.span, part, shift) };
      return preview.redraw();
    }
    const fields =
      part === "key"
        ? movingKey(itemAt(document, row.place), timing, index, snapped(time))
        : shiftedSpan(row.span, part, shift);
    session.draft(withFields(document, row.place, fields));
  }

  #release() {
    const { row, part, dragged } = this.#held ?? {};
    this.#held = null;
    if (!dragged || !part) return;
    if (row.place) return this.editor.session.commit();
    const { index, start, end } = this.#cameraDraft;
    this.setMove(index, { start: snapped(start), end: snapped(end) });
  }

  #addKey(place, time) {
    const { session, curves } = this.editor;
    const [timing, track] = [
      curves.arrows.timingOf(place.index),
      curves.arrows.trackOf(place.index),
    ];
    if (!track) return;
    const arrow = itemAt(session.document, place);
    const times = keyTimes(arrow, timing);
    // After the first outward pass the track returns or repeats, so the end point is used.
    const point = time < times.at(-1) ? sampleAt(track, time) : arrow.points.at(-1);
    const fields = addingKey(arrow, timing, time, point);
    session.commit(withFields(session.document, place, fields), place);
    session.select(place, times.filter((earlier) => earlier < time).length);
  }
}
