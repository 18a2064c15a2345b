"""Backward maps for a background that only the camera moves."""

import math

import cv2
import torch
from torch import Tensor

from ..motion.projection import NEAR_LIMIT, Projection
from ..motion.rect import Rect
from ..motion.sampling import dehomogenised
from ..motion.warp import apply_affine
from .raster import CPU, Raster
from .splat import z_buffer

WIDEST_CRACK = 32  # Pixels.
STRETCH = 1.25  # How much more a slanted surface may be magnified than one that faces the camera.


class DepthWarp:
    """Depth-image-based rendering, after Mori et al. (2009).

    Depth alone is splatted forward and its cracks are closed. Every pixel is then unprojected at
    that depth, which gives its exact place in the picture.
    """

    def __init__(self, camera: Projection, inverse_depth: Tensor, rect: Rect, window: Rect):
        """`inverse_depth` `[h,w]` fills `rect`."""
        self._camera, self._rect, self._window = camera, rect, window
        self._inverse_depth = inverse_depth.contiguous()
        self._probes = (
            torch.cat([rect.grid(), inverse_depth[None]])[:, ::16, ::16].flatten(1).numpy()
        )

    def raster(self, time: float) -> Raster:
        matrix = self._camera.matrix(time)
        crack = min(max(2, math.ceil(STRETCH * self.magnification(time))), WIDEST_CRACK)
        nearness = _cracks_closed(self._splat(matrix), crack)[1:-1, 1:-1]
        source = _transformed(matrix.inverse()[:3], self._window, nearness)
        return Raster(self._window, dehomogenised(source), nearness.bool(), nearness)

    def unprojected(self, pixels: Tensor, inverse_depth: Tensor, time: float) -> Tensor:
        """The source `[2,N]` of a frame's pixels `[2,N]`, if they show that inverse depth `[N]`."""
        back = self._camera.matrix(time).inverse()[:3].float()
        return dehomogenised(apply_affine(back[:, :3], pixels).addr_(back[:, 3], inverse_depth))

    def _splat(self, matrix: Tensor) -> Tensor:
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
        return nearness

    def magnification(self, time: float) -> float:
        """How far apart neighbours land, where what is in view is magnified most."""
        matrix, (left, top, right, bottom) = self._camera.matrix(time).numpy(), self._window
        x, y, approach = matrix[:3, [0, 1, 3]] @ self._probes + matrix[:3, 2:3]
        in_view = (x > left * approach) & (x < right * approach) & (approach > NEAR_LIMIT)
        in_view &= (y > top * approach) & (y < bottom * approach)
        nearer = 1 / approach[in_view].min(initial=math.inf)
        zoom = math.sqrt((matrix[:2, :2] ** 2).sum() / 2)
        return zoom * nearer


def _transformed(matrix: Tensor, rect: Rect, inverse_depth: Tensor) -> Tensor:
    """`[3,h,w]`: a matrix `[3,4]` times (x, y, 1, w) at each pixel of `rect`."""
    planes = rect.affine(matrix[:, :3], CPU)
    for plane, parallax in zip(planes, matrix[:, 3].tolist(), strict=True):
        plane.add_(inverse_depth, alpha=parallax)
    return planes


def _cracks_closed(plane: Tensor, width: int) -> Tensor:
    """`[H,W]` with dips narrower than `width` closed, and ragged edges evened by a median."""
    square = cv2.getStructuringElement(cv2.MORPH_RECT, (width | 1,) * 2)
    closed = cv2.morphologyEx(plane.numpy(), cv2.MORPH_CLOSE, square)
    return torch.from_numpy(cv2.medianBlur(closed, 3) * (closed > 0))
