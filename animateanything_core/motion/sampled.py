"""A warp given by its samples: the form of measured motion, and the stored form of any other."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .keyframes import Keyframes, neighbours
from .masks import flat_indices
from .rect import Rect
from .sampling import edge_preserving
from .size import Size
from .warp import Trajectory, Warp

TREND_CELL = 1024.0  # Pixels. A linear trend is one cell, so large that rounding does not tilt it.


@dataclass(frozen=True, eq=False)
class Poses:
    """K fields `values` `[K,C,h,w]` on one grid, whose first node is at the pixel `origin`.

    `spacing` is the (x, y) from one node to the next.
    """

    values: Tensor
    origin: tuple[float, float] = (0.0, 0.0)
    spacing: tuple[float, float] = (1.0, 1.0)

    @property
    def size(self) -> Size:
        return Size(*self.values.shape[:1:-1])

    def cells(self, pixels: Tensor) -> Tensor:
        """Pixels `[2,N]` in the grid's own coordinates."""
        origin, spacing = pixels.new_tensor([self.origin, self.spacing])[..., None]
        return (pixels - origin) / spacing

    def clamped(self, pixels: Tensor) -> Tensor:
        """The nearest points `[2,N]` that the grid spans."""
        origin, spacing, size = pixels.new_tensor([self.origin, self.spacing, self.size])[..., None]
        return pixels.clamp(origin, origin + spacing * (size - 1))

    def reader(self, pixels: Tensor, tear: float = torch.inf) -> Callable[[slice], Tensor]:
        """Gives some of the poses at `pixels` `[2,N]`, as `[k,C,N]`. Their edges extend outward.

        `tear` is that of `edge_preserving`.
        """
        read = edge_preserving(self.cells(self.clamped(pixels)), Rect.of(self.size).flat_index)

        def poses(which: slice) -> Tensor:
            values = self.values[which]
            return read(values.flatten(2).flatten(0, 1), tear).unflatten(0, values.shape[:2])

        return poses

    def extrapolator(self, pixels: Tensor) -> Callable[[slice], Tensor]:
        """As `reader`, but the outermost cells continue linearly. Each side has 2 nodes or more."""
        cells, width = self.cells(pixels), self.size.width
        last = cells.new_tensor(self.size)[:, None] - 2
        first = cells.nan_to_num().floor().clamp(min=0).minimum(last)
        (across, down), corner = cells - first, (first[1].long() * width + first[0].long())

        def poses(which: slice) -> Tensor:
            values = self.values[which].flatten(2)
            a, b, c, d = (values[..., corner + step] for step in (0, 1, width, width + 1))
            return a.lerp_(b, across).lerp_(c.lerp_(d, across), down)

        return poses


@dataclass(frozen=True, eq=False)
class SampledWarp(Warp):
    """A blend of K poses, as with blend shapes.

    Attributes:
        times: `[T]`, rising. Between them the motion is linear.
        weights: `[T,K]`, of each pose at each time. If None, pose k is the motion at time k.
        moves: (dx, dy) in pixels.
        trend: a coarser, wider grid of moves, which extrapolates `moves` beyond their own grid.
        approach: the factor on inverse depth, minus 1. None if depth never changes.
        tear: as for `edge_preserving`: steeper steps in `moves` are edges, and are not blended.
    """

    times: np.ndarray
    weights: np.ndarray | None
    moves: Poses
    trend: Poses
    approach: Poses | None = None
    tear: float = torch.inf
    pivot: complex | None = None

    @classmethod
    def of_frames(
        cls, moves: Poses, slopes: Tensor, approach: Poses | None = None, tear: float = torch.inf
    ) -> "SampledWarp":
        """From a pose for each of F even frames, and its mean derivatives `[F,2,2]` by x and y."""
        corners = torch.einsum("kca,ahw->kchw", slopes, Size(2, 2).grid() * TREND_CELL)
        trend = Poses(corners, spacing=(TREND_CELL, TREND_CELL))
        return cls(np.linspace(0, 1, len(slopes)), None, moves, trend, approach, tear)

    @property
    def anchor(self) -> complex | None:
        return self.pivot

    def track(self, points: Tensor) -> Trajectory:
        pixels = points[:2].cpu()
        moves, approach = self._blend(self._moves_at(pixels), torch.lerp), None
        if self.approach is not None:
            read = self.approach.reader(pixels, torch.inf if self.tear == torch.inf else 0)
            approach = self._blend(read, _lerp_approach)

        def at(time: float) -> Tensor:
            moved = points.clone()
            moved[:2] += moves(time).to(points.device)
            if approach:
                moved[2:] *= (1 + approach(time)).clamp_(min=0).to(points.device)
            return moved

        return at

    def _moves_at(self, pixels: Tensor) -> Callable[[slice], Tensor]:
        near = self.moves.reader(pixels, self.tear)
        edge = self.moves.clamped(pixels)
        if not len(beyond := flat_indices((edge != pixels).any(0))):
            return near
        there, at_edge = (self.trend.extrapolator(each[:, beyond]) for each in (pixels, edge))
        return lambda which: near(which).index_add_(2, beyond, there(which) - at_edge(which))

    def _blend(
        self, read: Callable[[slice], Tensor], between: Callable[[Tensor, Tensor, float], Tensor]
    ) -> Callable[[float], Tensor]:
        """From a reader of poses to a function of time."""
        if self.weights is not None:
            poses, weights = read(slice(None)), Keyframes(self.times, self.weights)
            return lambda time: torch.tensordot(poses.new_tensor(weights(time)), poses, 1)

        def at(time: float) -> Tensor:
            before, after, share = neighbours(self.times, time)
            poses = read(slice(before, after + 1))
            return between(poses[0], poses[1], share) if share else poses[0]

        return at


def _lerp_approach(before: Tensor, after: Tensor, share: float) -> Tensor:
    """Interpolate `approach`. A point behind the camera in either pose stays behind it."""
    return before.lerp(after, share).masked_fill_(torch.minimum(before, after) <= -1, -1)
