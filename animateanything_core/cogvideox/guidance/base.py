"""The interface between the sampling loop and a way of steering it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn

from ...guidance.hold import LatentHold
from ..clip_inputs import ClipInputs
from ..models import VideoModels
from ..schedule import PURE_NOISE
from ..settings import Settings
from .encoded import encoded_hold, on_canvas

# Timesteps from pure noise to the hold's release, at strength 1. At 0.5 the release is
# Time-to-Move's published 819.
RELEASE_SPAN = 360


class Guidance:
    """The base of each way of steering. By itself it only holds the background, if asked to.

    Subclasses refuse bad input in `__init__`, which runs before any model is loaded.
    Latents are `[T,C,h,w]` float32 on the CPU, at the transformer's scale.

    Attributes:
        timesteps: the one at which sampling starts, and the one at which a hold ends, if any.
        loras: what is merged into the transformer.
        scheduler: the settings' own, unless this guidance needs another.
    """

    def __init__(self, inputs: ClipInputs, models: VideoModels, settings: Settings):
        self.inputs, self.models, self.settings = inputs, models, settings
        self.timesteps: tuple[int, ...] = (PURE_NOISE,)
        if settings.hold_background and settings.strength:
            self.timesteps += (PURE_NOISE - round(RELEASE_SPAN * settings.strength),)
        self.loras = models.loras
        self.scheduler = settings.scheduler
        self._hold: LatentHold | None = None

    def start(self, noise: Tensor, generator: torch.Generator) -> Tensor:
        """The first latents, given white noise. The transformer is not yet loaded."""
        if len(self.timesteps) > 1:
            clip, masks = on_canvas(self.inputs, self.models, self.settings)
            masks = masks.without_subject()
            self._hold = encoded_hold(clip, masks, len(noise), self.models, generator)
        return noise

    def attached(self, transformer: nn.Module) -> AbstractContextManager[object]:
        """Entered around the whole loop. Hooks go on here, and come off however the loop ends."""
        return nullcontext()

    def redrawn(
        self, latents: Tensor, denoise: Callable[[Tensor], Tensor], generator: torch.Generator
    ) -> Tensor:
        """Refine `start`'s latents. `denoise` gives the model's estimate at the first step."""
        return latents

    def correct(self, estimate: Tensor, timestep: int) -> Tensor:
        """The estimate of the clean latents that the solver is to use, given the model's own."""
        if self._hold is None:
            return estimate
        if timestep > self.timesteps[-1]:
            return self._hold.apply(estimate.transpose(0, 1)).transpose(0, 1)
        # The model conditions on one picture, so a part's given frames are held at every step.
        given = self._hold.masks.given[:, None]
        return torch.where(given, self._hold.reference.transpose(0, 1), estimate)
