"""Rasterise a layer's warp: for each pixel of a frame, where it lies in the layer's texture."""

import math
from dataclasses import replace
from functools import cache, cached_property, partial

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..motion.layer import Layer
from ..motion.masks import flat_indices, grow
from ..motion.rect import Rect
from ..motion.sampling import sample
from ..motion.size import Size
from .raster import PlanarRaster, Raster
from .splat import invert

STEPS = (10, 4, 2)  # Pixels between the nodes of the coarse meshes, which are tried in turn.
COARSE_MESH_MIN_SIDE = 120  # Pixels. Below this, the coarser mesh would be mostly skirt.
MESH_MIN_PIXELS = 16_000  # For a smaller box, drawing pixel by pixel is about as fast.
SKIRT = 3  # Nodes beyond what is drawn, so that its outline never falls in a cell with a gap.
FIT_PIXELS = 0.05  # A warp this close to a homography is inverted as one.
MAX_MINIFICATION = 4  # `FIT_PIXELS` is in frame pixels, each worth at most this many texels.
MAX_SECOND_DIFFERENCE = 6.0  # Pixels. The interpolation error is at most an eighth of this.
MAX_COORD = 1e5


class _MeshGrid:
    """A layer's forward map at `nodes` `[2,h,w]`, which lie `step` pixels apart.

    Attributes:
        drawn: `[h,w]` bool, the nodes beside visible texture.
        rest: `[2,N]`, the drawn nodes.
        depth_bias: `[h,w]`, a factor on depth that puts the skirt behind the texture, and culls the
            nodes beyond the skirt.
    """

    def __init__(self, layer: Layer, rect: Rect, support: Tensor, step: int):
        outer = rect.grown((SKIRT + 1) * step if step > 1 else 2)
        self.step, self.nodes = step, outer.grid(step=step)
        padded = Rect.of(Size(*(step * side for side in self.nodes.shape[:0:-1])), *outer[:2])
        self.drawn = grow(padded.cut(support, rect), step)[::step, ::step].contiguous()
        skirt = grow(self.drawn, SKIRT)
        self.depth_bias = torch.where(self.drawn, 1.0, torch.where(skirt, 4.0, torch.inf))
        # The warp is evaluated at the drawn nodes, and then at the skirt and its neighbours.
        drawn = flat_indices(self.drawn)
        self._index = torch.cat([drawn, flat_indices(grow(skirt, 1) & ~self.drawn)])
        points = self.nodes.flatten(1).index_select(1, self._index)
        self.rest = points[:, : len(drawn)].numpy()
        self.trajectory = layer.place(layer.lift(points))

    def on_grid(self, moved: Tensor) -> Tensor:
        """A value of `trajectory` as `[3,h,w]`. The nodes that it leaves out stay at rest."""
        planes = torch.cat([self.nodes, torch.ones_like(self.nodes[:1])])
        planes.flatten(1).scatter_(1, self._index.expand(3, -1), moved)
        return planes

    @cached_property
    def corners(self) -> np.ndarray:
        """Indices `[4]` into `rest` of its outermost nodes along the diagonals."""
        return (np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) @ self.rest).argmax(1)

    @cached_property
    def hull(self) -> np.ndarray:
        """Indices into `rest` of its convex hull."""
        return cv2.convexHull(self.rest.T.copy(), returnPoints=False).ravel()


class Mesh:
    """Draws the pixels in `support` `[h,w]`, which fills `rect`, by the cheapest exact means.

    A flat, rigid warp is inverted directly, and a smooth one on a coarse grid. One that folds or
    tears goes through the z-buffer pixel by pixel.
    """

    def __init__(self, layer: Layer, rect: Rect, support: Tensor):
        box = rect.around_mask(support).grown(1) & rect
        self._grid = cache(partial(_MeshGrid, layer, box, box.cut(support, rect)))
        steps = STEPS if min(box.size) > COARSE_MESH_MIN_SIDE else STEPS[1:]
        self._coarsest = self._grid(steps[0])
        self._steps = steps if box.size.pixels > MESH_MIN_PIXELS else ()

    def raster(
        self, time: float, window: Rect, with_depth: bool = False
    ) -> Raster | PlanarRaster | None:
        """None if nothing of it is in the window."""
        coarsest = self._coarsest
        moved = coarsest.trajectory(time)
        # On so few points, NumPy's calls cost a fraction of PyTorch's.
        landed = moved.numpy()[:, : coarsest.rest.shape[1]]
        seen = landed[2] > 0
        if not (all_seen := seen.all()):
            landed = landed[:, seen]
        if not landed.size:
            return None
        ends = np.stack([landed.min(1), landed.max(1)], 1).clip(-MAX_COORD, MAX_COORD)
        rect = Rect.around(torch.from_numpy(ends)).grown(1) & window
        if rect.is_empty:
            return None

        def forward(step: int) -> tuple[_MeshGrid, Tensor]:
            grid = self._grid(step)
            return grid, grid.on_grid(moved if grid is coarsest else grid.trajectory(time))

        if all_seen and (planar := _fit_homography(coarsest, landed[:2], rect)):
            return _with_depth(planar, *forward(coarsest.step)) if with_depth else planar
        # At a crease, the second difference scales about as sqrt(step), so steps that are bound to
        # fail can be skipped.
        crease = 0.0
        for step in self._steps:
            if crease * math.sqrt(step) <= MAX_SECOND_DIFFERENCE:
                grid, planes = forward(step)
                source, covered, drawn = _inverted(grid, planes, rect)
                source.masked_fill_(~covered, -MAX_COORD)
                if (bend := _max_second_difference(source, drawn)) <= MAX_SECOND_DIFFERENCE:
                    found = _interpolated(source, drawn, step, rect)
                    break
                crease = bend / math.sqrt(step)
        else:
            grid, planes = forward(1)
            found = Raster(rect, *_inverted(grid, planes, rect)[:2])
        return _with_depth(found, grid, planes) if with_depth else found


def _with_depth(raster: Raster | PlanarRaster, grid: _MeshGrid, moved: Tensor) -> Raster:
    dense = raster.dense()
    at = (dense.source - grid.nodes[:, :1, :1]) / grid.step
    return replace(dense, inverse_depth=sample(moved[2:], at)[0])


def _fit_homography(grid: _MeshGrid, landed: np.ndarray, rect: Rect) -> PlanarRaster | None:
    """The backward map as a homography, if one takes all of `landed` `[2,N]` back to rest."""
    rest, corners, outline = grid.rest, grid.corners, landed.T[grid.hull]
    if np.array_equal(rest, landed):
        return PlanarRaster(rect, np.eye(3), outline)
    back = cv2.getPerspectiveTransform(landed.T[corners], rest.T[corners])
    mapped = back[:, :2] @ landed + back[:, 2:]
    if not (mapped[2] * mapped[2, 0]).min() > 0:  # It crosses the horizon, or has collapsed.
        return None
    found = PlanarRaster(rect, back / mapped[2].mean(), outline)
    error = abs(mapped[:2] / mapped[2] - rest).max()
    return found if error < FIT_PIXELS * min(found.minification(), MAX_MINIFICATION) else None


def _inverted(grid: _MeshGrid, moved: Tensor, rect: Rect) -> tuple[Tensor, Tensor, Tensor]:
    """At every `step`th pixel of `rect`: the source, whether there is one, and if it is drawn."""
    nodes, step = grid.nodes, grid.step
    origin, travel = nodes[:, :1, :1], moved[:2] - nodes
    # Where a flat thing folds over itself, the part that has moved farther is in front.
    nearness = travel.abs().sum(0).clamp_(max=1e3).mul_(1e-6).add_(1).mul_(moved[2])
    depth = grid.depth_bias / nearness
    size = Size(*((side - 1) // step + 1 + (step > 1) for side in rect.size))
    inverse = invert(travel.add_(origin - rect.corner(origin)).div_(step), depth, size)
    drawn = grid.drawn.flatten().index_select(0, inverse.index.flatten()).view(size.shape)
    return inverse.source.mul_(step).add_(origin), inverse.covered, drawn & inverse.covered


def _max_second_difference(source: Tensor, drawn: Tensor) -> float:
    """The largest second difference of a backward map `[2,h,w]` at a node that is drawn, along
    rows, columns and both diagonals. It is huge where the map is torn."""
    if min(drawn.shape) < 3:
        return math.inf
    padded = functional.pad(source, (1, 1, 1, 1), value=torch.nan)
    height, width = drawn.shape
    bend = torch.stack(
        [
            padded[:, 1 + y : 1 + y + height, 1 + x : 1 + x + width]
            + padded[:, 1 - y : 1 - y + height, 1 - x : 1 - x + width]
            for x, y in ((1, 0), (0, 1), (1, 1), (1, -1))
        ]
    )
    return float(bend.sub_(source, alpha=2).nan_to_num_().abs_().mul_(drawn).max())


def _interpolated(source: Tensor, drawn: Tensor, step: int, rect: Rect) -> Raster:
    """From a backward map at every `step`th pixel of `rect`, to all of them."""
    shares = torch.arange(step) / step
    cells = drawn[1:] | drawn[:-1]
    cells = (cells[:, 1:] | cells[:, :-1]).repeat_interleave(step, 1).repeat_interleave(step, 0)
    source = torch.addcmul(source[..., :-1, None], source.diff(dim=2)[..., None], shares).flatten(2)
    source = torch.addcmul(source[:, :-1, None], source.diff(dim=1)[:, :, None], shares[:, None])
    part = (..., slice(rect.size.height), slice(rect.size.width))
    return Raster(rect, source.flatten(1, 2)[part], cells[part])
