// The pictures and wired strokes that runs have saved for the editor. Each is keyed by the upstream
// graph's fingerprint and file stamps, so a stale one is never shown. They survive undo and reload,
// and never enter a saved workflow.

import { api } from "../../../scripts/api.js";
import { app } from "../../../scripts/app.js";
import { fingerprint } from "../model/fingerprint.js";
import { executionId, sitesIn, sourceOf } from "../model/graph.js";
import { filesBehind, freshStamps, stampsOf } from "./files.js";
import { followJobs } from "./jobs.js";

const STORAGE_KEY = "AnimateAnything.pictures";
const MAX_PICTURES = 100;

const pictures = new Map(JSON.parse(sessionStorage.getItem(STORAGE_KEY)));

/** Counts the events after which a request that failed may succeed. */
export let serverChanges = 0;

export function fileFromRun(site, input) {
  const source = sourceOf(site, input);
  return source && pictures.get(`${nameOf(source, input)}:${stampsOf(filesBehind(source))}`);
}

const nameOf = (source, input) => `${input}:${fingerprint(source)}`;

export function listenForRuns() {
  followJobs(currentKeys, {
    // `node.onExecuted` is skipped for quick and cached runs on newer frontends; this event is not.
    async executed({ node, output }, promised) {
      const keys = await promised;
      for (const [input, file] of Object.entries(output?.aa_editor_images?.[0] ?? {})) {
        const key = keys.get(`${node}/${input}`);
        if (!key) continue;
        pictures.delete(key);
        pictures.set(key, file);
        serverChanges++;
      }
    },
  });
  forgetDeletedFiles();
  api.addEventListener("reconnected", () => forgetDeletedFiles().then(() => serverChanges++));
  addEventListener("pagehide", () =>
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify([...pictures].slice(-MAX_PICTURES))),
  );
}

/** The key of each input of this pack's nodes, by "node id/input". */
async function currentKeys() {
  const ours = [...sitesIn(app.rootGraph)].filter(({ node }) => node.type?.startsWith("AA"));
  const inputs = ours.flatMap((site) =>
    site.node.inputs.flatMap(({ name }) => {
      const source = sourceOf(site, name);
      const id = `${executionId(site)}/${name}`;
      return source ? { id, name: nameOf(source, name), files: filesBehind(source) } : [];
    }),
  );
  await freshStamps([...new Set(inputs.flatMap(({ files }) => files))]);
  return new Map(inputs.map(({ id, name, files }) => [id, `${name}:${stampsOf(files)}`]));
}

/** ComfyUI empties its temp folder when it starts. */
function forgetDeletedFiles() {
  const files = [...pictures].filter(([, file]) => file.endsWith(" [temp]"));
  const checks = files.map(async ([key, file]) => {
    const query = new URLSearchParams({ filename: file });
    const { status } = await api.fetchApi(`/view?${query}`, { method: "HEAD", cache: "no-store" });
    if (status === 404) pictures.delete(key);
  });
  return Promise.allSettled(checks);
}
