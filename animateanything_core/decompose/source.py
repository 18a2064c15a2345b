"""The picture that is being taken apart, laid in its scene."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..motion.flow import Flow
from ..motion.masks import grow
from ..motion.rect import Rect, Reframing
from ..motion.size import Size
from .memo import Memo


@dataclass(frozen=True, eq=False)
class Source:
    """A picture at its flow's scale, without any added layers.

    Attributes:
        colour: `[3,H,W]` on the CPU.
        rect: what it fills of the scene. A picture of another shape reaches past the scene.
    """

    colour: Tensor
    rect: Rect
    flow: Flow
    memo: Memo

    @classmethod
    def of(cls, picture: Tensor, flow: Flow, memo: Memo | None = None) -> "Source":
        """From a picture `[H,W,3]` at any resolution."""
        memo, reframing = memo or Memo(), Reframing.covering(Size.of(picture), flow.scene.size)
        resized = memo.resized(picture, reframing.new).cpu()
        colour = resized.permute(2, 0, 1).clone(memory_format=torch.contiguous_format)
        rect = Rect.of(reframing.new, reframing.left, reframing.top)
        for layer in reversed(flow.scene.layers):
            if layer.under is not None and not (box := layer.region.rect & rect).is_empty:
                part, under = box.cut(colour, rect), box.cut(layer.under, layer.region.rect)
                part.copy_(torch.where(grow(layer.region.on(box) > 0, 2), under, part))
        return cls(colour, rect, flow, memo)

    @property
    def scale(self) -> int:
        """The picture's long side."""
        return max(self.rect.size)

    def on(self, rect: Rect) -> Tensor:
        """Its colour `[3,h,w]` over another rectangle."""
        return rect.cut(self.colour, self.rect)
