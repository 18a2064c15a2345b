import assert from "node:assert/strict";
import { test } from "node:test";
import { FIRST_ANGLES, fitProjection } from "../../js/model/camera_diagram.js";
import { bounds, distance, distanceToPath, encloses, simplify } from "../../js/model/geometry.js";
import { Playback } from "../../js/model/playback.js";
import { Viewport } from "../../js/model/viewport.js";

const square = (least, most) => [
  [least, least],
  [most, least],
  [most, most],
  [least, most],
];

test("a simplified path stays within its tolerance, even when it ends where it began", () => {
  const ring = Array.from({ length: 401 }, (_, step) => (step * Math.PI) / 200).map((angle) => [
    100 * Math.cos(angle),
    100 * Math.sin(angle),
  ]);
  const few = simplify(ring, 2);
  assert.ok(few.length < 20);
  assert.ok(ring.every((point) => distanceToPath(point, few) <= 2));
});

test("a ring inside another is a hole", () => {
  const outline = [square(0, 10), square(4, 6)];
  const inside = [2, 5, 11].map((x) => encloses(outline, [x, 5]));
  assert.deepEqual(inside, [true, false, false]);
});

test("a fitted view shows points off the picture, and zooms about the pointer", () => {
  const viewport = Object.assign(new Viewport(), { stage: [400, 300], aspect: 0.5 });
  viewport.fit([[4, -1]]);
  const [least, most] = bounds(
    [
      [0, 1],
      [4, -1],
    ].map(viewport.toStage),
  );
  assert.ok(Math.min(...least) > 0 && most[0] < 400 && most[1] < 300);

  const [point, width] = [viewport.toPicture([120, 80]), viewport.width];
  viewport.zoom(3, [120, 80]);
  assert.equal(viewport.width, 3 * width);
  assert.ok(distance(viewport.toStage(point), [120, 80]) < 1e-9);
});

test("the camera diagram fits its stage, with right to the right and down below", () => {
  const points = [
    [0, 0, 0],
    [1, 0, 0],
    [0, 1, 0],
    [0, 0, 5],
  ];
  const spots = points.map(fitProjection(points, FIRST_ANGLES, [200, 100]));
  assert.ok(spots.every(([x, y]) => x > 0 && x < 200 && y > 0 && y < 100));
  assert.ok(spots[1][0] > spots[0][0] && spots[2][1] > spots[0][1]);
});

test("playback waits for frames, shows the last, and then rests at the start", () => {
  const playback = Object.assign(new Playback(), { mode: "once", expected: 3, frames: ["a", "b"] });
  playback.advance(60);
  assert.deepEqual([playback.time, playback.frame], [0.5, "b"]);
  playback.time = 0.01;
  assert.deepEqual([playback.shownTime, playback.frame], [0.5, "b"]);
  playback.frames.push("c");
  playback.advance(60);
  assert.equal(playback.frame, "c");
  playback.advance(0.01);
  assert.deepEqual([playback.time, playback.mode, playback.frame], [0, null, undefined]);
});
