// Ties each of the server's events to the workflow as it was when its job was queued. By the time
// an event comes, the artist may have changed the graph, or moved to a tab with the same node ids.

import { api } from "../../../scripts/api.js";

/**
 * Calls `remember(prompt)` as each job is queued, and `handlers[type](detail, remembered)` for each of
 * that job's events.
 */
export function followJobs(remember, handlers) {
  const jobs = new Map();
  let queueing;
  const queuePrompt = api.queuePrompt;
  api.queuePrompt = function (...args) {
    const remembered = remember(args[1].output);
    const answer = queuePrompt.apply(this, args);
    const noted = answer.then(({ prompt_id }) => jobs.set(prompt_id, remembered));
    queueing = noted.catch(() => {}); // The frontend reports a refusal itself.
    return answer;
  };
  for (const [type, handle] of Object.entries(handlers)) {
    api.addEventListener(type, async ({ detail }) => {
      await queueing; // A quick job's events can arrive before the response with its id.
      if (jobs.has(detail.prompt_id)) handle(detail, jobs.get(detail.prompt_id));
    });
  }
}
