"""The reference clip and its hold, on CogVideoX's canvas and in its latent space."""

from dataclasses import fields
from itertools import count

import torch
from torch import Tensor

from ...guidance.hold import HoldMasks, LatentHold
from ...guidance.reference import Reference
from ..autoencoder import encode
from ..clip_inputs import ClipInputs
from ..models import VideoModels
from ..settings import Settings


def on_canvas(
    inputs: ClipInputs, models: VideoModels, settings: Settings
) -> tuple[Tensor, HoldMasks]:
    """The reference clip `[F,3,H,W]`, and its masks. Black bars are held, so they stay black."""
    done, frames = count(1), inputs.flow.frames
    # On the CPU: a GPU's scatters land in any order, and a seed must give the same video.
    reference = Reference.of(
        inputs.picture,
        inputs.flow,
        settings.hold_background,
        lambda: models.host.progress("Moving the picture", next(done), frames),
    )
    loosely = settings.follow == "loosely"
    masks = HoldMasks.of(reference, inputs.geometry, loosely, settings.prevent_copies)
    padded = (
        inputs.framing.padded(getattr(masks, f.name), f.name == "held") for f in fields(masks)
    )
    return inputs.framing.padded(reference.clip.permute(0, 3, 1, 2), 0), HoldMasks(*padded)


def encoded_hold(
    clip: Tensor, masks: HoldMasks, length: int, models: VideoModels, generator: torch.Generator
) -> LatentHold:
    """The hold for `length` latent frames. For CogVideoX 1.5, the first may be repeated."""
    latents = encode(clip, models, generator) * models.latent_scale
    frames = (torch.arange(length) - (length - len(latents))).clamp(min=0)
    masks = HoldMasks(*(getattr(masks, field.name)[frames] for field in fields(masks)))
    return LatentHold.of(latents[frames].transpose(0, 1), masks)
