// Notices when a file that a view shows is overwritten on disk. ComfyUI sends no event for it.

import { inputWidgets, upstreamOf, valueOf } from "../model/graph.js";
import { ask } from "./server.js";

const POLL_MILLISECONDS = 1000;
const FILE_WIDGETS = ["image", "video", "file", "pose_file"];

const stamps = new Map();
const wanted = new Set();

/** Counts the times that a watched file has changed. */
export let fileChanges = 0;

/** The files that are chosen on a node or on any node upstream of it. */
export const filesBehind = (source) =>
  [...upstreamOf(source).values()].flatMap(({ site }) =>
    inputWidgets(site.node)
      .filter(({ name }) => FILE_WIDGETS.includes(name))
      .map(({ name }) => valueOf(site, name))
      .filter((value) => typeof value === "string"),
  );

/** Each file's last known size and mtime. Calling this keeps the files in the next poll. */
export function stampsOf(files) {
  const unseen = files.filter((file) => !stamps.has(file));
  for (const file of unseen) stamps.set(file, undefined);
  if (unseen.length) freshStamps(unseen);
  for (const file of files) wanted.add(file);
  return files.map((file) => stamps.get(file));
}

export async function freshStamps(files) {
  // Errors are ignored here, because the preview reports an unreachable server.
  const answer = files.length && (await ask("stamps", { files }).catch(() => null));
  answer?.stamps?.forEach((stamp, index) => {
    const known = stamps.get(files[index]);
    if (known !== undefined && known !== stamp) fileChanges++;
    stamps.set(files[index], stamp);
  });
  return files.map((file) => stamps.get(file));
}

export async function watchFiles() {
  const files = [...wanted];
  wanted.clear();
  if (!document.hidden) await freshStamps(files);
  setTimeout(watchFiles, POLL_MILLISECONDS);
}
