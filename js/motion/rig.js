// What makes an arrow a limb or a turning head: its settings, and its handles on the picture.

import { ask } from "../host/server.js";
import { itemAt, spotOf, withFields } from "../model/document.js";
import { chainOf, DIAL_RADIUS, dialOf } from "../model/rig.js";
import { box, button, setPressed } from "../ui/dom.js";
import { explain } from "../ui/preview.js";
import { circle, edgedStroke, fill, pathThrough, stroke } from "../ui/stage.js";
import { amount, field, line, stepper, tristate } from "./fields.js";
import { toolButtons } from "./toolbar.js";

/** `pictureOf()` gives the wired picture, and `say(text)` shows a note on it. */
export function limbButton(session, pictureOf, say) {
  async function toggle() {
    const { selection, selected } = session;
    const change = (fields) => session.commit(withFields(session.document, selection, fields));
    if (selected.joints?.length) return change({ joints: undefined });
    if (!pictureOf()?.file) return say("Joints need the picture. Wire one, or run once.");
    control.disabled = true;
    try {
      const { joints } = await ask("joints", { picture: pictureOf(), point: spotOf(selected) });
      // The artist may have moved on meanwhile.
      if (String(itemAt(session.document, selection)?.points) !== String(selected.points)) return;
      const extent = selected.extent === "painted" ? "painted" : "part";
      const flat = { yaw: undefined, pitch: undefined, stretch: undefined };
      const keys = selected.keys?.map((key) => ({ ...key, ...flat }));
      change({ joints, extent, keys, ...flat, squash: undefined });
    } catch (error) {
      say(explain(error));
    } finally {
      control.disabled = false;
    }
  }
  const control = button({
    label: "Limb",
    title: "Bend an arm, leg or tail on joints. Start the arrow on its end, then drag the joints.",
    onclick: toggle,
  });
  session.addEventListener("view", () =>
    setPressed(control, Boolean(session.selected?.joints?.length)),
  );
  return box("aa-group", control);
}

const SWIVELS = [
  [undefined, "Auto", "A sideways arrow on a face turns the head"],
  [true, "On", "It turns toward where the arrow points, as a head does"],
  [false, "Off", "It goes along the arrow without turning"],
];

/** The settings for which only the large view has room. */
export function figureSettings(session) {
  const percent = { unit: "%", range: [0, 100], scale: 100 };
  const degrees = { unit: "°", range: [-30, 30], step: 1 };
  const slider = (name, label, title, kind) =>
    field(label, amount(session, name, { label, title, ...kind }));
  const repeats = stepper(session, "repeats", {
    label: "Repeats",
    title: "How many times it does its move",
    less: "Repeat less",
    more: "Repeat more",
  });
  const notForLimbs = line(
    slider(
      "squash",
      "Squash",
      "How much it stretches with speed and flattens as it lands",
      percent,
    ),
    slider("yaw", "Yaw", "How far it has turned to face right by the end", degrees),
    slider("pitch", "Pitch", "How far it has turned to face up by the end", degrees),
    field("Swivel", tristate(session, "swivel", SWIVELS)),
  );
  session.addEventListener("view", () => (notForLimbs.hidden = session.selected?.joints?.length));
  const settings = line(
    slider("opacity", "Opacity", "How much of it shows at the end", percent),
    notForLimbs,
    field("Repeats", repeats),
    field("Region", toolButtons(session, ["cut"])),
  );
  settings.classList.add("aa-large-only");
  return settings;
}

export function paintRig(context, scene, colour) {
  const chain = chainOf(scene);
  if (chain.length) edgedStroke(context, pathThrough(chain), "white", 2.5);
  chain.slice(1).forEach((joint, index) => {
    const isRoot = index === chain.length - 2;
    const handle = circle(joint, isRoot ? 6 : 5);
    edgedStroke(context, handle, "white", 2.5);
    fill(context, handle, isRoot ? "#10151c" : colour);
  });
  const dial = dialOf(scene);
  if (!dial) return;
  const { centre, knob } = dial;
  fill(context, circle(centre, DIAL_RADIUS), "rgb(16 21 28 / 45%)");
  stroke(context, circle(centre, DIAL_RADIUS), "white", 1);
  // A globe's meridian and equator, which meet under the knob.
  const [[x, y], r] = [centre, DIAL_RADIUS];
  const [bentX, bentY] = [2 * knob[0] - x, 2 * knob[1] - y];
  const lines = `M${x} ${y - r}Q${bentX} ${y} ${x} ${y + r}M${x - r} ${y}Q${x} ${bentY} ${x + r} ${y}`;
  stroke(context, new Path2D(lines), "white", 1);
  fill(context, circle(knob, 4), colour);
}
