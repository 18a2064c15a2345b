"""Time-to-Move (Singer et al., https://github.com/time-to-move/TTM), which needs no weights.

Sampling starts from a noised copy of the preview, and for the first steps part of it is held.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from ..clip_inputs import ClipInputs
from ..models import VideoModels
from ..schedule import PURE_NOISE
from ..settings import Settings
from .base import RELEASE_SPAN, Guidance
from .encoded import encoded_hold, on_canvas

START_SPAN = 160  # As `RELEASE_SPAN`. Half strength starts at the authors' 919.


class TimeToMove(Guidance):
    """SDEdit from the preview, with a later release for the held region: the "dual clock"."""

    def __init__(self, inputs: ClipInputs, models: VideoModels, settings: Settings):
        super().__init__(inputs, models, settings)
        start = release = settings.strength
        if settings.follow == "loosely" and inputs.summary.subject.any():
            release = min(2 * release, 1)  # Re-centring freezes no pose, so it can go on longer.
        spans = START_SPAN * start, RELEASE_SPAN * release
        self.timesteps = tuple(PURE_NOISE - round(span) for span in spans)

    def start(self, noise: Tensor, generator: torch.Generator) -> Tensor:
        clip, masks = on_canvas(self.inputs, self.models, self.settings)
        self._hold = encoded_hold(clip, masks, len(noise), self.models, generator)
        return self._noised(self._hold.reference, noise)

    def redrawn(
        self, latents: Tensor, denoise: Callable[[Tensor], Tensor], generator: torch.Generator
    ) -> Tensor:
        if not (self.settings.follow == "loosely" and self._hold and self._hold.is_loose):
            return latents

        def noised(video: Tensor) -> Tensor:
            return self._noised(video, torch.randn(latents.shape, generator=generator))

        def redraw(video: Tensor) -> Tensor:
            return denoise(noised(video)).transpose(0, 1)

        return noised(self._hold.redrawn(redraw, self.settings.steps))

    def _noised(self, video: Tensor, noise: Tensor) -> Tensor:
        """From a hold's `[C,T,h,w]` to latents at the first timestep."""
        return self.models.schedule.add_noise(video.transpose(0, 1), noise, self.timesteps[0])
