// Fingerprints of the graph upstream of an input, which tell whether a run's result is current.

import { executionId, inputWidgets, sourceOf, upstreamOf, valueOf } from "./graph.js";

/** Whether "control after generate" changes this value, on the node or on a primitive wired to it. */
function changesItself(site, widget) {
  const control = sourceOf(site, widget.name)?.node.widgets?.[0] ?? widget;
  return control.linkedWidgets?.some(({ value }) => /^(randomize|increment|decrement)/.test(value));
}

export const changesEachRun = (source) =>
  [...upstreamOf(source).values()].some(({ site }) =>
    inputWidgets(site.node).some((widget) => changesItself(site, widget)),
  );

/**
 * A number that stands for an output and for all the nodes, values and links behind it, whatever
 * their ids. A seed that changes itself is left out, or no run would ever match the graph.
 */
export function fingerprint(source) {
  const upstream = upstreamOf(source);
  const ids = [...upstream.keys()];
  const nodes = [...upstream.values()].map(({ site, sources }) => [
    site.node.type,
    inputWidgets(site.node).map(
      (widget) => changesItself(site, widget) || valueOf(site, widget.name),
    ),
    sources.map(([name, from]) => [name, ids.indexOf(executionId(from)), from.slot]),
  ]);
  return hash(JSON.stringify([source.slot, nodes]));
}

// The browser's own digests are asynchronous, and absent from a page that is served over plain HTTP.
export function hash(text) {
  let sum = 0;
  for (const character of text) sum = (sum * 257 + character.codePointAt(0)) % (2 ** 44 - 17);
  return sum;
}
