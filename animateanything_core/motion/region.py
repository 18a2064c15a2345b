"""A soft part of the picture, stored within its own bounding box."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from .rect import Rect, Reframing
from .sampling import sample
from .size import Size


@dataclass(frozen=True, eq=False)
class Region:
    """Alpha `[h,w]`, float32 in 0..1, that fills `rect`. It is zero everywhere else."""

    alpha: Tensor
    rect: Rect

    @classmethod
    def of(cls, mask: Tensor, rect: Rect | None = None) -> "Region":
        """From a bool or soft mask `[H,W]` of the whole picture, or of `rect`."""
        rect = rect or Rect.of(Size(mask.shape[1], mask.shape[0]))
        box = rect.around_mask(mask > 0)
        return cls(box.cut(mask, rect).to(torch.float32, copy=True), box)

    @cached_property
    def solid(self) -> Tensor:
        """`[h,w]` bool, the pixels whose alpha is over a half."""
        return self.alpha > 0.5

    @cached_property
    def area(self) -> int:
        return int(self.solid.sum())

    @cached_property
    def is_soft(self) -> bool:
        """Whether it is a soft matte, as opposed to a binary mask."""
        return bool(self.alpha.frac().any())

    def on(self, rect: Rect) -> Tensor:
        """Its alpha over another rectangle."""
        return rect.cut(self.alpha, self.rect)

    def contains(self, points: Tensor) -> Tensor:
        """`[...]` bool for points `[2,...]`."""
        padded = self.rect.grown(1)
        return padded.cut(self.solid, self.rect).flatten()[padded.flat_index(points)]

    def overlap(self, other: "Region") -> int:
        """How many pixels are solid in both."""
        return int((self.solid & self.rect.cut(other.solid, other.rect)).sum())

    def points(self, most: int) -> Tensor:
        """About `most` of its pixels, evenly spread: `[2,N]`."""
        step = max(1, round((self.area / most) ** 0.5))
        spots = self.solid[::step, ::step].nonzero() * step
        if len(spots) < 3:
            spots = (self.alpha >= self.alpha.max().clamp(max=0.5)).nonzero()[:most]
        pixels = spots.flip(1).T.float()
        return pixels + self.rect.corner(pixels)

    def reframed(self, reframing: Reframing) -> "Region":
        rect = reframing.rect(self.rect)
        alpha = resampled(self.alpha[None], self.rect, reframing)[0]
        return Region(alpha if self.is_soft else (alpha > 0.5).float(), rect)


def resampled(planes: Tensor, rect: Rect, reframing: Reframing) -> Tensor:
    """Planes `[C,h,w]` that fill `rect`, as they fill the reframed rectangle."""
    if reframing.old == reframing.new:
        return planes
    source = reframing.backward(reframing.rect(rect).grid())
    source -= rect.corner(source)
    if (shrink := int(1 / max(reframing.scale))) > 1:  # Averaged first, against aliasing.
        planes = functional.avg_pool2d(planes, shrink, ceil_mode=True)
        source = (source + 0.5) / shrink - 0.5
    return sample(planes, source)
