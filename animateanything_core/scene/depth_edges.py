"""Depth edge refinement: an estimator's soft ramps become steps on the picture's own outlines."""

import cv2
import numpy as np
from scipy.special import expit

from ..motion.depth import edge_step

RAMP = 0.01  # How far depth may smear to each side of an edge, as a share of the long side.
STEEP = 1.8  # A ramp falls by this many of the least edges in that distance.
# A window holds a third of the fall of one three times as wide if it lies on a plane.
PLANE_SHARE = 0.4
SAME_COLOUR = 0.08  # The standard deviation of the colours that vote together.
ADJACENT_VOTE = 0.1  # What an adjacent pixel counts for whatever its colour, of at most 1.
VOTE, PRIOR = 8.0, 2.0  # The weights of the neighbours and of the pixel's own depth, in logits.
ROUNDS = 3


def snapped_to_outlines(inverse: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """Inverse depth `[H,W]` with each pixel on a ramp given to the surface on one side of it.

    Left on the ramp, it would fly between the two. Its neighbours of a like colour in `picture`
    `[h,w,3]` decide, by mean-field inference in a dense CRF (Krähenbühl and Koltun, 2011). Depth
    with sharp edges has no ramps, and is trusted as it is.
    """
    radius = max(3, round(RAMP * max(inverse.shape)))
    ramps, far, near = _ramps(inverse, radius)
    if not ramps.any():
        return inverse
    colours = cv2.resize(picture, inverse.shape[::-1], interpolation=cv2.INTER_AREA)
    depth, colours = (
        cv2.copyMakeBorder(each, *4 * [radius], cv2.BORDER_REPLICATE) for each in (inverse, colours)
    )
    index, planes = np.flatnonzero(np.pad(ramps, radius)), [c.ravel() for c in cv2.split(colours)]
    own = [plane.take(index) for plane in planes]
    offsets, weights = [], []
    for x, y in _neighbours(radius):
        offsets.append(y * depth.shape[1] + x)
        at = index + offsets[-1]
        distance = sum(np.square(p.take(at) - mine) for p, mine in zip(planes, own, strict=True))
        adjacent = max(abs(x), abs(y)) == 1
        weights.append(np.exp(distance / (-2 * SAME_COLOUR**2)) + ADJACENT_VOTE * adjacent)

    far, near, total, flat = far[ramps], near[ramps], sum(weights), depth.reshape(-1)
    step = near - far
    prior = PRIOR * ((flat[index] - far) / step - 0.5)
    for _ in range(ROUNDS):
        votes = (
            weight * np.minimum(np.maximum(flat.take(index + offset), far), near)
            for offset, weight in zip(offsets, weights, strict=True)
        )
        is_near = expit(VOTE * ((sum(votes) / total - far) / step - 0.5) + prior)
        flat[index] = far + step * is_near
    flat[index] = np.where(is_near > 0.5, near, far)
    flat[index] = cv2.medianBlur(depth, 3).take(index)  # Lone pixels would fly as specks.
    return depth[radius:-radius, radius:-radius].copy()


def _ramps(inverse: np.ndarray, radius: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`[H,W]` each: the pixels between two surfaces, and the far and the near one's value there."""

    def square(reach: int) -> np.ndarray:
        return np.ones((2 * reach + 1,) * 2, np.uint8)

    step, small = edge_step(inverse), square(1)
    slope = np.minimum(inverse - cv2.erode(inverse, small), cv2.dilate(inverse, small) - inverse)
    fall, wider_fall = (
        cv2.morphologyEx(inverse, cv2.MORPH_GRADIENT, square(reach * radius)) for reach in (1, 3)
    )
    ramps = (slope > STEEP * step / radius) & (fall > PLANE_SHARE * wider_fall)
    # Each surface's value spreads in along the ramps alone, so a third one nearby has no say.
    far, near, mask = inverse.copy(), inverse.copy(), ramps.view(np.uint8)
    for _ in range(radius):
        cv2.copyTo(cv2.erode(far, small), mask, far)
        cv2.copyTo(cv2.dilate(near, small), mask, near)
    return near - far > step, far, near


def _neighbours(radius: int) -> list[tuple[int, int]]:
    """The (x, y) of the pixels that vote: the adjacent ones, and a sparse disc round those."""
    stride = max(1, radius // 4)
    cells = [(x, y) for x in range(-3, 4) for y in range(-3, 4) if 0 < x * x + y * y <= 9]
    adjacent = {(x, y) for x, y in cells if max(abs(x), abs(y)) == 1}
    return sorted(adjacent | {(stride * x, stride * y) for x, y in cells})
