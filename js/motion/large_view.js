import { runOnShortcut } from "../host/widget.js";
import { button, element, icon } from "../ui/dom.js";

/** Moves the editor into a dialog that fills the window, and back. */
export class LargeView {
  #dialog = null;

  constructor(root, onChange) {
    this.root = root;
    this.onChange = onChange;
    this.button = button({ label: "Large view", glyph: "enlarge", onclick: () => this.toggle() });
  }

  get isOpen() {
    return Boolean(this.#dialog);
  }

  toggle() {
    if (this.#dialog) {
      this.home.append(this.root);
      this.#dialog.remove();
      this.#dialog = null;
    } else {
      this.home = this.root.parentElement;
      this.#dialog = element(
        "dialog",
        { className: "aa-large", onclose: () => this.close(), onkeydown: runOnShortcut },
        this.root,
      );
      document.body.append(this.#dialog);
      this.#dialog.showModal();
    }
    this.button.ariaLabel = this.button.title = this.isOpen ? "Close the large view" : "Large view";
    this.button.replaceChildren(icon(this.isOpen ? "close" : "enlarge"));
    this.onChange();
  }

  close() {
    if (this.isOpen) this.toggle();
  }
}
