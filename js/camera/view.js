import { ask } from "../host/server.js";
import { uploadChosenFiles } from "../host/upload.js";
import { FIRST_ANGLES } from "../model/camera_diagram.js";
import { clamp, subtract } from "../model/geometry.js";
import { ontoPicture } from "../model/gestures.js";
import { Viewport } from "../model/viewport.js";
import { box, button, element, setText } from "../ui/dom.js";
import { trackPointer } from "../ui/pointer.js";
import { explain, Preview } from "../ui/preview.js";
import { paintPicture, Stage } from "../ui/stage.js";
import { WindowFrame } from "../ui/window_frame.js";
import { paintDiagram, paintPivot } from "./paint.js";

const RADIANS_PER_PIXEL = 0.012;
const NEEDS_RUN = "Part of this move comes from another node, so only Preview Flow can show it.";

/** The camera node's widget: the move as a diagram, and the picture on which its pivot is picked. */
export class CameraView {
  #pivot = "";
  #wiring = null;
  #diagram = null;
  #problem = "";
  #angles = FIRST_ANGLES;
  #viewport = new Viewport();
  preview = new Preview(
    () => this.#paint(),
    () => this.#loadFrames(),
  );
  #space = new Stage(this.preview.redraw);
  #card = new Stage(this.preview.redraw);
  #empty = box("aa-empty");
  #hint = element("div", { className: "aa-hint", role: "status" });

  /** `setChainPivot(text)` stores a pivot on whichever node of the chain holds it. */
  constructor(onEdit, poseFile, setChainPivot, placeWindow) {
    this.window = new WindowFrame(this.#card, placeWindow, this.preview.redraw);
    this.onEdit = onEdit;
    this.setChainPivot = setChainPivot;
    this.resetButton = button({
      label: "Automatic pivot",
      title: "Go back to the automatic pivot: the subject in the middle",
      glyph: "reset",
      onclick: () => this.#setPivot(""),
    });
    const uploadButton = button({
      label: "Upload a pose file",
      title: "Upload a pose file. For COLMAP, pick images.txt and cameras.txt together.",
      glyph: "upload",
      onclick: () => uploadChosenFiles((files) => poseFile.upload(files)),
    });
    this.#space.canvas.title = "The camera goes from grey to blue. Drag to look round.";
    this.#card.canvas.title = "Click to set the pivot";
    this.#card.root.classList.add("aa-picture");
    this.#card.root.append(this.#empty);
    this.root = box(
      "aa-view aa-camera",
      box("aa-panes", this.#space.root, this.#card.root),
      box("aa-row aa-footer", this.#hint, box("aa-group", this.resetButton, uploadButton)),
      this.preview.transport,
    );
    trackPointer(this.#space, { press: (spot) => this.#lookRound(spot) });
    trackPointer(this.#card, { press: (spot) => this.#pickPivot(spot) });
  }

  get value() {
    return this.#pivot;
  }

  set value(value) {
    this.#pivot = String(value ?? "");
    this.preview.redraw();
  }

  watch(wiring) {
    if (this.#space.blurred) this.preview.redraw();
    if (JSON.stringify(wiring) === JSON.stringify(this.#wiring)) return;
    this.#wiring = wiring;
    this.#refresh();
    this.preview.showPicture(wiring, () => this.#refresh());
  }

  pause() {
    if (!this.#wiring) return;
    this.#wiring = null;
    this.preview.seek(0);
    this.preview.clear();
  }

  #setPivot(text) {
    this.setChainPivot(text);
    this.onEdit();
  }

  #lookRound(from) {
    const { yaw, pitch } = this.#angles;
    return {
      drag: (trail) => {
        const [across, down] = subtract(trail.at(-1), from).map((side) => side * RADIANS_PER_PIXEL);
        this.#angles = { yaw: yaw - across, pitch: clamp(pitch + down, 0, Math.PI / 2) };
        this.preview.redraw();
      },
    };
  }

  #pickPivot(spot) {
    this.preview.seek(0);
    const moveTo = (end) => {
      const point = ontoPicture(this.#viewport.toPicture(end));
      this.setChainPivot(point.map((side) => side.toFixed(4)).join(", "));
    };
    moveTo(spot);
    return { drag: (trail) => moveTo(trail.at(-1)), click: this.onEdit, finish: this.onEdit };
  }

  async #refresh() {
    const [wiring, preview] = [this.#wiring, this.preview];
    if (!wiring) return;
    preview.clear();
    if (preview.playback.mode || preview.playback.time) this.#loadFrames();
    const { camera } = wiring;
    const { size } = preview;
    const answer = camera && (await ask("camera", { camera, size }).catch((error) => error));
    if (wiring !== this.#wiring || String(size) !== String(preview.size)) return;
    const failed = answer instanceof Error;
    this.#diagram = failed ? null : answer;
    this.#problem = failed ? explain(answer) : answer ? "" : NEEDS_RUN;
    preview.redraw();
  }

  /** Preview frames are requested only once the artist plays or scrubs. */
  #loadFrames() {
    const preview = this.preview;
    if (preview.state === "idle" && preview.picture && this.#wiring?.camera)
      preview.load(this.#wiring);
  }

  #paint() {
    const [preview, viewport] = [this.preview, this.#viewport];
    const { picture, size, playback } = preview;
    if (this.#diagram)
      paintDiagram(this.#space, this.#diagram, {
        picture,
        angles: this.#angles,
        time: playback.time,
      });
    else this.#space.begin();

    Object.assign(viewport, { stage: this.#card.size, aspect: size[0] / size[1] }).fit([], 0);
    const context = this.#card.begin();
    paintPicture(context, viewport, playback.frame ?? picture);
    this.window.show(viewport, this.#wiring?.output, preview.zoomedWindow);
    const chosen = this.#pivot || this.#wiring?.camera?.find((move) => move.pivot)?.pivot || "";
    const point = chosen.split(",").map(parseFloat);
    const pivot = point.length === 2 ? point : this.#diagram?.pivot_on_picture;
    if (pivot && !playback.frame) paintPivot(context, viewport.toStage(pivot), 6);

    const advice = pivot
      ? "The camera moves about the marked pivot."
      : "Click the picture to set the pivot.";
    setText(this.#hint, this.#problem || preview.notes.join(" ") || advice);
    setText(this.#empty, this.#wiring ? preview.whyNoPicture(this.#wiring.picture) : "");
    this.resetButton.disabled = !chosen;
    this.root.dataset.state = preview.state;
  }
}
