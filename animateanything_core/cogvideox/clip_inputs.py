"""A picture and its flow, fitted to a size and length that the model can make."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..errors import InputError
from ..guidance.shots.continuation import Continuation
from ..guidance.shots.part import PartFlow
from ..guidance.summary import MotionSummary
from ..motion.flow import Flow
from ..motion.latent import COGVIDEOX, LatentGeometry
from ..motion.size import Size, fit_picture, resize_picture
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
        frames = _frame_count(models, settings.frames)
        summary = MotionSummary.of(flow)
        # Parts ignore their own motion, so that all get one crop.
        is_part = isinstance(flow, PartFlow)
        framing = framing_of(flow.size, models, settings, None if is_part else summary)
        if Size.of(picture).covering(flow.window.whole) != flow.window.whole:
            models.host.note(
                f"The {flow.window.whole} flow covers the middle of the {Size.of(picture)} picture."
            )
        retimed = flow.retimed(frames)
        if frames != flow.frames:
            remedy = " To make them all, use Begin Shot and End Shot." * (flow.frames > frames)
            models.host.note(f"The flow's {flow.frames} frames are retimed to {frames}.{remedy}")
        if framing.window.size != flow.size:
            models.host.note(f"The video shows {framing.window.size} of the flow's {flow.size}.")
        if framing.box.size != framing.canvas:
            models.host.note(
                f"The picture fills {framing.box.size} of the model's {framing.canvas}."
            )
        whole, fitted = framing.in_box(picture.cpu(), retimed)
        if isinstance(fitted, PartFlow):
            fitted = _part_in_box(whole, fitted, framing)
        return cls(
            whole, fitted, framing, summary, replace(COGVIDEOX, spatial_stride=models.vae_stride)
        )

    @property
    def first_frame(self) -> Tensor:
        """`[H,W,3]`, at the size of `framing.box`."""
        if isinstance(self.flow, PartFlow) and self.flow.start_frames is not None:
            return self.flow.start_frames[0]
        return prepare(self.picture, self.flow.at(torch.zeros(1))).picture(self.flow.times[0])

    @property
    def latent_frames(self) -> int:
        return self.geometry.latent_frames(self.flow.frames)


def framing_of(
    source: Size, models: VideoModels, settings: Settings, summary: MotionSummary | None
) -> Framing:
    canvas = _canvas(source, models, settings.short_side)
    return Framing.of(source, canvas, models.vae_stride, settings.fit, summary)


def _part_in_box(picture: Tensor, part: PartFlow, framing: Framing) -> PartFlow:
    """The part, with its start and end frames resized to the box as the picture is.

    The model has no end-frame conditioning, so the last latent frame is held instead. A single end
    frame does not fill a latent frame, so the frames before it come from the reference.
    """

    def boxed(frames: Tensor | None) -> Tensor | None:
        if frames is None:
            return None
        cut = (fit_picture(frame, framing.window.size) for frame in frames)
        return torch.stack([resize_picture(frame, framing.box.size) for frame in cut])

    part = replace(part, start_frames=boxed(part.start_frames), end_frames=boxed(part.end_frames))
    last = range(part.frames - COGVIDEOX.temporal_stride, part.frames)
    if part.end_frames is None or len(part.end_frames) >= len(last) or part.given[last[0] - 1]:
        return part
    frames = map(Continuation(picture, part).frame, last)
    return replace(part, end_frames=torch.stack([frame.picture for frame in frames]))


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
