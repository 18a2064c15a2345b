"""An artist's replacement for the colours and alpha of a layer."""

from dataclasses import dataclass

from torch import Tensor

from .rect import Rect, Reframing
from .region import resampled


@dataclass(frozen=True, eq=False)
class Correction:
    """A layer supplied by the artist, which replaces the one cut from the picture.

    Attributes:
        colour: `[3,h,w]`, premultiplied by `alpha`.
        alpha: `[h,w]`. For a background, 1 selects this colour and 0 the computed one.
        rect: the part of the scene that both fill.
    """

    colour: Tensor
    alpha: Tensor
    rect: Rect

    def on(self, rect: Rect) -> tuple[Tensor, Tensor]:
        """Its colour and its alpha over another rectangle."""
        return rect.cut(self.colour, self.rect), rect.cut(self.alpha, self.rect)

    def reframed(self, reframing: Reframing) -> "Correction":
        colour, alpha = (
            resampled(planes, self.rect, reframing) for planes in (self.colour, self.alpha[None])
        )
        return Correction(colour, alpha[0], reframing.rect(self.rect))
