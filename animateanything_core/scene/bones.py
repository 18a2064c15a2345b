"""A limb as a chain of bones: inverse kinematics, and skinning by blended joint angles.

Points are complex numbers, x + iy, in pixels. A chain runs from its root to its tip.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from ..limits import MAX_FRAMES
from ..motion.tracks import Paths
from ..motion.warp import Trajectory, Warp, apply_affine, fit_affine, to_complex, to_points

TABLE_SIZE = 512  # Entries in the lookup table from a chain's reach to its joint angles.
BLEND_WIDTH = 1.5  # A joint bends over this many half widths of the limb, to each side.
AMBIGUOUS_BEND = np.radians(3)  # A joint with a smaller rest angle could fold either way.
# The same for an arm that is being raised, since the upper arm can roll.
AMBIGUOUS_ARM_BEND = np.radians(35)
RAISED_SWING = np.radians(45)  # An arm that swings this far round its shoulder is raised.
# The skin at the root bends by up to this. The rest of a swing is rigid, as in a ball joint.
MAX_TWIST = np.radians(30)
MAX_BEND = np.radians(165)
TIME_SAMPLES = 257  # For unwrapping the root's angle, so that a limb can make full turns.


def project(points: Tensor, chain: Tensor) -> tuple[Tensor, Tensor]:
    """For points `[...]` and each bone `[K-1,...]`: how far along the chain `[K]` the point lies,
    and its distance from the bone. The first and last bones measure on past their ends."""
    shape = (-1,) + (1,) * points.dim()
    bones = chain.diff().view(shape)
    lengths = bones.abs()
    local = (points - chain[:-1].view(shape)) * (bones / lengths).conj()
    within = local.real.clamp(min=0).minimum(lengths)
    distance = torch.hypot(local.real - within, local.imag)
    within[0] += local[0].real.clamp(max=0)
    within[-1] += (local[-1].real - lengths[-1]).clamp(min=0)
    return within + lengths.cumsum(0) - lengths, distance


def _exp(weights: Tensor, log: complex) -> Tensor:
    """`exp(weights * log)`. From real functions, that is several times as fast."""
    angles = weights * log.imag
    turn = torch.complex(angles.cos(), angles.sin())
    return turn * (weights * log.real).exp() if log.real else turn


class Limb(Warp):
    """Bones along `chain` `[K]`, whose tip follows `paths`. `radius` is half the limb's width.

    If it `is_arm` and is raised, its elbow trails behind the hand.
    """

    def __init__(self, chain: Tensor, paths: Paths, radius: float, is_arm: bool):
        self._chain, self._paths, self._radius = chain, paths, radius
        self._bones = np.diff(chain.numpy().astype(complex))
        self._rest_angles = np.angle(self._bones[1:] / self._bones[:-1])
        self._times = np.linspace(0, 1, TIME_SAMPLES)
        self._aims = np.unwrap(np.angle(self._goals(self._times) / self._bones.sum()))
        swing = self._aims[np.abs(self._aims).argmax()]
        self._fold_signs = self._choose_fold_signs(swing, is_arm and abs(swing) > RAISED_SWING)
        self._reaches, self._bends = self._pose_table()
        self._pose = lru_cache(MAX_FRAMES)(self._pose_at)

    @property
    def anchor(self) -> complex:
        return complex(self._chain[0])

    def _goals(self, times: np.ndarray) -> np.ndarray:
        """The tip's target positions, relative to the root."""
        moves = torch.view_as_complex(self._paths.at(times).positions)[:, 0] - self._paths.spots[0]
        return self._bones.sum() + moves.numpy()

    def _tips(self, bends: np.ndarray) -> np.ndarray:
        """The tip, from the root, when the inner joints bend further by `[...,K-2]` radians."""
        return self._bones[0] + (self._bones[1:] * np.exp(1j * bends.cumsum(-1))).sum(-1)

    def _choose_fold_signs(self, swing: float, is_raised: bool) -> np.ndarray:
        """The direction `[K-2]` in which each inner joint folds.

        It is the sign of the joint's rest angle. Where that is ambiguous, it is the sign of their
        sum, or else such that the limb's middle trails a tip that turns `swing` radians round the
        root.
        """
        angles, least = self._rest_angles, AMBIGUOUS_ARM_BEND if is_raised else AMBIGUOUS_BEND
        overall = angles.sum() if abs(angles.sum()) > least else swing or 1.0
        return np.asarray(np.sign(np.where(np.abs(angles) > least, angles, overall)))

    def _pose_table(self) -> tuple[np.ndarray, np.ndarray]:
        """Rising reaches `[P]`, and the inner joints' further bends `[P,K-2]` that give them.

        All joints open together until the chain is straight, or fold together. With two bones
        that is the exact solution.
        """
        share, start = (
            np.linspace(0, 1, TABLE_SIZE)[:, None],
            self._fold_signs * np.abs(self._rest_angles),
        )
        opening = start * (1 - share) - self._rest_angles
        closing = start + (self._fold_signs * MAX_BEND - start) * share - self._rest_angles
        reaches = np.abs(self._tips(closing))
        # Past its shortest reach, a long chain would coil.
        shorter = np.flatnonzero(reaches < np.minimum.accumulate(np.r_[reaches[0], reaches[:-1]]))
        bends = np.vstack([closing[shorter[shorter <= reaches.argmin()]][::-1], opening])
        return np.maximum.accumulate(np.abs(self._tips(bends))), bends

    def _pose_at(self, time: float) -> list[complex]:
        """The logarithm of each joint's turn and scale, from the root on, and of the hand's."""
        times = np.array([time], float)
        goal, arrow = self._goals(times)[0], self._paths.all[0].arrow
        if arrow.bends and len(self._paths.all) == len(self._rest_angles) == 1:
            bends, scale = np.interp(times, arrow.times, arrow.bends) - arrow.bends[0], 1.0
        else:
            solved = np.array([np.interp(abs(goal), self._reaches, row) for row in self._bends.T])
            # A joint that folds against its rest angle crosses over gradually as the tip starts to
            # move. The limb is foreshortened meanwhile, so that the tip stays on its path.
            rolled = min(1.0, abs(goal / self._bones.sum() - 1) / RAISED_SWING)
            bends = solved - (1 - rolled) * (
                self._fold_signs * np.abs(self._rest_angles) - self._rest_angles
            )
            bends *= rolled > 1e-5
            scale = abs(self._tips(solved) / self._tips(bends)) if 1e-5 < rolled < 1 else 1.0
        aim = np.interp(time, self._times, self._aims)
        swing = aim + np.angle(goal / self._tips(bends) * np.exp(-1j * aim))
        spin = complex(self._paths.at(times).spin[0, 0])
        return [complex(np.log(scale), swing), *(1j * bends).tolist(), complex(np.log(spin))]

    def track(self, points: Tensor) -> Trajectory:
        start, chain = to_complex(points), self._chain.to(points.device)
        along, distance = project(start, chain)
        nearness = (distance.amin(0) + 1).div(distance + 1) ** 6
        along = (along * nearness).sum(0) / nearness.sum(0)
        lengths = np.abs(self._bones)
        places = np.r_[0, lengths.cumsum()]
        shorter = np.minimum(np.r_[lengths, np.inf], np.r_[np.inf, lengths])
        widths = np.minimum(BLEND_WIDTH * self._radius, 0.25 * shorter)
        places[0] -= widths[0] / 2
        places[-1] -= 2 * widths[-1]  # The wrist.
        weights = []
        for place, width in zip(places.tolist(), widths.tolist(), strict=True):
            share = ((along - place) / (2 * width) + 0.5).clamp(0, 1)
            weights.append(share**2 * (3 - 2 * share))

        def at(time: float) -> Tensor:
            swing, *logs = self._pose(time)
            moved = start
            # From the tip inward. Blending angles, not positions, keeps a bent joint's width.
            for joint, weight, log in reversed(
                list(zip(chain[1:], weights[1:], logs, strict=True))
            ):
                if log:
                    moved = torch.addcmul(moved, moved - joint, _exp(weight, log) - 1)
            if swing:
                twist = 1j * MAX_TWIST * np.tanh(swing.imag / MAX_TWIST)
                turn = _exp(weights[0], twist) * complex(np.exp(swing - twist))
                moved = torch.addcmul(moved, moved - chain[0], turn - 1)
            return to_points(moved, points[2])

        return at


@dataclass(frozen=True, eq=False)
class Riding(Warp):
    """A part's `own` motion, then an affine fit to its `body`'s at `probes` `[3,N]` by its root."""

    own: Warp
    body: Warp
    probes: Tensor

    @property
    def anchor(self) -> complex | None:
        return self.body.anchor

    def track(self, points: Tensor) -> Trajectory:
        own, body = self.own.track(points), self.body.track(self.probes)

        def at(time: float) -> Tensor:
            root, moved = body(time), own(time)
            carried = apply_affine(fit_affine(self.probes, root).to(points.device), moved)
            return torch.cat([carried, moved[2:] * float((root[2] / self.probes[2]).mean())])

        return at
