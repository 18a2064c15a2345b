"""Arrows as positions over time: the paper's sparse flow (eq. 3), kept as tracks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.interpolate import CubicHermiteSpline, PchipInterpolator
from torch import Tensor

from .arrows import CHANNELS, Arrow
from .easing import ARROW_EASINGS
from .size import Size
from .timing import Timing

CURVE_SAMPLES = 256  # At least; a path with many points gets a few samples between each pair.
SAME_SPOT = 0.06  # In long sides. Arrows that start this near, on one object, can take turns.


@dataclass(frozen=True, eq=False)
class Tracks:
    """The positions of N arrows at F times.

    Attributes:
        positions: `[F,N,2]` float32, (x, y) in pixels.
        spin: `[F,N]` complex64, the rotation (angle) and scale (modulus) about each position.
    """

    positions: Tensor
    spin: Tensor


def trace_curve(arrow: Arrow, size: Size) -> Tensor:
    """The smooth curve through an arrow's points: `[S,2]` float64 in pixels.

    The editor draws these samples, and `sample_tracks` travels along them. Each leg, from one
    point to the next, has the same number.
    """
    points = size.to_pixels(torch.tensor(arrow.points, dtype=torch.float64)).numpy()
    if arrow.repeat == "loop":
        points = np.vstack([points, points[:1]])
    if len(points) == 1:
        return torch.from_numpy(points).expand(2, 2)
    per_leg = max(4, CURVE_SAMPLES // (len(points) - 1))
    steps = np.linspace(0, len(points) - 1, per_leg * (len(points) - 1) + 1)
    if arrow.pace == "points":
        # PCHIP never overshoots, so a recorded track that rests for a while stays at rest.
        return torch.from_numpy(PchipInterpolator(np.arange(len(points)), points)(steps))
    is_new = np.r_[True, np.linalg.norm(np.diff(points, axis=0), axis=1) > 1e-6]
    # With `times`, a repeated point is a pause and makes a corner. Without, it is skipped.
    runs = np.split(np.arange(len(points)), np.flatnonzero(~is_new) if arrow.times else [])
    curve = np.empty((len(steps), 2))
    for run in runs:
        on_run = slice(run[0] * per_leg, None)
        kept = is_new[run] | (run == run[0])
        if kept.sum() == 1:
            curve[on_run] = points[run[0]]
            continue
        closed = arrow.repeat == "loop" and len(runs) == 1
        knots, spline = _catmull_rom(points[run[kept]], closed)
        curve[on_run] = spline(np.interp(steps[on_run], run, knots[kept.cumsum() - 1]))
    return torch.from_numpy(curve)


def _catmull_rom(points: np.ndarray, closed: bool) -> tuple[np.ndarray, CubicHermiteSpline]:
    """A centripetal Catmull-Rom spline, which has no cusps and treats all directions alike."""
    spans = np.linalg.norm(np.diff(points, axis=0), axis=1) ** 0.5
    knots = np.r_[0, spans.cumsum()]
    if closed:
        wrapped = np.vstack([points[-2], points, points[1]])
        tangents = np.gradient(wrapped, np.r_[-spans[-1], knots, knots[-1] + spans[0]], axis=0)
        tangents = tangents[1:-1]
    else:
        tangents = np.gradient(points, knots, axis=0)
    return knots, CubicHermiteSpline(knots, points, tangents)


class Path:
    """One arrow's curve, parametrised by arc length, with its timing."""

    def __init__(self, arrow: Arrow, size: Size):
        self.arrow, self._timing = arrow, Timing(arrow)
        self._curve = torch.view_as_complex(trace_curve(arrow, size).contiguous()).numpy()
        self._steps = np.diff(self._curve)
        lengths = np.abs(self._steps)
        steady = arrow.pace == "steady" and lengths.max() > 1e-6
        # A pause gets a tiny length, so that the arc-length table is invertible.
        self._along = np.r_[0, (lengths + 1e-9 if steady else np.ones_like(lengths)).cumsum()]
        self._along /= self._along[-1]
        legs = max(1, len(arrow.points) - (arrow.repeat != "loop"))
        self._shares = self._along[:: len(lengths) // legs]
        self._ends = self._shares if arrow.times else np.array([0.0, 1.0])
        self._leg_lengths = np.diff(self._ends)
        self.spins = arrow.steer or arrow.changes("turn") or arrow.changes("grow")
        self.spot = complex(*size.to_pixels(torch.tensor(arrow.spot, dtype=torch.float64)).tolist())

    def position(self, times: np.ndarray) -> np.ndarray:
        """Complex `[F]`, in pixels."""
        along, beyond = self._progress(times)
        position = np.interp(along, self._along, self._curve)
        if beyond.any():
            last = np.searchsorted(self._along[1:-1], along - 1e-12)
            position += beyond * self._steps[last] / np.diff(self._along)[last]
        return position

    def times_of_points(self) -> tuple[float, ...]:
        """For an arrow without `times`, those that would keep its pace."""
        linear = torch.linspace(0, 1, 101, dtype=torch.float64)
        covered = ARROW_EASINGS[self.arrow.easing](linear).cummax(0).values.numpy()
        count = len(self.arrow.points)
        times = np.r_[0, np.interp(self._shares[1:-1], covered, linear.numpy()), 1][:count]
        return tuple((times / (times[-1] or 1)).tolist())

    def spin(self, times: np.ndarray) -> np.ndarray:
        """Complex `[F]`: the rotation as the angle, and the scale as the modulus."""
        angle = np.radians(self.channel("turn", times))
        if self.arrow.steer and (moving := np.abs(self._steps) > 1e-9).any():
            headings = self._along[:-1][moving], np.unwrap(np.angle(self._steps[moving]))
            at_rest = np.interp(float(self.arrow.arrive), *headings)
            angle += np.interp(self._progress(times)[0], *headings) - at_rest
        return self.channel("grow", times) * np.exp(1j * angle)

    def channel(self, name: str, times: np.ndarray) -> np.ndarray:
        """The value `[F]` of one of `CHANNELS`."""
        if not self.arrow.changes(name):
            return np.full(len(times), CHANNELS[name])
        leg, progress = self._timing.at(times)
        values = self._timing.values(name)
        # Scale is interpolated geometrically, which looks like a steady approach.
        if name == "grow":
            return values[leg] * (values[leg + 1] / values[leg]) ** progress
        return values[leg] + (values[leg + 1] - values[leg]) * progress

    def _progress(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The share of the curve that it has covered, and how far it overshoots its leg."""
        leg, progress = self._timing.at(times)
        length, within = self._leg_lengths[leg], np.minimum(np.maximum(progress, 0), 1)
        return self._ends[leg] + length * within, length * (progress - within)


def take_turns(one: Arrow, other: Arrow, size: Size, reach: float = SAME_SPOT) -> bool:
    """Whether two arrows start at about one spot, and one adds to the other or follows it."""
    apart = np.hypot(*np.subtract(one.spot, other.spot) * size)
    if apart > reach * max(size):
        return False
    if one.adds or other.adds:
        return True
    spans = np.array([Timing(one).span, Timing(other).span])
    overlap = spans[:, 1].min() - spans[:, 0].max()
    return overlap < np.diff(spans).min() / 2 and not (one.is_pin or other.is_pin)


class Paths:
    """Arrows on a picture of a known size, which can be followed at any times.

    Arrows that move one spot in turn form one handle, and their displacements add up. An arrow that
    `adds` is listed with the first handle, and moves all the handles.

    Attributes:
        spots: `[N]` complex64, where the handles are in the picture.
        handle_of: the handle of each arrow.
    """

    def __init__(self, arrows: Sequence[Arrow], size: Size, reach: float = SAME_SPOT):
        self.handles: list[list[Path]] = []
        self.handle_of = [0] * len(arrows)
        timed = any(Timing(arrow).span != (0, 1) for arrow in arrows)
        for number, arrow in sorted(enumerate(arrows), key=lambda each: each[1].adds):
            mates = (
                index
                for index, paths in enumerate(self.handles if timed else ())
                if all(take_turns(arrow, path.arrow, size, reach) for path in paths)
            )
            self.handle_of[number] = own = 0 if arrow.adds else next(mates, len(self.handles))
            if own == len(self.handles):
                self.handles.append([])
            self.handles[own].append(Path(arrow, size))
        self.spots = torch.tensor([paths[0].spot for paths in self.handles], dtype=torch.complex64)

    @cached_property
    def all(self) -> list[Path]:
        return [path for paths in self.handles for path in paths]

    def at(self, times: np.ndarray) -> Tracks:
        followed = np.ones((2, len(self.handles), len(times)), np.complex128)
        for position, spin, paths in zip(*followed, self.handles, strict=True):
            position[:] = paths[0].spot
            for path in (path for path in paths if not path.arrow.adds):
                position += path.position(times) - path.spot
                if path.spins:
                    spin *= path.spin(times)
        for path in (path for path in self.all if path.arrow.adds):
            spin, arms = path.spin(times), self.spots.numpy()[:, None] - path.spot
            stretch, turned = path.channel("stretch", times), spin * arms
            posed = turned.real / stretch + 1j * turned.imag * stretch
            followed[0] += path.position(times) - path.spot + posed - arms
            # With several handles, their positions already give the rotation.
            followed[1] *= spin if len(self.handles) == 1 else np.abs(spin)
        positions, spin = torch.from_numpy(followed.swapaxes(1, 2).astype(np.complex64, order="C"))
        return Tracks(torch.view_as_real(positions), spin)

    def opacity(self, time: float) -> float:
        """The opacity of the object that these arrows move."""
        levels = [path.channel("opacity", np.array([time], float)).clip(0, 1) for path in self.all]
        return float(np.prod(levels))


def sample_tracks(arrows: Sequence[Arrow], frames: int, size: Size) -> Tracks:
    """Where each arrow is in every frame. Arrows that take turns share one track."""
    # These arrows may be on different objects, so they must start much closer to be merged.
    paths = Paths(arrows, size, SAME_SPOT / 6)
    tracks = paths.at(np.linspace(0, 1, frames))
    return Tracks(tracks.positions[:, paths.handle_of], tracks.spin[:, paths.handle_of])
