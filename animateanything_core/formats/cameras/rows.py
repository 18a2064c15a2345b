"""Cameras as one row of numbers a frame: RealEstate10K and the formats derived from it."""

import re
from typing import Any

import numpy as np

from ...errors import InputError
from ...motion.views import Recording
from ..values import numbers
from .recording import USUAL_DISTANCE, Pose, record

NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
ROW_LENGTH = 19  # A time, fx, fy, cx, cy, two spare numbers, and a 3x4 world-to-camera matrix.


def read_pose_text(text: str) -> Recording:
    """RealEstate10K, CameraCtrl and VideoX-Fun. Times are not read: the rows are evenly spaced."""
    poses: list[Pose] = []
    for index, line in enumerate(text.splitlines(), 1):
        if line.count(";") >= ROW_LENGTH - 1:  # Spreadsheets use semicolons beside decimal commas.
            line = line.replace(",", ".")
        fields = re.findall(r"""[^\s,;"']+""", line.partition("# ")[0])
        strays = [field for field in fields if not NUMBER.fullmatch(field)]
        is_heading = not poses and len(fields) - len(strays) < 5
        if not fields or is_heading:
            continue
        if strays:
            raise InputError(f"Line {index} has {strays[0][:30]!r} in place of a number. Mend it.")
        if len(fields) != ROW_LENGTH:
            raise InputError(
                f"Line {index} has {len(fields)} numbers. A pose has {ROW_LENGTH}: a time, fx, fy, "
                "cx, cy, 0, 0 and a 3x4 matrix, written with decimal points."
            )
        poses.append(_pose(numbers(fields, f"Line {index}", ROW_LENGTH), f"Line {index}"))
    if not poses:
        raise InputError(
            "It holds no camera poses. Give RealEstate10K or COLMAP text, or MotionCtrl, "
            "nerfstudio or Blender JSON."
        )
    return record(poses, world_to_camera=True, usual_distance=USUAL_DISTANCE)


def read_pose_rows(rows: Any) -> Recording:
    """MotionCtrl's rows of 12 numbers, and CAMERACTRL_POSES' rows of 19."""
    poses = [
        _pose(numbers(row, f"Pose {index}", 12, ROW_LENGTH), f"Pose {index}")
        for index, row in enumerate(rows, 1)
    ]
    return record(poses, world_to_camera=True, usual_distance=USUAL_DISTANCE)


def _pose(row: np.ndarray, where: str) -> Pose:
    return Pose(where, row[-12:], row[1:5].tolist() if len(row) == ROW_LENGTH else None)
