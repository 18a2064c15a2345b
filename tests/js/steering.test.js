import assert from "node:assert/strict";
import { test } from "node:test";
import { Notes } from "../../js/model/notes.js";
import { unusedSteering } from "../../js/model/steering.js";

const PROMPT = {
  still: { class_type: "KSampler", inputs: {} },
  steer: { class_type: "AASteerModel", inputs: { image: ["still", 0], strength: 0.5 } },
  switch: { class_type: "Switch", inputs: { on_false: ["steer", 0] } },
  video: { class_type: "SamplerCustom", inputs: { model: ["switch", 0] } },
  upscale: { class_type: "KSampler", inputs: { latent: ["video", 0] } },
};

test("steering is unused if a sampler ran that is not the picture's, and left no note", () => {
  const notes = new Notes();
  const unused = (sampled, cached = []) => unusedSteering(PROMPT, { sampled, cached }, notes);
  assert.deepEqual(unused(["still", "video"]), [{ node: "steer", author: "video" }]);
  assert.deepEqual(unused(["still"]), []);
  assert.deepEqual(unused(["upscale"], ["steer", "video"]), []);
  notes.add({ node: "steer", author: "video", level: "info", text: "Steering 9 frames." });
  assert.deepEqual(unused(["video"]), []);
});
