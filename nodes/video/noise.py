"""Flow to Noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from comfy.model_management import get_torch_device
from comfy.nested_tensor import NestedTensor
from comfy.sample import prepare_noise
from comfy_api.latest import io
from torch import Tensor

from ...animateanything_core.guidance.noise_latent import latent_noise
from ...animateanything_core.guidance.summary import MotionSummary
from ...animateanything_core.limits import MAX_FRAMES, MAX_SIDE, MIN_SIDE
from ...animateanything_core.motion.flow import Flow
from ...animateanything_core.motion.latent import COGVIDEOX
from ...animateanything_core.motion.size import Size
from ..messages import messages_on
from ..sockets import FLOW, Menu
from .native import geometry_of
from .widgets import seed_input, strength_input

LAYOUTS = ("comfyui", "cogvideox_wrapper")


@dataclass(frozen=True)
class FlowNoise:
    """ComfyUI's NOISE: it takes its shape from the latent that a sampler hands it."""

    flow: Flow
    seed: int
    strength: float
    node_id: str

    def generate_noise(self, latent: dict[str, Any]) -> Any:
        samples = latent["samples"]
        video, *sound = samples.unbind() if samples.is_nested else [samples]
        with messages_on(self.node_id):
            noise = self.of_shape(video.shape).to(video.dtype)
        if not sound:
            return noise
        # Another seed, or the sound's noise would repeat the numbers that the video's is made of.
        return NestedTensor([noise, *prepare_noise(NestedTensor(sound), self.seed ^ 1).unbind()])

    def of_shape(self, shape: Sequence[int]) -> Tensor:
        return latent_noise(self.flow, shape, self.seed, self.strength, get_torch_device())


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
            category=Menu.VIDEO_MODELS,
            description="Starting noise that moves with the flow, for other packs' samplers. It "
            "steers only a model trained for it, such as one with a Go-with-the-Flow LoRA.",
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
                    tooltip="Pick cogvideox_wrapper if the latent goes to CogVideoXWrapper's "
                    "sampler, and comfyui for any other.",
                ),
                io.Vae.Input(
                    "vae",
                    optional=True,
                    tooltip="Shapes the latent output for this VAE's model. Without it, the shape "
                    "is that of CogVideoX, Wan 2.1 and Wan 2.2 14B.",
                ),
            ],
            hidden=[io.Hidden.unique_id],
            outputs=[
                io.Noise.Output(
                    "noise", tooltip="For SamplerCustomAdvanced. It fits that sampler's latent."
                ),
                io.Latent.Output("latent", tooltip="The noise itself, at the size above."),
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
        vae: Any = None,
    ) -> io.NodeOutput:
        if strength:
            MotionSummary.of(flow).check_steers()
        geometry = COGVIDEOX if vae is None else geometry_of(vae)
        noise = FlowNoise(flow, seed, strength, cls.hidden.unique_id)
        samples = noise.of_shape((1, *geometry.shape(frames, Size(width, height))))
        if layout == "cogvideox_wrapper":
            samples = samples.transpose(1, 2).contiguous()
        return io.NodeOutput(noise, {"samples": samples})
