import { fetchPicture, Refusal, streamPreview } from "../host/server.js";
import { Playback } from "../model/playback.js";
import { box, button, element, icon, setText } from "./dom.js";

const FIRST_STEP_SECONDS = 1 / 60;
const MAX_STEP_SECONDS = 0.1;

export const explain = (error) =>
  error instanceof Refusal ? error.message : `The preview failed: ${error.message}`;

/** The picture and its moving preview, with the play button and scrubber that both views share. */
export class Preview {
  playback = new Playback();
  picture = null;
  /** "idle", "working" until a frame that moves has come, "streaming", "ready" or "failed". */
  state = "idle";
  notes = [];
  /** Where the window lies once it has zoomed to hide borders. */
  zoomedWindow = null;
  /** The outline of the shadows that travel with their objects. */
  shadows = [];
  #id = Math.random().toString(36).slice(2);
  #source;
  #pictureProblem = null;
  #request = null;
  #asked = "";
  #retry = null;
  #scheduled = false;
  #lastTick = null;

  /** `paint` runs at most once a frame, and only when something has changed. */
  constructor(paint, onPlay = () => {}) {
    this.paint = paint;
    this.playButton = button({
      label: "Play",
      title: "Play or pause the preview",
      glyph: "play",
      onclick: () => {
        this.toggle();
        onPlay();
      },
    });
    this.scrubber = element("input", {
      type: "range",
      ariaLabel: "Time",
      title: "Drag to see any moment of the clip",
      max: 1,
      step: 0.005,
      onpointerdown: () => this.seek(this.playback.time),
      oninput: () => {
        this.seek(this.scrubber.valueAsNumber);
        onPlay();
      },
    });
    this.clock = element("output");
    this.transport = box("aa-row aa-transport", this.playButton, this.scrubber, this.clock);
  }

  /** The picture's size, or a common shape to draw on until there is a picture. */
  get size() {
    return this.picture ? [this.picture.width, this.picture.height] : [720, 480];
  }

  get failed() {
    return this.state === "failed" || Boolean(this.#pictureProblem);
  }

  /** Why there is no picture for this wiring, or "" if there is one or it is on its way. */
  whyNoPicture(input) {
    if (!input) return "Wire a picture to the image input.";
    return input.file ? (this.#pictureProblem ?? "") : "Run the workflow once to see the picture.";
  }

  async showPicture({ picture, fileChanges }, onChange) {
    const file = picture?.file;
    const source = `${fileChanges}:${file}`;
    if (source === this.#source && !this.#pictureProblem) return;
    this.#source = source;
    this.#pictureProblem = null;
    this.picture = null;
    this.clear();
    onChange();
    if (!file) return;
    const loaded = await fetchPicture(file).catch((error) => error);
    if (source !== this.#source) return;
    if (loaded instanceof Error) this.#pictureProblem = explain(loaded);
    else this.picture = loaded;
    onChange();
  }

  /** Drop the frames, and the request for them. */
  clear() {
    this.#request?.abort();
    this.playback.frames.forEach((frame) => frame.close());
    Object.assign(this.playback, { frames: [], expected: 0 });
    Object.assign(this, { state: "idle", notes: [], zoomedWindow: null, shadows: [] });
    this.redraw();
  }

  async load(body, onRegions = () => {}) {
    if (this.state === "working" && JSON.stringify(body) === this.#asked) return;
    this.clear();
    this.#asked = JSON.stringify(body);
    const { signal } = (this.#request = new AbortController());
    this.state = "working";
    this.#retry = () => this.load(body, onRegions);
    let regions = null;
    try {
      for await (const message of streamPreview({ ...body, editor: this.#id }, signal)) {
        if (signal.aborted) return;
        if (message.regions) onRegions((regions = message.regions));
        if (message.note && !this.notes.includes(message.note)) this.notes.push(message.note);
        if (message.window) this.zoomedWindow = message.window;
        if (message.shadows) this.shadows = message.shadows;
        if (message.frames) this.playback.expected = message.frames;
        if (message.frame) this.playback.frames.push(message.frame);
        if (this.playback.frames.length > 1) this.state = "streaming";
        // Frame 0 is the picture, which is already shown. Painting it would delay frame 1.
        if (message.regions || message.note || message.window || this.state === "streaming")
          this.redraw();
      }
      if (signal.aborted) return;
      if (!regions || this.playback.frames.length < this.playback.expected) {
        throw new Refusal("Too many previews ran at once. Press play to try again.");
      }
      this.state = "ready";
    } catch (error) {
      if (signal.aborted) return;
      Object.assign(this, { state: "failed", notes: [explain(error)] });
      onRegions(regions ?? []);
      this.playback.seek(0);
    }
    if (!this.playback.expected && this.playback.mode === "once") this.playback.seek(0);
    this.redraw();
  }

  toggle() {
    if (this.state === "failed") this.#retry();
    this.playback.mode = this.playback.mode ? null : "loop";
    this.redraw();
  }

  seek(time) {
    this.playback.seek(time);
    this.redraw();
  }

  /** Show a change: play it through, unless the artist is already playing or has scrubbed. */
  playOnce() {
    if (this.playback.mode === "once") this.playback.time = 0;
    if (!this.playback.time) this.playback.mode ??= "once";
    this.redraw();
  }

  redraw = () => {
    if (this.#scheduled) return;
    this.#scheduled = true;
    requestAnimationFrame((now) => {
      this.#scheduled = false;
      const seconds = Math.min(
        MAX_STEP_SECONDS,
        this.#lastTick ? (now - this.#lastTick) / 1000 : FIRST_STEP_SECONDS,
      );
      const running = this.playback.mode && this.state !== "working";
      if (running) this.playback.advance(seconds);
      this.#lastTick = running ? now : null;
      this.#showTransport();
      this.paint();
      if (running) this.redraw();
    });
  };

  #showTransport() {
    const { mode, time } = this.playback;
    const label = mode ? "Pause" : "Play";
    if (this.playButton.ariaLabel !== label) {
      this.playButton.ariaLabel = label;
      this.playButton.replaceChildren(icon(label.toLowerCase()));
    }
    this.scrubber.value = time;
    setText(this.clock, `${Math.round(time * 100)}%`);
  }
}
