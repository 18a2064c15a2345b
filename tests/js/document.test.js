import assert from "node:assert/strict";
import { test } from "node:test";
import "./schema.js";
import { readDocument, withFields, withItem, writeDocument } from "../../js/model/document.js";
import { Session } from "../../js/model/session.js";

const ONE_ARROW =
  '{"version": 1, "arrows": [{"points": [[0.31, 0.62], [0.55, 0.4]], "pace": "points"}]}';
const FIRST = { list: "arrows", index: 0 };

function opened(text) {
  const session = new Session();
  session.load(text);
  return session;
}

test("a blank text is an empty drawing", () => {
  assert.equal(writeDocument(readDocument(" ").document), '{"version":1,"arrows":[]}');
});

test("what cannot be drawn is a problem, never an exception", () => {
  const arrows = [
    "3",
    "[null]",
    '[{"points": []}]',
    '[{"points": [[1, "2"]]}]',
    '[{"points": [[0, 0]], "edits": [7]}]',
  ];
  const texts = ["{", "null", "[]", '"text"', "{}", '{"version": 1, "holds": [{}]}'];
  for (const text of [...texts, ...arrows.map((list) => `{"version": 1, "arrows": ${list}}`)]) {
    assert.ok(readDocument(text).problem, text);
  }
  assert.match(readDocument('{"version": 4}').problem, /newer/);
});

test("an edit keeps the fields it does not know, and drops defaults", () => {
  const { document } = readDocument(ONE_ARROW);
  const turned = withFields(document, FIRST, { turn: 30, grow: 1 });
  assert.deepEqual(Object.keys(turned.arrows[0]), ["points", "pace", "turn"]);
  assert.deepEqual(withFields(turned, FIRST, { turn: 0 }), document);
});

test("the text stays as it was written until something changes", () => {
  const session = opened(ONE_ARROW);
  session.commit(withFields(session.document, FIRST, { layer: 0 }));
  session.draft(withFields(session.document, FIRST, { layer: 2 }));
  assert.equal(session.text, ONE_ARROW);
  session.discardDraft();
  assert.equal(session.selected.layer, undefined);
  assert.equal(session.canUndo, false);
});

test("undo and redo bring back the very text, and a new edit ends the redo", () => {
  const session = opened(ONE_ARROW);
  session.deleteSelected();
  const emptied = session.text;
  session.undo();
  assert.deepEqual([session.text, session.selection], [ONE_ARROW, FIRST]);
  session.redo();
  assert.equal(session.text, emptied);
  session.undo();
  session.commit(withFields(session.document, FIRST, { turn: 5 }));
  assert.equal(session.canRedo, false);
});

test("no edit touches a document that cannot be read", () => {
  const rejected = opened(ONE_ARROW);
  rejected.reject("The server cannot read it.");
  for (const session of [opened('{"version": 9}'), rejected]) {
    const { text } = session;
    session.commit(...withItem(session.document, "arrows", { points: [[0, 0]] }));
    session.deleteSelected();
    assert.equal(session.text, text);
  }
});

test("a document is saved in the oldest version that has its fields", () => {
  const versionOf = (document) => JSON.parse(writeDocument(document)).version;
  const timed = withFields(readDocument(ONE_ARROW).document, FIRST, { times: [0, 0.5] });
  assert.equal(versionOf(timed), 2);
  assert.equal(versionOf(withFields(timed, FIRST, { keys: [{}, { blink: 1 }] })), 3);
  assert.equal(versionOf(withFields(timed, FIRST, { times: undefined })), 1);
});
