// The list of what is drawn, and the settings of the one that is selected.

import { isPin, LISTS, samePlace, withFields } from "../model/document.js";
import { box, button, element, icon, setPressed } from "../ui/dom.js";
import {
  amount,
  dropdown,
  easings,
  field,
  line,
  segmented,
  span,
  stepper,
  toggle,
} from "./fields.js";
import { colourOf } from "./paint.js";
import { placingSettings } from "./placing.js";
import { figureSettings } from "./rig.js";
import { streamSettings, STROKE_EXTENTS, swaySettings } from "./strokes.js";
import { toolButtons } from "./toolbar.js";

const EXTENTS = {
  group: ["Group", "Move it with what it belongs to: the horse and its cart"],
  whole: ["Whole", "Move the whole object: the horse"],
  part: ["Part", "Move a part of it: the horse's head"],
  detail: ["Detail", "Move a detail: the horse's ear"],
  painted: ["Painted", "Move only what you add by click or brush"],
};
const REPEATS = {
  once: ["Once", "Go to the end and stay"],
  return: ["Return", "Go to the end and come back the same way"],
  loop: ["Loop", "Close the curve and go round it"],
};
const ANCHORS = {
  world: ["In the scene", "No arrow moves it, but it goes with the scene when the camera moves"],
  screen: [
    "On the screen",
    "It keeps its place in the frame whatever the camera does, like a logo",
  ],
};

function brushControls(session) {
  const size = element("input", {
    type: "range",
    ariaLabel: "Brush size",
    title: "Brush size ([ and ])",
    min: 0.003,
    max: 0.1,
    step: 0.001,
    oninput: () => session.set({ brushRadius: size.valueAsNumber }),
  });
  session.addEventListener("view", () => (size.value = session.brushRadius));
  return [toolButtons(session, ["add", "remove"]), box("aa-row aa-brush", icon("brush"), size)];
}

function regionLine(session, ...choices) {
  const reset = button({
    label: "Reset region",
    title: "Forget what was added to and removed from this region",
    glyph: "reset",
    onclick: () =>
      session.commit(withFields(session.document, session.selection, { edits: undefined })),
  });
  session.addEventListener("view", () => (reset.disabled = !session.selected?.edits?.length));
  return line(
    field("Moves", box("aa-row aa-choices", ...choices)),
    box("aa-row aa-more", ...brushControls(session), reset),
  );
}

function arrowSettings(session, region) {
  const turn = {
    label: "Turn",
    title: "Degrees clockwise by the end",
    unit: "°",
    range: [-180, 180],
  };
  const grow = {
    label: "Grow",
    title: "Its size at the end",
    unit: "%",
    range: [10, 300],
    scale: 100,
  };
  const layer = {
    label: "Layer",
    title: "A higher layer passes in front",
    less: "Send back",
    more: "Bring forward",
  };
  return box(
    "aa-settings",
    line(field("When", ...span(session))),
    region,
    line(
      field("Path", segmented(session, "repeat", REPEATS)),
      box(
        "aa-row aa-more",
        dropdown(session, "easing", easings(), {
          label: "Easing",
          title: "How it speeds up and slows down",
        }),
        toggle(session, "steer", {
          label: "Face the path",
          title: "Turn it as the path turns, like a car",
        }),
      ),
      field("Layer", stepper(session, "layer", layer)),
    ),
    line(
      field("Turn", amount(session, "turn", turn)),
      field("Grow", amount(session, "grow", grow)),
    ),
    figureSettings(session),
    placingSettings(session),
  );
}

function holdSettings(session) {
  return box(
    "aa-settings",
    line(field("Stays", segmented(session, "anchor", ANCHORS))),
    line(field("Region", ...brushControls(session))),
  );
}

function nameOf(item, { list, index }) {
  if (list !== "arrows") return `${LISTS[list]} ${index + 1}`;
  return `${isPin(item) ? "Pin" : "Arrow"} ${index + 1}`;
}

export class Inspector {
  #chips = box("aa-row aa-chips");
  #shown = "";

  constructor(session, limb, takeOver) {
    this.session = session;
    this.trash = button({
      label: "Delete",
      title: "Delete what is selected (Delete)",
      glyph: "trash",
      onclick: () => session.deleteSelected(),
    });
    const clear = button({
      label: "Clear all",
      title: "Delete everything that is drawn. Undo brings it back.",
      onclick: () => session.clear(),
    });
    session.addEventListener("view", () => {
      clear.hidden = session.isEmpty;
      this.trash.disabled = !session.canDelete;
    });
    this.extents = [EXTENTS, STROKE_EXTENTS, STROKE_EXTENTS].map((choices) =>
      segmented(session, "extent", choices, (extent) => {
        if (extent === "painted") session.useTool("add");
        else session.draft(withFields(session.document, session.selection, { joints: undefined }));
      }),
    );
    const regions = this.extents.map((extents, index) =>
      regionLine(session, extents, ...(index ? [] : [limb])),
    );
    this.panels = {
      arrows: arrowSettings(session, regions[0]),
      streams: streamSettings(session, regions[1]),
      sways: swaySettings(session, regions[2]),
      holds: holdSettings(session),
      none: box(
        "aa-settings aa-advice",
        "Draw or select an arrow to set what it moves, when, and how.",
      ),
    };
    this.root = box(
      "aa-inspector",
      box("aa-row", this.#chips, takeOver, this.trash, clear),
      ...Object.values(this.panels),
    );
  }

  /** A wired mask takes the place of the choice between whole and part. */
  show(regions, masked) {
    for (const choice of this.extents.flatMap(({ children }) => [...children]))
      choice.disabled = masked;
    const { document, selection } = this.session;
    const items = Object.keys(LISTS).flatMap((list) =>
      document[list].map((item, index) => {
        const place = { list, index };
        const selected = samePlace(place, selection);
        return { place, selected, label: nameOf(item, place), colour: colourOf(place, regions) };
      }),
    );
    if (JSON.stringify(items) === this.#shown) return;
    this.#shown = JSON.stringify(items);
    this.#chips.replaceChildren(...items.map((item) => this.#chip(item)));
    const current = this.#chips.querySelector('[aria-pressed="true"]');
    if (current) this.#chips.scrollLeft = current.offsetLeft - this.#chips.clientWidth / 2;
    if (selection) this.root.style.setProperty("--aa-item", colourOf(selection, regions));
    this.trash.hidden = !selection;
    for (const [list, panel] of Object.entries(this.panels)) {
      panel.hidden = list !== (selection?.list ?? "none");
    }
  }

  #chip({ place, selected, label, colour }) {
    const chip = button({
      label,
      title: `Select ${label.toLowerCase()}`,
      onclick: () => this.session.select(place),
    });
    chip.style.setProperty("--aa-item", colour);
    setPressed(chip, selected);
    return chip;
  }
}
