import assert from "node:assert/strict";
import { test } from "node:test";
import { cameraWiring, motionWiring } from "../../js/model/wiring.js";

/** `specs` maps each id to `[type, links, widgets, rest]`; a link is the id that feeds an input. */
function graphOf(specs) {
  const graph = {
    getNodeById: (id) => graph.nodes.find((node) => node.id === id),
    getLink: (id) => ({ origin_id: id, origin_slot: 0 }),
  };
  graph.nodes = Object.entries(specs).map(([id, [type, links = {}, widgets = {}, rest]]) => ({
    id,
    type,
    graph,
    inputs: Object.entries(links).map(([name, link]) => ({ name, link, type: "IMAGE" })),
    outputs: [{ type: "IMAGE" }],
    widgets: Object.entries(widgets).map(([name, value]) => ({ name, value })),
    getInputLink: () => graph.getLink(Object.values(links)[0]),
    ...rest,
  }));
  return graph;
}

function wiringOf(read, id, specs) {
  const graph = graphOf({ load: ["LoadImage", {}, { image: "cat.png" }], ...specs });
  return read(graph, { node: graph.getNodeById(id), hosts: [] }, () => "run.png");
}

const DRAG = "AADragToSparseFlow";
const CAMERA = "AACameraPathToPlucker";
const UNIFY = "AAGenerateUnifiedFlow";

test("a picture is found through reroutes and bypassed nodes, but not through working ones", () => {
  const fileBehind = (mode) =>
    wiringOf(motionWiring, "drag", {
      blur: ["ImageBlur", { image: "load" }, {}, { mode }],
      bend: ["Reroute", { "": "blur" }, {}, { isVirtualNode: true }],
      drag: [DRAG, { image: "bend" }],
    }).picture?.file;
  assert.deepEqual([4, 0, 2].map(fileBehind), ["cat.png", "run.png", undefined]);
});

test("reroutes in a ring lead nowhere", () => {
  const ring = ["Reroute", { "": "ring" }, {}, { isVirtualNode: true }];
  assert.equal(
    wiringOf(motionWiring, "drag", { ring, drag: [DRAG, { image: "ring" }] }).picture,
    null,
  );
});

test("a drawing is shown with the camera chain of the flow that it feeds", () => {
  const specs = {
    number: ["PrimitiveFloat", {}, { value: 40 }],
    first: [CAMERA, { amount: "number" }, { move: "pan", amount: 15 }],
    second: [CAMERA, { previous: "first" }, { move: "zoom" }],
    drag: [DRAG, { image: "load" }],
    unify: [UNIFY, { image: "load", arrows: "drag", camera: "second" }, { parallax: 2 }],
  };
  const { camera, parallax, notes } = wiringOf(motionWiring, "drag", specs);
  assert.deepEqual(camera, [{ move: "pan", amount: 40 }, { move: "zoom" }]);
  assert.deepEqual([parallax, notes], [2, []]);
  assert.equal(wiringOf(cameraWiring, "first", specs).picture.file, "cat.png");

  const computed = wiringOf(motionWiring, "drag", { ...specs, number: ["MathExpression"] });
  assert.deepEqual(computed.camera, []);
  assert.match(computed.notes[0], /camera needs a run/);
});
