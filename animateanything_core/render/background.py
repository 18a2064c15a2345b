"""Draw the background of each frame."""

from dataclasses import dataclass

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
from .reproject import CELL, Animated, DepthWarp


@dataclass(frozen=True, eq=False)
class Canvas:
    """A frame that is being drawn.

    Attributes:
        rgba: `[H,W,4]`. The last channel is 1 where the colour is invented.
        inverse_depth: `[H,W]`, the background's, if it was asked for.
    """

    rgba: Tensor
    inverse_depth: Tensor | None


class BackgroundRenderer:
    """Draws the background of a flow: as a plane, through its depth, or by its own warp."""

    def __init__(self, scenery: Scenery, flow: Flow):
        self._layer, self._window = flow.scene.background, flow.window.rect
        self._motion = BackgroundMotion(flow)
        self._rect = rect = scenery.shown.rect
        currents, scale = self._layer.currents, max(flow.scene.size)
        self._shown = behind = flowing(currents, scenery.shown.rgba, rect, scale, True)
        if scenery.behind is not scenery.shown:
            behind = flowing(currents, scenery.behind.rgba, rect, scale, True)

        self._warp: _MeshWarp | DepthWarp | None = None
        if not self._motion.is_planar:
            kind = DepthWarp if self._layer.warp is STILL else _MeshWarp
            self._warp = kind(scenery, flow, self._shown, behind)

    def draw(self, time: float, with_depth: bool) -> Canvas:
        window, layer = self._window, self._layer
        if layer.warp is STILL and layer.camera.is_at_rest(time):
            depth = self._depth_at(window.grid()) if with_depth else None
            shown = self._shown(time)[window.within(self._rect)]
            # With currents, `shown` is already a new image and needs no copy.
            return Canvas(shown.contiguous() if layer.currents else shown.clone(), depth)
        if self._warp:
            return Canvas(*self._warp.draw(time, with_depth))
        backward, depth = self._motion.backward(time), None
        if with_depth:
            rays = window.affine(backward, CPU)
            depth = self._depth_at(dehomogenised(rays)) * rays[2]
        planar = PlanarRaster(window, backward.double().numpy())
        return Canvas(planar.read(Texture(self._shown(time), self._rect)), depth)

    def _depth_at(self, pixels: Tensor) -> Tensor:
        if (inverse := self._layer.inverse_depth) is None:
            return torch.ones_like(pixels[0])
        return inverse.flatten()[self._layer.region.rect.flat_index(pixels)]


class _MeshWarp:
    """As `DepthWarp`, for a background with a warp of its own, such as a clip's."""

    def __init__(self, scenery: Scenery, flow: Flow, shown: Animated, behind: Animated):
        layer, self._window = flow.scene.background, flow.window.rect
        self._scenery, self._rect, self._motion = (
            scenery,
            scenery.shown.rect,
            BackgroundMotion(flow),
        )
        self._surface, self._shown, self._behind = self._rect & layer.region.rect, shown, behind
        everywhere = torch.ones(self._surface.size.shape, dtype=torch.bool)
        self._mesh, self._pixels = Mesh(layer, self._surface, everywhere), self._window.grid()

    def draw(self, time: float, with_depth: bool) -> tuple[Tensor, Tensor | None]:
        raster = _padded_to(self._window, self._mesh.raster(time, self._window, with_depth))
        source, covered = raster.source.sub_(self._rect.corner(raster.source)), raster.covered
        assert covered is not None
        rgba = remap(self._shown(time), source)
        # Far pixels next to a hole have some foreground colour, and would leave a ghost outline.
        index = flat_indices(grow(~covered, 1))
        is_near = self._scenery.is_front(source.flatten(1).index_select(1, index))
        if len(index := index[~(is_near & covered.take(index))]):
            found = self._hole_sources(index, source, covered, time)
            hidden = remap(self._behind(time), found)
            # Even a real pixel counts as invented when it fills a disocclusion.
            hidden[:, 3] += self._surface.grown(-2).contains(found + self._rect.corner(found))
            rgba.view(-1, 4).index_copy_(0, index, hidden)
        return rgba, None if raster.inverse_depth is None else raster.inverse_depth * covered

    def _hole_sources(self, index: Tensor, source: Tensor, covered: Tensor, time: float) -> Tensor:
        """The sources `[2,N]` of holes at flat indices, extrapolated from the far surface."""
        cells = (..., slice(None, None, CELL), slice(None, None, CELL))
        far = covered[cells] & ~self._scenery.is_front(source[cells])
        # A smooth fill would flatten a zoom or a roll, so only the residual motion is filled.
        backward = self._motion.backward(time)
        overall = dehomogenised(apply_affine(backward, self._window.grid(step=CELL)))
        overall -= self._rect.corner(overall)
        spare = 0, overall.shape[2] - far.shape[1], 0, overall.shape[1] - far.shape[0]
        rest = functional.pad(source[cells], spare).sub_(overall)
        overall += fill_smoothly(rest, functional.pad(far, spare), relaxations=1)
        pixels = self._pixels.flatten(1).index_select(1, index)
        return sample(overall, pixels.sub_(self._window.corner(pixels)).div_(CELL))


def _padded_to(window: Rect, raster: Raster | PlanarRaster | None) -> Raster:
    """A raster padded to the whole window. None gives a raster that covers nothing."""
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
