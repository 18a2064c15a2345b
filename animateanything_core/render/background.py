"""The background in each frame."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from ..motion.fill import fill_smoothly
from ..motion.flow import Flow
from ..motion.masks import flat_indices, grow
from ..motion.rect import Rect
from ..motion.sampling import dehomogenised, remap, sample
from ..motion.scenery import BackgroundMotion, Scenery
from ..motion.texture import Texture
from ..motion.warp import STILL, apply_affine
from .currents import flowing
from .mesh import Mesh
from .raster import CPU, PlanarRaster, Raster
from .reproject import DepthWarp

CELL = 8  # The hidden scene's motion is smooth, so it is worked out once per this many pixels.
EDGE_OPACITY = 0.7


@dataclass(frozen=True, eq=False)
class Canvas:
    """A frame that is being drawn.

    Attributes:
        rgba: `[H,W,4]`. The last channel is 1 where the colour is invented.
        inverse_depth: `[H,W]`, the background's, if it was asked for.
    """

    rgba: Tensor
    inverse_depth: Tensor | None


class Background:
    """Draws the background of a flow."""

    def __init__(self, scenery: Scenery, flow: Flow):
        self._layer, self._window = flow.scene.background, flow.window.rect
        self._motion = BackgroundMotion(flow)
        self._rect = rect = scenery.shown.rect
        self._surface = surface = rect & self._layer.region.rect
        self._cells, self._front = self._window.grid(step=CELL), scenery.front.flatten()

        self._rasterise: Mesh | DepthWarp | None = None
        if self._layer.warp is not STILL:
            everywhere = torch.ones(surface.size.shape, dtype=torch.bool)
            self._rasterise = Mesh(self._layer, surface, everywhere)
        elif not self._motion.is_planar:
            self._rasterise = DepthWarp(self._layer, surface, self._window)

        currents, scale = self._layer.currents, max(flow.scene.size)
        self._shown = self._behind = flowing(currents, scenery.shown.rgba, rect, scale, True)
        if scenery.behind is not scenery.shown:
            self._behind = flowing(currents, scenery.behind.rgba, rect, scale, True)

    @cached_property
    def _pixels(self) -> Tensor:
        return self._window.grid()

    def draw(self, time: float, with_depth: bool) -> Canvas:
        window, layer = self._window, self._layer
        if layer.warp is STILL and layer.camera.is_at_rest(time):
            depth = self._depth_at(self._pixels) if with_depth else None
            shown = self._shown(time)[window.within(self._rect)]
            # What has currents is a new image already.
            return Canvas(shown.contiguous() if layer.currents else shown.clone(), depth)
        if self._rasterise is None:
            backward, depth = self._motion.backward(time), None
            if with_depth:
                rays = window.affine(backward, CPU)
                depth = self._depth_at(dehomogenised(rays)) * rays[2]
            planar = PlanarRaster(window, backward.double().numpy())
            return Canvas(planar.read(Texture(self._shown(time), self._rect)), depth)

        if isinstance(self._rasterise, DepthWarp):
            raster = self._rasterise.raster(time)
        else:
            raster = _padded_to(
                window, self._rasterise.raster(time, window, with_depth), self._pixels
            )
        source = raster.source.sub_(self._rect.corner(raster.source))
        rgba = remap(self._shown(time), source)
        assert raster.covered is not None
        self._fill_holes(rgba, source, raster.covered, time)
        depth = raster.inverse_depth
        return Canvas(rgba, depth * raster.covered if with_depth and depth is not None else None)

    def _depth_at(self, pixels: Tensor) -> Tensor:
        if (inverse := self._layer.inverse_depth) is None:
            return torch.ones_like(pixels[0])
        return inverse.flatten()[self._layer.region.rect.flat_index(pixels)]

    def _is_front(self, source: Tensor) -> Tensor:
        index = Rect.of(self._rect.size).flat_index(source)
        return self._front.index_select(0, index.flatten()).view_as(index)

    def _fill_holes(self, rgba: Tensor, source: Tensor, covered: Tensor, time: float) -> None:
        """Paint in what nothing covers, and the far pixels beside that. Those share a near thing's
        colour, and would stay behind as its outline."""
        if not len(index := flat_indices(grow(~covered, 1))):
            return
        found, own = (
            self._trace(index, source, covered, time),
            source.flatten(1).index_select(1, index),
        )
        hidden, pixels = remap(self._behind(time), found), rgba.view(-1, 4)
        # A real pixel that stands in for a hidden one is a guess too.
        hidden[:, 3] += self._surface.grown(-2).contains(found + self._rect.corner(found))
        # A near thing's edge pixels keep most of their colour, which softens its outline.
        is_near = self._is_front(own) & (torch.maximum(*(own - found).abs_()) > 1)
        kept = EDGE_OPACITY * (is_near & covered.flatten().index_select(0, index))
        pixels.index_copy_(0, index, hidden.lerp_(pixels.index_select(0, index), kept[:, None]))

    def _trace(self, index: Tensor, source: Tensor, covered: Tensor, time: float) -> Tensor:
        """The source `[2,N]` at flat indices, if the hidden scene moves as the far scene does."""
        cells = (..., slice(None, None, CELL), slice(None, None, CELL))
        far = covered[cells] & ~self._is_front(source[cells])
        # Spreading alone would flatten a zoom or a roll, so the overall motion is taken out first.
        backward = self._motion.backward(time)
        overall = dehomogenised(apply_affine(backward, self._cells))
        overall -= self._rect.corner(overall)
        spare = 0, overall.shape[2] - far.shape[1], 0, overall.shape[1] - far.shape[0]
        rest = functional.pad(source[cells], spare).sub_(overall)
        overall += fill_smoothly(rest, functional.pad(far, spare), relaxations=1)
        pixels = self._pixels.flatten(1).index_select(1, index)
        return sample(overall, pixels.sub_(self._window.corner(pixels)).div_(CELL))


def _padded_to(window: Rect, raster: Raster | PlanarRaster | None, pixels: Tensor) -> Raster:
    """A raster of any part of the window, or of none, over all of it."""
    if raster is None:
        nothing = torch.zeros_like(pixels[0])
        return Raster(window, pixels.clone(), nothing.bool(), nothing)
    raster = raster.dense()
    covered, depth = raster.covered, raster.inverse_depth
    if covered is None:
        covered = torch.ones_like(raster.source[0], dtype=torch.bool)
    source, covered = (
        window.cut(each, raster.rect).contiguous() for each in (raster.source, covered)
    )
    return Raster(
        window, source, covered, None if depth is None else window.cut(depth, raster.rect)
    )
