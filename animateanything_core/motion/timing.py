"""An arrow's timeline: which leg of its path it is on at any time, and how far along."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch

from .arrows import CHANNELS, Arrow, Key
from .easing import ARROW_EASINGS


class _Schedule(NamedTuple):
    """All that decides an arrow's progress: when each leg begins and ends, and its easing."""

    start: float
    end: float
    repeats: int
    returns: bool
    times: tuple[float, ...]
    easings: tuple[str, ...]


# Most arrows of a drawing share one schedule, and all are asked about the same times.
@lru_cache(256)
def _progress(schedule: _Schedule, moments: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    start, end, repeats, returns, times, easings = schedule
    own = ((np.array(moments) - start) / (end - start)).clip(0, 1) * repeats
    own = own - np.floor(own).clip(max=repeats - 1)
    if returns:
        own = 1 - np.abs(2 * own - 1)
    ends = np.array(times)
    leg = np.searchsorted(ends[1:-1], own)
    linear = ((own - ends[leg]) / (ends[leg + 1] - ends[leg]).clip(min=1e-9)).clip(0, 1)
    # A leg of zero duration is a jump. One at the very end must complete at the last moment.
    leg[own == 1], linear[own == 1] = len(ends) - 2, 1
    for name in set(easings) - {"linear"}:
        eased = np.array(easings)[leg] == name
        linear[eased] = ARROW_EASINGS[name](torch.from_numpy(linear[eased])).numpy()
    return leg, linear


class Timing:
    """The map from the clip's time to an arrow's leg, progress and channel values.

    With `times`, a leg goes from each point to the next. Without, the whole path is one leg.

    Attributes:
        way_out: the share of each repeat in which it goes from its first point to its last.
        span: the times of the clip between which it moves.
    """

    def __init__(self, arrow: Arrow):
        self._arrow = arrow
        count = len(arrow.times)
        self._keys = list(arrow.keys) or [Key()] * (count or 2)
        self._times = np.array(arrow.times or (0.0, 1.0))
        self.way_out = 0.5 if arrow.repeat == "return" else 1.0
        if count and (arrow.repeat == "loop" or count == 1):
            # The leg that closes a loop takes as long as the others do on average.
            self.way_out = (count - 1) / count or 1.0
            self._times = np.r_[self._times * self.way_out, 1]
            self._keys.append(Key())
        once = arrow.repeat == "once" and arrow.repeats == 1
        first, last = self._times[[0, -1]] if once else (0, 1)
        length = arrow.end - arrow.start
        self.span = arrow.start + length * float(first), arrow.start + length * float(last)
        easings = tuple(key.easing or arrow.easing for key in self._keys[1:])
        returns, times = arrow.repeat == "return", tuple(self._times.tolist())
        self._schedule = _Schedule(arrow.start, arrow.end, arrow.repeats, returns, times, easings)

    def at(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The leg `[F]`, and the eased progress along it, which passes 1 in an overshoot.

        Callers do not change the result.
        """
        return _progress(self._schedule, tuple(times.tolist()))

    def values(self, channel: str) -> np.ndarray:
        """One of `CHANNELS` at each end of every leg."""
        at_rest, final = CHANNELS[channel], getattr(self._arrow, channel)
        ends = at_rest, final
        if self._arrow.arrive:  # The channel must end at its rest value, to match the picture.
            opposite = 1 / final if channel in ("grow", "stretch") else -final
            ends = final if channel == "opacity" else opposite, at_rest
        known = {0: ends[0], len(self._keys) - 1: ends[1]}
        keyed = {index: getattr(key, channel) for index, key in enumerate(self._keys)}
        known |= {index: value for index, value in keyed.items() if value is not None}
        places = sorted(known)
        order = self._times + 1e-9 * np.arange(len(self._times))  # Keys may share a time.
        values = np.array([known[place] for place in places])
        if channel == "grow":
            return np.exp(np.interp(order, order[places], np.log(values)))
        return np.interp(order, order[places], values)
