"""Backward maps: for each pixel of a part of the frame, the place in the scene that it shows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from torch import Tensor

from ..motion.rect import Rect
from ..motion.sampling import HORIZON, dehomogenised, remap
from ..motion.texture import Texture

STRIP_PIXELS = 80_000  # A strip's working arrays stay in the processor's cache.

CPU = torch.device("cpu")

Shift = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Raster:
    """A backward map that is given pixel by pixel.

    Attributes:
        source: `[2,h,w]`, the (x, y) in the scene that each pixel of `rect` shows.
        covered: `[h,w]` bool, where `source` is valid. None means everywhere.
        inverse_depth: `[h,w]`, if it was asked for.
    """

    rect: Rect
    source: Tensor
    covered: Tensor | None = None
    inverse_depth: Tensor | None = None

    def dense(self) -> "Raster":
        return self

    def minification(self) -> float:
        """Scene pixels per frame pixel, measured at the raster's centre."""
        row, column = (side // 2 for side in self.source.shape[1:])
        pair = row, slice(column, column + 2)
        if self.covered is not None and not self.covered[pair].all():
            return 1.0
        x, y = self.source[(..., *pair)].tolist()
        return math.hypot(x[-1] - x[0], y[-1] - y[0])

    def strips(self) -> Iterator["Raster"]:
        """Bands of rows that hold all that is covered."""
        for rect in _bands(self.rect):
            covered = self.covered
            if covered is not None:
                rect = rect.around_mask(rect.cut(covered, self.rect))
                covered = rect.cut(covered, self.rect)
            if not rect.is_empty:
                yield Raster(rect, rect.cut(self.source, self.rect), covered)

    def read(self, texture: Texture, shift: Shift = (0, 0)) -> Tensor:
        """The texture sampled through this map, `[h,w,4]`. Uncovered pixels read its corner."""
        origin = self.source.new_tensor(np.subtract(texture.rect[:2], shift))
        at = self.source - origin[:, None, None]
        return remap(texture.rgba, at if self.covered is None else at.mul_(self.covered))


@dataclass(frozen=True, eq=False)
class PlanarRaster:
    """A backward map that is a homography, and so needs no memory for its pixels.

    Attributes:
        matrix: `[3,3]`, from the frame's pixels to the scene.
        outline: `[K,2]` float32, a convex polygon in the frame round all that there is to draw.
    """

    rect: Rect
    matrix: np.ndarray
    outline: np.ndarray | None = None

    def dense(self) -> Raster:
        rays = self.rect.affine(torch.from_numpy(self.matrix), CPU)
        return Raster(self.rect, dehomogenised(rays))

    def minification(self) -> float:
        """Scene pixels per frame pixel, measured at the raster's centre."""
        x, y = sum(self.rect[::2]) // 2, sum(self.rect[1::2]) // 2
        rays = self.matrix @ [[x, x + 1], [y, y], [1, 1]]
        return math.dist(*(rays[:2] / np.maximum(rays[2], HORIZON)).T)

    def strips(self) -> Iterator["PlanarRaster"]:
        """Bands of rows that hold all within the outline."""
        for rect in _bands(self.rect):
            if self.outline is not None and rect != self.rect:
                rect &= _columns_within(self.outline, rect)
            if not rect.is_empty:
                yield replace(self, rect=rect)

    def read(self, texture: Texture, shift: Shift = (0, 0)) -> Tensor:
        """The texture sampled through this map, `[h,w,4]`, with its edges replicated."""
        left, top, right, bottom = self.rect
        corners = [[left, left, right, right], [top, bottom, top, bottom], [1] * 4]
        if (self.matrix[2] @ corners).min() < HORIZON:
            return self.dense().read(texture, shift)
        x, y = np.subtract(shift, texture.rect[:2])
        matrix = _translation(x, y) @ self.matrix @ _translation(left, top)
        flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        pixels = texture.rgba.numpy()
        return torch.from_numpy(
            cv2.warpPerspective(pixels, matrix, self.rect.size, None, flags, border)
        )


def _translation(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def _bands(rect: Rect) -> Iterator[Rect]:
    height = math.ceil(rect.size.height / math.ceil(rect.size.pixels / STRIP_PIXELS))
    for top in range(rect.top, rect.bottom, height):
        yield Rect(rect.left, top, rect.right, min(top + height, rect.bottom))


def _columns_within(polygon: np.ndarray, band: Rect) -> Rect:
    """A band of rows, as wide as a polygon `[K,2]` is there."""
    (x, y), (run, rise) = polygon.T, (np.roll(polygon, 1, 0) - polygon).T
    rows = np.array([[band.top - 1], [band.bottom]])
    along = (rows - y) / np.where(rise == 0, 1e-9, rise)
    crossings = (x + along * run)[(along >= 0) & (along <= 1)]
    ends = [*crossings.tolist(), *x[(y >= rows[0]) & (y <= rows[1])].tolist()]
    left, right = (math.floor(min(ends)) - 1, math.ceil(max(ends)) + 2) if ends else (0, 0)
    return Rect(left, band.top, right, band.bottom)
