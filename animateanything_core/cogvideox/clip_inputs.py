"""A picture and its flow, fitted to a size and length that the model can make."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..errors import InputError
from ..guidance.summary import MotionSummary
from ..motion.flow import Flow
from ..motion.latent import COGVIDEOX, LatentGeometry
from ..motion.size import Size
from ..render.preview import prepare
from .framing import Framing, snapped
from .models import VideoModels
from .settings import Settings

# CogVideoX 1.5's stated range. Its config gives only the bounds of its position table.
SHORT_SIDE_1_5, LONG_SIDE_1_5, MAX_FRAMES_1_5 = 768, 1360, 161
FRAME_MULTIPLE = 8  # The VAE decodes as many frames as it encoded only for 8N+1.


@dataclass(frozen=True, eq=False)
class ClipInputs:
    """The picture and flow of one video, fitted to the model's size and length.

    Attributes:
        picture: `[H,W,3]`, the whole of it.
        flow: at the size of `framing.box`.
        summary: of the flow before it was fitted.
    """

    picture: Tensor
    flow: Flow
    framing: Framing
    summary: MotionSummary
    geometry: LatentGeometry

    @classmethod
    def of(
        cls, picture: Tensor, flow: Flow, models: VideoModels, settings: Settings
    ) -> "ClipInputs":
        if not picture.isfinite().all():
            raise InputError("The picture holds NaN or infinity. Check the node that made it.")
        canvas = _canvas(flow.size, models, settings.short_side)
        frames = _frame_count(models, settings.frames)
        summary = MotionSummary.of(flow)
        framing = Framing.of(flow.size, canvas, models.vae_stride, settings.fit, summary)
        if Size.of(picture).covering(flow.window.whole) != flow.window.whole:
            models.host.note(
                f"The {flow.window.whole} flow covers the middle of the {Size.of(picture)} picture."
            )
        if frames != flow.frames:
            models.host.note(f"The flow's {flow.frames} frames are retimed to {frames}.")
        if framing.window.size != flow.size:
            models.host.note(f"The video shows {framing.window.size} of the flow's {flow.size}.")
        if framing.box.size != canvas:
            models.host.note(f"The picture fills {framing.box.size} of the model's {canvas}.")
        whole, fitted = framing.in_box(picture.cpu(), flow.retimed(frames))
        return cls(
            whole, fitted, framing, summary, replace(COGVIDEOX, spatial_stride=models.vae_stride)
        )

    @property
    def first_frame(self) -> Tensor:
        """`[H,W,3]`, at the size of `framing.box`."""
        return prepare(self.picture, self.flow.at(torch.zeros(1))).picture(self.flow.times[0])

    @property
    def latent_frames(self) -> int:
        return self.geometry.latent_frames(self.flow.frames)


def _canvas(source: Size, models: VideoModels, short_side: int) -> Size:
    own = Size(models.config["sample_width"], models.config["sample_height"]).scaled(
        models.vae_stride
    )
    if not models.is_1_5:
        if short_side not in (0, min(own)):
            raise InputError(
                f"This model works only at {own}, not with a short side of {short_side}. "
                "Set short_side to 0, or use CogVideoX 1.5."
            )
        return own
    patch = 2 * models.vae_stride
    most_short, most_long = min(*own, SHORT_SIDE_1_5), min(max(own), LONG_SIDE_1_5)
    short = snapped(short_side or most_short, patch)
    if not 2 * patch <= short <= most_short:
        raise InputError(f"Set short_side from {2 * patch} to {most_short}, not {short_side}.")
    long = snapped(short * min(max(source) / min(source), most_long / most_short), patch)
    return Size(long, short) if source.width >= source.height else Size(short, long)


def _frame_count(models: VideoModels, asked: int) -> int:
    own = models.config["sample_frames"]
    if asked in (0, own):
        return own
    if not models.is_1_5:
        # At any other length diffusers would quietly leave out the learned positions.
        raise InputError(
            f"This model makes exactly {own} frames, not {asked}. "
            "Set frames to 0, or use CogVideoX 1.5."
        )
    if not 0 < asked <= MAX_FRAMES_1_5:
        raise InputError(f"This model makes up to {MAX_FRAMES_1_5} frames, not {asked}.")
    frames = max(FRAME_MULTIPLE, snapped(asked - 1, FRAME_MULTIPLE)) + 1
    if frames != asked:
        models.host.note(f"The model makes 8N+1 frames: {frames} in place of {asked}.")
    return frames
