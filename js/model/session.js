import {
  EMPTY_TEXT,
  itemAt,
  readDocument,
  samePlace,
  spotIndex,
  withFields,
  withoutItem,
  writeDocument,
} from "./document.js";
import { removingPoint } from "./keys.js";

const UNDO_STEPS = 200;
const BLANK = readDocument(EMPTY_TEXT).document;

/**
 * One editor's state. `text` is the widget's value and all that is saved; only `commit` and the
 * history change it. `saved` is that text parsed, and `document` is the draft during a drag.
 *
 * Events: "view" when anything shown changes, "edit" when the artist changes the text, and
 * "load" when something else does.
 */
export class Session extends EventTarget {
  text = EMPTY_TEXT;
  saved = BLANK;
  document = BLANK;
  /** Why the text cannot be edited, if it cannot. */
  problem = null;
  selection = null;
  /** Which of the selected arrow's keys is chosen on the timeline, or null. */
  key = null;
  tool = "arrow";
  /** Whether a click of the curve tool continues the selected arrow. */
  extending = false;
  /** How much of the thing under it the next arrow takes. */
  nextExtent = "whole";
  brushRadius = 0.025;
  #past = [];
  #future = [];

  get selected() {
    return itemAt(this.document, this.selection);
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  get canRedo() {
    return this.#future.length > 0;
  }

  load(text) {
    if (text === this.text) return;
    [this.#past, this.#future] = [[], []];
    this.#adopt({ text, selection: { list: "arrows", index: 0 } }, "load");
  }

  /** Lock the text as it is, because the server cannot read it. */
  reject(problem) {
    this.saved = BLANK;
    this.set({ problem, document: BLANK, selection: null });
  }

  set(state) {
    if ("selection" in state && !samePlace(state.selection, this.selection)) this.key = null;
    Object.assign(this, state);
    if (!this.selected) this.selection = null;
    if (!this.selected?.points?.[this.key]) this.key = null;
    if (this.selection?.list !== "arrows") this.extending = false;
    const toolNeedsItem = this.tool === "add" || this.tool === "remove";
    if (toolNeedsItem && !this.selection) this.tool = "arrow";
    const toolNeedsArrow = this.tool === "shadow" || this.tool === "cut";
    if (toolNeedsArrow && this.selection?.list !== "arrows") this.tool = "arrow";
    this.dispatchEvent(new Event("view"));
  }

  select(selection, key = null) {
    this.set({ selection, key, extending: false });
  }

  useTool(tool) {
    // Taking up the hold tool starts another hold. "add" goes on with the selected one.
    this.set({ tool, extending: false, ...(tool === "hold" && { selection: null }) });
  }

  draft(document, selection = this.selection) {
    if (!this.problem) this.set({ document, selection });
  }

  discardDraft() {
    this.set({ document: this.saved });
  }

  commit(document = this.document, selection = this.selection) {
    if (this.problem) return;
    const text = writeDocument(document);
    if (text === writeDocument(this.saved)) this.set({ document: this.saved, selection });
    else this.rewrite(text, selection);
  }

  /** Replace the text outright, as one step that can be undone. */
  rewrite(text, selection = null) {
    this.#past = [...this.#past.slice(1 - UNDO_STEPS), this.#snapshot()];
    this.#future = [];
    this.#adopt({ text, selection }, "edit");
  }

  /** The key at an arrow's spot chooses its object, so it can be deleted only with the arrow. */
  get canDelete() {
    return Boolean(this.selected) && (this.key === null || this.key !== spotIndex(this.selected));
  }

  /** Deletes the chosen key if there is one, or else the selected item. */
  deleteSelected() {
    const { document, selection, selected, key } = this;
    if (!this.canDelete) return;
    if (key === null) return this.commit(withoutItem(document, selection), null);
    this.key = Math.max(0, key - 1); // Keep a key chosen, or a second press would delete the arrow.
    this.commit(withFields(document, selection, removingPoint(selected, key)));
  }

  get isEmpty() {
    return writeDocument(this.saved) === writeDocument(BLANK);
  }

  clear() {
    this.commit(BLANK, null);
  }

  undo() {
    this.#stepHistory(this.#past, this.#future);
  }

  redo() {
    this.#stepHistory(this.#future, this.#past);
  }

  #stepHistory(from, to) {
    if (!from.length) return;
    to.push(this.#snapshot());
    this.#adopt(from.pop(), "edit");
  }

  #snapshot() {
    return { text: this.text, selection: this.selection };
  }

  #adopt({ text, selection }, event) {
    const { document = BLANK, problem = null } = readDocument(text);
    this.saved = document;
    this.set({ text, document, problem, selection });
    this.dispatchEvent(new Event(event));
  }
}
