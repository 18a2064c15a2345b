"""Non-rigid registration of a subject to a silhouette, by DINOv2's features and by its outline.

This is robust point matching (Chui and Rangarajan 2003): soft correspondences and a smooth warp are
found in turn while both are annealed. The correspondences are unbalanced optimal transport.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from scipy.spatial import KDTree

from ..motion.rect import Rect, Reframing
from ..motion.size import Size
from ..perception.analysis import Analyser
from ..perception.features import Features
from ..perception.precision import fast_on_cpu
from .fields import size_of
from .lattice import Lattice, Targets, as_pairs, points_in, read_at

PATCHES = 600  # The number of DINOv2 patches over a subject's box.
POINTS, OUTLINE_POINTS = 300, 250
# The matching's reach in radii of the subject, and the warp's stiffness, in each round.
REACHES, STIFFNESSES = np.geomspace(0.3, 0.06, 6), np.geomspace(0.05, 0.005, 6)
FEATURE_ROUNDS, OUTLINE_ROUNDS = 3, 4
TEMPERATURE = 0.04  # Of the features' cosine similarity.
BALANCE = 0.7  # Sinkhorn's exponent. Below 1, occluded or newly visible parts may stay unmatched.
SINKHORN_STEPS = 12
OUTLIER = 0.07  # In radii. A target this far off has half its weight.


@dataclass(frozen=True, eq=False)
class Silhouette:
    """A non-empty mask `[H,W]`, and a function from points `[P]` on it to unit features `[P,C]`."""

    mask: np.ndarray
    describe: Callable[[np.ndarray], np.ndarray]

    @classmethod
    def of(
        cls, mask: np.ndarray, picture: np.ndarray, analyser: Analyser, patches: int = PATCHES
    ) -> "Silhouette":
        """`picture` `[h,w,3]` uint8 shows what the mask spans, at any resolution."""
        to_picture = Reframing(size_of(mask), size_of(picture))
        box = to_picture.rect(Rect.of(size_of(mask)).around_mask(torch.from_numpy(mask)))
        box = box.grown(max(box.size) // 10) & Rect.of(to_picture.new)
        with fast_on_cpu():
            features = Features.of(analyser, torch.from_numpy(picture), box, patches)
        return cls(
            mask, lambda at: features.at(to_picture.forward(torch.tensor(as_pairs(at).T))).numpy()
        )

    @property
    def outline(self) -> np.ndarray:
        """Points `[P]` on the mask's contour, except along the frame's border."""
        contours, _ = cv2.findContours(self.mask.view("u1"), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        points = np.vstack(contours)[:, 0] @ [1, 1j]
        points = points[in_frame(points, size_of(self.mask))]
        return points[:: max(1, len(points) // OUTLINE_POINTS)]


def in_frame(points: np.ndarray, size: Size) -> np.ndarray:
    """`[P]` bool: clear of the outermost pixels."""
    pairs = as_pairs(points)
    return np.all((pairs > 0) & (pairs < np.subtract(size, 1)), axis=1)


class Template:
    """A subject's lattice, features and outline, to be registered to other silhouettes."""

    def __init__(self, first: Silhouette):
        self.lattice = Lattice(first.mask)
        self.points = points_in(first.mask, POINTS)
        self.basis, self._features = self.lattice.basis(self.points), first.describe(self.points)
        self._outline = first.outline
        self._body = self.lattice.basis(np.r_[self._outline, points_in(first.mask, 3 * POINTS)])

    def register(
        self,
        start: np.ndarray,
        to: Silhouette,
        known: Sequence[Targets] = (),
        by_outline: bool = True,
    ) -> np.ndarray:
        """The pose that aligns the template with `to`, starting from `start`.

        `known` are matches from another source, and may include outliers. Turn `by_outline` off
        between two different objects, whose outlines do not correspond.
        """
        lattice, pose = self.lattice, start
        spots, radius = points_in(to.mask, POINTS), float(to.mask.sum()) ** 0.5
        feature_cost = _cost(self._features, to.describe(spots))
        self_cost = _cost(self._features, self._features)
        outline = to.outline if by_outline else spots[:0]
        for index in range(len(REACHES) + OUTLINE_ROUNDS - 1):
            if index < len(REACHES):
                points, reach = self.basis @ pose, REACHES[index] * radius
                mass = in_frame(points, size_of(to.mask)) + 1e-3
                goals, weights = _transported(
                    points, mass, spots, np.ones(len(spots)), feature_cost, reach
                )
                # Entropic transport shrinks matches toward the centre. Subtracting the points'
                # transport onto themselves removes that bias (Feydy et al. 2019).
                self_goals, _ = _transported(points, mass, points, mass, self_cost, reach)
                matches = Targets(self.basis, points + goals - self_goals, weights)
                stiffness = STIFFNESSES[index]
            # Known matches would hold a wrong start in place, so the features go first.
            rough = list(known) if index >= FEATURE_ROUNDS else []
            if index >= len(REACHES) - 1 and len(outline):
                rough += self._outline_targets(pose, to.mask, outline)
            targets = [matches, *(each.robust(pose, OUTLIER * radius) for each in rough)]
            # The rest shape is the mean of the starting pose and the undeformed template, so that a
            # wrong bend decays instead of lasting to the clip's end.
            shapes = (lattice.edges_like(like, pose) for like in (start, lattice.stretched(pose)))
            pose = lattice.solve(pose, np.mean(list(shapes), 0), stiffness, targets)
        return pose

    def _outline_targets(
        self, pose: np.ndarray, mask: np.ndarray, outline: np.ndarray
    ) -> list[Targets]:
        """Closest-point targets: stray rim points to the outline, and the body out to it."""
        body = self._body @ pose
        rim = body[: len(self._outline)]
        strays = in_frame(rim, size_of(mask)) & (read_at(mask.astype("f4"), rim) < 0.5)
        inward = outline[KDTree(as_pairs(outline)).query(as_pairs(rim))[1]]
        nearest = KDTree(as_pairs(body)).query(as_pairs(outline))[1]
        return [
            Targets(self._body[: len(rim)], inward, strays / max(1, len(rim))),
            Targets.evenly(self._body[nearest], outline),
        ]


def _cost(features: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Matching cost `[P,Q]`: the cosine distance beyond each row's best, over `TEMPERATURE`."""
    likeness = features @ others.T
    return (likeness.max(1, keepdims=True) - likeness) / TEMPERATURE


def _transported(
    points: np.ndarray,
    mass: np.ndarray,
    spots: np.ndarray,
    capacity: np.ndarray,
    cost: np.ndarray,
    reach: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Unbalanced Sinkhorn: the mean target of `points` `[P]` in `spots` `[Q]`, and their mass."""
    apart = np.abs(points[:, None] - spots) / reach
    kernel = np.exp(-np.minimum(cost + apart**2 / 2, 60))
    mass, capacity, taken = mass / mass.sum(), capacity / capacity.sum(), np.ones(len(spots))
    for _ in range(SINKHORN_STEPS):
        sent = (mass / (kernel @ taken)) ** BALANCE
        taken = (capacity / (sent @ kernel)) ** BALANCE
    totals = kernel @ taken
    goals = kernel @ (taken[:, None] * as_pairs(spots)) @ [1, 1j] / totals
    return goals, sent * totals / (sent @ totals)
