"""The picture that is being decomposed, placed in its scene."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from ..motion.flow import Flow
from ..motion.layer import Layer
from ..motion.masks import islands
from ..motion.rect import Rect, Reframing
from ..motion.size import Size
from .added import without_added
from .memo import TensorMemo

COLOUR_TOLERANCE = 0.1  # How much an image model's copy of a pixel may differ from it.
# A region that covers this share of the picture's border is scenery, not an object.
SCENERY_BORDER = 0.25


@dataclass(frozen=True, eq=False)
class SourcePicture:
    """A picture at its flow's scale, without any added layers.

    Attributes:
        colour: `[3,H,W]` on the CPU.
        rect: what it fills of the scene. A picture of another shape reaches past the scene.
    """

    colour: Tensor
    rect: Rect
    flow: Flow
    memo: TensorMemo

    @classmethod
    def of(cls, picture: Tensor, flow: Flow, memo: TensorMemo | None = None) -> "SourcePicture":
        """From a picture `[H,W,3]` at any resolution."""
        memo, reframing = (
            memo or TensorMemo(),
            Reframing.covering(Size.of(picture), flow.scene.size),
        )
        resized = memo.resized(picture, reframing.new).cpu()
        colour = resized.permute(2, 0, 1).clone(memory_format=torch.contiguous_format)
        rect = Rect.of(reframing.new, reframing.left, reframing.top)
        if (scene := without_added(colour, rect, flow.scene)) is not flow.scene:
            flow = replace(flow, source=scene)
        return cls(colour, rect, flow, memo)

    @property
    def scale(self) -> int:
        """The picture's long side."""
        return max(self.rect.size)

    def on(self, rect: Rect) -> Tensor:
        """Its colour `[3,h,w]` over another rectangle."""
        return rect.cut(self.colour, self.rect)

    @cached_property
    def holes(self) -> Tensor:
        """`[H,W]`: the regions of the layers that uncover the background."""
        scene = self.flow.scene
        return self._union(each for each in scene.layers if each.leaves_hole_in(scene.background))

    @cached_property
    def held(self) -> Tensor:
        """`[H,W]`: the regions of the picture's other layers, which are pinned or held."""
        pictured = (each for each in self.flow.scene.layers if each.colours is None)
        return self._union(pictured) & ~self.holes

    @cached_property
    def bystanders(self) -> Tensor:
        """`[H,W]`: the objects that stay still, both the scene's bystanders and held ones."""
        found = self.flow.scene.bystanders
        things = found.on(self.rect) > 0.5 if found else torch.zeros_like(self.held)
        if self.held.any():
            labels, areas = islands(self.held)
            edge = torch.cat([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
            is_thing = edge.bincount(minlength=len(areas)) < SCENERY_BORDER * len(edge)
            things |= self.held & is_thing[labels]
        return things & ~self.holes

    def shows(self, colour: Tensor, alpha: Tensor) -> Tensor:
        """`[H,W]`: where a layer's premultiplied `colour` `[3,H,W]` is what the picture shows."""
        return (alpha > 0.5) & ((colour - self.colour * alpha).abs().amax(0) < COLOUR_TOLERANCE)

    def _union(self, layers: Iterable[Layer]) -> Tensor:
        union = torch.zeros(self.rect.size.shape, dtype=torch.bool)
        for layer in layers:
            box = layer.region.rect & self.rect
            if not box.is_empty:
                union[box.within(self.rect)] |= layer.region.on(box) > 0
        return union
