// The pictures that runs have saved for the editor. They belong to the browser tab and not to the
// node, so that they outlive undo and reload, and never enter a saved workflow.

import { api } from "../../../scripts/api.js";
import { app } from "../../../scripts/app.js";
import { executionId, sourceOf } from "../model/graph.js";

const STORAGE_KEY = "AnimateAnything.runs";
const MOST_RUNS = 100;

const runs = new Map(JSON.parse(sessionStorage.getItem(STORAGE_KEY)));
const keyOf = (workflowId, nodeId) => `${workflowId}:${nodeId}`;

/** Counts the events after which a request that failed may succeed. */
export let serverChanges = 0;

export function listenForRuns() {
  // `node.onExecuted` is skipped for quick and cached runs on newer frontends; this event is not.
  api.addEventListener("executed", async ({ detail }) => {
    const [files] = detail.output?.aa_backdrop ?? [];
    if (!files) return;
    // The artist may have moved to another workflow, whose nodes have the same ids.
    const job = await (await api.fetchApi(`/jobs/${detail.prompt_id}`)).json();
    const key = keyOf(job.workflow_id, detail.display_node ?? detail.node);
    runs.delete(key);
    runs.set(key, { files, sources: {} });
    serverChanges++;
  });
  api.addEventListener("reconnected", () => serverChanges++);
  addEventListener("pagehide", () =>
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify([...runs].slice(-MOST_RUNS))),
  );
}

export function fileFromRun(site, input) {
  const run = runs.get(keyOf(app.rootGraph.id, executionId(site)));
  if (!run) return undefined;
  // Once the input is wired to something else, the file no longer shows what it will get.
  const { node, slot } = sourceOf(site, input);
  const source = `${node.type}:${node.id}:${slot}`;
  run.sources[input] ??= source;
  return run.sources[input] === source ? run.files[input] : undefined;
}
