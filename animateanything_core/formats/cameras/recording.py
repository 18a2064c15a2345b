"""From any tool's poses to a Recording: rebased, checked, and given a scale."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from ...errors import InputError
from ...motion.views import Recording

MAX_POSES = 100_000

# RealEstate10K is scaled to put the nearest things about 1.25 units away, and the camera-control
# packs that were trained on it kept its unit.
USUAL_DISTANCE = 5.0

# How far the camera may get from its start, as a share of the distance to the scene.
MAX_TRAVEL = 0.5
UNSCALED_TRAVEL = 0.3
MIN_TRAVEL = 0.05
JITTER_TRAVEL = 0.002

# A camera orbits a point if it turns by `ORBIT_TURN` and aims within `ORBIT_AIM` of the point.
ORBIT_TURN = np.radians(12)
ORBIT_AIM = np.radians(20)

log = logging.getLogger("animateanything")


@dataclass(frozen=True)
class Pose:
    """One camera as a source gives it.

    Attributes:
        where: its line or field, for messages.
        matrix: the first 12 numbers are a 3x4 matrix, row by row.
        intrinsics: (fx, fy, cx, cy) as fractions of the width and height.
    """

    where: str
    matrix: np.ndarray
    intrinsics: Sequence[float] | None = None


def record(
    poses: Sequence[Pose],
    world_to_camera: bool,
    y_up: bool = False,
    usual_distance: float | None = None,
) -> Recording:
    """A `Recording` of the poses, relative to the first.

    `y_up` selects OpenGL's convention, in which the camera looks along -z. `usual_distance` is the
    typical distance to the scene, for a format with a known unit.
    """
    if not 1 <= len(poses) <= MAX_POSES:
        raise InputError(f"It holds {len(poses)} poses. Give 2 to {MAX_POSES:,}.")
    matrices, intrinsics = np.array([_rigid(pose) for pose in poses]), _intrinsics(poses)
    if len(poses) == 1:
        raise InputError("It holds one pose, which is no move. Export a pose for every frame.")
    if world_to_camera:
        matrices = np.linalg.inv(matrices)
    if y_up:
        matrices[:, :, 1:3] *= -1
    rounding = 1e-6 * np.abs(matrices[:, :3, 3]).max()
    matrices = np.linalg.inv(matrices[0]) @ matrices
    if np.abs(matrices[:, :3, 3]).max() <= rounding:
        matrices[:, :3, 3] = 0  # A camera that only turns needs no depth.
    matrices[0] = np.eye(4)
    distance = _scene_distance(matrices[:, :3, 3], matrices[:, :3, 2], usual_distance)
    zooms = intrinsics is not None and (intrinsics != intrinsics[0]).any()
    if not zooms and np.allclose(matrices, np.eye(4), atol=1e-9):
        log.warning("All of the camera's poses are the same, so it stands still.")
    return Recording(torch.from_numpy(matrices), intrinsics, distance)


def _rigid(pose: Pose) -> np.ndarray:
    """The nearest rigid transform `[4,4]`, which removes an export's rounding and scale."""
    matrix = np.vstack([pose.matrix[:12].reshape(3, 4), [0, 0, 0, 1]])
    left, stretch, right = np.linalg.svd(matrix[:3, :3])
    matrix[:3, :3] = left @ right
    if stretch[2] <= 0.95 * stretch[0] or np.linalg.det(matrix) < 0:
        raise InputError(
            f"{pose.where} does not hold a rotation: it is skewed, mirrored or in another order. "
            "Give the matrix row by row, with the position in its last column."
        )
    return matrix


def _intrinsics(poses: Sequence[Pose]) -> torch.Tensor | None:
    if all(pose.intrinsics is None for pose in poses):
        return None
    for pose in poses:
        if pose.intrinsics is None:
            raise InputError(f"{pose.where} has no lens, as the other poses have. Give it one.")
        fx, fy, cx, cy = pose.intrinsics
        if not (min(fx, fy) > 0.01 and max(fx, fy) < 100 and max(abs(cx), abs(cy)) < 3):
            raise InputError(
                f"{pose.where} has the lens fx {fx:g}, fy {fy:g}, cx {cx:g}, cy {cy:g}, as "
                "fractions of the width and height. Expected is about 0.5 to 2 for each."
            )
    return torch.from_numpy(np.array([pose.intrinsics for pose in poses], "f8"))


def _scene_distance(centres: np.ndarray, aims: np.ndarray, usual: float | None) -> float:
    """Estimate the scene's distance from positions `[N,3]` and view directions `[N,3]`."""
    reach = float(np.linalg.norm(centres, axis=1).max())
    if reach == 0:
        return usual or 1.0
    if _is_jitter(centres, aims):
        return usual if usual and reach < MIN_TRAVEL * usual else reach / JITTER_TRAVEL
    circled = _orbit_distance(centres, aims)
    if circled > 0:
        return circled
    if usual:
        return float(np.clip(usual, reach / MAX_TRAVEL, reach / MIN_TRAVEL))
    # A camera that circles a point behind itself is on a tripod, or turning in someone's hands.
    return reach / (MIN_TRAVEL if circled < 0 else UNSCALED_TRAVEL)


def _is_jitter(centres: np.ndarray, aims: np.ndarray) -> bool:
    """Whether the positions jump about at random, as a solver's do for a camera that stays put.

    Photographs taken in no order jump about too, but so does their aim.
    """
    if len(centres) < 6:
        return False
    steps = np.diff(centres, axis=0)
    doubles_back = (steps[1:] * steps[:-1]).sum() < -0.2 * np.square(steps).sum()
    return bool(doubles_back and np.median(np.linalg.norm(np.diff(aims, 2, axis=0), axis=1)) < 0.05)


def _orbit_distance(centres: np.ndarray, aims: np.ndarray) -> float:
    """The depth, in the first camera, of the point at which all the cameras aim.

    It is negative if they all aim away from that point, and 0 if there is no such point.
    """
    if aims[:, 2].min() > np.cos(ORBIT_TURN):
        return 0.0
    across = np.eye(3) - aims[:, :, None] * aims[:, None, :]
    point = np.linalg.lstsq(across.sum(0), np.einsum("nij,nj->i", across, centres), rcond=None)[0]
    ahead = ((point - centres) * aims).sum(1) * np.sign(point[2])
    aimed = ahead > np.cos(ORBIT_AIM) * np.linalg.norm(point - centres, axis=1)
    keeps_clear = ahead.min() > 0.25 * abs(point[2])
    return float(point[2]) if aimed.mean() >= 0.9 and keeps_clear else 0.0
