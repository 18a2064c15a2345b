"""Functions of time as keyframes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

INITIAL_STEPS = 32  # Sampling begins with this many even steps, so that no short event is missed.
SHORTEST_STEP = 1 / 1024


@dataclass(frozen=True, eq=False)
class Keyframes:
    """`values` `[T,...]` at rising `times` `[T]`: linear between them, and constant outside."""

    times: np.ndarray
    values: np.ndarray

    @classmethod
    def of(
        cls, function: Callable[[float], Any], frames: Sequence[float], tolerance: Any
    ) -> "Keyframes":
        """Sample a function of time, 0 to 1, adaptively. It is exact at the times in `frames`.

        Intervals are bisected until linear to within `tolerance`, which broadcasts to the values.
        """
        seeds = sorted({*frames, *np.linspace(0, 1, INITIAL_STEPS + 1).tolist()})
        values = {time: np.asarray(function(time)) for time in seeds}
        spans = list(pairwise(seeds))
        while spans:
            start, end = spans.pop()
            if end - start > SHORTEST_STEP:
                value = np.asarray(function(middle := (start + end) / 2))
                if (abs(value - 0.5 * values[start] - 0.5 * values[end]) > tolerance).any():
                    values[middle] = value
                    spans += [(start, middle), (middle, end)]
        times = sorted(values)
        return cls(np.array(times), np.stack([values[time] for time in times]))

    def __call__(self, time: float) -> np.ndarray:
        before, after, share = neighbours(self.times, time)
        return self.values[before] + share * (self.values[after] - self.values[before])


def neighbours(times: np.ndarray, time: float) -> tuple[int, int, float]:
    """The indices of the `times` before and after a time, and its share of the way between.

    At one of the `times`, both are its own index.
    """
    place = round(float(np.interp(time, times, np.arange(len(times)))), 9)
    before = int(place)
    return before, before + (place > before), place - before
