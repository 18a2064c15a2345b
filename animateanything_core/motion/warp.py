"""Warps: where a point of the picture is at any time.

A point is (x, y, w): pixel coordinates, and its inverse depth, in which planes are linear. A w of
zero marks a point that is behind the camera. Time runs from 0 to 1 over the clip.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .rect import Reframing

Clock = Callable[[float], float]
Trajectory = Callable[[float], Tensor]


class Warp(ABC):
    """A map from (point, time) to point. Each kind of motion is a subclass that has `track`."""

    @abstractmethod
    def track(self, points: Tensor) -> Trajectory:
        """The positions `[3,N]` of points `[3,N]`, as a function of time.

        Work that depends on the points alone belongs here, and not in that function, which is
        called for every frame and from several threads. Neither changes its input, and callers
        do not change the result. Points come on any device, and also from around the layer's
        region and beyond the picture, where the warp should continue smoothly.
        """

    @property
    def anchor(self) -> complex | None:
        """The spot, as x + iy, whose path the artist drew and about which the layer turns."""
        return None

    def retimed(self, clock: Clock) -> "Warp":
        """At each time, this warp at `clock(time)`."""
        return self if self is STILL else _Retimed(self, clock)

    def reframed(self, reframing: Reframing) -> "Warp":
        """The same motion in other pixel coordinates."""
        return self if self is STILL else _Reframed(self, reframing)

    def then(self, outer: "Warp") -> "Warp":
        """The composition: `outer` moves each point from where this has put it."""
        if self is STILL or outer is STILL:
            return outer if self is STILL else self
        return _Composed(self, outer)


class _Still(Warp):
    def track(self, points: Tensor) -> Trajectory:
        return lambda time: points


STILL: Warp = _Still()


@dataclass(frozen=True, eq=False)
class Wrapper(Warp):
    """A warp that changes another, and keeps its anchor."""

    inner: Warp

    @property
    def anchor(self) -> complex | None:
        return self.inner.anchor


@dataclass(frozen=True, eq=False)
class _Retimed(Wrapper):
    clock: Clock

    def track(self, points: Tensor) -> Trajectory:
        at = self.inner.track(points)
        return lambda time: at(self.clock(time))


@dataclass(frozen=True, eq=False)
class _Reframed(Wrapper):
    reframing: Reframing

    def track(self, points: Tensor) -> Trajectory:
        start = self.reframing.backward(points)
        at, scale = self.inner.track(start), points.new_tensor(self.reframing.scale)[:, None]

        def reframed_at(time: float) -> Tensor:
            # As a displacement, so that rounding does not move what is still.
            moved = at(time)
            return torch.cat([points[:2].addcmul(moved[:2] - start[:2], scale), moved[2:]])

        return reframed_at

    @property
    def anchor(self) -> complex | None:
        if (old := self.inner.anchor) is None:
            return None
        return complex(*self.reframing.forward(torch.tensor([old.real, old.imag])).tolist())


@dataclass(frozen=True, eq=False)
class _Composed(Wrapper):
    outer: Warp

    def track(self, points: Tensor) -> Trajectory:
        at = self.inner.track(points)
        return lambda time: self.outer.track(at(time))(time)


def to_complex(points: Tensor) -> Tensor:
    """Points `[2 or 3,...]` as x + iy."""
    return torch.complex(points[0], points[1])


def to_points(positions: Tensor, inverse_depth: Tensor) -> Tensor:
    """x + iy `[...]` and w `[...]` as points `[3,...]`."""
    return torch.stack([positions.real, positions.imag, inverse_depth])


def fit_spin(points: Any, others: Any) -> complex:
    """The least-squares rotation and scale from complex `points` `[N]` to `others`.

    It takes arrays or tensors, and is regularised toward 1 for degenerate points.
    """
    arms, turned = points - points.mean(), others - others.mean()
    return complex(((arms.conj() * turned).sum() + 1e-6) / ((abs(arms) ** 2).sum() + 1e-6))


def fit_affine(source: Tensor, target: Tensor) -> Tensor:
    """The least-squares affine map `[2,3]` from `source` `[2,N]` to `target`.

    It is regularised toward the identity for degenerate points.
    """
    source, target = source[:2].double(), target[:2].double()
    centre, shift = source.mean(1, keepdim=True), (target - source).mean(1, keepdim=True)
    arms, identity = source - centre, torch.eye(2, dtype=torch.float64, device=source.device)
    slope = torch.linalg.solve(arms @ arms.T + 1e-3 * identity, arms @ (target - source).T).T
    return torch.cat([identity + slope, shift - slope @ centre], dim=1).float()


def apply_affine(matrix: Tensor, points: Tensor) -> Tensor:
    """A map `[C,3]` of points `[2,...]`: `[C,...]`."""
    mapped = torch.addmm(matrix[:, 2:], matrix[:, :2], points[:2].flatten(1))
    return mapped.view(len(matrix), *points.shape[1:])
