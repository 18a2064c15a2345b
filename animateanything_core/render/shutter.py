"""Motion blur: a frame as the mean of the scene while a rotary shutter is open."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..motion.flow import Flow
from ..motion.layer import Layer

FULL_TURN = 360
SAMPLE_PIXELS = 1.5  # How far anything moves between two samples, if there are enough of them.
MAX_SAMPLES = 48
PROBES = 100  # Points of a region at which its speed is measured.


def check_shutter(degrees: float) -> None:
    if not 0 <= degrees <= FULL_TURN:
        raise InputError(
            f"The shutter is 0 to {FULL_TURN} degrees, not {degrees:g}. Film's usual blur is 180."
        )


class Shutter:
    """A shutter that is open for `degrees` of each frame's 360, centred on the frame's time.

    A loop's exposures run across its seam. Any other clip has no motion before its first frame or
    after its last, so those two are sharp, and it starts and ends exactly where it was drawn to.
    """

    def __init__(self, flow: Flow, degrees: float):
        check_shutter(degrees)
        self._flow, self._open, self._loops = flow, degrees / FULL_TURN, flow.loops
        layers = (flow.scene.background, *flow.scene.layers) if degrees else ()
        self._probes = [layer.track(_probes(layer)) for layer in layers]

    def exposed(self, draw: Callable[[float], Tensor], frame: int) -> Tensor:
        """The mean over a frame's exposure of `draw`, which gives a new tensor for each time."""
        first, *others = self.times(frame)
        total = draw(first)
        for time in others:
            total += draw(time)
        return total.div_(1 + len(others)) if others else total

    def times(self, frame: int) -> list[float]:
        """The scene's times at which a frame is sampled: more, the faster anything in it moves."""
        at_an_end = frame in (0, self._flow.frames - 1) and not self._loops
        count = 1 if at_an_end or not self._open else self._samples(frame)
        if count == 1:
            return [self._flow.times[frame]]
        return [self._time_at(frame + self._open * ((i + 0.5) / count - 0.5)) for i in range(count)]

    def _time_at(self, frame: float) -> float:
        return frame / self._flow.frames % 1 if self._loops else self._flow.time_at(frame)

    def _samples(self, frame: int) -> int:
        times = [self._time_at(frame + self._open * share) for share in (-0.5, 0, 0.5)]
        window, travel = self._flow.window.rect, 0.0
        for trajectory in self._probes:
            path = torch.stack([trajectory(time) for time in times], 1)
            in_view = (window.contains(path) & (path[2] > 0)).any(0)
            steps = np.hypot(*path[:2, :, in_view].diff(dim=1).numpy())
            travel = max(travel, steps.sum(0).max(initial=0))
        return min(max(1, math.ceil(travel / SAMPLE_PIXELS)), MAX_SAMPLES)


def _probes(layer: Layer) -> Tensor:
    """Points `[3,N]` all over a layer and each of its currents."""
    regions = layer.region, *(current.region for current in layer.currents)
    return layer.lift(torch.cat([region.points(PROBES) for region in regions], 1))
