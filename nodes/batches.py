"""Makes a node that takes one picture take a batch or a list of them, and give a list.

ComfyUI calls a node once for each item of a list, and a call cannot tell how many there are. But it
first calls `check_lazy_status` for every item, so the whole job is known before any of it runs.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, is_dataclass
from typing import Any

from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker
from comfy_execution.utils import get_executing_context
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from ..animateanything_core.errors import InputError
from .messages import show_status

# With N pictures, a batch of N on one of these inputs is split into one item per picture.
PER_PICTURE = ("image", "mask", "image_subject", "depth", "plate", "layer", "end_image")
KEYPOINTS = ("face_landmarks", "image_keypoints")

Inputs = dict[str, Any]
log = logging.getLogger("animateanything")

# Every node gets the same split tensors, since the core caches its analyses by identity.
_ITEMS = WeakIdKeyDictionary()
# For each result of a batch in which some pictures failed, the batch's full size. ComfyUI makes no
# calls for the failed ones, so later nodes cannot count them.
_COUNTS = WeakIdKeyDictionary()


@dataclass
class _NodeCalls:
    """One node's calls in one prompt, by their place in ComfyUI's lists."""

    key: tuple[str, ...] = ()
    inputs: dict[int, Inputs] = field(default_factory=dict)
    outputs: dict[int, io.NodeOutput] = field(default_factory=dict)


def with_batches(node: Any) -> Any:
    """The node, run for each picture. One that fails is named and left out, unless all do."""
    schema = node.define_schema()
    if schema.is_input_list or schema.enable_expand:
        return node
    is_list = [output.is_output_list for output in schema.outputs]
    splits = any(each.id == "image" for each in schema.inputs)
    job = _NodeCalls()

    class WithBatches(node):
        @classmethod
        def define_schema(cls) -> io.Schema:
            schema = super().define_schema()
            for output in schema.outputs:
                output.is_output_list |= splits
            return schema

        @classmethod
        def check_lazy_status(cls, **inputs: Any) -> list[str]:
            nonlocal job
            running = get_executing_context()
            if job.key != (key := (running.prompt_id, running.node_id)):
                job = _NodeCalls(key)
            job.inputs[running.list_index] = inputs
            return []

        @classmethod
        def execute(cls, **_: Any) -> io.NodeOutput:
            if job.inputs:
                calls, job.inputs, job.key = job.inputs, {}, ()
                job.outputs = _run(super().execute, calls, is_list, splits)
            return job.outputs.pop(get_executing_context().list_index)

    WithBatches.__name__ = node.__name__
    return WithBatches


def _run(
    execute: Any, calls: dict[int, Inputs], is_list: list[bool], splits: bool
) -> dict[int, io.NodeOutput]:
    """Run the node on every picture, and return the output for each of ComfyUI's calls."""
    known = (_COUNTS.get(each, 1) for call in calls.values() for each in _own_values(call.values()))
    count = max(max(calls) + 1, *known, 1)
    places = {place: [place] for place in calls}
    if count == 1 and "image" in calls[0]:
        count = len(calls[0]["image"])
        places, calls = {0: list(range(count))}, dict.fromkeys(range(count), calls[0])
    _check_batches(calls, count)

    results, errors = {}, []
    for place, inputs in calls.items():
        try:
            with _labelled(place, count):
                results[place] = execute(**_inputs_for(inputs, place, count))
        except InputError as error:
            errors.append((place, error))
    if not results:
        raise errors[0][1]
    for place, failure in errors:
        log.warning(f"Picture {place + 1} of {count} is left out: {failure}")

    shown: dict[str, list[Any]] = {}
    for result in results.values():
        _COUNTS.update({each: count for each in _own_values(result.args) if len(results) < count})
        ui = result.ui.as_dict() if hasattr(result.ui, "as_dict") else result.ui
        for name, values in (ui or {}).items():
            shown.setdefault(name, []).extend(values)
    left_out = [[ExecutionBlocker(None)] if many else ExecutionBlocker(None) for many in is_list]
    answers = {}
    for call, members in places.items():
        rows = [results[place].args if place in results else left_out for place in members]
        outputs = (
            [item for value in column for item in value] if many else column
            for many, *column in zip(is_list, *rows, strict=True)
        )
        values = (
            each if splits or many else each[0] for each, many in zip(outputs, is_list, strict=True)
        )
        # ComfyUI concatenates the calls' UI outputs, and each must have the first one's keys.
        answers[call] = io.NodeOutput(*values, ui=shown)
        shown = {name: [] for name in shown}
    return answers


def _own_values(values: Any) -> Iterator[Any]:
    """Those of the values that are this pack's own types."""
    return (value for value in values if is_dataclass(value))


def _check_batches(calls: dict[int, Inputs], count: int) -> None:
    images = {id(each["image"]): len(each["image"]) for each in calls.values() if "image" in each}
    if max(images.values(), default=1) > 1 and list(images.values()) != [count]:
        raise InputError(
            f"The image input holds batches of {max(images.values())} pictures, which do not pair "
            f"up with a list of {count}. Make one list of them: Rebatch Images, with batch_size 1."
        )


def _inputs_for(inputs: Inputs, place: int, count: int) -> Inputs:
    """The inputs for one picture."""
    picked = dict(inputs)
    for name in PER_PICTURE:
        if isinstance(batch := inputs.get(name), Tensor) and len(batch) == count > 1:
            if batch not in _ITEMS:
                _ITEMS[batch] = batch.detach().split(1)
            picked[name] = _ITEMS[batch][place]
    for name in KEYPOINTS:  # FACE_LANDMARKS has a list of frames, and POSE_KEYPOINT is one.
        found = inputs.get(name)
        frames = found.get("frames") if isinstance(found, dict) else found
        if isinstance(frames, list) and len(frames) == count > 1:
            own = frames[place : place + 1]
            picked[name] = found | {"frames": own} if isinstance(found, dict) else own
    return picked


@contextmanager
def _labelled(place: int, count: int) -> Iterator[None]:
    """Shows which picture is being processed, and prefixes its number to log messages."""

    def named(record: logging.LogRecord) -> bool:
        record.msg = f"Picture {place + 1}: {record.msg}"
        return True

    if count > 1:
        show_status(f"Picture {place + 1} of {count}")
        log.addFilter(named)
    try:
        yield
    finally:
        log.removeFilter(named)
