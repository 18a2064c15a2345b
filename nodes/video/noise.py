"""Flow to Noise."""

from dataclasses import dataclass
from typing import Any

from comfy.model_management import get_torch_device
from comfy_api.latest import io
from torch import Tensor

from ...animateanything_core.limits import MAX_FRAMES, MAX_SIDE, MIN_SIDE
from ...animateanything_core.motion.flow import Flow
from ...animateanything_core.motion.slots import slot_count
from ...animateanything_core.render.noise_latent import latent_noise
from ..sockets import CATEGORY, FLOW
from .widgets import seed_input, strength_input

LAYOUTS = ("comfyui", "cogvideox_wrapper")
CHANNELS, CELL = 16, 8


@dataclass(frozen=True)
class FlowNoise:
    """ComfyUI's NOISE: it takes its shape from the latent that a sampler hands it."""

    flow: Flow
    seed: int
    strength: float

    def generate_noise(self, latent: dict[str, Any]) -> Tensor:
        samples = latent["samples"]
        noise = latent_noise(self.flow, samples.shape, self.seed, self.strength, get_torch_device())
        return noise.to(samples.dtype)


class FlowToNoise(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        def side(name: str, default: int) -> io.Int.Input:
            tooltip = f"The {name} of the video that the latent output is for."
            return io.Int.Input(
                name, default=default, min=2 * MIN_SIDE, max=MAX_SIDE, step=16, tooltip=tooltip
            )

        return io.Schema(
            node_id="AAFlowToNoise",
            display_name="Flow to Noise",
            category=CATEGORY,
            description="Starting noise that moves with the flow, for other packs' samplers.",
            inputs=[
                FLOW.Input("flow", tooltip="The motion that the noise follows."),
                seed_input("The same seed and flow give the same noise."),
                strength_input(),
                side("width", 720),
                side("height", 480),
                io.Int.Input(
                    "frames",
                    default=49,
                    min=5,
                    max=MAX_FRAMES,
                    step=4,
                    tooltip="The length of the video that the latent output is for.",
                ),
                io.Combo.Input(
                    "layout",
                    list(LAYOUTS),
                    tooltip="The latent output's axes. ComfyUI has channels before time; "
                    "CogVideoXWrapper's sampler wants time first.",
                ),
            ],
            outputs=[
                io.Noise.Output(
                    "noise", tooltip="For SamplerCustomAdvanced. It fits that sampler's latent."
                ),
                io.Latent.Output("latent", tooltip="The noise itself, in 16 channels."),
            ],
        )

    @classmethod
    def execute(
        cls,
        flow: Flow,
        seed: int,
        strength: float,
        width: int,
        height: int,
        frames: int,
        layout: str,
    ) -> io.NodeOutput:
        shape = 1, CHANNELS, slot_count(frames), height // CELL, width // CELL
        samples = latent_noise(flow, shape, seed, strength, get_torch_device())
        if layout == "cogvideox_wrapper":
            samples = samples.transpose(1, 2).contiguous()
        return io.NodeOutput(FlowNoise(flow, seed, strength), {"samples": samples})
