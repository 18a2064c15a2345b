// Follows links as a run would: through subgraphs, reroutes and bypassed nodes. A site is
// `{ node, hosts }`, where `hosts` are the subgraph nodes that hold the node, outermost first.
//
// ComfyUI's own `graphToPrompt` would do this too, but it has every widget in the workflow
// serialise itself, and some other packs' widgets upload a file whenever they do.

export const STEER = "AASteerModel";
const MUTED = 2;
export const BYPASSED = 4;
const SUBGRAPH_INPUT = "-10";
const MAX_HOPS = 200; // Reroutes can be wired in a ring.

export function* sitesIn(graph, hosts = []) {
  for (const node of graph.nodes) {
    yield { node, hosts };
    if (node.subgraph) yield* sitesIn(node.subgraph, [...hosts, node]);
  }
}

export const siteOf = (graph, node) => [...sitesIn(graph)].find((site) => site.node === node);

/** The id under which the server runs a node. */
export const executionId = ({ node, hosts }) => [...hosts, node].map(({ id }) => id).join(":");

export const isActive = ({ node }) => node.mode !== MUTED && node.mode !== BYPASSED;

const slotOf = (node, name) => node.inputs.findIndex((input) => input.name === name);
export const widgetOf = (node, name) => node.widgets?.find((widget) => widget.name === name);

/** The site and output `slot` that feed an input, or null if nothing does. */
export function sourceOf(site, name) {
  const end = followInput(site, slotOf(site.node, name), 0);
  return end?.node ? end : null;
}

/** A widget's value, or undefined if it is wired to something that only a run can compute. */
export function valueOf(site, name) {
  const end = followInput(site, slotOf(site.node, name), 0);
  if (!end) return widgetOf(site.node, name)?.value;
  if (!end.node) return end.value;
  return end.node.type.startsWith("Primitive") ? end.node.widgets?.[0]?.value : undefined;
}

/** `site` and every node that feeds it, each once, as `{ site, sources }` by execution id. */
export function upstreamOf(site, found = new Map()) {
  if (found.has(executionId(site))) return found;
  const sources = site.node.inputs.map(({ name }) => [name, sourceOf(site, name)]);
  const entry = { site, sources: sources.filter(([, source]) => source) };
  found.set(executionId(site), entry);
  for (const [, source] of entry.sources) upstreamOf(source, found);
  return found;
}

/** The widgets whose values a run is given. */
export const inputWidgets = (node) =>
  (node.widgets ?? []).filter((widget) => widget.options?.serialize !== false);

function followInput(site, slot, hops) {
  const link = site.node.inputs[slot]?.link;
  return link == null
    ? null
    : followLink(site.node.graph, site.hosts, site.node.graph.getLink(link), hops);
}

function followLink(graph, hosts, link, hops) {
  if (!link || hops > MAX_HOPS) return null;
  const slot = link.origin_slot;
  if (String(link.origin_id) !== SUBGRAPH_INPUT) {
    return followOutput({ node: graph.getNodeById(link.origin_id), hosts }, slot, hops + 1);
  }
  const host = { node: hosts.at(-1), hosts: hosts.slice(0, -1) };
  const { name } = graph.inputs[slot];
  const promoted = widgetOf(host.node, name);
  return (
    followInput(host, slotOf(host.node, name), hops + 1) ?? (promoted && { value: promoted.value })
  );
}

function followOutput(site, slot, hops) {
  const { node, hosts } = site;
  if (!node || node.mode === MUTED) return null;
  if (node.mode === BYPASSED) {
    const second =
      node.type === STEER && slot === 1 && followInput(site, slotOf(node, "second_model"), hops);
    if (second) return { ...second, passedByName: true };
    const fits = (input) => input?.type === node.outputs[slot].type;
    return followInput(site, fits(node.inputs[slot]) ? slot : node.inputs.findIndex(fits), hops);
  }
  if (node.subgraph) {
    const [link] = node.subgraph.outputs[slot].getLinks();
    return followLink(node.subgraph, [...hosts, node], link, hops);
  }
  if (node.isVirtualNode && node.type !== "PrimitiveNode") {
    return followLink(node.graph, hosts, node.getInputLink(slot), hops);
  }
  return { node, hosts, slot };
}
