// The pictures that runs have saved for the editor, by the fingerprint of what made them, so that
// none is shown for a graph that would make another. They outlive undo and reload, and never enter
// a saved workflow.

import { api } from "../../../scripts/api.js";
import { app } from "../../../scripts/app.js";
import { fingerprint } from "../model/fingerprint.js";
import { executionId, sitesIn, sourceOf } from "../model/graph.js";
import { followJobs } from "./jobs.js";

const STORAGE_KEY = "AnimateAnything.pictures";
const MOST_PICTURES = 100;

const pictures = new Map(JSON.parse(sessionStorage.getItem(STORAGE_KEY)));

/** Counts the events after which a request that failed may succeed. */
export let serverChanges = 0;

export const fileFromRun = (site, input) => pictures.get(keyOf(site, input));

function keyOf(site, input) {
  const source = sourceOf(site, input);
  return source && `${input}:${fingerprint(source)}`;
}

export function listenForRuns() {
  followJobs(currentKeys, {
    // `node.onExecuted` is skipped for quick and cached runs on newer frontends; this event is not.
    executed({ node, output }, keys) {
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
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify([...pictures].slice(-MOST_PICTURES))),
  );
}

/** The key of each input of this pack's nodes, by "node id/input". */
function currentKeys() {
  const ours = [...sitesIn(app.rootGraph)].filter(({ node }) => node.type?.startsWith("AA"));
  return new Map(
    ours.flatMap((site) =>
      site.node.inputs.map(({ name }) => [`${executionId(site)}/${name}`, keyOf(site, name)]),
    ),
  );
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
