"""Render passes: the background, each shadow and each layer as RGBA frames for a compositor.

Stacked in their order with the plain "over" operator, they are the preview. To that end a layer is
held out where an earlier one has come in front of it, and a shadow is a translucent dark colour.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_

import numpy as np
import torch
from torch import Tensor

from ..motion.rect import Rect
from ..threads import map_in_order
from .renderer import Renderer
from .shutter import Shutter
from .sprites import ShadowSprite, Sprite

HALF_LEVEL = 0.5 / 255

# A pass within a rectangle, `[4,h,w]`: its change to the frame's colour, and its alpha.
Change = tuple[Rect, Tensor]


class Passes:
    """A renderer's clip in passes, with the motion blur of a `shutter` in degrees.

    Attributes:
        names: bottom first. Layers count from 1, and a shadow or fringe has its layer's number.
    """

    def __init__(self, renderer: Renderer, shutter: float = 0):
        self._renderer, self._shutter = renderer, Shutter(renderer.flow, shutter)
        self._window = renderer.flow.window.rect
        self.names = ["background"]
        self._rank: dict[Sprite | ShadowSprite, int] = {}
        layers = list(enumerate(renderer.flow.scene.layers, 1))
        for number, layer in layers:
            own = [each for each in renderer.shadows if each.layer.region is layer.region]
            self._add(f"shadow-{number}", own)
        for number, layer in layers:
            cutouts = [each for each in renderer.sprites if each.layer.region is layer.region]
            # The fringe fades separately. A pass of its own leaves the layer a clean outline.
            fringe = [each for each in cutouts if each.layer.opacity is not layer.opacity]
            self._add(f"layer-{number}", [each for each in cutouts if each not in fringe])
            self._add(f"fringe-{number}", fringe)

    def _add(self, name: str, sprites: Sequence[Sprite | ShadowSprite]) -> None:
        if sprites:
            self._rank |= dict.fromkeys(sprites, len(self.names))
            self.names.append(name)

    def frames(self) -> Iterator[list[np.ndarray]]:
        """For each frame in turn, each pass as bytes `[H,W,4]` with straight alpha."""
        return map_in_order(self._frame, range(self._renderer.flow.frames))

    def _frame(self, frame: int) -> list[np.ndarray]:
        times = self._shutter.times(frame)
        sums: dict[int, Change] = {}
        for time in times:
            for rank, change in self._changes(time):
                sums[rank] = _added(sums[rank], change) if rank in sums else change
        stacked = torch.zeros(3, *self._window.size.shape)
        images = [np.zeros((*self._window.size.shape, 4), np.uint8) for _ in self.names]
        for rank, (rect, total) in sorted(sums.items()):
            mean, below = total / len(times), rect.cut(stacked, self._window)
            levels = _straight_rgba(mean[:3], mean[3], below).mul_(255).round_().byte()
            images[rank][rect.within(self._window)] = levels.permute(1, 2, 0).numpy()
            below += mean[:3]
        return images

    def _changes(self, time: float) -> Iterator[tuple[int, Change]]:
        """Each pass in view: how the frame with it differs from that with only those below."""
        renderer, window = self._renderer, self._window
        canvas = renderer.canvas(time)
        stacked = canvas.rgba.permute(2, 0, 1).clone(memory_format=torch.contiguous_format)
        stacked[3] = 1
        yield 0, (window, stacked.clone())
        sprites: list[Sprite | ShadowSprite] = [*renderer.shadows, *renderer.in_order(time)]
        strips = [(sprite, strip) for sprite in sprites for strip in sprite.strips(canvas, time)]
        for rank in sorted({self._rank[sprite] for sprite, _ in strips}):
            rect = reduce(or_, (strip.rect for each, strip in strips if self._rank[each] == rank))
            rgba, alpha = canvas.rgba[rect.within(window)].clone(), torch.zeros(rect.size.shape)
            for sprite, strip in strips:
                if self._rank[sprite] > rank or (shared := strip.rect & rect).is_empty:
                    continue
                front, place = strip.rgba[shared.within(strip.rect)], shared.within(rect)
                sprite.blend(front, rgba[place])
                if isinstance(sprite, Sprite):
                    is_own = torch.tensor(float(self._rank[sprite] == rank))
                    alpha[place].lerp_(is_own, front[..., 3])
            colour, below = rgba.permute(2, 0, 1)[:3], rect.cut(stacked[:3], window)
            yield rank, (rect, torch.cat([colour - below, alpha[None]]))
            below.copy_(colour)


def _added(one: Change, other: Change) -> Change:
    rect = one[0] | other[0]
    return rect, rect.cut(one[1], one[0]) + rect.cut(other[1], other[0])


def _straight_rgba(change: Tensor, alpha: Tensor, below: Tensor) -> Tensor:
    """The RGBA `[4,h,w]` that, over `below` `[3,h,w]`, changes it by `change`.

    Its alpha is `alpha` `[h,w]`, raised where the colour would otherwise fall outside 0..1.
    """
    room = torch.where(change > 0, 1 - below, below).clamp_(min=HALF_LEVEL)
    alpha = torch.maximum(alpha, ((change.abs() - HALF_LEVEL) / room).amax(0))
    colour = (below + change / alpha.clamp(min=HALF_LEVEL)).mul_(alpha > HALF_LEVEL)
    return torch.cat([colour, alpha[None]]).clamp_(0, 1)
