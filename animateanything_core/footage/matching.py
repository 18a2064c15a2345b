"""Semantic correspondence: the picture's subject for a clip's, and which part is which."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch

from ..motion.masks import distance_to
from ..motion.size import Size
from ..perception.analysis import Analyser
from ..perception.features import Features
from .crop import Crop
from .discovery import saliency, segments_over, split_subjects, spread_over_features
from .fields import grid, size_of
from .lattice import Lattice, as_pairs, points_in
from .registration import POINTS, Silhouette, Template

MAX_LAYOUT_OFFSET = 0.75  # In patches. Most matches in a restyled frame are closer than this.
MARGIN_SCALE = 0.05  # Of cosine similarity: how much more like the subject a patch must be.
INLIER_DISTANCE = 0.12  # In radii of the clip's subject.
MIN_INLIERS = 12
MIRROR_ADVANTAGE = 1.5  # A figure seen from the front matches its mirror image nearly as well.


class Likeness:
    """Cosine similarities between the DINOv2 patches of a clip's first frame and a picture.

    `subject` `[H,W]` bool is on that frame.
    """

    def __init__(self, clip: Features, subject: np.ndarray, picture: Features):
        self._clip, self._picture = clip, picture
        shares = cv2.resize(subject.astype("f4"), clip.grid, interpolation=cv2.INTER_AREA).ravel()
        self._on_subject, self._off_subject = shares > shares.max() / 2, shares == 0
        self._cosines = (clip.planes.flatten(1).T @ picture.planes.flatten(1)).numpy()

    def same_layout(self, crop: Crop) -> bool:
        """Whether the picture shows the subject's parts just where the crop on the clip does."""
        spots = (grid(self._clip.grid).reshape(-1, 2) + 0.5) / self._clip.grid
        spots = (spots - (crop.left, crop.top)) / (crop.width, crop.height)
        shown = self._on_subject & ((spots > 0) & (spots < 1)).all(1)
        matches = grid(self._picture.grid).reshape(-1, 2)[self._cosines[shown].argmax(1)] + 0.5
        off = np.abs(matches - spots[shown] * self._picture.grid).max(1)
        return bool(shown.any() and np.quantile(off, 0.6) < MAX_LAYOUT_OFFSET)

    def counterpart(self, picture: np.ndarray, count: int, analyser: Analyser) -> np.ndarray:
        """`[H,W]` bool on `picture`: up to `count` salient objects that resemble the subject."""
        margin = self._cosines[self._on_subject].max(0)
        margin -= self._cosines[self._off_subject].max(0, initial=0)
        alike = (1 + np.tanh(margin / MARGIN_SCALE).reshape(self._picture.grid.shape)) / 2
        cue = (0.25 + alike) * (0.15 + saliency(self._picture) ** 0.5)
        analysis, size = analyser.of(torch.from_numpy(picture) / 255), size_of(picture)
        found = np.zeros(size.shape, bool)
        things = segments_over(spread_over_features(cue, self._picture), analysis, size)
        for thing in split_subjects(things)[:count]:
            # If the clip shows only a head, the match is a head too. Extend it to the whole figure,
            # so that the body moves with it.
            row, column = divmod(int(distance_to(torch.from_numpy(~thing)).argmax()), size.width)
            middle = (column + 0.5) / size.width, (row + 0.5) / size.height
            found |= thing | analysis.thing_at(middle, "whole", size).numpy()
        return found


@dataclass(frozen=True, eq=False)
class Correspondence:
    """A smooth map from the picture's subject to the clip's. Points are x + iy, in pixels.

    Attributes:
        lattice, pose: the map, where the clip shows the subject. It extrapolates beyond.
        scale: the clip's pixels to one of the picture's.
        mirrored: whether the two face opposite ways.
    """

    lattice: Lattice
    pose: np.ndarray
    scale: float
    mirrored: bool

    def __call__(self, points: np.ndarray) -> np.ndarray:
        spots = self.lattice.basis(points) @ self.pose
        return -spots.conj() if self.mirrored else spots


def correspond(
    picture: np.ndarray, own: np.ndarray, frame: np.ndarray, other: np.ndarray, analyser: Analyser
) -> Correspondence:
    """Register the mask `own` `[H,W]` on the picture `[H,W,3]` to `other` on the clip's frame."""
    ours, theirs = Silhouette.of(own, picture, analyser), Silhouette.of(other, frame, analyser)
    similarity, inliers = _similarity(ours, theirs)
    flipped = _mirrored(theirs)
    flipped_similarity, flipped_inliers = _similarity(ours, flipped)
    if mirrored := flipped_inliers > MIRROR_ADVANTAGE * max(inliers, MIN_INLIERS):
        similarity, theirs = flipped_similarity, flipped
        frame = np.ascontiguousarray(frame[:, ::-1])
    # Keep only the part that both show, as when one is a full figure and the other a bust. Its
    # features are then computed again at a higher resolution.
    ours = _within(ours, picture, cv2.invertAffineTransform(similarity), size_of(frame), analyser)
    theirs = _within(theirs, frame, similarity, size_of(picture), analyser)
    template = Template(ours)
    similarity, _ = _similarity(ours, theirs, similarity)
    start = cv2.transform(as_pairs(template.lattice.rest)[None], similarity)[0] @ [1, 1j]
    pose = template.register(start, theirs, by_outline=False)
    scale = float(np.hypot(*similarity[0, :2]))
    return Correspondence(template.lattice, pose - (frame.shape[1] - 1) * mirrored, scale, mirrored)


def _mirrored(silhouette: Silhouette) -> Silhouette:
    last = silhouette.mask.shape[1] - 1
    mask = np.ascontiguousarray(silhouette.mask[:, ::-1])
    return Silhouette(mask, lambda points: silhouette.describe(last - points.conj()))


def _within(
    silhouette: Silhouette, picture: np.ndarray, onto: np.ndarray, other: Size, analyser: Analyser
) -> Silhouette:
    """The part of a silhouette inside a frame of size `other`, placed by `onto` `[2,3]`."""
    shown = cv2.warpAffine(np.ones(other.shape, "u1"), onto, size_of(picture)).view(bool)
    share = shown[silhouette.mask].mean()
    return (
        Silhouette.of(silhouette.mask & shown, picture, analyser)
        if 0.02 < share < 0.9
        else silhouette
    )


def _similarity(
    ours: Silhouette, theirs: Silhouette, otherwise: np.ndarray | None = None
) -> tuple[np.ndarray, int]:
    """A similarity `[2,3]` by RANSAC on mutual nearest neighbours, and its inlier count.

    With too few inliers it is `otherwise`, or by default the one that aligns centres and areas.
    """
    points, spots = (points_in(each.mask, 2 * POINTS) for each in (ours, theirs))
    cosines = ours.describe(points) @ theirs.describe(spots).T
    best = cosines.argmax(1)
    mutual = cosines.argmax(0)[best] == np.arange(len(points))
    if mutual.sum() >= MIN_INLIERS:
        matrix, agree = cv2.estimateAffinePartial2D(
            as_pairs(points[mutual]),
            as_pairs(spots[best[mutual]]),
            ransacReprojThreshold=INLIER_DISTANCE * float(theirs.mask.sum()) ** 0.5,
        )
        if matrix is not None and agree.sum() >= max(MIN_INLIERS, mutual.sum() / 3):
            return matrix, int(agree.sum())
    scale = (theirs.mask.sum() / ours.mask.sum()) ** 0.5
    shift = spots.mean() - scale * points.mean()
    by_area = np.array([[scale, 0, shift.real], [0, scale, shift.imag]])
    return by_area if otherwise is None else otherwise, 0
