"""Structure from motion: the simplest camera model that explains a shot's corner tracks."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..formats.cameras.recording import USUAL_DISTANCE
from ..motion.size import Size
from .bundle import Bundle, Cameras, Freedom, Observations, Points, adjust, resect
from .corners import Sightings

MIN_CORNERS = 12  # The number that a frame must share with the keyframe before it.
# A keyframe is added before the corners' median motion exceeds the first, in long sides, or the
# share of them that survives falls below the second.
KEY_TRAVEL, KEY_SURVIVAL = 0.04, 0.7
MIN_KEYFRAMES, MAX_KEYFRAMES = 12, 300
# A model with more parameters always fits better, so it is chosen only if it lowers the median
# error by this factor and this many pixels.
GAIN, GAIN_PIXELS = 1.4, 0.1
MAX_ERROR_PIXELS = 2.0
TRIPOD, ZOOM = Freedom(False, False), Freedom(False, True)
TRAVEL, TRAVEL_AND_ZOOM = Freedom(True, False), Freedom(True, True)


def solve_cameras(
    frames: Sequence[Sightings],
    times: Sequence[float],
    size: Size,
    focal: float,
    on_step: Callable[[], object] = lambda: None,
) -> Cameras:
    """One camera for each frame, scaled to put the subject `USUAL_DISTANCE` away.

    `focal` is the focal length to expect, in pixels of `size`. `times` are for messages.
    """
    keys = _keyframes(frames, times, size)
    solver = _Solver(frames, keys, size, focal, on_step)
    bundle, freedom = solver.simplest()
    if solver.error(bundle) > MAX_ERROR_PIXELS:
        raise InputError(
            f"No one camera explains the clip from {times[0]:.2f} s to {times[-1]:.2f} s: too "
            "much of it moves by itself. Mark the subject with a mask, or take another stretch."
        )
    cameras = solver.every_frame(bundle, freedom)
    return replace(
        cameras, centres=cameras.centres * solver.subject_inverse_depth(bundle) * USUAL_DISTANCE
    )


def _moves(one: Sightings, other: Sightings) -> tuple[np.ndarray, np.ndarray]:
    """The indices `[N]` of a frame's corners that another has too, and their moves `[N,2]`."""
    _, here, there = np.intersect1d(one.ids, other.ids, assume_unique=True, return_indices=True)
    return here, other.spots[there] - one.spots[here]


def _velocities(frames: Sequence[Sightings], frame: int) -> np.ndarray:
    """The velocities `[N,2]` of a frame's corners, in pixels a frame, by central differences."""
    total, sides = np.zeros_like(frames[frame].spots), np.zeros((len(frames[frame].ids), 1))
    for side in (side for side in (-1, 1) if 0 <= frame + side < len(frames)):
        shared, moves = _moves(frames[frame], frames[frame + side])
        total[shared] += side * moves
        sides[shared] += 1
    return total / sides.clip(min=1)


def _keyframes(frames: Sequence[Sightings], times: Sequence[float], size: Size) -> list[int]:
    keys, gap = [0], math.ceil(len(frames) / MIN_KEYFRAMES)
    for index in range(1, len(frames)):
        moves = np.hypot(*_moves(frames[keys[-1]], frames[index])[1].T)
        thinned = len(moves) < max(KEY_SURVIVAL * len(frames[keys[-1]].ids), MIN_CORNERS)
        far = thinned or np.median(moves) > KEY_TRAVEL * max(size) or index - keys[-1] > gap
        if far and keys[-1] < index - 1:
            keys.append(index - 1)
        if len(_moves(frames[keys[-1]], frames[index])[0]) < MIN_CORNERS:
            raise InputError(
                f"The camera cannot be followed at {times[index]:.2f} s: the scenery is blank, "
                "blurred or covered there. Take a stretch that ends before it or starts after it."
            )
    if len(keys) >= MAX_KEYFRAMES:
        raise InputError(
            f"The camera goes too far to be solved in one piece. End the stretch by "
            f"{times[keys[MAX_KEYFRAMES - 1]]:.1f} s."
        )
    return [*keys, len(frames) - 1]


class _Solver:
    """Incremental structure from motion on the keyframes."""

    def __init__(
        self,
        frames: Sequence[Sightings],
        keys: list[int],
        size: Size,
        focal: float,
        on_step: Callable[[], object],
    ):
        self._frames, self._keys, self._focal, self._on_step = frames, keys, focal, on_step
        self._middle = (np.array(size) - 1) / 2
        ids, counts = np.unique(np.concatenate([frames[k].ids for k in keys]), return_counts=True)
        self._ids = ids[counts > 1]
        parts = [self._observed(key, camera) for camera, key in enumerate(keys)]
        seen = Observations(*map(np.concatenate, zip(*parts, strict=True)))
        self._seen = seen.where(np.argsort(seen.point, kind="stable"))
        self._first_seen = self._seen.where(np.unique(self._seen.point, return_index=True)[1])

    def simplest(self) -> tuple[Bundle, Freedom]:
        """Model selection: the solution with the fewest parameters that fits about as well."""
        zoom = self._grow(ZOOM)
        one_lens = replace(zoom.cameras, focals=np.full(len(zoom.cameras), zoom.cameras.focals[0]))
        best = self._adjust(replace(zoom, cameras=one_lens), TRIPOD, 20), TRIPOD
        if self._is_better(zoom, best[0]):
            best = zoom, ZOOM
        if self.error(best[0]) > 2 * GAIN_PIXELS:
            travel = self._grow(TRAVEL)
            for freer in (
                (travel, TRAVEL),
                (self._adjust(travel, TRAVEL_AND_ZOOM, 15), TRAVEL_AND_ZOOM),
            ):
                if self._is_better(freer[0], best[0]):
                    best = freer
        return best

    def error(self, bundle: Bundle) -> float:
        return float(np.median(bundle.errors(self._seen_by(bundle))))

    def subject_inverse_depth(self, bundle: Bundle) -> float:
        """The inverse depth of the first frame's nearer central points, which sets the scale."""
        first = self._first_seen.where(self._first_seen.camera == 0)
        central = first.point[(np.abs(first.pixel) < self._middle / 2).all(1)]
        chosen = central if len(central) >= MIN_CORNERS else first.point
        return float(np.quantile(bundle.points.coordinates[chosen, 2], 0.7))

    def every_frame(self, bundle: Bundle, freedom: Freedom) -> Cameras:
        cameras = []
        for frame in range(len(self._frames)):
            self._on_step()
            key = int(np.searchsorted(self._keys, frame, side="right")) - 1
            camera = bundle.cameras.take([key])
            if frame != self._keys[key]:
                camera = resect(Bundle(camera, bundle.points), self._observed(frame, 0), freedom)
            cameras.append(camera)
        return Cameras.joined(*cameras)

    def _observed(self, frame: int, camera: int) -> Observations:
        ids, spots = self._frames[frame]
        _, point, here = np.intersect1d(self._ids, ids, assume_unique=True, return_indices=True)
        pixels = spots[here] - self._middle
        skew = _velocities(self._frames, frame)[here] * pixels[:, 1:] / (2 * self._middle[1])
        return Observations(np.full(len(point), camera), point, pixels, skew)

    def _seen_by(self, bundle: Bundle) -> Observations:
        return self._seen.where(self._seen.camera < len(bundle.cameras))

    def _is_better(self, freer: Bundle, simpler: Bundle) -> bool:
        return GAIN * self.error(freer) + GAIN_PIXELS < self.error(simpler)

    def _adjust(self, bundle: Bundle, freedom: Freedom, steps: int) -> Bundle:
        self._on_step()
        return adjust(bundle, self._seen_by(bundle), freedom, self._focal, steps)

    def _grow(self, freedom: Freedom) -> Bundle:
        """Solve incrementally, a few keyframes at a time, so that each is well initialised."""
        bundle = self._started(np.ones(len(self._ids)), 1, freedom)
        while (done := len(bundle.cameras)) < len(self._keys):
            count = min(len(self._keys), done + max(5, done // 4))
            bundle = self._adjust(self._extended(bundle, count, freedom), freedom, 8)
            if freedom.travels and done < MIN_KEYFRAMES:
                # A short move looks much the same with near and far swapped (Necker reversal). The
                # two are separate local minima, so try both.
                inverse = bundle.points.coordinates[:, 2]
                swapped = (2 * np.median(inverse) - inverse).clip(min=0.05)
                mirrored = self._adjust(self._started(swapped, count, freedom), freedom, 8)
                bundle = min(bundle, mirrored, key=self.error)
        return self._adjust(bundle, freedom, 30)

    def _started(self, inverse_depths: np.ndarray, count: int, freedom: Freedom) -> Bundle:
        """The first `count` keyframes, fitted to points at the given inverse depths `[N]`."""
        points = len(self._ids)
        coordinates = np.c_[self._first_seen.pixel / self._focal, inverse_depths]
        axes, origins = np.tile(np.eye(3), (points, 1, 1)), np.zeros((points, 3))
        first = Bundle(Cameras.at_rest(1, self._focal), Points(axes, origins, coordinates))
        return self._extended(first, count, freedom)

    def _extended(self, bundle: Bundle, count: int, freedom: Freedom) -> Bundle:
        """The bundle extended to `count` keyframes. Each is resected and adds its new points."""
        cameras, old = bundle.cameras, bundle.points
        points = Points(old.axes.copy(), old.origins.copy(), old.coordinates.copy())
        for key in range(len(cameras), count):
            seen = self._observed(self._keys[key], 0)
            known = seen.where(self._first_seen.camera[seen.point] < key)
            camera = resect(Bundle(cameras.take([-1]), points), known, freedom)
            new = self._first_seen.where(self._first_seen.camera == key)
            points.axes[new.point], points.origins[new.point] = camera.turns[0].T, camera.centres
            points.coordinates[new.point, :2] = new.pixel / camera.focals
            cameras = Cameras.joined(cameras, camera)
        return Bundle(cameras, points)
