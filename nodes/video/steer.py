"""Steer Video Model."""

from typing import Any

from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker
from torch import Tensor

from ...animateanything_core.motion.flow import Flow
from ..sockets import FLOW, Menu, single_picture
from .steering import Steering
from .widgets import hold_background_input, hold_inputs, strength_input


class SteerModel(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AASteerModel",
            display_name="Steer Video Model",
            category=Menu.VIDEO_MODELS,
            description="Makes Wan, LTX, HunyuanVideo and their like follow the flow, in "
            "ComfyUI's own samplers.",
            search_aliases=["time to move", "ttm", "wan motion", "ltx motion", "motion control"],
            inputs=[
                io.Model.Input(
                    "model",
                    tooltip="The video model. If there are two, as in Wan 2.2, the high-noise one.",
                ),
                io.Vae.Input("vae", tooltip="That model's video VAE."),
                io.Image.Input(
                    "image",
                    tooltip="The whole picture that the flow was drawn on. The flow's first_frame "
                    "goes to the model's start image, and not here.",
                ),
                FLOW.Input(
                    "flow", tooltip="The motion. It is fitted to the video's size and length."
                ),
                strength_input(),
                hold_background_input(),
                *hold_inputs(),
                io.Model.Input(
                    "second_model",
                    optional=True,
                    tooltip="The model that a second sampler goes on with, such as Wan 2.2's "
                    "low-noise one.",
                ),
            ],
            hidden=[io.Hidden.unique_id],
            outputs=[
                io.Model.Output("steered", "model", tooltip="Use it in place of the model."),
                io.Model.Output(
                    "second_steered", "second_model", tooltip="Use it in place of second_model."
                ),
            ],
        )

    @classmethod
    def execute(
        cls, model: Any, image: Tensor, flow: Flow, second_model: Any = None, **options: Any
    ) -> io.NodeOutput:
        steering = Steering(single_picture(image), flow, cls.hidden.unique_id, **options)
        if second_model is None:
            unwired = ExecutionBlocker("Wire a model to Steer Video Model's second_model input.")
            return io.NodeOutput(steering.patched(model), unwired)
        return io.NodeOutput(steering.patched(model), steering.patched(second_model))
