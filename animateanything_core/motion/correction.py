"""The artist's own picture of a layer."""

from dataclasses import dataclass

from torch import Tensor

from .rect import Rect, Reframing
from .region import resampled


@dataclass(frozen=True, eq=False)
class Correction:
    """A layer as the artist gave it, which stands in for the one cut from the picture.

    Attributes:
        colour: `[3,h,w]`, premultiplied by `alpha`.
        alpha: `[h,w]`. A background's is 1 where it stands in, and 0 where ours stays.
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
