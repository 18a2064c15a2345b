"""How far away each pixel of the picture is."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.ndimage import distance_transform_edt
from torch import Tensor

from ..errors import InputError

# A depth picture has no scale or offset. This puts black ten times as far away as white.
FAR_INVERSE_DEPTH = 0.1
EDGE_STEP = 0.06  # The least jump at a depth edge, as a fraction of the foreground's inverse depth.


@dataclass(frozen=True, eq=False)
class Depth:
    """A depth map of the first frame.

    Attributes:
        distance: `[H,W]` float32 along the camera's axis, positive and finite, at any resolution.
        in_camera_units: whether a camera file's positions are measured in the same unit.
    """

    distance: Tensor
    in_camera_units: bool = False

    @classmethod
    def from_inverse(cls, inverse: Tensor) -> "Depth":
        """From relative inverse depth `[H,W]` in any range: the larger, the nearer."""
        if not inverse.isfinite().all():
            raise InputError("The depth picture holds NaN or infinite values. Make it again.")
        nearness = _min_max_normalised(inverse.float())
        return cls(1 / (FAR_INVERSE_DEPTH + (1 - FAR_INVERSE_DEPTH) * nearness))

    @classmethod
    def from_distance(cls, distance: Tensor, in_camera_units: bool) -> "Depth":
        """From distances `[H,W]`, where 0 or a non-finite value means unknown."""
        distance = distance.float().cpu()
        unknown = ~(distance.isfinite() & (distance > 0))
        if unknown.all():
            raise InputError("The depth map has no positive distance. Give one that has.")
        nearest = distance_transform_edt(
            unknown.numpy(), return_distances=False, return_indices=True
        )
        return cls(distance[tuple(torch.from_numpy(nearest).long())], in_camera_units)

    @classmethod
    def flat(cls) -> "Depth":
        """A constant depth: the picture as a plane that faces the camera."""
        return cls(torch.ones(1, 1))

    def as_picture(self) -> Tensor:
        """`[H,W]` in 0..1 with white near. `from_inverse` gives a picture's own depth back."""
        return _min_max_normalised(1 / self.distance)


def edge_step(inverse: np.ndarray) -> float:
    """The least jump in a picture's inverse depth `[H,W]` that separates two surfaces."""
    return EDGE_STEP * float(np.quantile(inverse[::4, ::4], 0.9))


def _min_max_normalised(values: Tensor) -> Tensor:
    raised = values - values.min()
    return raised / raised.max().clamp(min=1e-12)
