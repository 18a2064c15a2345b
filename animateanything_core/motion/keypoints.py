"""A detector's keypoints in each frame of a clip, and tracking of the main person.

Points are complex numbers, x + iy, as fractions of the picture, and NaN where they are not seen.
"""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import linear_sum_assignment

# In OpenPose's COCO body: shoulders, elbows, wrists, hips, knees and ankles, right and left.
PAIRS = (2, 5), (3, 6), (4, 7), (8, 11), (9, 12), (10, 13)
# How far a person may move in one frame, and in each missed frame, in radii of that person.
FIRST_FRAME_GATE, MISSED_FRAME_GATE = 1.0, 0.25
MAX_GROWTH = 1.6  # Between two detections. A larger change means another person.
SWAP_COST = 0.1  # For each frame in which the detector's left and right are overruled.


@dataclass(frozen=True, eq=False)
class Keypoints:
    """Everyone who was detected in a clip.

    Attributes:
        frames: for each frame, the points `[L]` of each person.
        aspect: the picture's width over its height.
    """

    kind: Literal["face", "pose"]
    frames: list[list[np.ndarray]]
    aspect: float

    @property
    def largest(self) -> np.ndarray:
        """`[L]`, the largest person in the first frame that has anyone."""
        return max(next(filter(None, self.frames)), key=np.nanstd)

    def at(self, frames: np.ndarray, smoothing: float) -> np.ndarray:
        """The main person's points `[F,L]` at fractional `frames`, with gaps interpolated.

        `smoothing` is a Gaussian's sigma, in frames. A point that is never detected stays NaN.
        """
        margin = round(4 * smoothing) + 1
        first = max(0, min(int(frames.min()), len(self.frames) - 1) - margin)
        points = self._main_person(self.frames[first : int(frames.max()) + 1 + margin])
        every, paths = first + np.arange(len(points)), []
        for path in points.T:
            if (seen := np.isfinite(path)).any():
                path = np.interp(every, every[seen], path[seen])
            # Odd reflection keeps the end velocities, so smoothing does not pull the ends inward.
            path = gaussian_filter1d(np.pad(path, margin, "reflect", reflect_type="odd"), smoothing)
            paths.append(np.interp(frames, every, path[margin:-margin]))
        return np.stack(paths, 1)

    def _main_person(self, frames: list[list[np.ndarray]]) -> np.ndarray:
        points = np.full((len(frames), len(self.largest)), np.nan, complex)
        square = [[self.aspect * each.real + 1j * each.imag for each in found] for found in frames]
        if tracks := _tracks(square):
            main = max(tracks, key=lambda track: track.prominence(len(frames)))
            points[main.frames] = main.points
        for pair in PAIRS if self.kind == "pose" else ():
            points[:, pair] = _unswapped(points[:, pair])
        return points.real / self.aspect + 1j * points.imag


@dataclass
class _Track:
    """One person's detections: the frames, and the points `[L]` in each."""

    frames: list[int] = field(default_factory=list)
    points: list[np.ndarray] = field(default_factory=list)

    def distance(self, frame: int, points: np.ndarray) -> float:
        """The cost of matching a detection, in this person's radii; infinite outside the gate."""
        last = self.points[-1]
        radius = float(np.nanstd(last)) + 1e-6
        if (both := np.isfinite(last + points)).sum() > 2:
            last, points = last[both], points[both]
        growth = abs(np.log((np.nanstd(points) + 1e-6) / (np.nanstd(last) + 1e-6)))
        apart = abs(np.nanmean(points) - np.nanmean(last)) / radius
        reach = FIRST_FRAME_GATE + MISSED_FRAME_GATE * (frame - self.frames[-1] - 1)
        return float(apart + growth) if apart < reach and growth < np.log(MAX_GROWTH) else np.inf

    def prominence(self, frames: int) -> float:
        """A score for choosing the main person: large, seen in half the frames, and moving."""
        points = np.ma.masked_invalid(self.points)
        radius = float(np.ma.median(points.std(1))) + 1e-6
        motion = float((points - points.mean(1, keepdims=True)).std(0).max()) / radius
        return radius**2 * min(1, 2 * len(points) / frames) * (1 + min(1, 2 * motion))


def _tracks(frames: list[list[np.ndarray]]) -> list[_Track]:
    """Link detections into tracks by the Hungarian method.

    Bystanders are tracked too, so that none takes over the track of someone who was missed.
    """
    tracks: list[_Track] = []
    for frame, found in enumerate(frames):
        costs = np.array([[track.distance(frame, each) for track in tracks] for each in found])
        costs = costs.reshape(len(found), len(tracks))
        # Each detection gets an extra column, dearer than any match, that starts a new track.
        unmatched = np.full((len(found), len(found)), 1 + costs[costs < np.inf].max(initial=0))
        known = len(tracks)
        for row, column in zip(*linear_sum_assignment(np.c_[costs, unmatched]), strict=True):
            if column >= known:
                tracks.append(_Track())
            track = tracks[column if column < known else -1]
            track.frames.append(frame)
            track.points.append(found[row])
    return tracks


def _unswapped(pair: np.ndarray) -> np.ndarray:
    """A right and a left joint `[F,2]`, exchanged in the frames where the detector confused them.

    Viterbi's algorithm finds the labels with the least acceleration, so that feet that really
    pass each other keep theirs.
    """
    frames = np.flatnonzero(np.isfinite(pair).all(1))
    if len(frames) < 3:
        return pair
    spans = (pair[frames, 1] - pair[frames, 0])[:, None] * [1, -1]  # As labelled, and exchanged.
    overruled = SWAP_COST * np.abs(spans) * [0, 1]
    # `speeds[k]` and `costs` are `[2,2]`, by the labels of one frame and of the next.
    speeds = (spans[1:, None] - spans[:-1, :, None]) / np.diff(frames)[:, None, None]
    costs, choices = overruled[0][:, None] + overruled[1], []
    for before, after, extra in zip(speeds, speeds[1:], overruled[2:], strict=False):
        totals = costs[..., None] + np.abs(after[None] - before[..., None])
        costs = totals.min(0) + extra
        choices.append(totals.argmin(0))
    labels = list(np.unravel_index(costs.argmin(), (2, 2)))[::-1]
    for choice in reversed(choices):
        labels.append(choice[labels[-1], labels[-2]])
    result, swapped = pair.copy(), frames[np.array(labels[::-1], bool)]
    result[swapped] = pair[swapped, ::-1]
    # A joint that was detected alone is relabelled if it lies much nearer to the other side's path.
    expected = np.stack([np.interp(range(len(pair)), frames, side[frames]) for side in result.T], 1)
    own, other = (np.nansum(np.abs(result - each), 1) for each in (expected, expected[:, ::-1]))
    return np.where((2 * other < own)[:, None], result[:, ::-1], result)
