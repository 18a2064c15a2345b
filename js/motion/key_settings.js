import { withFields } from "../model/document.js";
import { clamp } from "../model/geometry.js";
import { addingWait, settingKey } from "../model/keys.js";
import { limitsOf } from "../model/schema.js";
import { box, button, element, setText } from "../ui/dom.js";
import { numberBox } from "../ui/number_box.js";
import { easings } from "./fields.js";

const CHANNELS = {
  turn: { label: "Turn", unit: "°", scale: 1 },
  grow: { label: "Size", unit: "%", scale: 100 },
  opacity: { label: "Opacity", unit: "%", scale: 100 },
  yaw: { label: "Yaw", unit: "°", scale: 1 },
  pitch: { label: "Pitch", unit: "°", scale: 1 },
  stretch: { label: "Height", unit: "%", scale: 100, rare: true },
  blink: { label: "Blink", unit: "%", scale: 100, face: true },
  smile: { label: "Smile", unit: "%", scale: 100, face: true },
  brows: { label: "Brows", unit: "%", scale: 100, face: true },
  gaze_x: { label: "Gaze right", unit: "%", scale: 100, face: true },
  gaze_y: { label: "Gaze up", unit: "%", scale: 100, face: true },
};
const NOT_FOR_LIMBS = ["yaw", "pitch"];
const ADVICE =
  "Drag a bar or a key. Click a key for its settings, or double-click a row to add one.";

/** The channels to show: those that the arrow uses, and the usual ones for its kind. */
function channelsOf(arrow) {
  const uses = (name) => [arrow, ...(arrow.keys ?? [])].some((owner) => name in owner);
  const names = Object.keys(CHANNELS);
  const onFace = names.some((name) => CHANNELS[name].face && uses(name));
  return names.filter((name) => {
    const { face = false, rare } = CHANNELS[name];
    const isLocked = arrow.joints?.length && NOT_FOR_LIMBS.includes(name);
    return uses(name) || (face === onFace && !rare && !isLocked);
  });
}

/** The settings of one key of the selected arrow. A blank value is interpolated. */
export class KeySettings {
  #name = element("strong");
  #advice = element("span", { className: "aa-hint" }, ADVICE);

  constructor(session, timingOf) {
    this.session = session;
    const change = (fieldsOf) => {
      const { document, selection, selected, key } = session;
      const timing = key !== null && timingOf(selection.index);
      if (!timing) return;
      session.commit(withFields(document, selection, fieldsOf(selected, timing, key)));
    };
    const set = (name, value) => change((...key) => settingKey(...key, name, value));
    this.easing = element(
      "select",
      {
        ariaLabel: "Key easing",
        title: "How it speeds up and slows down on the way to this key",
        onchange: () => set("easing", this.easing.value || undefined),
      },
      ...Object.entries({ "": "Arrow's easing", ...easings() }).map(
        ([value, text]) => new Option(text, value),
      ),
    );
    this.boxes = Object.entries(CHANNELS).map(([name, { label, unit, scale }]) => {
      const title = `${label} at this key. Blank follows the other keys.`;
      const [input, show] = numberBox({ ariaLabel: `Key ${label.toLowerCase()}`, title }, (value) =>
        set(name, value === undefined ? value : clamp(value / scale, ...limitsOf(name))),
      );
      return { name, scale, show, root: box("aa-row", label, input, unit) };
    });
    const wait = button({
      label: "Add a wait",
      title: "It rests here for a while",
      onclick: () => change(addingWait),
    });
    this.remove = button({
      label: "Delete key",
      title: "Take this key and its point out (Delete)",
      glyph: "trash",
      onclick: () => session.deleteSelected(),
    });
    const roots = this.boxes.map(({ root }) => root);
    const waits = box("aa-group", wait);
    this.controls = box("aa-row", this.#name, waits, this.easing, ...roots, this.remove);
    this.root = box("aa-row aa-key", this.#advice, this.controls);
  }

  show() {
    const { key: index, selected, canDelete } = this.session;
    [this.controls.hidden, this.#advice.hidden] = [index === null, index !== null];
    if (index === null) return;
    const key = selected.keys?.[index] ?? {};
    setText(this.#name, `Key ${index + 1}`);
    this.easing.value = key.easing ?? "";
    this.easing.disabled = index === 0;
    this.remove.disabled = !canDelete;
    const offered = channelsOf(selected);
    for (const { name, scale, show, root } of this.boxes) {
      root.hidden = !offered.includes(name);
      show(name in key ? key[name] * scale : undefined);
    }
  }
}
