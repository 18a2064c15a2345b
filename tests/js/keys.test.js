import assert from "node:assert/strict";
import { test } from "node:test";
import "./schema.js";
import * as keys from "../../js/model/keys.js";
import { cameraSlots } from "../../js/model/wiring.js";

const [A, B, C] = [0.1, 0.5, 0.9].map((x) => [x, 0.5]);
const TIMING = { times: [0, 0.5, 1], way_out: 1 };
const KEYED = { points: [A, B, C], times: [0, 0.5, 1], keys: [{}, { turn: 9 }, { easing: "x" }] };

test("keys lie within the first way out", () => {
  const arrow = { points: [A, B, C], start: 0.5, repeats: 2 };
  assert.deepEqual(keys.keyTimes(arrow, { ...TIMING, way_out: 0.5 }), [0.5, 0.5625, 0.625]);
});

test("a key stops at its neighbour, and a span at the clip's end", () => {
  assert.deepEqual(keys.movingKey(KEYED, TIMING, 0, 0.8).times, [0.5, 0.5, 1]);
  assert.deepEqual(keys.shiftedSpan({ start: 0, end: 0.5 }, "both", 0.9), { start: 0.5, end: 1 });
});

test("times and keys stay in step with the points", () => {
  const waiting = keys.addingWait(KEYED, TIMING, 1);
  assert.deepEqual(waiting.times, [0, 0.375, 0.625, 1]);
  assert.deepEqual(keys.waitingWith(waiting, 2), [1, 2]);
  assert.deepEqual(keys.removingPoint(waiting, 2).keys, KEYED.keys);
  assert.deepEqual(keys.addingPoint(KEYED, 1, C).times, [0, 0.25, 0.5, 1]);
  assert.deepEqual(keys.addingPoint(KEYED, 3, A).times, [0, 1 / 3, 2 / 3, 1]);
  assert.equal(keys.reversing(KEYED).keys[1].easing, "x");
});

test("a pin's first added key brings one for its end", () => {
  const added = keys.addingKey({ points: [A] }, { times: [0], way_out: 1 }, 0.4, A);
  assert.deepEqual(
    [added.points, added.times],
    [
      [A, A, A],
      [0, 0.4, 1],
    ],
  );
});

test("camera moves that run at once share a slot", () => {
  const camera = ["with previous", "with previous", "after previous"].map((timing) => ({ timing }));
  assert.deepEqual(cameraSlots(camera), [
    [0, 0.5],
    [0, 0.5],
    [0.5, 1],
  ]);
});

test("an arrow follows those on its spot, and hurries them only if they left it no time", () => {
  const leader = { points: [A, B] };
  const others = [{ points: [C, B] }, { points: [A, C], adds: true }];
  const [arrows, { start }] = keys.following([leader, ...others], leader);
  assert.deepEqual([arrows, start], [[{ ...leader, end: 0.5 }, ...others], 0.5]);
  assert.deepEqual(keys.following(arrows, arrows[0])[0], arrows);
  assert.equal(keys.following(others, others[1])[1].start, undefined);
});
