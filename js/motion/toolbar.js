import { box, button, setPressed } from "../ui/dom.js";

const PAINT_HINT = "Hold Alt for the opposite.";

export const TOOLS = {
  select: {
    label: "Select",
    key: "v",
    hint: "Click an arrow or region to select it. Drag to move an arrow, or to pan.",
  },
  arrow: {
    label: "Arrow",
    key: "a",
    hint: "Drag from a thing to where it should go. Alt moves an arrow's start.",
  },
  curve: {
    label: "Curve",
    key: "c",
    hint: "Click a thing, then each point of its path. Double-click to finish.",
  },
  sketch: { label: "Sketch", key: "s", hint: "Draw a thing's path freehand." },
  stream: {
    label: "Stream",
    key: "w",
    hint: "Stroke along the current of water, clouds or smoke. It runs and stays in place.",
  },
  sway: {
    label: "Sway",
    key: "y",
    hint: "Stroke from the root to the tip of hair, cloth or a plant, to move it in the wind.",
  },
  pin: {
    label: "Pin",
    key: "p",
    hint: "Click a spot that stays put while arrows bend the rest of its object.",
  },
  hold: {
    label: "Hold",
    key: "h",
    hint: "Click a thing, or paint over it, to keep it still. Hold Alt to erase.",
  },
  add: {
    label: "Add",
    key: "e",
    hint: `Click a thing, or paint, to add it to the region. ${PAINT_HINT}`,
  },
  cut: {
    label: "Cut",
    key: "k",
    hint: "Draw a line where the region should part from what it touches.",
  },
  shadow: {
    label: "Shadow",
    key: "d",
    hint: "Paint over the object's shadow or reflection, and it travels along. Alt erases.",
  },
  remove: {
    label: "Remove",
    key: "x",
    hint: `Click a thing, or paint, to take it out. ${PAINT_HINT}`,
  },
};

/** Buttons that choose among some of the tools. */
export function toolButtons(session, names) {
  const buttons = names.map((name) => {
    const { label, key, hint } = TOOLS[name];
    const title = `${hint} (${key.toUpperCase()})`;
    return button({ label, title, glyph: name, text: true, onclick: () => session.useTool(name) });
  });
  session.addEventListener("view", () =>
    buttons.forEach((toggle, index) => setPressed(toggle, names[index] === session.tool)),
  );
  return box("aa-group", ...buttons);
}

export function toolbar(session, ...extras) {
  const undo = button({
    label: "Undo",
    title: "Undo (Ctrl+Z)",
    glyph: "undo",
    onclick: () => session.undo(),
  });
  const redo = button({
    label: "Redo",
    title: "Redo (Ctrl+Shift+Z)",
    glyph: "redo",
    onclick: () => session.redo(),
  });
  session.addEventListener("view", () => {
    undo.disabled = !session.canUndo;
    redo.disabled = !session.canRedo;
  });
  const names = ["select", "arrow", "curve", "sketch", "stream", "sway", "pin", "hold"];
  const tools = toolButtons(session, names);
  return box("aa-row aa-toolbar", tools, box("aa-row aa-end", undo, redo, ...extras));
}
