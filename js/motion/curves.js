import { ask } from "../host/server.js";
import { fieldOf } from "../model/document.js";
import { schema } from "../model/schema.js";

// Only these fields change where an arrow goes, or when.
const keyOf = ({ points, start, end, easing, repeat, pace, times, keys, repeats }) =>
  JSON.stringify({ points, start, end, easing, repeat, pace, times, keys, repeats });

/**
 * Each arrow's curve and its position over time, as the server samples them. One request is in
 * flight at a time, for the arrows that have changed.
 */
export class Curves {
  #arrows = [];
  #keys = [];
  #size = "";
  #known = new Map();
  #latest = [];
  #asking = false;

  constructor(onChange) {
    this.onChange = onChange;
  }

  follow(arrows, size) {
    if (arrows === this.#arrows && String(size) === String(this.#size)) return;
    if (String(size) !== String(this.#size)) this.#known.clear();
    if (arrows.length !== this.#arrows.length) this.#latest = [];
    [this.#arrows, this.#size, this.#keys] = [arrows, size, arrows.map(keyOf)];
    this.#fetchMissing();
  }

  /** An arrow's curve. During a drag it is the last answer; a straight arrow needs none. */
  curveOf = (index) => {
    const arrow = this.#arrows[index];
    const exact = this.#known.get(this.#keys[index]);
    const straight = arrow.points.length < 3 && fieldOf(arrow, "repeat") !== "loop";
    return (exact ?? (straight ? null : this.#latest[index]))?.curve ?? arrow.points;
  };

  trackOf = (index) => this.#known.get(this.#keys[index])?.track;

  timingOf = (index) => (this.#known.get(this.#keys[index]) ?? this.#latest[index])?.timing;

  async #fetchMissing() {
    const [keys, size] = [this.#keys, this.#size];
    const missing = [...new Set(keys)].filter((key) => !this.#known.has(key));
    if (this.#asking || !missing.length) return;
    this.#asking = true;
    const motion = `{"version": ${schema.version}, "arrows": [${missing}]}`;
    // The preview reports an unreachable server. Meanwhile, points are joined by lines.
    const answer = await ask("curves", { motion, size }).catch(() => null);
    this.#asking = false;
    if (answer && String(size) === String(this.#size)) {
      missing.forEach((key, index) => this.#known.set(key, answer.arrows[index]));
      this.#known = new Map(keys.map((key) => [key, this.#known.get(key)]).filter(([, is]) => is));
      if (keys.length === this.#keys.length) this.#latest = keys.map((key) => this.#known.get(key));
      this.onChange();
    }
    if (keys !== this.#keys) this.#fetchMissing();
  }
}
