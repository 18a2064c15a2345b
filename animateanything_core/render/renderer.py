"""The renderer: it draws a layered picture as a scene moves it, and invents nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..motion.flow import Flow
from ..motion.layered import LayeredPicture
from .background import BackgroundRenderer, Canvas
from .sprites import ShadowSprite, Sprite

# A layer is drawn over a later one once its inverse depth is this many times as large.
REORDER_DEPTH_RATIO = 1.15


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame and its masks.

    Attributes:
        picture: `[H,W,3]` float32.
        uncovered: `[H,W]` bool, where the picture has nothing to show and the colour is invented.
        subject: `[H,W]` bool, where the scene's layers are now.
    """

    picture: Tensor
    uncovered: Tensor
    subject: Tensor


class Renderer:
    """Draws the flow's window at any time of its scene, from any thread."""

    def __init__(self, layered: LayeredPicture, flow: Flow):
        self.flow, cutouts = flow, layered.cutouts
        self.sprites = [Sprite(cutout, flow) for cutout in cutouts]
        self.shadows = [ShadowSprite(c.layer, c.shadow, flow) for c in cutouts if c.shadow]
        self._background = BackgroundRenderer(layered.scenery, flow)
        self._needs_depth = not all(cutout.layer.is_stacked for cutout in cutouts)

    def picture(self, time: float) -> Tensor:
        """The frame's colours `[H,W,3]`. This is faster than `frame`, which also draws masks."""
        return self._drawn([*self.shadows, *self.in_order(time)], time).rgba[..., :3]

    def frame(self, time: float) -> Frame:
        canvas = self._drawn(self.shadows, time)
        subject = torch.zeros(self.flow.size.shape, dtype=torch.bool)
        for sprite in self.in_order(time):
            for rect, rgba, masks in sprite.strips(canvas, time, with_masks=True):
                assert masks is not None
                place = rect.within(self.flow.window.rect)
                part, (support, solid, own, _) = canvas.rgba[place], masks.unbind(2)
                invented = part[..., 3].lerp(own, support)
                sprite.blend(rgba, part)
                part[..., 3] = invented
                subject[place] |= solid > 0.5
        return Frame(canvas.rgba[..., :3], canvas.rgba[..., 3] > 0.5, subject)

    def background(self, time: float) -> Frame:
        """The frame without any layer or shadow."""
        rgba = self.canvas(time).rgba
        return Frame(
            rgba[..., :3], rgba[..., 3] > 0.5, torch.zeros_like(rgba[..., 3], dtype=torch.bool)
        )

    def canvas(self, time: float) -> Canvas:
        """A new canvas with the background on it."""
        return self._background.draw(time, self._needs_depth)

    def in_order(self, time: float) -> list[Sprite]:
        """The sprites, back to front. Layers with depth swap only when one is clearly nearer."""
        in_depth = [sprite for sprite in self.sprites if not sprite.layer.is_stacked]
        if len(in_depth) < 2:
            return self.sprites
        order: list[tuple[Sprite, float]] = []
        for sprite in in_depth:
            nearness, place = sprite.nearness(time), len(order)
            while place and order[place - 1][1] > REORDER_DEPTH_RATIO * nearness:
                place -= 1
            order.insert(place, (sprite, nearness))
        return [each for each, _ in order] + [s for s in self.sprites if s.layer.is_stacked]

    def _drawn(self, sprites: Sequence[Sprite | ShadowSprite], time: float) -> Canvas:
        canvas = self.canvas(time)
        for sprite in sprites:
            for rect, rgba, _ in sprite.strips(canvas, time):
                sprite.blend(rgba, canvas.rgba[rect.within(self.flow.window.rect)])
        return canvas
