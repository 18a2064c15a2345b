"""A moving camera, as a projective map of points (x, y, w) from the picture's own camera."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .rect import Reframing
from .warp import Clock

# Points nearer than this share of their first distance count as behind the camera.
NEAR_LIMIT = 0.05
MAX_COORD = 1e9  # Pixels. Points in the camera's own plane would project to infinity.
_EYE = np.eye(4)
IDENTITY = torch.from_numpy(_EYE)


@dataclass(frozen=True, eq=False)
class Projection:
    """A `[4,4]` float64 matrix for each time, so that camera moves compose exactly.

    It takes (x, y, 1, w) to (x', y', 1, w') times z'/z.
    """

    matrix: Callable[[float], Tensor]

    def is_at_rest(self, time: float) -> bool:
        return self is FIXED or bool(abs(self.matrix(time).numpy() - _EYE).max() <= 1e-7)

    def project(self, points: Tensor, time: float) -> Tensor:
        """Points `[3,N]` as the camera sees them."""
        if self.is_at_rest(time):
            return points  # Still pixels stay exactly still.
        # Its columns in the order of (x, y, w, 1).
        columns = self.matrix(time).numpy()[:3, [0, 1, 3, 2]].astype(np.float32)
        linear, offset = torch.from_numpy(columns).to(points.device).split(3, 1)
        seen = torch.addmm(offset, linear, points)
        approach = seen[2]
        inverse_depth = points[2] / torch.threshold(approach, NEAR_LIMIT, torch.inf)
        # The 1e-20 avoids a division by zero, and is lost in rounding otherwise.
        seen[:2].div_(approach.add_(1e-20)).clamp_(-MAX_COORD, MAX_COORD)
        seen[2] = inverse_depth
        return seen

    def retimed(self, clock: Clock) -> "Projection":
        return self if self is FIXED else Projection(lambda time: self.matrix(clock(time)))

    def reframed(self, reframing: Reframing) -> "Projection":
        change = IDENTITY.clone()
        change[0, 0], change[1, 1] = reframing.scale
        change[0, 2], change[1, 2] = reframing.shift
        return self._conjugated(change)

    def in_depth_unit(self, factor: float) -> "Projection":
        """The same move through a scene whose inverse depths are `factor` times as large."""
        return self._conjugated(torch.diag(IDENTITY.new_tensor([1, 1, 1, factor])))

    def then(self, outer: "Projection") -> "Projection":
        """The composition: `outer` starts from where this has put the camera."""
        if self is FIXED or outer is FIXED:
            return outer if self is FIXED else self
        return Projection(lambda time: outer.matrix(time) @ self.matrix(time))

    def _conjugated(self, change: Tensor) -> "Projection":
        back = change.inverse()
        return self if self is FIXED else Projection(lambda time: change @ self.matrix(time) @ back)


FIXED = Projection(lambda time: IDENTITY)
