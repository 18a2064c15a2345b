"""Detect a static camera, even when most of the picture moves."""

from collections.abc import Sequence

import cv2
import numpy as np

from .corners import seed_corners, smoothed
from .fields import MIN_DETAIL, Still, size_of, working_size
from .patches import CornerPatches

PIXELS = 60_000
MIN_CORRELATION, MAX_OFFSET_PIXELS = 0.9, 0.4  # A corner within both limits counts as unmoved.
CELLS = 4  # The picture is divided into this many cells along each side.
MIN_CELLS = 3  # A frame at rest needs an unmoved corner in at least this many cells.
# The first two are shares of the cells with corners that have an unmoved one. `AT_REST` shows a
# static camera, and is more than captions or a logo cover. `STILL_AT_REST` is enough between frames
# at rest, or after one while less than `MAX_CHANGED` of the picture has changed.
AT_REST, STILL_AT_REST, MAX_CHANGED = 0.4, 0.1, 0.5
# Until the camera has rested for this many frames, a slight shift counts as a move, not jitter.
SETTLING_FRAMES = 4
# Stop searching after this many frames in a row with almost no unmoved corners.
MAX_UNMATCHED_FRAMES = 8


def frames_at_rest(pictures: Sequence[np.ndarray]) -> np.ndarray:
    """`[F]` bool: the frames in which corners all over the picture are unmoved.

    Their coverage counts and not their number, since a crowd has more corners than the background
    that shows through it.
    """
    size = working_size(size_of(pictures[0]), PIXELS)
    resting = Still.of(pictures[0], size)
    reference = first = _ReferenceCorners(resting)
    at_rest, shares, latest = np.zeros(len(pictures), bool), np.zeros(len(pictures)), 0
    for frame, picture in enumerate(pictures):
        still = Still.of(picture, size)
        shares[frame], creeping = reference.match(still, strict=latest < SETTLING_FRAMES)
        if shares[frame] < AT_REST and reference is not first:
            shares[frame] = max(shares[frame], first.match(still)[0])
        if shares[frame] < AT_REST and latest == frame - 1 and not creeping:
            # The reference corners may be occluded, so try those of the last frame at rest.
            fresh = _ReferenceCorners(resting)
            if (share := fresh.match(still)[0]) > shares[frame]:
                reference, shares[frame] = fresh, share
        if shares[frame] >= AT_REST:
            covered_meanwhile = shares[latest : frame + 1].min() >= STILL_AT_REST
            at_rest[latest if covered_meanwhile else frame : frame + 1] = True
            resting, latest = still, frame
        elif shares[frame] >= STILL_AT_REST and at_rest[frame - 1]:
            at_rest[frame] = _changed(resting, still) < MAX_CHANGED
        elif (
            frame >= MAX_UNMATCHED_FRAMES
            and shares[frame - MAX_UNMATCHED_FRAMES : frame + 1].max() < STILL_AT_REST
        ):
            break
    return at_rest


class _ReferenceCorners:
    """One frame's corners, and the cell that each lies in."""

    def __init__(self, still: Still):
        self._spots = seed_corners(still, np.zeros((0, 2)))
        self._patches = CornerPatches.at(smoothed(still), self._spots)
        self._cells = (self._spots * CELLS // still.size).astype(int) @ (1, CELLS)

    def match(self, still: Still, strict: bool = False) -> tuple[float, bool]:
        """The share of cells with an unmoved corner, and whether the camera is creeping.

        It creeps if more corners are slightly displaced than unmoved, as in a slow pan. With
        `strict` it also creeps, and the share is 0, if the unmoved ones' median offset is over half
        the limit.
        """
        found, correlation = self._patches.aligned(smoothed(still), self._spots, steps=2)
        off = np.where(
            correlation > MIN_CORRELATION, np.hypot(*(found.spots - self._spots).T), np.inf
        )
        same, near = off < MAX_OFFSET_PIXELS, off < 2.5 * MAX_OFFSET_PIXELS
        if strict and same.any() and np.median(off[same]) > MAX_OFFSET_PIXELS / 2:
            return 0, True
        cells = max(len(set(self._cells)), MIN_CELLS / AT_REST)
        return len(set(self._cells[same])) / cells, bool(near.sum() > 2 * same.sum())


def _changed(before: Still, after: Still) -> float:
    """The share of the frame near some detail that differs between two frames."""
    difference = smoothed(before) - smoothed(after)
    detail = np.abs(difference - cv2.blur(difference, (9, 9))) > MIN_DETAIL / 2
    return float(cv2.dilate(detail.view("u1"), np.ones((7, 7), "u1")).mean())
