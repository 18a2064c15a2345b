"""The cameras that Depth Anything 3 solves from the frames of a clip."""

from dataclasses import replace
from typing import Any

from ...errors import InputError
from ...motion.views import Recording
from ..depth import depth_from_socket
from ..values import numbers
from .recording import Pose, record


def read_geometry(geometry: dict[str, Any]) -> Recording:
    # Models with no camera head fill in identity matrices, whose principal point is 0.
    if "extrinsics" not in geometry or not geometry["intrinsics"][..., :2, 2].all():
        raise InputError(
            "This geometry holds no cameras. Run Depth Anything 3 on a clip's frames in "
            "multiview mode, with its Small or Base model."
        )
    poses = []
    views = zip(geometry["extrinsics"][0], geometry["intrinsics"][0], strict=True)
    for index, (extrinsics, intrinsics) in enumerate(views, 1):
        where = f"View {index}"
        fx, _, cx, _, fy, cy = numbers(intrinsics, f"{where}'s intrinsics", 9)[:6]
        # Intrinsics are in pixels of the model's working size, which is twice the principal point.
        normalised = fx / (2 * cx), fy / (2 * cy), 0.5, 0.5
        poses.append(Pose(where, numbers(extrinsics, f"{where}'s extrinsics", 12, 16), normalised))
    distance = float(depth_from_socket(geometry).distance.median())
    return replace(record(poses, world_to_camera=True), scene_distance=distance)
