"""Reprojection of a background with depth into a translating camera."""

import math
from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor

from ..motion.depth import EDGE_STEP
from ..motion.flow import Flow
from ..motion.projection import NEAR_LIMIT
from ..motion.rect import Rect
from ..motion.sampling import dehomogenised, remap
from ..motion.scenery import Scenery
from ..motion.warp import apply_affine
from .raster import CPU
from .splat import z_buffer

CELL = 8  # Pixels. Occluded surfaces move smoothly, so they are estimated on cells of this size.
MAX_CRACK = 32  # Pixels.
MAX_SLIT = 0.015  # The widest hole that counts as a slit, in long sides.
# How much more a slanted surface may be magnified than one that faces the camera.
SLANT_FACTOR = 1.25
# The rim's transparency is multiplied by minus this and added to the texture's last channel, which
# saves a second lookup. The channel's own values, 0 to 1, are negligible at that scale.
TRANSPARENCY_SCALE = 1024.0
CLEAR_PIXEL = np.array([0, 0, 0, -TRANSPARENCY_SCALE], np.float32).view(np.complex128)

Animated = Callable[[float], Tensor]


class DepthWarp:
    """Depth-image-based rendering, after Mori et al. (2009).

    Depth alone is splatted forward and its cracks are closed. Every pixel is then unprojected at
    that depth, which gives its exact place in the picture. The rim and the holes are unprojected
    again, at the depth of what lies behind them.
    """

    def __init__(self, scenery: Scenery, flow: Flow, shown: Animated, behind: Animated):
        """`shown` and `behind` are the scenery's textures at each time."""
        layer = flow.scene.background
        assert layer.inverse_depth is not None
        self._camera, self._window, self._scenery = layer.camera, flow.window.rect, scenery
        self._rect = scenery.shown.rect
        # The axis along which `back_atlas` is tiled.
        self._tile_axis = int(np.argmin(self._rect.size))
        # Past the picture's edge, depth is replicated.
        depth = self._rect.cut(layer.inverse_depth, layer.region.rect, replicate=True)
        rim = scenery.rim
        depth, under = (rim.inverse_depth, rim.under.rgba) if rim else (depth, torch.zeros(1, 1, 4))

        def front_layer(time: float) -> Tensor:
            """The background without its rim's far colour, and with the packed transparency."""
            rgba = torch.addcmul(shown(time), under, under[..., 3:], value=-1)
            rgba[..., 3] = scenery.shown.rgba[..., 3] - TRANSPARENCY_SCALE * under[..., 3]
            return rgba

        def back_atlas(time: float) -> Tensor:
            """An atlas of the occluded scenery, marked as invented, and the rim's far colours."""
            both = torch.cat([hidden := behind(time), under.expand_as(hidden)], 1 - self._tile_axis)
            for half, invented in zip(both.chunk(2, 1 - self._tile_axis), (1, 0), strict=True):
                half[..., 3] = invented
            return both

        self._shown, self._behind = (
            each if layer.currents else _constant(each(0.0)) for each in (front_layer, back_atlas)
        )
        self._inverse_depth = depth.contiguous()
        self._slit = round(MAX_SLIT * max(flow.scene.size)) | 1
        self._probes = torch.cat([self._rect.grid(), depth[None]])[:, ::16, ::16].flatten(1).numpy()

    def draw(self, time: float, with_depth: bool) -> tuple[Tensor, Tensor | None]:
        """The window's colours `[H,W,4]`, and its inverse depth `[H,W]`."""
        matrix = self._camera.matrix(time)
        magnified = min(max(self._magnification(matrix.numpy()), 1), MAX_CRACK / SLANT_FACTOR)
        nearness = _cracks_closed(self._splat(matrix), math.ceil(SLANT_FACTOR * magnified))
        back = matrix.inverse()[:3].float()
        back[:2] -= self._rect.corner(back) * back[2]
        source = dehomogenised(_transformed(back, self._window, torch.from_numpy(nearness)))
        rgba = remap(self._shown(time), source)

        index = np.flatnonzero((nearness == 0) | (rgba.numpy()[..., 3] < 0))  # Holes and the rim.
        own, (hidden, is_within) = nearness.take(index), self._depth_behind(nearness, source, index)
        far = self._depth_past_rim(nearness, index, is_within, magnified)
        is_hidden = far == 0
        far = np.where(is_hidden, hidden, far)
        # NumPy gathers and scatters RGBA several times as fast when a pixel is one complex128.
        pixels = rgba.numpy().view(np.complex128).reshape(-1)
        # A far pixel next to a hole samples some foreground colour, so it is replaced too.
        pixels[index[(own == 0) | is_hidden & (own <= (1 + EDGE_STEP) * hidden)]] = CLEAR_PIXEL
        if with_depth:  # The mostly transparent part of the rim must not occlude layers.
            is_clear = rgba.numpy().take(4 * index + 3) < -TRANSPARENCY_SCALE / 2
            nearness.put(index[is_clear], far[is_clear])

        found = self._unprojected(back, index, far)
        side = min(self._rect.size)
        found[self._tile_axis].clamp_(0, side - 1).add_(torch.from_numpy(~is_hidden), alpha=side)
        _composite_under(pixels, index, remap(self._behind(time), found))
        return rgba, torch.from_numpy(nearness) if with_depth else None

    def _splat(self, matrix: Tensor) -> np.ndarray:
        """The largest inverse depth at each pixel of the window, within an empty border."""
        frame = self._window.grown(1)
        onto = matrix[:3].clone()  # Half a pixel further, so that truncation rounds.
        onto[:2] += (0.5 - frame.corner(onto)) * onto[2]
        x, y, approach = _transformed(onto, self._rect, self._inverse_depth)
        scale = torch.threshold_(approach, NEAR_LIMIT, torch.inf).reciprocal_()
        width, height = frame.size
        slots = x.mul_(scale).clamp_(0, width - 1).int()
        slots.add_(y.mul_(scale).clamp_(0, height - 1).int(), alpha=width)
        keys = scale.mul_(self._inverse_depth).flatten()
        nearness = z_buffer(slots.flatten().long(), keys, frame.size.pixels).view(height, width)
        nearness[:: height - 1], nearness[:, :: width - 1] = 0, 0
        return nearness.numpy()

    def _magnification(self, matrix: np.ndarray) -> float:
        """The largest magnification of any surface in view, in frame pixels per picture pixel."""
        left, top, right, bottom = self._window
        x, y, approach = matrix[:3, [0, 1, 3]] @ self._probes + matrix[:3, 2:3]
        in_view = (x > left * approach) & (x < right * approach) & (approach > NEAR_LIMIT)
        in_view &= (y > top * approach) & (y < bottom * approach)
        zoom = math.sqrt((matrix[:2, :2] ** 2).sum() / 2)
        return zoom / approach[in_view].min(initial=math.inf)

    def _depth_behind(
        self, nearness: np.ndarray, source: Tensor, index: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The inverse depth `[N]` behind the foreground at flat indices, filled from far pixels.

        Also returns whether each is more than a slit's width from any far pixel, `[N]` bool.
        """
        cells = (..., slice(CELL // 2, None, CELL), slice(CELL // 2, None, CELL))
        depth = nearness[cells]
        weight = ((depth > 0) & ~self._scenery.is_front(source[cells]).numpy()).astype(np.float32)
        # Local, wide and global means. A wider one matters only where the narrower are empty.
        sums, side = cv2.merge([depth * weight, weight]), 2 * math.ceil(self._slit / CELL) + 1
        close, wide = (cv2.blur(sums, (each, each)) for each in (side, 5 * side))
        total = close + wide / 30 + np.array(cv2.mean(sums)[:2], np.float32) / 1000
        hidden, support = (
            cv2.resize(plane, self._window.size).take(index)
            for plane in (total[..., 0] / (total[..., 1] + 1e-12), close[..., 1])
        )
        return hidden, support < 1e-6

    def _depth_past_rim(
        self, nearness: np.ndarray, index: np.ndarray, is_within: np.ndarray, magnified: float
    ) -> np.ndarray:
        """`[N]`, at flat indices: the inverse depth just past the rim, or 0 if a hole is there.

        A slit inside a foreground object (`is_within`) takes that object's depth.
        """
        if not (rim := self._scenery.rim):
            return np.zeros(len(index), np.float32)
        reach = 2 * math.ceil((rim.width + 1) * magnified + 0.5)
        far = cv2.erode(nearness, _square(reach + 1)).take(index)
        if (slits := is_within & (far == 0)).any():
            bridged = cv2.dilate(nearness, _square(self._slit))
            far[slits] = cv2.erode(bridged, _square(self._slit + reach)).take(index[slits])
        return far

    def _unprojected(self, back: Tensor, index: np.ndarray, inverse_depth: np.ndarray) -> Tensor:
        """The sources `[2,N]` of the window's pixels at flat indices, if they lie at that depth."""
        width = self._window.size.width
        rows = index // width
        pixels = torch.from_numpy(np.array([index - rows * width, rows], np.float32))
        rays = apply_affine(back[:, :3], pixels.add_(self._window.corner(pixels)))
        return dehomogenised(rays.addr_(back[:, 3], torch.from_numpy(inverse_depth)))


def _constant(texture: Tensor) -> Animated:
    return lambda time: texture


def _composite_under(pixels: np.ndarray, index: np.ndarray, behind: Tensor) -> None:
    """Add colours `[N,4]` to the pixels at flat indices, by those pixels' packed transparency."""
    front = torch.from_numpy(pixels.take(index).view(np.float32)).view(-1, 4)
    transparency = torch.outer(front[:, 3], torch.full((4,), -1 / TRANSPARENCY_SCALE))
    front[:, 3] = 0
    pixels[index] = (
        front.addcmul_(behind, transparency).clamp_(0, 1).numpy().view(pixels.dtype)[:, 0]
    )


def _transformed(matrix: Tensor, rect: Rect, inverse_depth: Tensor) -> Tensor:
    """`[3,h,w]`: a matrix `[3,4]` times (x, y, 1, w) at each pixel of `rect`."""
    planes = rect.affine(matrix[:, :3], CPU)
    for plane, parallax in zip(planes, matrix[:, 3].tolist(), strict=True):
        plane.add_(inverse_depth, alpha=parallax)
    return planes


def _cracks_closed(splat: np.ndarray, width: int) -> np.ndarray:
    """The splat without its border, after a morphological closing of cracks up to `width`.

    A gap between two surfaces stays open however narrow it is, because it is a disocclusion.
    """
    nearest = cv2.dilate(splat, _square(width | 1))
    closed = cv2.erode(nearest, _square(width | 1))
    between = (splat == 0) & (cv2.scaleAdd(nearest, EDGE_STEP - 1, closed) < 0)
    cv2.copyTo(splat, between.view(np.uint8), closed)
    return closed[1:-1, 1:-1].copy()


def _square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)
