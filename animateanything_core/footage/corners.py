"""Corner tracks through a shot (Shi and Tomasi 1994, Lucas and Kanade 1981)."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from .fields import Still, nearest_of
from .patches import CornerPatches

CORNERS_ACROSS = 32  # Corners are at least the long side divided by this apart.
MAX_CORNERS = 500
ROUND_TRIP_PIXELS = 0.5  # The largest forward-backward error of a corner that is kept.
RESEED_SHARE = 0.85  # Detect new corners once this share is left of the last seeding.
PATCH = 15
BLUR_PIXELS = 1.0
# A track ends when its correlation with its first patch falls below the first, or aligning to that
# patch moves it farther than the second from the Lucas-Kanade estimate.
MIN_CORRELATION, MAX_SLIP_PIXELS = 0.7, 2.5


class Sightings(NamedTuple):
    """One frame's corners: ids `[N]`, in order of first detection, and `[N,2]` (x, y)."""

    ids: np.ndarray
    spots: np.ndarray


def track_corners(stills: Iterable[Still], subject: np.ndarray | None) -> Iterator[Sightings]:
    """Track the background's corners through the frames.

    `subject` `[H,W]` bool marks the subject in the first frame. Its corners are left out of the
    result, but still tracked, so that a new corner can take the label of the nearest one.
    """
    ids, on_subject = np.zeros(0, int), np.zeros(0, bool)
    patches = CornerPatches.at(np.zeros((1, 1), "f4"), np.zeros((0, 2), "f4"))
    before, next_id, seeded = None, 0, 0
    for still in stills:
        smooth = smoothed(still)
        if before is not None and len(ids):
            # Frame-to-frame tracking drifts as patches rotate and scale, so each corner is then
            # aligned to its first patch.
            stepped, kept = _follow(before.grey, still.grey, patches.spots)
            patches, correlation = patches.aligned(smooth, stepped)
            slip = np.linalg.norm(patches.spots - stepped, axis=1)
            kept &= (correlation > MIN_CORRELATION) & (slip < MAX_SLIP_PIXELS)
            ids, patches, on_subject = ids[kept], patches.where(kept), on_subject[kept]
        if len(ids) <= RESEED_SHARE * seeded:
            new = seed_corners(still, patches.spots)
            if before is not None:
                subject = (
                    _nearest_label(still, patches.spots, on_subject) if on_subject.any() else None
                )
            x, y = new.astype(int).T
            on_subject = np.r_[
                on_subject, np.zeros(len(new), bool) if subject is None else subject[y, x]
            ]
            ids = np.r_[ids, next_id + np.arange(len(new))]
            patches = patches.joined(CornerPatches.at(smooth, new))
            next_id, seeded = next_id + len(new), len(ids)
        before = still
        yield Sightings(ids[~on_subject], patches.spots[~on_subject])


def smoothed(still: Still) -> np.ndarray:
    """The float32 grey picture that patches are cut from and fitted to."""
    return cv2.GaussianBlur(still.grey.astype("f4"), (0, 0), BLUR_PIXELS)


def seed_corners(still: Still, taken: np.ndarray) -> np.ndarray:
    """New corners `[N,2]`, evenly spaced so that an object's weight in a fit goes by its area."""
    spacing = max(4, max(still.size) // CORNERS_ACROSS)
    free = np.zeros_like(still.grey)
    inner = (slice(PATCH // 2, -(PATCH // 2)),) * 2
    free[inner] = still.textured[inner]
    for x, y in taken.round().astype(int).tolist():
        cv2.circle(free, (x, y), spacing, (0,), cv2.FILLED)
    wanted = max(1, MAX_CORNERS - len(taken))
    found = cv2.goodFeaturesToTrack(still.grey, wanted, 0.004, spacing, mask=free, blockSize=7)
    return np.zeros((0, 2), "f4") if found is None else found.reshape(-1, 2)


def _follow(before: np.ndarray, after: np.ndarray, spots: np.ndarray) -> tuple[np.ndarray, ...]:
    """Where `spots` `[N,2]` are in the grey picture `after`, and which of them to trust `[N]`."""

    def step(start: np.ndarray, end: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, ...]:
        return cv2.calcOpticalFlowPyrLK(
            start, end, points, points.copy(), winSize=(PATCH, PATCH), maxLevel=4
        )

    moved, found, _ = step(before, after, spots)
    back, found_back, _ = step(after, before, moved)
    returned = np.linalg.norm(back - spots, axis=1) < ROUND_TRIP_PIXELS
    margin = PATCH // 2
    inside = ((moved >= margin) & (moved < np.subtract(after.shape[::-1], margin))).all(1)
    return moved, (found & found_back).ravel().astype(bool) & returned & inside


def _nearest_label(still: Still, spots: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """`[H,W]`: for each pixel, the label of the nearest of `spots` `[N,2]`."""
    known, painted = np.zeros((2, *still.size.shape), bool)
    x, y = spots.astype(int).T
    known[y, x], painted[y, x] = True, labels
    return nearest_of(known, painted)[..., 0]
