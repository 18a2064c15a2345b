"""Follow every pixel of frame 0 through a shot.

Chained steps alone drift and smear across object edges, so after each step the flow is fitted to
frame 0 again.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from .fields import (
    Still,
    best_of,
    corrected,
    dis,
    grid,
    leaves_frame,
    mismatch,
    neighbours,
    pull,
    size_of,
    smoother,
    where,
)

TEMPLATE_UPDATE = 0.6  # The weight of the latest frame in the template. The rest is frame 0's.
LOST_MISMATCH = 32.0
FOUND_MISMATCH = 10.0
SAME_SURFACE_PIXELS = 6


@dataclass(frozen=True, eq=False)
class Sighting:
    """One frame of a track, on frame 0's grid: vectors `[H,W,2]` and lost pixels `[H,W]`."""

    vectors: np.ndarray
    lost: np.ndarray


@dataclass(frozen=True, eq=False)
class Track:
    """Every pixel of a first frame, followed through a shot.

    Attributes:
        sightings: one for each frame.
        cameras: the homography from each frame to the next.
    """

    first: Still
    sightings: list[Sighting]
    cameras: list[np.ndarray]


class Tracker:
    """A dense tracker that takes frames in order. `thorough` adds a DIS pass to each refit."""

    def __init__(self, first: Still, thorough: bool):
        self._first = self._template = first
        self._thorough = thorough
        self._search = dis(patch=8, stride=5)
        self._smoother = smoother(3 if thorough else 1, smoothness=28, brightness=15, gradient=7)
        self._velocity = np.zeros_like(grid(first.size))
        self.latest = Sighting(self._velocity, np.zeros(first.size.shape, bool))

    def advance(self, still: Still, step: np.ndarray, on_tripod: bool) -> Sighting:
        """Move on to the frame `still`, given the field `step` from the frame before.

        `on_tripod` says that the camera has not moved so far.
        """
        before = self.latest.vectors
        # Outside the frame there is nothing to measure, and pixels keep the speed they left with.
        self._velocity = where(leaves_frame(before), self._velocity, pull(step, before))
        chained = before + self._velocity
        measurable = self._first.textured & ~leaves_frame(chained)
        refitted = self._refit(still, chained)
        if on_tripod:
            # Prefer zero motion, or straight edges drift along themselves (the aperture problem).
            rest = np.zeros_like(refitted)
            refitted = best_of(self._first.colour, still.colour, rest, [refitted], 4, ratio=0.85)
        vectors = where(measurable, refitted, chained)
        lost = self._find_lost(still, vectors)
        recent = pull(still.colour, vectors)
        template = cv2.addWeighted(
            self._first.colour, 1 - TEMPLATE_UPDATE, recent, TEMPLATE_UPDATE, 0
        )
        self._template = Still.of(where(lost, self._template.colour, template), still.size)
        self.latest = Sighting(vectors, lost)
        return self.latest

    def _refit(self, still: Still, vectors: np.ndarray) -> np.ndarray:
        template = self._template
        # Pixels that drifted across a motion edge take a neighbour's vector if it matches better.
        vectors = best_of(
            template.colour, still.colour, vectors, neighbours(vectors, 2), 0, margin=3
        )
        vectors = self._smoother.calc(template.grey, still.grey, cv2.medianBlur(vectors, 5))
        if not self._thorough:
            return vectors
        anchored = corrected(self._search, template.grey, still.grey, vectors)
        return best_of(template.colour, still.colour, anchored, [vectors], radius=2, margin=0)

    def _find_lost(self, still: Still, vectors: np.ndarray) -> np.ndarray:
        cost = mismatch(self._template.colour, still.colour, vectors, radius=2)
        unreliable = self.latest.lost | ~self._first.textured
        lost = (cost > LOST_MISMATCH) | _occluded(vectors, cost + 5 * unreliable)
        return cv2.medianBlur(lost.view("u1"), 5).view(bool) | leaves_frame(vectors)


def _occluded(vectors: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """`[H,W]` bool: pixels that land where a pixel of another surface has a lower `cost`."""
    size = size_of(vectors)
    spots = (grid(size) + vectors).astype("i4").reshape(-1, 2)
    x, y = (spots[:, axis].clip(-2, size[axis] + 1) // 2 + 1 for axis in (0, 1))
    cells = y * (size.width // 2 + 3) + x
    keys = (cost.ravel() * 16).astype("i8") << 32 | np.arange(size.pixels)
    best = np.full(cells.max() + 1, np.iinfo("i8").max)
    np.minimum.at(best, cells, keys)
    winners = vectors.reshape(-1, 2).take(best.take(cells) & 0xFFFFFFFF, 0)
    apart = np.abs(winners.reshape(vectors.shape) - vectors)
    return np.maximum(apart[..., 0], apart[..., 1]) > SAME_SURFACE_PIXELS
