import { ICONS } from "./icons.js";

/** Children that are strings become text, never markup. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const box = (className, ...children) => element("div", { className }, ...children);

export function icon(name) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const [svg, path] = [make("svg"), make("path")];
  svg.setAttribute("viewBox", "0 0 16 16");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

/** With `glyph` alone, `label` names the button for screen readers; with `text`, it is shown. */
export function button({ label, title = label, glyph, text = !glyph, onclick }) {
  const content = [...(glyph ? [icon(glyph)] : []), ...(text ? [element("span", {}, label)] : [])];
  return element("button", { type: "button", ariaLabel: label, title, onclick }, ...content);
}

export function setPressed(toggle, pressed) {
  toggle.ariaPressed = String(pressed);
}

/** Leaves an unchanged text alone, so that redrawing each frame costs no layout. */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}
