import { choose, newFolder, upload } from "../host/upload.js";
import { after } from "../host/widget.js";
import { widgetOf } from "../model/graph.js";

const RECORDED = "recorded";
/** The two files of a COLMAP model that are read, and what each one's header says. */
const COLMAP_HEADERS = { "images.txt": "IMAGE_ID, QW", "cameras.txt": "CAMERA_ID, MODEL" };

/** Keeps the camera node's `pose_file`, `move` and `amount` in step, and uploads files for it. */
export class PoseFile {
  /** The last upload's folder and name, if it was half a COLMAP model. */
  #half = null;

  constructor(node) {
    const [move, amount] = [widgetOf(node, "move"), widgetOf(node, "amount")];
    this.node = node;
    this.file = widgetOf(node, "pose_file");
    const [none] = this.file.options.values;
    // The default amount plays a recording unscaled. An amount left by a preset would scale it.
    const ownDistance = amount.value;
    after(this.file, "callback", (name) => {
      if (name !== none) [move.value, amount.value] = [RECORDED, ownDistance];
    });
    after(move, "callback", (name) => {
      if (name === RECORDED) amount.value = ownDistance;
      else this.file.value = none;
    });
  }

  async upload(files) {
    const names = await Promise.all(files.map(colmapName));
    const model = names.flatMap((name, index) => (name ? [[name, files[index]]] : []));
    if (model.length ? new Map(model).size < model.length : files.length > 1) {
      throw new Error("Pick one pose file, or one COLMAP model's images.txt and cameras.txt.");
    }
    const name = await (model.length ? this.#uploadColmap(new Map(model)) : upload(files[0]));
    choose(this.node, this.file, name);
  }

  /** The poses are read with the cameras.txt beside them, so each model gets a folder of its own. */
  async #uploadColmap(model) {
    const half = this.#half;
    const completes = half && this.file.value === half.path && !model.has(half.name);
    const folder = completes ? half.folder : newFolder("colmap");
    for (const [name, file] of model) await upload(file, folder, name);
    const whole = completes || model.size === 2;
    const [name] = whole ? ["images.txt"] : model.keys();
    const path = `${folder}/${name}`;
    this.#half = whole ? null : { folder, name, path };
    return path;
  }
}

async function colmapName(file) {
  const start = await file.slice(0, 1000).text();
  return Object.keys(COLMAP_HEADERS).find(
    (name) => file.name === name || start.includes(COLMAP_HEADERS[name]),
  );
}
