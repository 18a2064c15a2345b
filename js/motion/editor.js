import { ask, Refusal } from "../host/server.js";
import {
  itemAt,
  joined,
  LISTS,
  PATH_LISTS,
  pathsOf,
  readDocument,
  writeDocument,
} from "../model/document.js";
import { PAINT_TOOLS } from "../model/gestures.js";
import { Session } from "../model/session.js";
import { Viewport } from "../model/viewport.js";
import { box, button, element, setText } from "../ui/dom.js";
import { Preview } from "../ui/preview.js";
import { paintPicture, Stage } from "../ui/stage.js";
import { WindowFrame } from "../ui/window_frame.js";
import { Curves } from "./curves.js";
import { Hover } from "./hover.js";
import { listenForInput } from "./input.js";
import { Inspector } from "./inspector.js";
import { LargeView } from "./large_view.js";
import { mendPanel } from "./mend.js";
import { paintDrawing, paintProgress, paintShadows } from "./paint.js";
import { limbButton } from "./rig.js";
import { Timeline } from "./timeline.js";
import { toolbar, TOOLS } from "./toolbar.js";

const ZOOM_STEP = 1.5;

/** The Drag-to-Sparse-Flow node's widget. */
export class MotionEditor {
  root = box("aa-view aa-editor");
  session = new Session();
  viewport = new Viewport();
  preview = new Preview(() => this.#paint());
  curves = Object.fromEntries(PATH_LISTS.map((list) => [list, new Curves(this.preview.redraw)]));
  stage = new Stage(() => this.#layOut());
  #takeOver = button({
    label: "Take over",
    title: "Make Animate Subject's motion part of this drawing, to edit it key by key",
  });
  inspector = new Inspector(
    this.session,
    limbButton(
      this.session,
      () => this.#wiring?.picture,
      (note) => {
        this.preview.notes = [note];
        this.preview.redraw();
      },
    ),
    this.#takeOver,
  );
  hover = new Hover(this);
  large = new LargeView(this.root, () => {
    this.session.set({ key: null });
    this.fit();
    this.focus();
    this.#refresh();
  });
  /** Where the mouse or pen hovers, in the stage's pixels. */
  pointer = null;
  #wiring = null;
  /** The server's regions, and the document that they were found for. */
  #found = { regions: [], document: this.session.document };
  #wasExtending = false;
  #peeking = false;
  #hint = box("aa-hint");
  #notes = element("div", { className: "aa-notes", role: "status" });
  #empty = box("aa-empty");

  /** The second argument's functions change the nodes round this one. */
  constructor(onEdit, { placeWindow, setCameraMove, bypassActions }) {
    this.timeline = new Timeline(this, setCameraMove);
    const { session } = this;
    this.#takeOver.onclick = () => {
      const { actions } = this.#wiring;
      if (!actions) return;
      const { document } = readDocument(actions.strokes);
      this.#wiring.actions = null; // Blocks a second press until the wiring is polled again.
      const first = { list: "arrows", index: session.document.arrows.length };
      session.commit(joined(session.document, document), first);
      bypassActions(Boolean(actions.mask));
    };
    this.window = new WindowFrame(this.stage, placeWindow, this.preview.redraw);
    const zoomButtons = box(
      "aa-group aa-zoom",
      button({ label: "Zoom out", glyph: "remove", onclick: () => this.zoom(1 / ZOOM_STEP) }),
      button({
        label: "Fit",
        title: "Show everything (F)",
        glyph: "fit",
        onclick: () => this.fit(),
      }),
      button({ label: "Zoom in", glyph: "add", onclick: () => this.zoom(ZOOM_STEP) }),
    );
    this.stage.root.classList.add("aa-picture");
    this.stage.root.append(this.#empty, this.#notes, mendPanel(session));
    this.root.append(
      toolbar(session, this.large.button),
      this.stage.root,
      box("aa-row aa-footer", this.#hint, zoomButtons),
      this.preview.transport,
      this.timeline.root,
      this.inspector.root,
    );
    this.focus = listenForInput(this);
    session.addEventListener("view", () => this.#follow());
    session.addEventListener("load", () => this.#reread());
    session.addEventListener("edit", () => {
      onEdit();
      session.nextExtent = "whole";
      this.#reread();
      // While a region or a curve is being made, the picture stays still to be drawn on.
      if (!PAINT_TOOLS.includes(session.tool) && !session.extending) this.preview.playOnce();
    });
    session.set({});
  }

  get value() {
    return this.session.text;
  }

  set value(value) {
    this.session.load(
      typeof value === "string" ? value : (JSON.stringify(value ?? undefined) ?? ""),
    );
  }

  get scene() {
    const { session, viewport } = this;
    // After a deletion the indices have shifted, so the old regions are stale.
    const current = Object.keys(LISTS).every(
      (list) => this.#found.document[list].length <= session.document[list].length,
    );
    return {
      session,
      viewport,
      curveOf: (index, list = "arrows") => this.curves[list].curveOf(index),
      regions: current ? this.#found.regions : [],
      large: this.large.isOpen,
    };
  }

  watch(wiring) {
    if (this.stage.blurred) this.preview.redraw();
    if (JSON.stringify(wiring) === JSON.stringify(this.#wiring)) return;
    this.#wiring = wiring;
    this.#refresh();
    this.preview.showPicture(wiring, () => {
      this.#found.regions = [];
      this.#layOut();
      this.#follow();
      this.#refresh();
    });
  }

  pause() {
    if (!this.#wiring) return;
    this.#wiring = null;
    this.large.close();
    this.preview.seek(0);
    this.preview.clear();
  }

  zoom(factor, spot) {
    this.viewport.zoom(factor, spot);
    this.preview.redraw();
  }

  fit() {
    this.viewport.automatic = true;
    this.#layOut();
  }

  /** Escape: finish the curve, or put down the brush, or close the large view, or deselect. */
  stepBack() {
    if (this.session.extending) this.session.set({ extending: false });
    else if (PAINT_TOOLS.includes(this.session.tool)) this.session.useTool("arrow");
    else if (this.large.isOpen) this.large.close();
    else this.session.select(null);
  }

  #layOut() {
    const { viewport, session } = this;
    const [width, height] = this.preview.size;
    Object.assign(viewport, { stage: this.stage.size, aspect: width / height });
    if (viewport.automatic && !session.extending) {
      viewport.fit(pathsOf(session.document).flatMap(([{ points }]) => points));
    }
    this.preview.redraw();
  }

  #follow() {
    const { session, preview } = this;
    for (const list of PATH_LISTS) this.curves[list].follow(session.document[list], preview.size);
    if (this.#wasExtending && !session.extending) {
      this.#layOut();
      preview.playOnce();
    }
    this.#wasExtending = session.extending;
    if (PAINT_TOOLS.includes(session.tool)) preview.seek(0);
    // A new arrow's region is fetched as the drag begins, and the frames once it has ended.
    const drawing =
      session.document.arrows.length > session.saved.arrows.length && session.tool !== "pin";
    if (drawing !== this.#peeking) {
      this.#peeking = drawing;
      this.#refresh();
    }
    preview.redraw();
  }

  async #reread() {
    const { session } = this;
    const { text } = session;
    this.#layOut();
    this.#refresh();
    const error = await ask("check", { motion: text }).catch((error) => error);
    if (error instanceof Refusal && text === session.text) session.reject(error.message);
  }

  #refresh() {
    const { preview, session } = this;
    const { document } = session;
    const { picture, mask, camera, depth, parallax, loop, output } = this.#wiring ?? {};
    if (!preview.picture || !picture?.file || session.problem || (mask && !mask.file)) {
      this.#found = { regions: [], document };
      return preview.clear();
    }
    const motion = this.#peeking ? writeDocument(document) : session.text;
    const request = { motion, picture, mask, camera, depth, parallax, loop, output };
    const options = { large: this.large.isOpen, regions_only: this.#peeking };
    preview.load({ ...request, ...options }, (regions) => (this.#found = { regions, document }));
  }

  /** Brush strokes that the regions do not show yet. */
  get #freshStrokes() {
    const { selected, selection } = this.session;
    const shown = this.scene.regions.length ? itemAt(this.#found.document, selection)?.edits : [];
    return (selected?.edits ?? []).slice(shown?.length ?? 0).filter((edit) => edit.brush);
  }

  #paint() {
    const { preview, scene, pointer } = this;
    const { time, shownTime, frame } = preview.playback;
    const context = this.stage.begin();
    paintPicture(context, this.viewport, frame ?? preview.picture);
    this.hover.follow(preview.picture && !this.#wiring?.mask ? this.#wiring?.picture : null);
    if (!time) this.hover.paint(context);
    if (!time) paintShadows(context, this.viewport, preview.shadows);
    if (!time) paintDrawing(context, scene, { strokes: this.#freshStrokes, pointer });
    // Under a moving camera, the paths would no longer lie where the objects go.
    const cameraMoved = frame && this.#wiring?.camera.length;
    // Looping may retime an arrow, so its dot would not stay on its object.
    const trackOf = this.#wiring?.loop ? () => null : this.curves.arrows.trackOf;
    if (time && !cameraMoved) paintProgress(context, scene, trackOf, shownTime);
    this.window.show(this.viewport, this.#wiring?.output, preview.zoomedWindow);
    this.inspector.show(scene.regions, Boolean(this.#wiring?.mask));
    if (this.large.isOpen) this.timeline.show(this.#wiring?.camera);
    this.#showWords();
  }

  #showWords() {
    const { preview, session } = this;
    const { picture, notes = [] } = this.#wiring ?? {};
    setText(this.#hint, this.hover.hint ?? TOOLS[session.tool].hint);
    setText(this.#empty, this.#wiring ? preview.whyNoPicture(picture) : "");
    setText(this.#notes, [...preview.notes, ...notes].join("\n"));
    this.#takeOver.hidden = !this.#wiring?.actions || Boolean(session.problem);
    this.root.dataset.state = preview.state;
  }
}
