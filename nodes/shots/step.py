"""Shot Step: how End Shot puts its own work between the copies of the artist's nodes."""

from collections.abc import Callable
from typing import Any

from comfy_api.latest import io

from ...animateanything_core.errors import InputError
from ..sockets import Menu

STEP = "AAShotStep"
OUTPUTS = 6  # As many as Begin Shot has.


class ShotStep(io.ComfyNode):
    """Calls a function. ComfyUI cannot hash one, so nothing after it ever comes from the cache."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id=STEP,
            display_name="Shot Step",
            category=Menu.VIDEO_MODELS,
            description="End Shot adds this by itself while it runs. It is not for workflows.",
            is_dev_only=True,
            enable_expand=True,
            accept_all_inputs=True,
            inputs=[io.Custom("AA_SHOT_STEP").Input("call", tooltip="Set by End Shot.")],
            outputs=[
                io.AnyType.Output(f"value_{number}", tooltip="Read by End Shot.")
                for number in range(OUTPUTS)
            ],
        )

    @classmethod
    def execute(cls, call: Callable[..., io.NodeOutput], **inputs: Any) -> io.NodeOutput:
        if getattr(call, "__module__", "").rpartition(".")[0] != __package__:
            raise InputError("Shot Step is End Shot's own. Delete it from the workflow.")
        return call(**inputs)
