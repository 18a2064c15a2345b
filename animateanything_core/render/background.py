"""The background in each frame, with what lies behind its near parts and beyond its edges.

Those are painted once and then carried along with the scene, so an uncovered area shows the same
content in every frame.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from ..decompose.inpaint import extend
from ..motion.fill import fill_smoothly
from ..motion.flow import Flow
from ..motion.layer import Layer
from ..motion.masks import flat_indices, grow, nearest_in
from ..motion.rect import Rect
from ..motion.sampling import TEAR_PIXELS, remap, sample
from ..motion.texture import Texture, sampled_times
from ..motion.warp import STILL, apply_affine, fit_affine
from .currents import flowing
from .mesh import Mesh
from .raster import PlanarRaster, Raster, dehomogenised
from .reproject import DepthWarp, plane_homography
from .splat import limited_slope

FRAMES_SEARCHED = 3
SLIGHT_TEAR = 0.2  # As a share of the wide ones.
CELL = 8  # The hidden scene's motion is smooth, so it is worked out once per this many pixels.
EDGE_OPACITY = 0.7
MAX_MARGIN = 0.5  # The picture is continued this share of its side past an edge.


@dataclass(frozen=True, eq=False)
class Canvas:
    """A frame that is being drawn.

    Attributes:
        rgba: `[H,W,4]`. The last channel is 1 where the colour is invented.
        inverse_depth: `[H,W]`, the background's, if it was asked for.
    """

    rgba: Tensor
    inverse_depth: Tensor | None


class BackgroundMotion:
    """The background's overall motion, which says what lies where no pixel of it lands."""

    def __init__(self, flow: Flow):
        self._flow, self._layer = flow, flow.scene.background
        self._probes = self._layer.lift(self._layer.region.points(400))
        self._trajectory = self._layer.warp.track(self._probes)
        levels = self._probes[2].quantile(torch.tensor([0.0, 0.3, 1.0])).tolist()
        self._farthest, self._typical, self._nearest = levels

    def backward(self, time: float, inverse_depth: float | None = None) -> Tensor:
        """The homography `[3,3]` from a frame to the picture, through the camera and the warp."""
        level = self._typical if inverse_depth is None else inverse_depth
        homography = plane_homography(self._layer.camera.matrix(time), level)
        if self._layer.warp is not STILL:
            moved = self._trajectory(time)
            if (seen := moved[2] > 0).any():
                homography[:2] = fit_affine(moved[:, seen], self._probes[:, seen]) @ homography
        return homography

    def reach(self, picture: Rect) -> Rect:
        """The part of the scene that ever comes into view, as far as the picture is continued."""
        window = self._flow.window.rect
        if not self._flow.scene_moves():
            return window
        corners = torch.cartesian_prod(*torch.tensor(window).view(2, 2).T).T.float()
        sources = [
            dehomogenised(apply_affine(self.backward(time, level), corners))
            for time in sampled_times(self._flow, 13)
            for level in {self._farthest, self._nearest}
        ]
        slack = 2 if self._layer.warp is STILL else max(window.size) // 16
        x, y = (round(MAX_MARGIN * side) for side in picture.size)
        most = Rect(picture.left - x, picture.top - y, picture.right + x, picture.bottom + y)
        return (Rect.around(torch.cat(sources, 1).clamp(-1e5, 1e5)).grown(slack) | window) & most


class Background:
    """Draws the background of a flow. `plate` is the picture with its layers taken out."""

    def __init__(self, plate: Texture, picture: Rect, flow: Flow, device: torch.device):
        self._layer, self._window = flow.scene.background, flow.window.rect
        self._motion = BackgroundMotion(flow)
        self._rect = rect = self._motion.reach(picture)
        self._surface = surface = rect & self._layer.region.rect
        self._device, self._cells = device, self._window.grid(device, CELL)

        self._rasterise: Mesh | DepthWarp | None = None
        if self._layer.warp is not STILL:
            everywhere = torch.ones(surface.size.shape, dtype=torch.bool, device=device)
            self._rasterise = Mesh(self._layer, surface, everywhere)
        elif self._layer.inverse_depth is not None and any(map(self._travels, flow.times)):
            self._rasterise = DepthWarp(self._layer, surface, self._window, device)
        front = torch.zeros(rect.size.shape, dtype=torch.bool)
        if self._rasterise:
            front = rect.cut(_near_side_of_tears(flow, surface), surface)

        known = rect.cut(torch.ones(plate.rect.size.shape, dtype=torch.bool), plate.rect)
        shown = rect.cut(plate.rgba.permute(2, 0, 1), plate.rect)
        if not (kept := known & ~grow(front, 1)).any():
            front, kept = torch.zeros_like(front), known
        behind = shown
        if not kept.all():
            behind = torch.cat([extend(shown[:3], kept), shown[3:].masked_fill(~kept, 1)])

        def animated(planes: Tensor) -> Callable[[float], Tensor]:
            rgba = Texture.of(planes, rect).rgba.to(device)
            return flowing(self._layer.currents, rgba, rect, max(picture.size), True)

        self._shown = self._behind = animated(behind)
        if front.any():
            self._shown = animated(torch.where(known, shown, behind))
        self._front = front.flatten().to(device)

    @cached_property
    def _pixels(self) -> Tensor:
        return self._window.grid(self._device)

    def _travels(self, time: float) -> bool:
        return bool(self._layer.camera.matrix(time)[:3, 3].any())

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
                rays = window.affine(backward, self._device)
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
        return inverse.to(pixels.device).flatten()[self._layer.region.rect.flat_index(pixels)]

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
        backward = self._motion.backward(time).to(far.device)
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
    raster = raster.dense(pixels.device)
    covered, depth = raster.covered, raster.inverse_depth
    if covered is None:
        covered = torch.ones_like(raster.source[0], dtype=torch.bool)
    source, covered = (
        window.cut(each, raster.rect).contiguous() for each in (raster.source, covered)
    )
    return Raster(
        window, source, covered, None if depth is None else window.cut(depth, raster.rect)
    )


def _near_side_of_tears(flow: Flow, rect: Rect) -> Tensor:
    """Pixels `[h,w]` of the background that slide over something farther away."""
    layer, grid = flow.scene.background, rect.grid()
    trajectory = layer.place(layer.lift(grid.flatten(1)))
    near, far = torch.zeros(2, *rect.size.shape)
    times = sampled_times(flow, FRAMES_SEARCHED + 1)[1:]
    if layer.warp is STILL:  # A camera's tears are all widest where it is farthest from home.
        times = [max(flow.times, key=lambda time: _parallax(layer, time, rect))]
    for time in times:
        moved = trajectory(time).view(3, *near.shape)
        vectors, depth = (
            moved[:2] - grid,
            (1 / moved[2]).nan_to_num_(posinf=0),
        )  # Passed is nearest.
        _mark_tears(vectors, depth, near, far)
        _mark_tears(vectors.mT, depth.T, near.T, far.T)
    if not near.any():
        return near > 0
    # Slight tears within a near thing would pass for its background, and tint what it uncovers.
    widths = torch.maximum(near, far)
    tear, distance = nearest_in(widths > SLIGHT_TEAR * near[near > 0].quantile(0.95))
    gap = near.flatten()[tear]
    # Well past the gap's own width, so that the near side's colour cannot seep back into it.
    return (gap > far.flatten()[tear]) & (distance < 1.5 * gap + 4)


def _parallax(layer: Layer, time: float, rect: Rect) -> float:
    """How far a change of depth moves the corners of `rect`, up to a constant."""
    x, y, forward = layer.camera.matrix(time)[:3, 3].tolist()
    return max(abs(x - forward * edge) for edge in rect[::2]) + max(
        abs(y - forward * edge) for edge in rect[1::2]
    )


def _mark_tears(vectors: Tensor, depth: Tensor, near: Tensor, far: Tensor) -> None:
    """Raise `near` and `far` to the width of any tear between a pixel and the next in its row."""
    slopes = vectors.diff(dim=2)
    gap = (slopes[..., 1:-1] - limited_slope(slopes[..., :-2], slopes[..., 2:])).abs_()
    gap = torch.maximum(*gap)
    left, right = (slice(None), slice(1, -2)), (slice(None), slice(2, -1))
    gap *= gap > TEAR_PIXELS
    for one, other in ((left, right), (right, left)):
        marks = gap * (depth[one] < depth[other])
        near[one] = torch.maximum(near[one], marks)
        far[other] = torch.maximum(far[other], marks)
