"""Face landmarks and pose keypoints as ComfyUI's detectors give them, for drawn figures."""

import numpy as np

from animateanything_core.motion.face import (
    CHIN,
    EYE_CORNERS,
    EYELIDS,
    FOREHEAD,
    LOWER_LIP,
    NOSE,
    UPPER_LIP,
)


def face(centre, radius, eyes=0.08, gap=0.0):
    """478 points x + iy on a disc. `eyes` and `gap` say how open they and the lips are."""
    index = np.arange(478)
    points = np.sqrt((index + 1) / 478) * np.exp(2.399963j * index)
    features = np.array([0.5j, -0.4 - 0.25j, 0.4 - 0.25j])
    offsets = points[:, None] - features
    crowding = (np.hypot(offsets.real / 0.4, offsets.imag / 0.25) < 1).any(1)
    points[crowding] = 1.02 * np.exp(2.399963j * index[crowding])
    across = np.linspace(-1, 1, len(UPPER_LIP))
    points[UPPER_LIP] = 0.5j + 0.35 * across
    points[LOWER_LIP] = points[UPPER_LIP] + 1j * gap * (1 - across**2)
    points[[FOREHEAD, NOSE, CHIN, 61, 291]] = -1j, 0.1j, 1j, 0.5j - 0.4, 0.5j + 0.4
    points[[105, 107, 336, 334]] = np.array([-0.45, -0.15, 0.15, 0.45]) - 0.55j
    points[[205, 425]] = 0.25j - 0.55, 0.25j + 0.55
    for (upper, lower), corners, middle in zip(EYELIDS, EYE_CORNERS, features[1:], strict=True):
        inward, across = -0.2 * np.sign(middle.real), np.linspace(-0.8, 0.8, len(upper))
        points[list(corners)] = middle - inward, middle + inward
        points[lower] = middle + inward * across
        points[upper] = points[lower] - 1j * eyes * (1 - across**2)
    return centre + radius * points


def face_landmarks(faces, size):
    frames = [[{"landmarks_xy": np.c_[each.real, each.imag].astype("f4")}] for each in faces]
    return {"frames": frames, "image_size": size.shape}


def pose(neck, height, wrist_turn=0.0):
    """18 points x + iy of someone standing, whose right forearm has turned by so many radians."""
    points = np.full(18, np.nan, complex)
    points[1:8] = 0, -0.12, -0.24 + 0.14j, -0.3 + 0.32j, 0.12, 0.24 + 0.14j, 0.3 + 0.32j
    points[8:14] = -0.08 + 0.4j, -0.1 + 0.65j, -0.1 + 0.9j, 0.08 + 0.4j, 0.1 + 0.65j, 0.1 + 0.9j
    points[4] = points[3] + (points[4] - points[3]) * np.exp(1j * wrist_turn)
    return neck + height * points


def pose_keypoints(poses, size):
    def person(points):
        seen = np.isfinite(points)
        rows = np.c_[np.where(seen, points.real, -1), np.where(seen, points.imag, -1), seen]
        return {"pose_keypoints_2d": rows.ravel().tolist()}

    canvas = {"canvas_width": size.width, "canvas_height": size.height}
    return [canvas | {"people": [person(each)]} for each in poses]
