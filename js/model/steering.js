// Two ways in which a video could come out unsteered, with no word from Steer Video Model itself.
// A `prompt` is a workflow as it is queued: `{ class_type, inputs }` by node id.

import { executionId, sitesIn, sourceOf, STEER } from "./graph.js";

const isSampler = (node) => /^(?!AA).*Sampler/.test(node?.class_type ?? "");

function upstreamIds(prompt, id, found = new Set()) {
  for (const value of Object.values(prompt[id]?.inputs ?? {})) {
    if (!Array.isArray(value) || found.has(value[0])) continue;
    found.add(value[0]);
    upstreamIds(prompt, value[0], found);
  }
  return found;
}

/**
 * `{ node, author }` for each Steer Video Model that a sampler went without, as when it is on the
 * closed side of a switch. A sampler that uses one leaves a note on it. `sampled` are the ids of
 * the nodes that took steps in this run, and `cached` of those that did not run at all.
 */
export function unusedSteering(prompt, { sampled, cached }, notes) {
  const samplers = (ids) => [...ids].filter((id) => isSampler(prompt[id]));
  return Object.entries(prompt).flatMap(([node, { class_type, inputs }]) => {
    if (class_type !== STEER || inputs.strength === 0) return [];
    if (notes.on(node).some(({ author }) => author !== node)) return [];
    // The note of a sampler that ran before the page was loaded is lost.
    const wasFed = (id) => cached.includes(node) && upstreamIds(prompt, id).has(node);
    if (samplers(cached).some(wasFed)) return [];
    const author = samplers(sampled).find((id) => !upstreamIds(prompt, node).has(id));
    return author ? { node, author } : [];
  });
}

/** ComfyUI passes a bypassed node's first model to both outputs. This gives the second its own. */
export function mendBypassedModels(graph, prompt) {
  for (const site of sitesIn(graph)) {
    const inputs = prompt[executionId(site)]?.inputs;
    for (const { name } of inputs ? site.node.inputs : []) {
      const source = Array.isArray(inputs[name]) && sourceOf(site, name);
      if (source?.passedByName) inputs[name] = [executionId(source), source.slot];
    }
  }
}
