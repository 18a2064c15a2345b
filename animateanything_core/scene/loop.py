"""Make motion loop: it ends where it began, and at the speed with which it began."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..motion.arrows import Drawing
from ..motion.camera import CameraPath
from ..motion.layer import Layer
from ..motion.projection import Projection
from ..motion.rect import Rect
from ..motion.scene import Scene
from ..motion.size import Size
from ..motion.warp import Clock
from .objects import SceneObject

log = logging.getLogger("animateanything")

END_TOLERANCE = 0.001  # In long sides: how near its start a motion must end.
TIME_STEP = 1 / 256
MAX_VELOCITY_JUMP = 0.5  # Across the loop's seam, as a share of the speed.
OPACITY_PIXELS = 100  # A full change of opacity counts as a move of this many pixels.


def there_and_back(time: float) -> float:
    return (1 - math.cos(math.tau * time)) / 2


def _resting(times: int) -> Clock:
    """A clock that comes to rest so many times in a clip."""
    return lambda time: time - math.sin(math.tau * times * time) / (math.tau * times)


def _state(layers: Sequence[Layer]) -> Callable[[float], Tensor]:
    paths = [layer.place(layer.lift(layer.region.points(50))) for layer in layers]

    def state(time: float) -> Tensor:
        fades = torch.tensor([OPACITY_PIXELS * layer.opacity(time) for layer in layers])
        return torch.cat([*(path(time)[:2].flatten() for path in paths), fades])

    return state


@dataclass(frozen=True)
class Loop:
    """Makes motions loop, on a picture of `size` and in a clip of `frames` frames."""

    size: Size
    frames: int

    def thing(self, thing: SceneObject) -> SceneObject:
        layer = thing.layer
        clock, turns_back = self._clock(_state([layer]))
        if turns_back:
            moving = (each for each in thing.arrows if not each.is_pin)
            log.warning(
                "Arrow %s cannot loop as drawn, since it ends elsewhere. It goes there and back.",
                " and ".join(str(arrow.number) for arrow in moving),
            )
        layer = replace(layer.retimed(clock), warp=layer.warp.retimed(clock))
        parts = tuple(map(self.thing, thing.parts))
        return replace(thing, layer=layer, parts=parts)

    def reference(self, scene: Scene) -> Scene:
        clock, turns_back = self._clock(_state([scene.background, *scene.layers]))
        if turns_back:
            log.warning("The reference motion cannot loop as it is, so it goes there and back.")
        retimed, currents = scene.retimed(clock), scene.background.currents
        # Currents loop as they are, and must not run backward.
        return replace(retimed, background=replace(retimed.background, currents=currents))

    def camera(
        self, path: CameraPath, project: Callable[[CameraPath], Projection], pivot: float
    ) -> Projection:
        """`project` gives a path's projection, and `pivot` is the pivot's inverse depth."""
        path, circling = path.without_loops()
        camera = project(path)
        pixels = Rect.of(self.size).grid(step=max(self.size) // 2 + 1).flatten(1)
        probes = torch.cat([pixels, torch.full_like(pixels[:1], pivot)])
        probes = torch.cat([probes, probes * torch.tensor([[1], [1], [0.5]])], 1)
        clock, turns_back = self._clock(lambda time: camera.project(probes, time)[:2])
        if turns_back:
            log.info("The camera ends away from its start, so to loop it goes there and back.")
        looping = camera.retimed(clock)
        return looping.then(project(circling)) if circling else looping

    def _clock(self, state: Callable[[float], Tensor]) -> tuple[Clock, bool]:
        """The clock on which a motion loops, and whether it turns back. `state` is in pixels."""
        near = END_TOLERANCE * max(self.size)

        def velocity_jumps(end: float, start: float) -> bool:
            before, after = (
                state(end) - state(end - TIME_STEP),
                state(start + TIME_STEP) - state(start),
            )
            change, speed = (after - before).abs().max(), (after.abs() + before.abs()).max() / 2
            # A motion that eases out of rest is quadratic, and covers 1/4 the distance in half a
            # step.
            half = (state(start + TIME_STEP / 2) - state(start)).abs().max()
            rests = half < after.abs().max() / 3 and before.abs().max() < 2 * after.abs().max()
            return bool(
                change > max(MAX_VELOCITY_JUMP * float(speed), near * TIME_STEP) and not rests
            )

        clock: Clock = float
        if turns_back := bool((state(1.0) - state(0.0)).abs().max() > near):
            clock = there_and_back
        elif velocity_jumps(1.0, 0.0):
            # An out-and-back motion also reverses half way.
            clock = _resting(2 if velocity_jumps(0.5, 0.5) else 1)
        # A reversal midway between two frames would make them identical, so it is moved onto the
        # first.
        gap = 0.5 / self.frames
        if self.frames % 2 and (state(clock(0.5 - gap)) - state(clock(0.5 + gap))).norm() < near:
            return lambda time: clock(time + gap * there_and_back(time)), turns_back
        return clock, turns_back


def looping_sways(drawing: Drawing) -> Drawing:
    sways = tuple(replace(sway, cycles=max(1, round(sway.cycles))) for sway in drawing.sways)
    for number, (drawn, whole) in enumerate(zip(drawing.sways, sways, strict=True), 1):
        if drawn.cycles != whole.cycles:
            log.warning(
                "Sway %d cannot loop in %g cycles, so it has %d.",
                number,
                drawn.cycles,
                whole.cycles,
            )
    return replace(drawing, sways=sways)
