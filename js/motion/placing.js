// An arrow's settings for how its object sits in the scene: arriving, the ground and its shadow.

import { fieldOf, withFields } from "../model/document.js";
import { reversing } from "../model/keys.js";
import { box, button, setPressed } from "../ui/dom.js";
import { field, line, toggle, tristate } from "./fields.js";
import { toolButtons } from "./toolbar.js";

const GROUNDS = [
  [undefined, "Auto", "With depth, it keeps to the ground if its path does"],
  [true, "On", "It stays on the ground, and shrinks as it goes away"],
  [false, "Off", "It keeps its size, as in a jump"],
];

/** Toggles `arrive`. The path is reversed, so that the object stays at the same end of it. */
function arriving(arrow) {
  return {
    arrive: !fieldOf(arrow, "arrive"),
    ...reversing(arrow),
    repeat: arrow.repeat === "loop" ? undefined : arrow.repeat,
  };
}

export function placingSettings(session) {
  const change = (fields) =>
    session.commit(withFields(session.document, session.selection, fields));
  const arrive = button({
    label: "Arrive",
    title: "It starts at the arrow's far end and comes to where it stands, to fly or walk in",
    onclick: () => change(arriving(session.selected)),
  });
  session.addEventListener("view", () => setPressed(arrive, Boolean(session.selected?.arrive)));
  const settings = line(
    field("Ground", tristate(session, "ground", GROUNDS)),
    box("aa-row aa-more", box("aa-group", arrive), toolButtons(session, ["shadow"])),
    box(
      "aa-row aa-more",
      toggle(session, "adds", {
        label: "Adds",
        title: "Its motion adds to that of the other arrows on this thing, rather than bending it",
      }),
      toggle(session, "auto_shadow", {
        label: "Find shadow",
        title: "Take along a shadow that is found at its foot. It has a dotted outline.",
      }),
    ),
  );
  settings.classList.add("aa-large-only");
  return settings;
}
