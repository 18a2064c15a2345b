import { app } from "../../../scripts/app.js";
import { mendBypassedModels, unusedSteering } from "../model/steering.js";
import { followJobs } from "./jobs.js";
import { activeNotes, toastUntilNextRun } from "./notes.js";

const UNUSED =
  "No sampler used this steered model, so the video was not steered. Put Steer Video Model on " +
  "the wire that goes into the sampler's model, after any switch.";

/** Applies model/steering.js to each run: fixes bypassed links, and warns of unused steering. */
export function watchSteering() {
  const graphToPrompt = app.graphToPrompt;
  app.graphToPrompt = async function (...args) {
    const made = await graphToPrompt.apply(this, args);
    mendBypassedModels(args[0] ?? app.rootGraph, made.output);
    return made;
  };
  followJobs((prompt) => ({ prompt, notes: activeNotes(), sampled: new Set(), cached: [] }), {
    execution_cached: ({ nodes }, job) => (job.cached = nodes),
    progress: ({ node }, job) => job.sampled.add(node),
    execution_success(_, job) {
      for (const unused of unusedSteering(job.prompt, job, job.notes)) {
        job.notes.add({ ...unused, level: "warning", text: UNUSED });
        toastUntilNextRun("warning", UNUSED);
      }
    },
  });
}
