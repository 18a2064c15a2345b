"""What a mask has missed of its object: a fingertip, a wisp of hair, a flame, a colour fringe.

The background is propagated inward by greyscale reconstruction (Vincent, 1993). That restores
structures that extend far from the object, such as a wire or a horizon. What remains is the top-hat
by reconstruction: the bright and dark features that end near the object.
"""

import cv2
import numpy as np
import torch
from torch import Tensor

from ..motion.masks import as_bytes, grow, islands, nearest_in, shrink

STEPS = 14  # The maximum number of dilations across the search area. Larger pictures are reduced.
NOISE = 4  # In 8-bit levels: a difference that nobody sees.
LOW_THRESHOLD, HIGH_THRESHOLD = 1.5, 6.0  # For hysteresis, in units of the background's contrast.
OPAQUE_DIFFERENCE = 128  # In 8-bit levels: the difference at which alpha is 1.
# In reduced pixels: half the width of a thin part, and the least that it sticks out.
THIN_RADIUS = 3
BROAD_RADIUS = 2  # In reduced pixels: a leftover of this half width is no wisp or fringe.

_SQUARE = np.ones((3, 3), np.uint8)


def find_leftovers(
    planes: Tensor, own: Tensor, others: Tensor, reach: int
) -> tuple[Tensor, Tensor]:
    """What touches an object `own` `[h,w]` and ends within `reach` pixels of it, and its alpha.

    Only leftovers at the tip of a thin part, where masks tend to stop short, get any alpha. The
    others could equally be background.
    """
    scale, steps = min(1, STEPS / reach), min(reach, STEPS)
    size = tuple(max(1, round(side * scale)) for side in own.shape[::-1])

    def reduced(image: np.ndarray) -> np.ndarray:
        return cv2.resize(image, size, interpolation=cv2.INTER_AREA)

    colours = reduced(cv2.merge([cv2.convertScaleAbs(p.numpy(), alpha=255) for p in planes]))
    thing, barriers = (
        torch.from_numpy(reduced(as_bytes(m) * 255) > 0) for m in (own, own | others)
    )
    nearest, away = nearest_in(thing)
    seeds = away >= steps
    lighter, darker = (
        _top_hat(image, seeds, barriers, 2 * steps) - NOISE for image in (colours, ~colours)
    )
    height = torch.maximum(lighter, darker)
    contrast = _contrast(colours, (away >= steps / 2) & ~barriers, 3 * steps)

    labels, areas = islands(height > LOW_THRESHOLD * contrast)
    touching, clear = (
        torch.bincount(labels[where], minlength=len(areas)) > 0
        for where in (away < 2, height > HIGH_THRESHOLD * contrast)
    )
    found = (touching & clear).take(labels) & (labels > 0)
    # Only lighter pixels get alpha, since darker ones are often a shadow.
    tips = ~grow(shrink(thing, THIN_RADIUS), 2 * THIN_RADIUS)
    alpha = (lighter / OPAQUE_DIFFERENCE).clamp_(0, 1) * (found & tips.take(nearest))
    # A broad leftover is usually background, and is better kept than inpainted.
    found = found & ~grow(shrink(found, BROAD_RADIUS), BROAD_RADIUS + 1) | (alpha > 0)
    area, alpha = (
        torch.from_numpy(cv2.resize(plane.float().numpy(), own.shape[::-1]))
        for plane in (found, alpha)
    )
    return area > 0, alpha


def _top_hat(image: np.ndarray, seeds: Tensor, barriers: Tensor, steps: int) -> Tensor:
    """`[h,w]`: the top-hat by reconstruction of an 8-bit `image`, as the maximum over channels.

    Reconstruction starts at `seeds` and does not cross `barriers`. The result is 0 where no seed is
    well within `steps`.
    """
    free, marked = as_bytes(~barriers), as_bytes(seeds)
    height = np.zeros_like(free)
    for plane in cv2.split(image):
        plane = plane * free
        height = cv2.max(height, plane - reconstructed(plane * marked, plane, steps))
    return torch.from_numpy(height * reconstructed(marked * free, free, steps - 4)).float()


def reconstructed(marker: np.ndarray, mask: np.ndarray, steps: int) -> np.ndarray:
    """The geodesic dilation of `marker` under `mask`."""
    for _ in range(steps):
        marker = cv2.min(cv2.dilate(marker, _SQUARE), mask)
    return marker


def _contrast(image: np.ndarray, where: Tensor, window: int) -> Tensor:
    """`[h,w]`: the mean size of an 8-bit image's fine detail, over the nearby part of `where`."""
    red, green, blue = cv2.split(cv2.absdiff(image, cv2.blur(image, (5, 5))))
    weight, box = where.float().numpy(), (window | 1,) * 2
    total = cv2.blur(cv2.max(cv2.max(red, green), blue) * weight, box)
    return torch.from_numpy(total / (cv2.blur(weight, box) + 1e-6))
