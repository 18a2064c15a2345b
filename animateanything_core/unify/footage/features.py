"""Corners of frame 0, recognised again however far they went and whatever hid them."""

import cv2
import numpy as np

from .fields import Still, nearest_of

FEATURES = 700
SUPPORT = 3  # Matches that must lie together and agree, since a lone one is often wrong.
TOGETHER_PIXELS, AGREE_PIXELS = 30, 4


class Landmarks:
    def __init__(self, first: Still):
        self._orb = cv2.ORB.create(FEATURES, nlevels=3, edgeThreshold=12, patchSize=15)
        self._orb.setFastThreshold(8)
        self._spots, self._descriptors = self._detect(first)

    def _detect(self, still: Still) -> tuple[np.ndarray, np.ndarray]:
        corners, descriptors = self._orb.detectAndCompute(still.grey, None)
        return np.array([corner.pt for corner in corners], "f4").reshape(-1, 2), descriptors

    def propose(self, still: Still, lost: np.ndarray) -> np.ndarray | None:
        """For every pixel, the vector of the nearest corner in `lost` `[H,W]` that is found."""
        x, y = self._spots.astype(int).T
        sought = np.flatnonzero(lost[y, x])
        if len(sought) < SUPPORT:
            return None
        spots, descriptors = self._detect(still)
        if not len(spots):
            return None
        matcher = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True)
        matches = matcher.match(self._descriptors[sought], descriptors)
        starts = self._spots[sought[[match.queryIdx for match in matches]]]
        moves = spots[[match.trainIdx for match in matches]] - starts
        allies = _within(starts, TOGETHER_PIXELS) & _within(moves, AGREE_PIXELS)
        backed = allies.sum(1) >= SUPPORT
        if not backed.any():
            return None
        x, y = starts[backed].astype(int).T
        known, found = np.zeros_like(lost), np.zeros((*lost.shape, 2), "f4")
        known[y, x] = True
        found[y, x] = allies[backed] @ moves / allies[backed].sum(1, keepdims=True)
        return nearest_of(known, found)


def _within(points: np.ndarray, distance: float) -> np.ndarray:
    x, y = points.T
    return np.hypot(x[:, None] - x, y[:, None] - y) < distance
