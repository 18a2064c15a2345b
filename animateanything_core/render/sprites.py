"""A layer's cutout and its shadow, ready to draw at any time."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import cv2
import torch
from torch import Tensor

from ..motion.flow import Flow
from ..motion.layer import Layer
from ..motion.layered import Cutout, Shadow, darken
from ..motion.rect import Rect
from ..motion.sampling import over
from ..motion.texture import Texture
from .background import Canvas
from .currents import flowing
from .mesh import Mesh
from .raster import PlanarRaster, Raster

SUPERSAMPLE_ABOVE = 1.5  # Texels per frame pixel, past which a single sample would alias.
ROTATED_GRID = ((0.125, 0.375), (0.375, -0.125), (-0.125, -0.375), (-0.375, 0.125))


class Strip(NamedTuple):
    """A band of a sprite in one frame.

    Attributes:
        rect: the part of the window that it fills.
        rgba: `[h,w,4]`, its texture there.
        masks: `[h,w,4]`, the cutout's `mask_texture` there, if that was asked for.
    """

    rect: Rect
    rgba: Tensor
    masks: Tensor | None


class Sprite:
    """A cutout, moved by its layer."""

    blend = staticmethod(over)

    def __init__(self, cutout: Cutout, flow: Flow):
        self.layer, self._cutout, self._window = cutout.layer, cutout, flow.window.rect
        texture = cutout.texture()
        self._rect, self._mesh = texture.rect, Mesh(self.layer, texture.rect, texture.support())
        self._rgba = flowing(self.layer.currents, texture.rgba, self._rect, max(flow.scene.size))
        self._probes = self.layer.place(self.layer.lift(self.layer.region.points(25)))

    @cached_property
    def _masks(self) -> Texture:
        return self._cutout.mask_texture()

    def nearness(self, time: float) -> float:
        """Its median inverse depth."""
        return float(self._probes(time)[2].median())

    def strips(self, canvas: Canvas, time: float, with_masks: bool = False) -> Iterator[Strip]:
        """The strips of the sprite at `time`, depth-tested against the canvas's background."""
        opacity, in_depth = self.layer.opacity(time), not self.layer.is_stacked
        raster = self._mesh.raster(time, self._window, in_depth) if opacity else None
        if raster is None:
            return
        visible = self._visible(raster, canvas) if isinstance(raster, Raster) else None
        texture, minification = Texture(self._rgba(time), self._rect), raster.minification()
        for strip in raster.strips():
            share: float | Tensor = opacity
            if visible is not None:
                share = opacity * strip.rect.cut(visible, raster.rect)[..., None]
            rgba = _filtered(texture, strip, minification, share)
            masks = _filtered(self._masks, strip, minification, share) if with_masks else None
            yield Strip(strip.rect, rgba, masks)

    def _visible(self, raster: Raster, canvas: Canvas) -> Tensor | None:
        """`[h,w]`, 0 where the background hides it, with a soft edge. None if nothing does."""
        if raster.inverse_depth is None or canvas.inverse_depth is None:
            return None
        behind = canvas.inverse_depth[raster.rect.within(self._window)]
        if (clear := raster.inverse_depth * self.layer.clearance >= behind).all():
            return None
        # Only the occluded side is softened, so a layer that touches the occluder stays unchanged.
        soft = cv2.GaussianBlur(clear.float().numpy(), (3, 3), 0)
        return torch.from_numpy(soft).masked_fill_(clear, 1)


class ShadowSprite:
    """A layer's shadow, which darkens the background before any layer is drawn."""

    def __init__(self, layer: Layer, shadow: Shadow, flow: Flow):
        self.layer, self._window, self._texture = layer, flow.window.rect, shadow.texture()
        self._mesh = Mesh(layer, self._texture.rect, self._texture.support())

    def strips(self, canvas: Canvas, time: float) -> Iterator[Strip]:
        if raster := self._mesh.raster(time, self._window):
            gain = _filtered(self._texture, raster, raster.minification(), self.layer.opacity(time))
            yield Strip(raster.rect, gain, None)

    @staticmethod
    def blend(gain: Tensor, part: Tensor) -> None:
        """Darken a part `[h,w,4]` of a canvas, in place."""
        darken(part[..., :3], gain[..., :3])
        # Inpainted ground with its shadow restored is not invented.
        part[..., 3] *= 1 - gain[..., 3]
        part.clamp_(0, 1)


def _filtered(
    texture: Texture, raster: Raster | PlanarRaster, minification: float, opacity: float | Tensor
) -> Tensor:
    """`[h,w,4]`, supersampled if the texture is minified."""
    if SUPERSAMPLE_ABOVE < minification < 20:
        shifts = ((minification * x, minification * y) for x, y in ROTATED_GRID)
        rgba = torch.stack([raster.read(texture, shift) for shift in shifts]).mean(0)
    else:
        rgba = raster.read(texture)
    return rgba if isinstance(opacity, float) and opacity == 1 else rgba.mul_(opacity)
