"""Depth edge refinement: an estimator's soft ramps become steps on the picture's own outlines."""

import cv2
import numpy as np
from scipy.special import expit

from ..motion.depth import edge_step

RAMP_RADIUS = 0.01  # How far depth may smear to each side of an edge, as a share of the long side.
MIN_RAMP_DROP = 0.7  # In that distance, a ramp falls at least this share of an `edge_step`.
COLOUR_SIGMA = 0.1  # Of the Gaussian that weights a neighbour's vote by its colour difference.
ADJACENT_VOTE = 0.1  # The extra weight of an adjacent pixel, whatever its colour.
VOTE_WEIGHT, PRIOR_WEIGHT = 8.0, 2.0  # Of the neighbours and of the pixel's own depth, in logits.
# Of a ramp's height. Below 0.5 to favour the near side, since near pixels left on the far surface
# show as a ghost.
NEAR_THRESHOLD = 0.4
ROUNDS = 3


def snapped_to_outlines(inverse: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """Inverse depth `[H,W]` with each pixel on a ramp given to the surface on one side of it.

    Left on the ramp, it would be a flying pixel. Neighbours of similar colour in `picture`
    `[h,w,3]` decide, by mean-field inference in a dense CRF (Krähenbühl and Koltun, 2011). Depth
    with sharp edges has no ramps, and is unchanged.
    """
    radius = max(5, round(RAMP_RADIUS * max(inverse.shape)))
    margin = radius, radius, radius, radius, cv2.BORDER_REPLICATE
    depth = cv2.copyMakeBorder(inverse, *margin)
    index, far, near = _ramps(depth, radius, edge_step(inverse))
    if not len(index):
        return inverse
    colours = cv2.resize(picture, inverse.shape[::-1], interpolation=cv2.INTER_AREA)
    planes = cv2.split(cv2.copyMakeBorder(colours, *margin))
    own = [plane.take(index) for plane in planes]
    weights = {}
    for x, y in _neighbours(radius):
        at = index + (offset := y * depth.shape[1] + x)
        distance = sum(np.square(p.take(at) - mine) for p, mine in zip(planes, own, strict=True))
        adjacent = max(abs(x), abs(y)) == 1
        weights[offset] = np.exp(distance / (-2 * COLOUR_SIGMA**2)) + ADJACENT_VOTE * adjacent

    step, total = near - far, sum(weights.values())
    prior = PRIOR_WEIGHT * ((depth.take(index) - far) / step - NEAR_THRESHOLD)
    for _ in range(ROUNDS):
        votes = (
            weight * np.minimum(np.maximum(depth.take(index + offset), far), near)
            for offset, weight in weights.items()
        )
        is_near = expit(VOTE_WEIGHT * ((sum(votes) / total - far) / step - 0.5) + prior)
        depth.put(index, far + step * is_near)
    depth.put(index, np.where(is_near > 0.5, near, far))
    depth.put(index, cv2.medianBlur(depth, 3).take(index))  # Removes isolated flying pixels.
    return depth[radius:-radius, radius:-radius].copy()


def _ramps(depth: np.ndarray, radius: int, step: float) -> tuple[np.ndarray, ...]:
    """The flat indices `[N]` of the pixels between two surfaces, and those two's inverse depths.

    `depth` has a margin of `radius`.
    """
    small, wide = np.ones((3, 3), np.uint8), np.ones((3 * radius | 1,) * 2, np.uint8)
    slope = np.minimum(depth - cv2.erode(depth, small), cv2.dilate(depth, small) - depth)
    # Subtracted so that a steep plane, whose slope covers a much wider area, is not a ramp.
    planes = cv2.dilate(cv2.morphologyEx(slope, cv2.MORPH_OPEN, wide), wide, iterations=3)
    steep = slope - planes > MIN_RAMP_DROP * step / radius
    # The closing adds the crest of a thin object, which is flat but lies between two ramps.
    is_ramp = cv2.morphologyEx(steep.view(np.uint8), cv2.MORPH_CLOSE, small).view(bool)
    index = np.flatnonzero(np.pad(is_ramp[radius:-radius, radius:-radius], radius))
    width = depth.shape[1]
    angle = np.arctan2(*(depth.take(index + way) - depth.take(index - way) for way in (width, 1)))
    across, down = np.cos(angle), np.sin(angle)
    above, below = index, index
    for distance in range(1, radius + 1):
        offset = (np.rint(distance * down) * width + np.rint(distance * across)).astype(int)
        above = np.where(is_ramp.take(above), index + offset, above)
        below = np.where(is_ramp.take(below), index - offset, below)
    # Each surface's depth is read where the ramp ends along the gradient, or else is the local
    # extreme.
    far, near = (
        np.where(is_ramp.take(end), extreme(depth, wide).take(index), depth.take(end))
        for end, extreme in ((below, cv2.erode), (above, cv2.dilate))
    )
    is_edge = near - far > step / 2
    return index[is_edge], far[is_edge], near[is_edge]


def _neighbours(radius: int) -> list[tuple[int, int]]:
    """The (x, y) of the pixels that vote: the adjacent ones, and a sparse disc round those."""
    stride = max(1, radius // 4)
    cells = [(x, y) for x in range(-3, 4) for y in range(-3, 4) if 0 < x * x + y * y <= 9]
    adjacent = {(x, y) for x, y in cells if max(abs(x), abs(y)) == 1}
    return sorted(adjacent | {(stride * x, stride * y) for x, y in cells})
