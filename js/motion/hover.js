import { ask } from "../host/server.js";
import { fieldOf, withFields, writeDocument } from "../model/document.js";
import { distance, encloses } from "../model/geometry.js";
import { ARROW_TOOLS, grabAt, isOnPicture } from "../model/gestures.js";
import { edgedStroke, fill, pathRound } from "../ui/stage.js";

const EXTENT_ORDER = ["detail", "part", "whole", "group"];
const DEBOUNCE_MILLISECONDS = 150;
const REACH = 10;
const NEAR = 12; // Pixels. An outline stays while the pointer is in it, or this near its point.

/** Outlines what an arrow would take if it started under the pointer. */
export class Hover {
  #found = null;
  #wanted = "";
  #timer = null;
  #asking = false;

  constructor(editor) {
    this.editor = editor;
  }

  /** `picture` is the wired one, or null while there is nothing to ask the server about. */
  follow(picture) {
    const { scene, session, viewport, pointer, preview } = this.editor;
    const point = pointer && viewport.toPicture(pointer);
    const free = point && isOnPicture(point) && !grabAt(scene, pointer, REACH);
    const drawing = session.document !== session.saved || session.extending;
    const active = picture && free && ARROW_TOOLS.includes(session.tool) && !drawing;
    if (!active || this.#found?.file !== picture.file) this.#found = null;
    const arrow = { points: [point], extent: session.nextExtent };
    const motion = active && writeDocument({ version: 1, arrows: [arrow] });
    // Wait until the preview is idle, so that the two do not compete for the CPU.
    const idle = ["ready", "failed"].includes(preview.state) && !preview.playback.time;
    const wanted = active && idle ? JSON.stringify({ picture, motion }) : "";
    if (wanted === this.#wanted) return;
    this.#wanted = wanted;
    clearTimeout(this.#timer);
    if (wanted) this.#timer = setTimeout(() => this.#fetch(), DEBOUNCE_MILLISECONDS);
  }

  async #fetch() {
    const wanted = this.#wanted;
    if (this.#asking || !wanted) return;
    const request = JSON.parse(wanted);
    const [{ points, extent }] = JSON.parse(request.motion).arrows;
    this.#asking = true;
    // The preview reports whatever is wrong with the server or its model.
    const answer = await ask("region", request).catch(() => null);
    this.#asking = false;
    this.#found = answer && { ...answer, point: points[0], extent, file: request.picture.file };
    this.editor.preview.redraw();
    if (wanted !== this.#wanted) this.#fetch();
  }

  /** The outline to show, if the pointer is still at it. */
  get shown() {
    const { viewport, pointer, session } = this.editor;
    if (!this.#found || !pointer || this.#found.extent !== session.nextExtent) return null;
    const { outline, point } = this.#found;
    const near = distance(viewport.toStage(point), pointer) < NEAR;
    return near || encloses(outline, viewport.toPicture(pointer)) ? outline : null;
  }

  /** Steps the extent up (1) or down (-1), for the hovered region or else the selected arrow. */
  step(by) {
    const { session } = this.editor;
    const next = (extent) => EXTENT_ORDER[EXTENT_ORDER.indexOf(extent) + by] ?? extent;
    if (this.#wanted) return session.set({ nextExtent: next(session.nextExtent) });
    const { selection, selected, document } = session;
    if (selection?.list !== "arrows" || selected.joints?.length) return;
    const extent = fieldOf(selected, "extent");
    if (EXTENT_ORDER.includes(extent)) {
      session.commit(withFields(document, selection, { extent: next(extent) }));
    }
  }

  get hint() {
    const { nextExtent } = this.editor.session;
    const name = nextExtent[0].toUpperCase() + nextExtent.slice(1);
    return this.shown && `${name}: drag it where it should go. The − and + keys take less or more.`;
  }

  paint(context) {
    const path = pathRound(this.shown ?? [], this.editor.viewport);
    fill(context, path, "rgb(255 255 255 / 6%)");
    edgedStroke(context, path, "white", 1.25);
  }
}
