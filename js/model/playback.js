const CLIP_SECONDS = 2.5;

/** The playhead, and the preview's frames as they arrive. Time runs from 0 to 1. */
export class Playback {
  time = 0;
  /** "once" comes to rest at the start, where the drawing lies; "loop" goes on until paused. */
  mode = null;
  frames = [];
  /** How many frames the server will send. With none, the playhead still runs. */
  expected = 0;

  /** The frame to show, or undefined at the start, where the sharper picture itself is shown. */
  get frame() {
    return this.time ? this.frames[this.#index] : undefined;
  }

  /** The time of that frame, so that marks drawn over it keep step with it. */
  get shownTime() {
    return this.frame ? this.#index / (this.expected - 1) : this.time;
  }

  // Rounded up, so that the picture moves as soon as the playhead does.
  get #index() {
    return Math.min(Math.ceil(this.time * (this.expected - 1)), this.frames.length - 1);
  }

  seek(time) {
    this.time = time;
    this.mode = null;
  }

  advance(seconds) {
    if (!this.mode) return;
    if (this.time >= 1) {
      this.time = 0;
      if (this.mode === "once") this.mode = null;
      return;
    }
    const waiting = this.frames.length < this.expected;
    const arrived = waiting ? (this.frames.length - 1) / (this.expected - 1) : 1;
    this.time = Math.max(this.time, Math.min(arrived, this.time + seconds / CLIP_SECONDS));
  }
}
