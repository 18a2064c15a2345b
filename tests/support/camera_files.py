"""One camera move, written as each tool would. Poses are camera-to-world, y down, z forward."""

import json
import math

import numpy as np
from scipy.spatial.transform import Rotation

LENS = [0.5625, 1.0, 0.5, 0.5]  # Square pixels at 16:9.
TO_OPENGL = np.diag([1, -1, -1, 1])


def orbit(radius=3, count=12):
    poses = np.tile(np.eye(4), (count, 1, 1))
    poses[:, :3, :3] = Rotation.from_rotvec(
        np.outer(np.linspace(0, 1, count), [0, 1, 0])
    ).as_matrix()
    poses[:, :3, 3] = radius * ([0, 0, 1] - poses[:, :3, 2])
    return poses


def walk(length=1, count=12):
    poses = np.tile(np.eye(4), (count, 1, 1))
    poses[:, :3, 3] = np.outer(np.linspace(0, length, count), [0.6, 0, 0.8])
    return poses


def _rows(poses):
    return np.linalg.inv(poses)[:, :3].reshape(-1, 12).tolist()


def _shuffled(items):
    numbered = list(enumerate(items))
    return numbered[1::2] + numbered[::2]


def pose_text(poses):
    rows = ([1000 * index, *LENS, 0, 0, *row] for index, row in enumerate(_rows(poses)))
    return "https://example.com/watch?v=1\n" + "".join(
        " ".join(map(str, row)) + "\n" for row in rows
    )


def motionctrl(poses):
    return json.dumps(_rows(poses), indent=1)


def colmap(poses):
    lines = ["# Image list with two lines of data per image:"]
    for index, matrix in _shuffled(np.linalg.inv(poses)):
        x, y, z, w = Rotation.from_matrix(matrix[:3, :3]).as_quat()
        lines.append(
            " ".join(map(str, [index, w, x, y, z, *matrix[:3, 3], 1, f"frame{index}.jpg"]))
        )
        lines.append("10.5 20.5 -1 " * (index % 5))
    return "\n".join(lines)


def transforms(poses):
    frames = [
        {"file_path": f"./r_{index}", "transform_matrix": matrix.tolist()}
        for index, matrix in _shuffled(poses @ TO_OPENGL)
    ]
    return json.dumps({"fl_x": 900, "w": 1600, "h": 900, "frames": frames}, indent=1)


def blender(poses):
    angles = {f"camera_angle_{axis}": 2 * math.atan(0.5 / LENS[i]) for i, axis in enumerate("xy")}
    frames = [{"transform_matrix": matrix.tolist()} for matrix in poses @ TO_OPENGL]
    return json.dumps({**angles, "frames": frames})


def camera_path(poses):
    fov = math.degrees(2 * math.atan(0.5 / LENS[1]))
    path = [{"camera_to_world": m.ravel().tolist(), "fov": fov} for m in poses @ TO_OPENGL]
    return json.dumps({"render_width": 1920, "render_height": 1080, "camera_path": path})


FORMATS = [pose_text, motionctrl, colmap, transforms, blender, camera_path]
