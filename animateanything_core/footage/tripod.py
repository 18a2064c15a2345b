"""Whether a camera has stayed put, however much moves in front of it."""

from collections.abc import Sequence

import cv2
import numpy as np

from .corners import seed_corners, smoothed
from .fields import LEAST_DETAIL, Still, size_of, working_size
from .patches import CornerPatches

PIXELS = 60_000
SAME_LIKENESS, SAME_PIXELS = 0.9, 0.4  # A corner that is in its first place.
CELLS = 4  # Each way.
FEWEST_CELLS = 3  # That must have one, however few have corners at all.
# Shares of the cells with corners. Captions and a logo stay put in fewer than the first. The
# second is enough between frames at rest, or after one while less than the third share of the
# picture has changed.
AT_REST, STILL_AT_REST, MOST_CHANGED = 0.4, 0.1, 0.5
SETTLED = 4  # Frames at rest, before which a slight shift is the start of a move and no tremor.
PATIENCE = 8  # Frames in a row with nothing in place, after which the camera has left.


def frames_at_rest(pictures: Sequence[np.ndarray]) -> np.ndarray:
    """`[F]` bool: the frames in which, all over the picture, corners are where they first were.

    Their spread counts and not their number, since a crowd outnumbers what shows between it.
    """
    size = working_size(size_of(pictures[0]), PIXELS)
    resting = Still.of(pictures[0], size)
    landmarks = first = _Landmarks(resting)
    at_rest, shares, latest = np.zeros(len(pictures), bool), np.zeros(len(pictures)), 0
    for frame, picture in enumerate(pictures):
        still = Still.of(picture, size)
        shares[frame], creeping = landmarks.sought_in(still, strict=latest < SETTLED)
        if shares[frame] < AT_REST and landmarks is not first:
            shares[frame] = max(shares[frame], first.sought_in(still)[0])
        if shares[frame] < AT_REST and latest == frame - 1 and not creeping:
            # They have been covered, and others have come into view meanwhile.
            fresh = _Landmarks(resting)
            if (share := fresh.sought_in(still)[0]) > shares[frame]:
                landmarks, shares[frame] = fresh, share
        if shares[frame] >= AT_REST:
            covered_meanwhile = shares[latest : frame + 1].min() >= STILL_AT_REST
            at_rest[latest if covered_meanwhile else frame : frame + 1] = True
            resting, latest = still, frame
        elif shares[frame] >= STILL_AT_REST and at_rest[frame - 1]:
            at_rest[frame] = _changed(resting, still) < MOST_CHANGED
        elif frame >= PATIENCE and shares[frame - PATIENCE : frame + 1].max() < STILL_AT_REST:
            break
    return at_rest


class _Landmarks:
    """One frame's corners, and the cell that each lies in."""

    def __init__(self, still: Still):
        self._spots = seed_corners(still, np.zeros((0, 2)))
        self._patches = CornerPatches.at(smoothed(still), self._spots)
        self._cells = (self._spots * CELLS // still.size).astype(int) @ (1, CELLS)

    def sought_in(self, still: Still, strict: bool = False) -> tuple[float, bool]:
        """The share of cells with a corner in place, and whether more corners are just beside
        their place than in it, as under a slow pan. If `strict`, those in place must also lie
        close about it, or none counts."""
        found, likeness = self._patches.aligned(smoothed(still), self._spots, steps=2)
        off = np.where(likeness > SAME_LIKENESS, np.hypot(*(found.spots - self._spots).T), np.inf)
        same, near = off < SAME_PIXELS, off < 2.5 * SAME_PIXELS
        if strict and same.any() and np.median(off[same]) > SAME_PIXELS / 2:
            return 0, True
        cells = max(len(set(self._cells)), FEWEST_CELLS / AT_REST)
        return len(set(self._cells[same])) / cells, bool(near.sum() > 2 * same.sum())


def _changed(before: Still, after: Still) -> float:
    """The share of the frame near some detail that differs between two frames."""
    difference = smoothed(before) - smoothed(after)
    detail = np.abs(difference - cv2.blur(difference, (9, 9))) > LEAST_DETAIL / 2
    return float(cv2.dilate(detail.view("u1"), np.ones((7, 7), "u1")).mean())
