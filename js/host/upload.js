// Files from the artist's computer to ComfyUI's input folder.

import { api } from "../../../scripts/api.js";
import { element } from "../ui/dom.js";
import { showToast } from "./toast.js";
import { announceChange } from "./widget.js";

const TOO_LARGE = 413;

/** Opens the file dialog, and hands what is picked to `use`. Whatever that throws is shown. */
export function uploadChosenFiles(use, accept = "") {
  const chooser = element("input", { type: "file", multiple: true, accept });
  chooser.onchange = () =>
    use([...chooser.files]).then(announceChange, ({ message }) => showToast("error", message));
  chooser.click();
}

/** A new subfolder for files that are read together, and must not mix with earlier uploads. */
export const newFolder = (parent) =>
  `${parent}/${new Date().toISOString().replace(/[T:.]/g, "-").replace("Z", "")}`;

/** Gives the file's path from the input folder. ComfyUI renames a file whose name is taken. */
export async function upload(file, subfolder = "", name = file.name) {
  const body = new FormData();
  body.append("image", file, name);
  body.append("subfolder", subfolder);
  const response = await api.fetchApi("/upload/image", { method: "POST", body });
  if (response.status === TOO_LARGE) {
    throw new Error(
      `${file.name} is over ComfyUI's upload limit. Copy it to the input folder and press R, ` +
        "or start ComfyUI with a higher --max-upload-size.",
    );
  }
  if (!response.ok) throw new Error(`The upload failed (${response.status}). See ComfyUI's log.`);
  return [subfolder, (await response.json()).name].filter(Boolean).join("/");
}

/** Selects an uploaded file in a node's menu. */
export function choose(node, menu, name) {
  if (!menu.options.values.includes(name)) menu.options.values = [...menu.options.values, name];
  menu.value = name;
  menu.callback?.(name);
  node.setDirtyCanvas(true);
}
