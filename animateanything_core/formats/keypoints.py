"""ComfyUI's FACE_LANDMARKS and POSE_KEYPOINT values, in the forms that detectors give them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..errors import InputError
from ..motion.face import LANDMARKS, Landmarks
from ..motion.keypoints import Keypoints
from .files import reading

MIN_SCORE = 0.3
# For a layout with this many joints, the indices of OpenPose's 18. Hands and feet come later.
COCO = [0, 0, 6, 8, 10, 5, 7, 9, 12, 14, 16, 11, 13, 15, 2, 1, 4, 3]  # Has no neck.
LAYOUTS = {
    18: list(range(18)),
    24: list(range(18)),
    134: list(range(18)),
    25: [*range(8), *range(9, 19)],  # BODY_25
    17: COCO,
    133: COCO,
}


def read_keypoints(value: Any, name: str) -> Keypoints:
    """Everyone in every frame. A frame or a body that is null or empty is a missed detection."""
    is_face = isinstance(value, Mapping) and "frames" in value
    kind: Literal["face", "pose"] = "face" if is_face else "pose"
    try:
        if is_face:
            frames, (height, width) = _faces(value), value["image_size"]
        else:
            value = [value] if isinstance(value, Mapping) else value
            frames = list(map(_figures, value))
            canvas: Mapping[str, Any] = next(filter(None, value), {})
            height, width = (canvas.get(f"canvas_{side}") or 1 for side in ("height", "width"))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{name} holds neither face landmarks nor pose keypoints of a human body. Wire it to "
            "Detect Face Landmarks (MediaPipe) or to SDPose Keypoint Extractor."
        ) from error
    if not any(frames):
        raise InputError(
            f"{name} holds no {'face' if is_face else 'person'}. Lower the detector's threshold, "
            "or use another picture."
        )
    return Keypoints(kind, frames, width / height)


def read_faces(value: Any, name: str) -> tuple[Landmarks, ...]:
    """The faces of one picture, largest first."""
    keypoints = read_keypoints(value, name)
    if keypoints.kind != "face" or len(keypoints.frames) > 1:
        raise InputError(
            f"{name} must hold the face landmarks of one picture. Wire Detect Face Landmarks "
            "(MediaPipe) to it, and the same picture to that."
        )
    faces = sorted(keypoints.frames[0], key=np.std, reverse=True)
    return tuple(Landmarks(tuple((z.real, z.imag) for z in face.tolist())) for face in faces)


def read_landmarks(path: Path) -> tuple[Landmarks, ...]:
    """From a FACE_LANDMARKS value that was saved as JSON."""
    with reading(path):
        text = path.read_bytes()
    try:
        return read_faces(json.loads(text), str(path))
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path} is not JSON. Save the face landmarks as JSON.") from error


def _faces(value: Mapping[str, Any]) -> list[list[np.ndarray]]:
    height, width = value["image_size"]
    units = np.array([1 / width, 1j / height])
    frames = []
    for frame in value["frames"]:
        meshes = (np.asarray(_field(face, "landmarks_xy"), float) for face in frame or ())
        faces = (mesh[:LANDMARKS].reshape(LANDMARKS, 2) @ units for mesh in meshes if mesh.size)
        frames.append([face for face in faces if np.isfinite(face).all()])
    return frames


def _figures(frame: Mapping[str, Any] | None) -> list[np.ndarray]:
    figures = []
    for person in (frame["people"] if frame else None) or ():
        rows = np.asarray(_field(person, "pose_keypoints_2d"), float).reshape(-1, 3)
        if not len(rows):
            continue
        x, y, score = rows[layout := LAYOUTS[len(rows)]].T
        if (seen := (score >= MIN_SCORE) & (x >= 0) & np.isfinite(y)).sum() < 2:
            continue
        # Some packs write fractions, and ComfyUI writes pixels.
        if frame and max(x[seen].max(), y[seen].max()) > 2:
            x, y = x / frame["canvas_width"], y / frame["canvas_height"]
        figures.append(np.where(seen, x + 1j * y, np.nan))
        if layout is COCO:
            figures[-1][1] = figures[-1][[2, 5]].mean()
    return figures


def _field(detection: Mapping[str, Any] | None, name: str) -> Any:
    return () if detection is None or detection.get(name) is None else detection[name]
