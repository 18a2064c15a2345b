"""The artist's nodes between Begin Shot and End Shot, and their copies for each part."""

import asyncio
import json
import os
import uuid
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import Any

import folder_paths
from comfy_execution.graph import get_input_info
from comfy_execution.graph_utils import GraphBuilder, is_link
from comfy_execution.utils import get_executing_context
from execution import IsChangedCache

from nodes import NODE_CLASS_MAPPINGS  # ComfyUI's own nodes.py

from .begin import END_FRAME

Link = list[Any]  # A node's id, and the index of one of its outputs.


@dataclass(frozen=True)
class ShotBody:
    """The subgraph between Begin Shot and End Shot, which makes one part.

    Attributes:
        prompt: ComfyUI's `DynamicPrompt`, in which subgraphs are already flattened.
        results: End Shot's inputs, except `shot`.
        upstream: the nodes that those depend on, up to Begin Shot, in topological order.
        inside: those of them that depend on Begin Shot, and so run for every part.
    """

    prompt: Any
    begin: str
    results: dict[str, Any]
    upstream: list[str]
    inside: list[str]

    @classmethod
    def of(cls, prompt: Any, end: str) -> "ShotBody":
        inputs = prompt.get_node(end)["inputs"]
        begin = inputs["shot"][0]
        results = {name: inputs[name] for name in ("frames", "audio", "fps") if name in inputs}
        sources: dict[str, list[str]] = {}
        pending, known = _sources(results), _first_frame_link(prompt, begin)
        while pending:
            if (node := pending.pop()) != begin and node not in sources:
                wired = prompt.get_node(node)["inputs"].items()
                sources[node] = _sources({name: link for name, link in wired if link != known})
                pending += sources[node]
        upstream = [node for node in TopologicalSorter(sources).static_order() if node != begin]
        inside: list[str] = []
        for node in upstream:
            if {begin, *inside} & set(sources[node]):
                inside.append(node)
        return cls(prompt, begin, results, upstream, inside)

    def makes(self, result: str) -> bool:
        """Whether one of End Shot's inputs is made anew for each part."""
        return any(node in self.inside for node in _sources({result: self.results.get(result)}))

    def reads(self, output: int) -> bool:
        """Whether it uses one of Begin Shot's outputs."""
        return any([self.begin, output] in node["inputs"].values() for node in self._nodes)

    def inputs_of(self, class_type: str) -> list[dict[str, Any]]:
        """For each node of that type upstream, its inputs."""
        nodes = map(self.prompt.get_node, self.upstream)
        return [node["inputs"] for node in nodes if node["class_type"] == class_type]

    @property
    def needs_end_frame(self) -> bool:
        """Whether some node requires an end frame, and so would fail in a part without one."""
        return any(
            value == [self.begin, END_FRAME] and _is_required(node["class_type"], name)
            for node in self._nodes
            for name, value in node["inputs"].items()
        )

    def recipe(self) -> str:
        """A cache key for everything upstream.

        It changes when ComfyUI's own cache would miss, or when a model file has been replaced.
        """
        known = IsChangedCache(get_executing_context().prompt_id, self.prompt, None)

        async def fingerprints() -> list[Any]:
            return [await known.get(node) for node in self.upstream]

        with ThreadPoolExecutor(1) as thread:  # This thread's own event loop is busy.
            prints = thread.submit(asyncio.run, fingerprints()).result()
        described: dict[str, Any] = {
            "results": {name: link for name, link in self.results.items() if self.makes(name)}
        }
        for name, fingerprint in zip(self.upstream, prints, strict=True):
            node = self.prompt.get_node(name)
            if "NaN" in json.dumps(fingerprint, default=repr):  # NaN means "always run me".
                return uuid.uuid4().hex
            files = [_file_stamps(value) for _, value in sorted(node["inputs"].items())]
            described[name] = [node["class_type"], node["inputs"], fingerprint, files]
        return json.dumps(described, sort_keys=True, default=repr)

    def copy(self, graph: GraphBuilder, begin: str, has_end_frame: bool) -> dict[str, Any]:
        """Copy the `inside` nodes into `graph`, fed by `begin`. Returns the copy's `results`.

        In a part with no end frame, the nodes that require one are bypassed, as the artist would.
        """
        rewired: dict[tuple[str, int], Link | None] = {}
        if not has_end_frame:
            rewired[self.begin, END_FRAME] = None
        copies = {self.begin: begin}

        def wired(inputs: dict[str, Any]) -> dict[str, Any]:
            values = {
                name: rewired.get((value[0], value[1]), [copies.get(value[0], value[0]), value[1]])
                for name, value in inputs.items()
                if is_link(value)
            }
            absent = {name for name, link in values.items() if link is None}
            return {name: value for name, value in (inputs | values).items() if name not in absent}

        for name, node in zip(self.inside, self._nodes, strict=True):
            kind, inputs = node["class_type"], wired(node["inputs"])
            if any(_is_required(kind, lost) for lost in node["inputs"].keys() - inputs.keys()):
                rewired |= {(name, at): link for at, link in enumerate(_bypass(kind, inputs))}
                continue
            copy = graph.node(kind, name)
            copy.inputs, copies[name] = inputs, copy.id
            copy.set_override_display_id(name)
        return wired(self.results)

    @property
    def _nodes(self) -> list[dict[str, Any]]:
        return [self.prompt.get_node(node) for node in self.inside]


def _sources(inputs: dict[str, Any]) -> list[str]:
    return [value[0] for value in inputs.values() if is_link(value)]


def _first_frame_link(prompt: Any, begin: str) -> Link | None:
    """The link from Generate Unified Flow's first_frame, which is not traced upstream.

    Workflows often take the video's size from it. A part's cache key covers that frame already, and
    tracing the link would make the key depend on all later motion.
    """
    inputs = prompt.get_node(begin)["inputs"]
    if not is_link(flow := inputs.get("flow")):
        return None
    source = prompt.get_node(flow[0])
    is_own = source["class_type"] == "AAGenerateUnifiedFlow"
    return [flow[0], 1] if is_own and source["inputs"]["image"] == inputs["image"] else None


def _is_required(class_type: str, name: str) -> bool:
    return bool(get_input_info(NODE_CLASS_MAPPINGS[class_type], name)[1] == "required")


def _bypass(class_type: str, inputs: dict[str, Any]) -> list[Link | None]:
    """The link that each output passes through when bypassed, matched by type in order."""
    node, links = NODE_CLASS_MAPPINGS[class_type], defaultdict(list)
    for name, (kind, *_) in node.INPUT_TYPES()["required"].items():
        if is_link(inputs.get(name)):
            links[str(kind)].append(inputs[name])
    return [links[str(kind)].pop(0) if links[str(kind)] else None for kind in node.RETURN_TYPES]


def _file_stamps(value: Any) -> list[tuple[int, int]]:
    """The size and time of each model file that a widget's value names."""
    suffixes = ".gguf", *folder_paths.supported_pt_extensions
    if not isinstance(value, str) or not value.endswith(suffixes) or os.path.splitdrive(value)[0]:
        return []
    folders = sorted(folder_paths.folder_names_and_paths)
    paths = filter(None, (folder_paths.get_full_path(folder, value) for folder in folders))
    return [(stat.st_size, stat.st_mtime_ns) for stat in map(os.stat, paths)]
