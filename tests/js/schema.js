// Stands in for what the node's definition brings. The browser tests use the real one.

import { useSchema } from "../../js/model/schema.js";

useSchema({
  version: 3,
  versions: { streams: 2, sways: 2, times: 2, keys: 2, faces: 3, blink: 3 },
  reach: 20,
  defaults: {
    start: 0,
    end: 1,
    repeat: "once",
    turn: 0,
    grow: 1,
    layer: 0,
    extent: "whole",
    repeats: 1,
  },
});
