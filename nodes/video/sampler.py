"""Flow-Guided CogVideoX Sampler."""

from typing import Any

from comfy_api.latest import io
from einops import rearrange
from torch import Tensor

from ...animateanything_core.cogvideox.clip_inputs import MAX_FRAMES_1_5, SHORT_SIDE_1_5
from ...animateanything_core.cogvideox.framing import FITS
from ...animateanything_core.cogvideox.guidance import GUIDANCE
from ...animateanything_core.cogvideox.sampler import sample_video
from ...animateanything_core.cogvideox.schedule import SCHEDULERS
from ...animateanything_core.cogvideox.settings import MAX_STEPS, Settings
from ...animateanything_core.motion.flow import Flow
from ..sockets import FLOW, MODELS, Menu, single_picture
from .models import Models
from .text import clip_encoder
from .widgets import hold_background_input, hold_inputs, seed_input, strength_input

FRAMING = "aa_framing"  # The key in a LATENT under which Decode finds the picture's place.


class FlowGuidedSampler(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AAFlowGuidedSampler",
            display_name="Flow-Guided CogVideoX Sampler",
            category=Menu.COGVIDEOX,
            description="Has CogVideoX animate the picture along the flow.",
            inputs=[
                MODELS.Input("models", tooltip="From Load AA Models."),
                io.Image.Input("image", tooltip="The picture that the flow was made from."),
                FLOW.Input("flow", tooltip="The motion to follow, of any length."),
                io.String.Input(
                    "prompt",
                    multiline=True,
                    tooltip="The scene and what happens in it, in a few English sentences. "
                    "Brackets are plain text.",
                ),
                io.String.Input("negative", multiline=True, tooltip="What to steer away from."),
                seed_input("The same seed and settings give the same video."),
                io.Int.Input(
                    "steps",
                    default=Settings.steps,
                    min=1,
                    max=MAX_STEPS,
                    tooltip="More take longer and look cleaner. time_to_move skips the first few.",
                ),
                io.Float.Input(
                    "cfg",
                    default=Settings.cfg,
                    min=1.0,
                    max=30.0,
                    step=0.1,
                    tooltip="How closely to follow the prompt. 1 takes half the time, and leaves "
                    "out the negative.",
                ),
                io.Combo.Input(
                    "guidance",
                    ["auto", *GUIDANCE],
                    tooltip="auto is the adapter if Load AA Models has one, and else "
                    "time_to_move, which follows the preview and needs no other weights. "
                    "warped_noise is looser and livelier, and needs a noise_lora.",
                ),
                strength_input(),
                hold_background_input(),
                io.Combo.Input(
                    "fit",
                    list(FITS),
                    tooltip="For a picture of another shape than the model's. pad keeps all of "
                    "it, between black bars. crop fills the frame, round what moves. auto crops "
                    "if little is lost and all that moves stays in view.",
                ),
                io.Combo.Input(
                    "scheduler",
                    list(SCHEDULERS),
                    advanced=True,
                    tooltip="ddim keeps the starting noise, and dpm adds new noise at every step. "
                    "Guidance by warped_noise always uses ddim.",
                ),
                io.Int.Input(
                    "frames",
                    default=0,
                    min=0,
                    max=MAX_FRAMES_1_5,
                    advanced=True,
                    tooltip="0 is the model's own length: 49, or 81 for CogVideoX 1.5, which alone "
                    "can make others.",
                ),
                io.Int.Input(
                    "short_side",
                    default=0,
                    min=0,
                    max=SHORT_SIDE_1_5,
                    step=16,
                    advanced=True,
                    tooltip="The size at which the model works. 0 is its own: 480, or 768 for "
                    "CogVideoX 1.5, which alone can go smaller.",
                ),
                io.Float.Input(
                    "image_scale",
                    default=1.0,
                    min=0.1,
                    max=3.0,
                    step=0.01,
                    advanced=True,
                    tooltip="How strongly the picture is fed in. Leave it at 1, unless CogVideoX "
                    "1.5 must match another tool: 1.43 is diffusers, and 0.7 CogVideoXWrapper.",
                ),
                io.Boolean.Input(
                    "fast",
                    default=False,
                    optional=True,
                    tooltip="Does about a third of the model's work. The steps that decide the "
                    "motion stay as they are; detail may suffer.",
                ),
                io.Clip.Input(
                    "clip",
                    optional=True,
                    tooltip="T5-XXL from Load CLIP, type cogvideox. Without it, the model folder's "
                    "own text encoder is used.",
                ),
                *hold_inputs(),
            ],
            outputs=[io.Latent.Output("latent", tooltip="The video, for Decode.")],
        )

    @classmethod
    def execute(
        cls, models: Models, image: Tensor, flow: Flow, clip: Any = None, **settings: Any
    ) -> io.NodeOutput:
        models.host.begin()
        encoder = None if clip is None else clip_encoder(clip)
        sampled = sample_video(
            single_picture(image), flow, models.video(), Settings(**settings), encoder
        )
        samples = rearrange(sampled.latents, "t c h w -> 1 c t h w").contiguous()
        latent = {"samples": samples, FRAMING: sampled.framing}
        return io.NodeOutput(latent)
