"""How the running workflow is wired round a node."""

from typing import Any

from comfy_execution.graph_utils import is_link
from comfy_execution.progress import get_progress_state
from comfy_execution.utils import get_executing_context
from server import PromptServer


def wired_outputs(node_id: str, count: int) -> list[int]:
    """The indices of the outputs that the workflow uses, so that a node need not make the others.

    A node that returns this as its fingerprint runs again when it changes. ComfyUI gives a
    fingerprint no prompt, so this reads the one that is running. A node that another pack has
    generated is not in it, and makes all its outputs.
    """
    running, _ = PromptServer.instance.prompt_queue.get_current_queue_volatile()
    prompt = running[0][2] if len(running) == 1 else {}
    if node_id not in prompt:
        return list(range(count))
    values = (value for node in prompt.values() for value in node.get("inputs", {}).values())
    return sorted({int(value[1]) for value in values if is_link(value) and value[0] == node_id})


def link_to(name: str) -> list[Any]:
    """The node id and the output that feed the running node's input `name`."""
    return prompt_node(get_executing_context().node_id)["inputs"][name]


def prompt_node(node_id: str) -> dict[str, Any]:
    """A node's `class_type` and `inputs` in the running prompt."""
    return get_progress_state().dynprompt.get_node(node_id)
