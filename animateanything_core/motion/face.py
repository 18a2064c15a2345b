"""Where a face is: as a box, and as the landmarks of MediaPipe's face mesh."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from .size import Size

LANDMARKS = 468  # The mesh without its irises.
NOSE, FOREHEAD, CHIN = 4, 10, 152
# Each upper lid and the lower one under it, from the outer corner of the eye to the inner.
EYELIDS = (
    ([246, 161, 160, 159, 158, 157, 173], [7, 163, 144, 145, 153, 154, 155]),
    ([466, 388, 387, 386, 385, 384, 398], [249, 390, 373, 374, 380, 381, 382]),
)
EYE_CORNERS = (33, 133), (263, 362)  # The outer, then the inner.
# The lips' inner edges, from one corner to the other.
UPPER_LIP = [78, 191, 80, 81, 82, 13, 312, 311, 310, 415, 308]
LOWER_LIP = [78, 95, 88, 178, 87, 14, 317, 402, 318, 324, 308]
BOX_WIDTH = 1.2  # A detector's square box is this much wider than the mesh.


class Face(NamedTuple):
    """The box from brow to chin: its centre, and its sides, as fractions of the picture."""

    centre: tuple[float, float]
    sides: tuple[float, float]

    def contains(self, point: tuple[float, float], scale: float = 1.0) -> bool:
        """Whether a point is in the box, enlarged by `scale`."""
        return all(abs(point[i] - self.centre[i]) <= scale * self.sides[i] / 2 for i in (0, 1))


@dataclass(frozen=True)
class Landmarks:
    """One face's mesh, as fractions of the picture."""

    points: tuple[tuple[float, float], ...]

    @cached_property
    def box(self) -> Face:
        (left, top), (right, bottom) = (f(self.points, 0).tolist() for f in (np.min, np.max))
        centre = (left + right) / 2, (top + bottom) / 2
        return Face(centre, (BOX_WIDTH * (right - left), bottom - top))

    def pixels(self, size: Size) -> np.ndarray:
        """`[L]`, x + iy on a picture of `size`."""
        return (np.multiply(self.points, size) - 0.5) @ [1, 1j]

    def outline(self, size: Size) -> Tensor:
        """`[H,W]` bool, the face on a picture of `size`."""
        return face_region(self.pixels(size), size)


def face_region(mesh: np.ndarray, size: Size) -> Tensor:
    """`[H,W]` bool, the convex hull of landmarks `[L]`, which are x + iy in pixels."""
    hull = cv2.convexHull(np.c_[mesh.real, mesh.imag].round().astype("i4"))
    return torch.from_numpy(cv2.fillConvexPoly(np.zeros(size.shape, "u1"), hull, (1,)).view(bool))
