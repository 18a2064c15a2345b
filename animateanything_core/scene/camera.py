"""A camera path as a projection of the scene."""

from functools import lru_cache

import torch
from torch import Tensor

from ..limits import MAX_FRAMES
from ..motion.camera import CameraPath
from ..motion.projection import Projection
from ..motion.size import Size
from ..motion.views import Views


def projection_of(
    path: CameraPath,
    size: Size,
    times: tuple[float, ...],
    pivot: float = 1.0,
    in_camera_units: bool = False,
    flat: bool = True,
) -> Projection:
    """A camera path's projection. `pivot` is the inverse depth of the pivot, or of a `flat` scene.

    The camera is evaluated at `times` now, so that an impossible move is refused here.
    """

    def at(moments: tuple[float, ...]) -> Tensor:
        clock = torch.tensor((0, *moments), dtype=torch.float64)
        matrices = _matrices(path.views_at(clock, size, 1 / pivot, in_camera_units))[1:]
        if flat:
            matrices[:, :3, 2] += pivot * matrices[:, :3, 3]
            matrices[:, :3, 3] = 0
        return matrices

    known = dict(zip(times, at(times), strict=True))
    return Projection(lru_cache(MAX_FRAMES)(lambda t: known[t] if t in known else at((t,))[0]))


def _matrices(views: Views) -> Tensor:
    """`[F,4,4]`: K' [R|t] K^-1, from the first view to each."""
    intrinsics = torch.eye(4, dtype=torch.float64).repeat(len(views.poses), 1, 1)
    intrinsics[:, [0, 1, 0, 1], [0, 1, 2, 2]] = views.intrinsics.double()
    return intrinsics @ views.poses.double().inverse() @ intrinsics[0].inverse()
