// Controls that each show and change one field of the selected item.

import { fieldOf, withFields } from "../model/document.js";
import { clamp } from "../model/geometry.js";
import { MIN_DURATION } from "../model/keys.js";
import { limitsOf, schema } from "../model/schema.js";
import { box, button, element, setPressed, setText } from "../ui/dom.js";
import { numberBox } from "../ui/number_box.js";

const caption = (text) => element("span", { className: "aa-caption" }, text);
export const field = (label, ...controls) => box("aa-row aa-field", caption(label), ...controls);
export const line = (...fields) => box("aa-row aa-line", ...fields);

/** Calls `show` with the field's value whenever it may have changed, and gives its setters. */
function bind(session, name, show) {
  session.addEventListener("view", () => session.selected && show(fieldOf(session.selected, name)));
  const changed = (value) => withFields(session.document, session.selection, { [name]: value });
  return {
    draft: (value) => session.draft(changed(value)),
    commit: (value) => session.commit(changed(value)),
  };
}

/** Handlers that commit a slider's draft. One that was clamped mid-drag may fire no "change". */
function committing(session) {
  const commit = () => session.commit();
  return { onchange: commit, onpointerup: commit, onkeyup: commit };
}

/** `choices` maps each value to its label and tooltip. */
export function segmented(session, name, choices, onChoose = () => {}) {
  const values = Object.keys(choices);
  const { commit } = bind(session, name, (current) =>
    buttons.forEach((option, index) => setPressed(option, values[index] === current)),
  );
  const buttons = values.map((value) => {
    const [label, title] = choices[value];
    const onclick = () => {
      onChoose(value);
      commit(value);
    };
    return button({ label, title, onclick });
  });
  return box("aa-group", ...buttons);
}

/** For a field that is true, false, or left to the core. Each choice is `[value, label, title]`. */
export function tristate(session, name, choices) {
  const { commit } = bind(session, name, (current) =>
    buttons.forEach((option, index) => setPressed(option, choices[index][0] === current)),
  );
  const buttons = choices.map(([value, label, title]) =>
    Object.assign(button({ label, title, onclick: () => commit(value) }), {
      ariaLabel: `${label} for ${name}`,
    }),
  );
  return box("aa-group", ...buttons);
}

/** Each easing's label, by its name. */
export const easings = () =>
  Object.fromEntries(
    schema.choices.easing.map((name) => [name, name[0].toUpperCase() + name.slice(1)]),
  );

export function dropdown(session, name, choices, { label, title }) {
  const { commit } = bind(session, name, (value) => (select.value = value));
  const options = Object.entries(choices).map(([value, text]) => new Option(text, value));
  const select = element(
    "select",
    { ariaLabel: label, title, onchange: () => commit(select.value) },
    ...options,
  );
  return select;
}

export function toggle(session, name, { label, title }) {
  const { commit } = bind(session, name, (value) => setPressed(control, value));
  const control = button({ label, title, onclick: () => commit(!fieldOf(session.selected, name)) });
  return box("aa-group", control);
}

/**
 * A slider over the usual range, and a box to type any value that the document allows. The
 * field is shown multiplied by `scale`.
 */
export function amount(session, name, { label, title, unit, range, scale = 1, step = 5 }) {
  const limits = limitsOf(name).map((limit) => limit * scale);
  const { draft, commit } = bind(session, name, (value) => {
    slider.value = value * scale;
    showNumber(value * scale);
  });
  const slider = element("input", {
    type: "range",
    ariaLabel: `${label} slider`,
    min: range[0],
    max: range[1],
    step,
    oninput: () => draft(slider.valueAsNumber / scale),
    ...committing(session),
  });
  const [number, showNumber] = numberBox(
    { ariaLabel: label, min: limits[0], max: limits[1] },
    (value) => value !== undefined && commit(clamp(value, ...limits) / scale),
  );
  return element("div", { className: "aa-row aa-amount", title }, slider, number, unit);
}

export function stepper(session, name, { label, title, less, more }) {
  const limits = limitsOf(name);
  const { commit } = bind(session, name, (value) => {
    setText(shown, String(value));
    down.disabled = value <= limits[0];
    up.disabled = value >= limits[1];
  });
  const step = (by) => () => commit(fieldOf(session.selected, name) + by);
  const down = button({ label: less, glyph: "remove", onclick: step(-1) });
  const up = button({ label: more, glyph: "add", onclick: step(1) });
  const shown = element("output", { ariaLabel: label, title });
  return box("aa-group", down, shown, up);
}

/** The stretch of the clip in which an arrow moves, as a bar with a handle at each end. */
export function span(session) {
  const bar = box("aa-span");
  const readout = element("output");
  const limit = {
    start: (time) => Math.max(0, Math.min(time, fieldOf(session.selected, "end") - MIN_DURATION)),
    end: (time) => Math.min(1, Math.max(time, fieldOf(session.selected, "start") + MIN_DURATION)),
  };
  const handles = Object.entries({ start: "Start", end: "End" }).map(([name, label]) => {
    const { draft } = bind(session, name, (time) => {
      handle.value = time;
      bar.style.setProperty(`--${name}`, time);
      setText(readout, `${handles.map(({ value }) => Math.round(value * 100)).join("–")}%`);
    });
    const handle = element("input", {
      type: "range",
      ariaLabel: label,
      title: name === "start" ? "When it sets off" : "When it arrives",
      max: 1,
      step: 0.01,
      oninput: () => draft(limit[name](handle.valueAsNumber)),
      ...committing(session),
    });
    return handle;
  });
  bar.append(...handles);
  return [bar, readout];
}
