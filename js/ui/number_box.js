import { element } from "./dom.js";

const EDITS_TEXT = /^([acvx]|Control|Meta|Shift|Backspace|Delete|Arrow\w+|Home|End)$/;

/**
 * A number input. Returns the element and a function that shows a number in it, or a blank for
 * undefined, unless the artist is typing there.
 *
 * `commit(number)` gets undefined for a blank. It runs before whatever ends the typing takes effect:
 * a click may select something else, and Ctrl+Enter reads the workflow while the box has the focus.
 */
export function numberBox(properties, commit) {
  const input = element("input", { type: "number", step: "any", ...properties });
  let [typing, stored] = [false, undefined];
  const show = (value) => {
    stored = value;
    if (!typing) input.value = value === undefined ? "" : Number(value.toFixed(2));
  };
  const finish = (keep = true) => {
    if (!typing) return;
    typing = false;
    removeEventListener("pointerdown", pressed, true);
    if (keep && !input.validity.badInput) commit(input.value ? input.valueAsNumber : undefined);
    show(stored);
  };
  const pressed = ({ target }) => target === input || finish();
  input.oninput = () => {
    typing = true;
    addEventListener("pointerdown", pressed, true);
  };
  input.onchange = input.onblur = () => finish();
  input.onkeydown = (event) => {
    if ((event.ctrlKey || event.metaKey) && !EDITS_TEXT.test(event.key)) finish();
    if (event.key !== "Escape" || !typing) return;
    finish(false);
    event.preventDefault(); // It would close the large view.
  };
  return [input, show];
}
