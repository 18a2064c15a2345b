import { upload } from "../host/server.js";
import { after } from "../host/widget.js";

const RECORDED = "recorded";

/** Keeps the camera node's `pose_file` and `move` in step, and uploads files for it. */
export class PoseFile {
  constructor(node) {
    const named = (name) => node.widgets.find((widget) => widget.name === name);
    this.node = node;
    this.file = named("pose_file");
    this.move = named("move");
    const [none] = this.file.options.values;
    after(this.file, "callback", (name) => {
      if (name !== none) this.move.value = RECORDED;
    });
    after(this.move, "callback", (move) => {
      if (move !== RECORDED) this.file.value = none;
    });
  }

  async upload(file) {
    const name = await upload(file);
    const { options } = this.file;
    if (!options.values.includes(name)) options.values.push(name);
    this.file.value = name;
    this.file.callback(name);
    this.node.setDirtyCanvas(true);
  }
}
