"""Recognises a box or a bottle by its outline, and gives the height of its surface.

Points are complex numbers, x + iy, in pixels. Heights are toward the camera, in pixels.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d, median_filter
from torch import Tensor

from ..motion.masks import as_bytes
from ..motion.warp import apply_affine, to_complex

EDGE_TOLERANCE = 0.006  # The RMS distance of a straight edge from its line, in object widths.
MIN_CORNER_DROP = 0.025  # How far a box's near corner lies below its others, in object widths.
FAR_HALF_DEPTH = 0.75  # The apparent depth of a top face's far half, relative to its near half.
MIN_SYMMETRY = 0.85  # The share of a bottle's outline that is mirrored across its axis.


@dataclass(frozen=True, eq=False)
class Box:
    """Two upright faces that meet at a right angle, and perhaps a top. A card has one face.

    Attributes:
        planes: `[K,3]`, each face's height as factors on x, y and 1.
        height: of the near edge, over the left and right ones. It is 0 for a card.
        widths: of the left and the right face.
        tilt: how far down the picture a point goes for each pixel that it comes nearer.
        focal: the focal length in pixels that its converging edges show, or 0 if it has none.
    """

    centre: complex
    planes: Tensor
    height: float = 0.0
    widths: tuple[float, float] = (0.0, 0.0)
    tilt: float = 0.0
    focal: float = 0.0

    def heights(self, points: Tensor) -> Tensor:
        faces = apply_affine(self.planes.to(points.device), torch.view_as_real(points).T)
        return faces.amin(0).clamp(min=-self.height)


@dataclass(frozen=True, eq=False)
class Lathed:
    """A solid of revolution, which has `radii` `[R]` at `rows` along its axis.

    A point p is `(p - centre) / turn` in the frame in which that axis is upright, at x = 0.
    """

    centre: complex
    turn: complex
    rows: np.ndarray
    radii: np.ndarray

    def heights(self, points: Tensor) -> Tensor:
        """The heights at `points`: a parabola, since a circle's vertical rim would fold over."""
        local = (points - self.centre) / self.turn
        radius = torch.from_numpy(np.interp(local.imag, self.rows, self.radii)).float().clamp(min=1)
        return (radius - local.real**2 / radius).clamp(min=0)


def solid_of(shape: Tensor) -> Box | Lathed | None:
    """The simple solid that has the outline `shape` `[h,w]`, if there is one."""
    pixels = to_complex(shape.nonzero().flip(1).T.float()).numpy()
    if min(np.ptp(pixels.real), np.ptp(pixels.imag)) < 8:
        return None
    return _box(shape, pixels) or _lathed(pixels)


def _lathed(pixels: np.ndarray) -> Lathed | None:
    """The solid of revolution that covers `pixels` `[N]`, if they are solid and symmetric."""
    rows, left, right = _extents(pixels.imag, pixels.real)
    # The rows' midpoints lie on the axis. A robust fit ignores a cap or a handle.
    slope, offset = _robust_line(rows, (left + right) / 2)
    middle = float(rows.mean())
    centre, turn = complex(slope * middle + offset, middle), complex(np.exp(-1j * np.arctan(slope)))
    upright = (pixels - centre) / turn
    rows, left, right = _extents(upright.imag, upright.real)
    radii = np.minimum(-left, right).clip(min=0) + 0.5
    radii *= np.isin(rows, np.floor(upright.imag[np.abs(upright.real) < 1.5] + 0.5))
    if not MIN_SYMMETRY < 2 * radii.sum() / len(pixels) < 1 / MIN_SYMMETRY:
        return None
    # The rows of its rounded foot and top are short, but the solid is not narrower there.
    rim = min(round(0.3 * np.median(radii)), len(rows) // 4)
    rows, radii = (each[rim : len(each) - rim] for each in (rows, radii))
    radii = median_filter(radii, rim + 1, mode="nearest")
    return Lathed(centre, turn, rows, gaussian_filter1d(radii, 1 + rim / 4, mode="nearest"))


def _box(shape: Tensor, pixels: np.ndarray) -> Box | None:
    """The box or card that has straight sides, and one or two straight edges for a foot."""
    if (sides := _sides(shape)) is None:
        return None
    (top_left, foot_left), (top_right, foot_right) = sides
    centre, tolerance = complex(sides.mean()), max(0.5, EDGE_TOLERANCE * np.ptp(pixels.real))
    x, tops, feet = _extents(pixels.real, pixels.imag)
    foot, top = _Corner.of(x, feet, foot_left, foot_right), _Corner.of(x, tops, top_left, top_right)
    left, right = (foot.point - foot_left).real, (foot_right - foot.point).real
    if foot.drop < MIN_CORNER_DROP * (left + right):
        is_card = all(e.error < tolerance and abs(e.drop) < 4 * tolerance for e in (foot, top))
        return Box(centre, torch.zeros(1, 3)) if is_card else None
    if foot.error > min(2 * tolerance, foot.error_as_arc):
        return None
    # Seen from above, the near corner is a right angle on the line between the other two.
    height = float(np.sqrt(left * right))
    faces = [(*side, foot.point, height) for side in sides]
    # The top of the outline is the far corner if the top face is seen, and else the near one.
    near, far = ((top.point - top_left).real - width for width in (left, right))
    has_lid = top.error < 2 * tolerance and top.drop < -1
    if has_lid := has_lid and (abs(far) < abs(near) or abs(far) < 0.15 * (left + right)):
        faces.append((*top.ends, top.point, -FAR_HALF_DEPTH * height))
    planes = [
        np.linalg.solve([(p.real, p.imag, 1) for p in corners], (0, 0, raised))
        for *corners, raised in faces
    ]
    below, above = foot.drop / height, (-top.drop if has_lid else top.drop) / height
    focal = float(np.diff(sides).imag.mean()) / max(below - above, 1e-3)
    factors = torch.tensor(np.array(planes)).float()
    return Box(centre, factors, height, (left, right), (below + above) / 2, focal)


def _sides(shape: Tensor) -> np.ndarray | None:
    """The top and the foot of the straight left and right sides `[2,2]` of a convex shape."""
    outlines, _ = cv2.findContours(as_bytes(shape), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    outline = max(outlines, key=len)
    width = cv2.boundingRect(outline)[2]
    polygon = cv2.approxPolyDP(outline, max(1.5, 3 * EDGE_TOLERANCE * width), True)[:, 0] @ [1, 1j]
    edges = np.roll(polygon, -1) - polygon
    # The outline runs down its left side and up its right.
    rises = edges.imag * (np.abs(edges.real) < 0.6 * np.abs(edges.imag))
    left, right = rises.argmax(), rises.argmin()
    sides = np.array([[0, edges[left]], [edges[right], 0]]) + polygon[[left, right], None]
    is_long = min(rises[left], -rises[right]) > 0.2 * max(width, np.ptp(polygon.imag))
    return sides if is_long and (sides[1] - sides[0]).real.min() > 0.6 * width else None


class _Corner(NamedTuple):
    """Two lines that meet, fitted to the top or the foot of an outline.

    Attributes:
        drop: how far the `point` where they meet lies below the line between their `ends`.
        error, error_as_arc: the RMS error of that fit, and of a round rim's in its place.
    """

    point: complex
    ends: tuple[complex, complex]
    drop: float
    error: float
    error_as_arc: float

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray, left: complex, right: complex) -> "_Corner":
        """From the outline's `y` in columns `x`, between its corners `left` and `right`."""
        middle, half = (left + right).real / 2, (right - left).real / 2
        inner = np.abs(x - middle) < 0.92 * half
        x, y = (x[inner] - middle) / half, y[inner]
        fits = {at: _fit(x, y, np.abs(x - at)) for at in np.linspace(-0.85, 0.85, 69).tolist()}
        at = min(fits, key=lambda at: fits[at][0])
        error, (offset, slope, bend) = fits[at]
        as_arc = min(_fit(x, y, arc)[0] for arc in (np.sqrt(1 - x**2), x**2))
        point = complex(middle + at * half, offset + slope * at)
        first, last = (
            complex(middle + u * half, offset + slope * u + bend * abs(u - at)) for u in (-1, 1)
        )
        return cls(point, (first, last), -bend * (1 - at**2), error, as_arc)


def _extents(keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each whole number that `keys` `[N]` round to, and the least and the greatest value there."""
    order = np.argsort(rounded := np.floor(keys + 0.5))
    unique, starts = np.unique(rounded[order], return_index=True)
    return (
        unique,
        np.minimum.reduceat(values[order], starts),
        np.maximum.reduceat(values[order], starts),
    )


def _robust_line(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    from scipy.stats import siegelslopes

    step = len(x) // 200 + 1
    slope, offset = siegelslopes(y[::step], x[::step])
    return float(slope), float(offset)


def _fit(x: np.ndarray, y: np.ndarray, term: np.ndarray) -> tuple[float, list[float]]:
    """The RMS error and the coefficients of `y` as a line in `x` plus a multiple of `term`."""
    basis = np.stack([np.ones_like(x), x, term], 1)
    weights = np.linalg.lstsq(basis, y, rcond=None)[0]
    return float(np.sqrt(np.mean((basis @ weights - y) ** 2))), weights.tolist()
