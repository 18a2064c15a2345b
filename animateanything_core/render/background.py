"""The background in each frame."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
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
MOST_MAGNIFIED = 8  # Past this, only the outer part of a rim is made transparent.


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
            depth = surface.cut(self._layer.inverse_depth, self._layer.region.rect)
            depth = scenery.rim.inverse_depth if scenery.rim else depth
            self._rasterise = DepthWarp(self._layer.camera, depth, surface, self._window)
        self._rim = scenery.rim

        currents, scale = self._layer.currents, max(flow.scene.size)
        self._shown = self._behind = flowing(currents, scenery.shown.rgba, rect, scale, True)
        if scenery.behind is not scenery.shown:
            self._behind = flowing(currents, scenery.behind.rgba, rect, scale, True)

    @cached_property
    def _pixels(self) -> Tensor:
        return self._window.grid().flatten(1)

    def draw(self, time: float, with_depth: bool) -> Canvas:
        window, layer = self._window, self._layer
        if layer.warp is STILL and layer.camera.is_at_rest(time):
            depth = self._depth_at(window.grid()) if with_depth else None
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
            raster = _padded_to(window, self._rasterise.raster(time, window, with_depth))
        source = raster.source.sub_(self._rect.corner(raster.source))
        rgba = remap(self._shown(time), source)
        fill = self._fill_holes_and_rim if self._rim else self._fill_holes
        fill(rgba.view(-1, 4), raster, time)
        depth = raster.inverse_depth
        return Canvas(rgba, depth * raster.covered if with_depth and depth is not None else None)

    def _depth_at(self, pixels: Tensor) -> Tensor:
        if (inverse := self._layer.inverse_depth) is None:
            return torch.ones_like(pixels[0])
        return inverse.flatten()[self._layer.region.rect.flat_index(pixels)]

    def _is_front(self, source: Tensor) -> Tensor:
        index = Rect.of(self._rect.size).flat_index(source)
        return self._front.index_select(0, index.flatten()).view_as(index)

    def _fill_holes(self, pixels: Tensor, raster: Raster, time: float) -> None:
        """Paint in what nothing covers of a frame `[P,4]`, and the far pixels beside that. Those
        share a near thing's colour, and would stay behind as its outline."""
        assert raster.covered is not None
        index = flat_indices(grow(~raster.covered, 1))
        is_near = self._is_front(raster.source.flatten(1).index_select(1, index))
        index = index[~(is_near & raster.covered.flatten().index_select(0, index))]
        pixels.index_copy_(0, index, self._hidden(index, raster, time))

    def _fill_holes_and_rim(self, pixels: Tensor, raster: Raster, time: float) -> None:
        """Paint in what nothing covers of a frame `[P,4]`, and in the rim exchange the far colour
        that the picture had there for the one that is there now."""
        rim, warp, nearness = self._rim, self._rasterise, raster.inverse_depth
        assert rim and isinstance(warp, DepthWarp) and nearness is not None
        reach = math.ceil((rim.width + 1) * min(warp.magnification(time), MOST_MAGNIFIED) + 0.5)
        farthest = cv2.erode(nearness.numpy(), np.ones((2 * reach + 1,) * 2, np.uint8))
        ring = torch.from_numpy(np.flatnonzero(nearness.numpy() - farthest > rim.step / 2))

        def under(source: Tensor) -> Tensor:
            return remap(rim.under.rgba, source.sub_(rim.under.rect.corner(source)))

        source = raster.source.flatten(1).gather(1, ring.expand(2, -1))
        before = under(source.add_(self._rect.corner(source)))
        mixed = flat_indices(before[:, 3] > 0)
        ring, before = ring.index_select(0, mixed), before.index_select(0, mixed)
        far = torch.from_numpy(farthest).flatten().index_select(0, ring)
        now = under(warp.unprojected(self._pixels.gather(1, ring.expand(2, -1)), far, time))
        transparency = before[:, 3:].clone()
        before[:, 3] = now[:, 3] = 0

        holes, beside_holes = flat_indices(nearness == 0), flat_indices(far == 0)
        hidden = self._hidden(torch.cat([holes, ring.index_select(0, beside_holes)]), raster, time)
        pixels.index_copy_(0, holes, hidden[: len(holes)])
        now.index_copy_(0, beside_holes, hidden[len(holes) :])
        blended = pixels.index_select(0, ring).addcmul_(now.sub_(before), transparency)
        pixels.index_copy_(0, ring, blended.clamp_(0, 1))

    def _hidden(self, index: Tensor, raster: Raster, time: float) -> Tensor:
        """`[N,4]`: what the picture hides, at flat indices of the frame."""
        assert raster.covered is not None
        if not len(index):
            return torch.empty(0, 4)
        found = self._trace(index, raster.source, raster.covered, time)
        hidden = remap(self._behind(time), found)
        # A real pixel that stands in for a hidden one is a guess too.
        hidden[:, 3] += self._surface.grown(-2).contains(found + self._rect.corner(found))
        return hidden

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
        pixels = self._pixels.gather(1, index.expand(2, -1))
        return sample(overall, pixels.sub_(self._window.corner(pixels)).div_(CELL))


def _padded_to(window: Rect, raster: Raster | PlanarRaster | None) -> Raster:
    """A raster of any part of the window, or of none, over all of it."""
    if raster is None:
        nothing = torch.zeros(window.size.shape)
        return Raster(window, window.grid(), nothing.bool(), nothing)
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
