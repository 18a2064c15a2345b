"""Flows changed and joined. Each result still starts from the picture."""

import cmath
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise

import numpy as np
import torch
from scipy.linalg import expm, logm
from torch import Tensor

from ..errors import InputError
from ..limits import MAX_FRAMES, check_output
from ..motion.current import Current
from ..motion.easing import EASINGS
from ..motion.flow import Flow, even_times
from ..motion.layer import Layer
from ..motion.projection import FIXED, IDENTITY, Projection
from ..motion.rect import Rect
from ..motion.region import Region
from ..motion.scene import Scene
from ..motion.size import Size, resize_nearest
from ..motion.warp import STILL, Trajectory, Wrapper, to_complex, to_points
from .compose import Similarity, merged, with_each_warp, within
from .framing import kept_on_picture

DIRECTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "forward": lambda time: time,
    "reverse": lambda time: 1 - time,
    "there and back": lambda time: 1 - (2 * time - 1).abs(),
}
# Time samples for unwrapping rotations, so that one past 180 degrees keeps its direction.
STEPS = 96


def played(flow: Flow) -> Scene:
    """The flow's scene, with its time running evenly from the first frame to the last."""
    if flow.times == even_times(flow.frames, flow.loops):
        return flow.scene
    return flow.scene.retimed(lambda time: flow.time_at(time * (flow.frames - 1)))


def _as_flow(scene: Scene, like: Flow, frames: int = 0, loops: bool = True) -> Flow:
    """A scene as a flow with `like`'s window. It loops if `like` does and `loops` is true."""
    scene = replace(scene, hidden=None, recording=None)
    times = even_times(frames or like.frames, like.loops and loops)
    return Flow(scene, times, like.window, like.thumbnail)


def _with_currents(scene: Scene, change: Callable[[Current], Current]) -> Scene:
    return scene.changed(lambda layer: replace(layer, currents=tuple(map(change, layer.currents))))


def replayed(
    flow: Flow,
    frames: int,
    start: float = 0.0,
    end: float = 1.0,
    direction: str = "forward",
    easing: str = "linear",
) -> Flow:
    """The part from `start` to `end`, as fractions of the flow, played in `frames` frames."""
    check_output(frames, flow.size)
    if not 0 <= start < end <= 1:
        raise InputError(f"The end, {end:g}, must be later than the start, {start:g}. Raise it.")
    if (start, end, direction, easing) == (0, 1, "forward", "linear"):
        return flow.retimed(frames)

    @lru_cache(MAX_FRAMES)
    def clock(moment: float) -> float:
        time = torch.tensor(moment, dtype=torch.float64)
        if direction == "there and back":
            along = EASINGS[easing](DIRECTIONS[direction](time))  # Each leg is eased.
        else:
            along = DIRECTIONS[direction](EASINGS[easing](time))
        return float((start + (end - start) * along).clamp(0, 1))

    if clock(0) == 0 and flow.hidden is not None:  # Resampling keeps the footage's occlusions.
        return flow.at(torch.tensor([clock(t) * (flow.frames - 1) for t in even_times(frames)]))
    scene = played(flow).retimed(clock)
    if clock(0) > 0:
        scene = with_each_warp(scene, lambda fit: _FromRest(fit.warp, fit))
        scene = scene.changed(camera=_from_rest)
    result = _as_flow(scene, flow, frames, loops=(clock(1) - clock(0)) % 1 == 0)
    return kept_on_picture(result, flow) if clock(0) > 0 else result


@dataclass(frozen=True, eq=False)
class _FromRest(Wrapper):
    """A warp that starts elsewhere, made to start from the picture: W(t) after W(0)'s inverse.

    An anchor keeps the shape of its path, and the rest turns and grows about it.
    """

    fit: Similarity

    def track(self, points: Tensor) -> Trajectory:
        trajectory = self.inner.track(points)
        first, (first_shift, spin, first_approach) = trajectory(0.0), self.fit.at(0.0)
        # Points that were nearer than the rest at the new start had been magnified by that ratio.
        magnified = spin * (first[2] / points[2] / first_approach).nan_to_num().clamp(min=1)
        start, origin = to_complex(points), to_complex(first)

        def at(time: float) -> Tensor:
            moved, (shift, _, approach) = trajectory(time), self.fit.at(time)
            path = 0 if self.anchor is None else shift - first_shift
            move = path + (to_complex(moved) - origin - path) / magnified
            seen = first[2].sign() * moved[2].sign()
            return to_points(start + move, points[2] * seen * (approach / first_approach))

        return at


def _from_rest(camera: Projection) -> Projection:
    if camera is FIXED:
        return camera
    back, singular = torch.linalg.inv_ex(camera.matrix(0.0))
    if singular:
        raise InputError(
            "At the new start the camera has reached the picture. Change the camera move itself, "
            "or start earlier."
        )
    return Projection(lambda time: camera.matrix(time) @ back)


def scaled(flow: Flow, strength: float) -> Flow:
    """Shifts and angles are multiplied by `strength`, and sizes are raised to that power."""
    if strength == 1:
        return flow
    scene = with_each_warp(played(flow), lambda fit: _Scaled(fit.warp, fit, strength))
    scene = _with_currents(scene, lambda current: current.scaled(strength, strength))
    result = _as_flow(scene.changed(camera=lambda camera: _scaled(camera, strength)), flow)
    return kept_on_picture(result, flow) if strength < 0 else result


@dataclass(frozen=True, eq=False)
class _Scaled(Wrapper):
    fit: Similarity
    strength: float

    @cached_property
    def _angles(self) -> np.ndarray:
        return np.unwrap([cmath.phase(self.fit.at(time)[1]) for time in even_times(STEPS + 1)])

    def track(self, points: Tensor) -> Trajectory:
        trajectory, start = self.inner.track(points), to_complex(points)
        arms = start - self.fit.pivot

        def at(time: float) -> Tensor:
            moved, (shift, spin, approach) = trajectory(time), self.fit.at(time)
            turns = round((self._angles[round(time * STEPS)] - cmath.phase(spin)) / cmath.tau)
            power = cmath.exp(self.strength * (cmath.log(spin) + turns * cmath.tau * 1j))
            bend = (to_complex(moved) - start - shift - (spin - 1) * arms) / spin
            move = self.strength * (shift + bend * power) + (power - 1) * arms
            return to_points(start + move, points[2] * moved[2].sign() * approach**self.strength)

        return at


def _scaled(camera: Projection, strength: float) -> Projection:
    """The camera with its motion scaled, by raising each small step to the power `strength`."""
    if camera is FIXED:
        return camera

    def step(before: float, after: float) -> Tensor:
        change = camera.matrix(after) @ torch.linalg.pinv(camera.matrix(before), rtol=1e-14)
        if torch.linalg.det(change) < 1e-6:
            raise InputError(
                "The camera passes through the picture, so its move cannot be scaled. Set "
                "strength to 1, and change the camera move itself."
            )
        return torch.from_numpy(expm(strength * logm(change.numpy()).real))

    times = even_times(STEPS + 1)
    steps = (step(*pair) for pair in pairwise(times))
    reached = list(accumulate(steps, lambda so_far, change: change @ so_far, initial=IDENTITY))

    @lru_cache(MAX_FRAMES)
    def matrix(time: float) -> Tensor:
        return step(times[index := int(time * STEPS)], time) @ reached[index]

    return Projection(matrix)


def masked(flow: Flow, mask: Tensor) -> Flow:
    """Only what alpha `[H,W]` marks still moves, in front of the rest.

    The mask shows the whole picture, or else the flow's window, at any resolution.
    """
    scene, alpha = played(flow), mask.float()
    if not (alpha > 0.5).any():
        raise InputError("The mask is empty, so nothing would move. Paint it, or unplug it.")
    whole, window = flow.window
    rect = window if Size(*alpha.shape[::-1]).covering(flow.size) == flow.size else Rect.of(whole)

    def layers_within(region: Region) -> list[Layer]:
        moving = (scene.background,) * flow.scene_moves() + scene.layers
        return [
            replace(part, clearance=torch.inf)
            for layer in moving
            if (part := within(layer, region))
        ]

    region = Region.of(resize_nearest(alpha, rect.size), rect)
    flowing = [current.region for current in scene.background.currents]
    scene = _with_currents(scene, lambda current: current.within(region))
    if not (layers := layers_within(region)) and not any(map(region.overlap, flowing)):
        raise InputError("Nothing moves within the mask. Paint it, or change mask_marks.")
    still = replace(scene.background, warp=STILL, camera=FIXED)
    if flow.scene_moves():  # The currents are on the masked layers now.
        still = replace(still, currents=())
    return _as_flow(replace(scene, background=still, layers=tuple(layers)), flow)


def added(flow: Flow, other: Flow) -> Flow:
    """Both motions at once."""
    both = merged(played(flow), played(other).fitted(flow.scene.size))
    return _as_flow(both, flow, loops=other.loops)


def laid_over(flow: Flow, other: Flow) -> Flow:
    """`flow` on its own subject, and `other` everywhere else."""
    scene = played(flow)
    if not (scene.layers or scene.background.currents):
        raise InputError("This flow has no subject to lay over the other. Mark one with a mask.")
    behind = played(other).fitted(scene.size)
    rest = [
        layer
        for layer in behind.layers
        if sum(layer.region.overlap(own.region) for own in scene.layers) < 0.8 * layer.region.area
    ]
    on_top = [replace(layer, clearance=torch.inf) for layer in scene.layers]
    plate = scene.plate or behind.plate
    currents = behind.background.currents + scene.background.currents
    correction = scene.background.correction or behind.background.correction
    background = replace(behind.background, currents=currents, correction=correction)
    behind = replace(behind, background=background, bystanders=scene.bystanders)
    return _as_flow(replace(behind, layers=(*rest, *on_top), plate=plate), flow, loops=other.loops)


def followed(flow: Flow, other: Flow) -> Flow:
    """`flow`, and then `other`, continuing from `flow`'s last frame."""
    frames = flow.frames + other.frames - 1
    check_output(frames, flow.size)
    switch = (flow.frames - 1) / (frames - 1)
    first = played(flow).retimed(lambda time: min(time / switch, 1))
    second = played(other).retimed(lambda time: max(time - switch, 0) / (1 - switch))
    return _as_flow(merged(first, second.fitted(first.size)), flow, frames, other.loops)


COMBINATIONS = {"add": added, "subject over other": laid_over, "then other": followed}
