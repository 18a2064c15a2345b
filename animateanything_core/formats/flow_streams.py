"""The streams of a version 1 flow file, which are further tensors in it.

The file's `flow` includes the streams' displacement, and alone would render as a patch that slides
away. These tensors hold the velocity fields and, as `bed`, those pixels' motion without them.
"""

from collections.abc import Mapping
from functools import partial
from itertools import count, takewhile

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..motion.current import Current
from ..motion.flow import even_times
from ..motion.oscillation import Oscillation
from ..motion.rect import Rect
from ..motion.region import Region
from ..motion.size import Size

PREFIX = "streams."
MAX_CELLS = 128  # Along a side of a velocity field.
MAX_MODES = 8
MAX_VALUE = 1e5


def take_streams(
    tensors: Mapping[str, Tensor], vectors: Tensor, depth: Tensor
) -> tuple[tuple[Current, ...], Tensor]:
    """A file's currents, and its depth without them. Removes them from `vectors`, in place."""
    size = Size(*vectors.shape[:1:-1])
    names = takewhile(
        lambda name: f"{name}region" in tensors, map(f"{PREFIX}{{}}.".format, count())
    )
    currents = tuple(_current(tensors, name, size) for name in names)
    if not currents:
        return (), depth
    streaming = torch.stack([each.region.on(Rect.of(size)) for each in currents]).any(0)
    bed = tensors.get(f"{PREFIX}bed", torch.empty(0)).float()
    _check(bed.shape == (len(vectors), 3, int(streaming.sum())) and bool((bed[:, 2] > 0).all()))
    vectors[:, :, streaming] = bed[:, :2]
    depth = depth.expand(len(vectors), -1, -1).clone()
    depth[:, streaming] = bed[:, 2]
    return currents, depth[:1].clone() if (depth == depth[0]).all() else depth


def _check(sound: bool) -> None:
    if not sound:
        raise InputError("Its streams are damaged. Save it again.")


def _current(tensors: Mapping[str, Tensor], prefix: str, size: Size) -> Current:
    def read(name: str, *most: int) -> Tensor:
        """A finite tensor whose sides are from 1 to `most`."""
        tensor = tensors.get(prefix + name, torch.tensor(torch.nan)).double()
        _check(tensor.ndim == len(most) and bool((tensor.abs() < MAX_VALUE).all()))
        _check(all(0 < side <= limit for side, limit in zip(tensor.shape, most, strict=True)))
        return tensor

    region, edges = read("region", *size.shape), read("rect", 4).long().tolist()
    velocity, cycles = read("velocity", 2, MAX_CELLS, MAX_CELLS).float(), int(read("cycles"))
    elapsed = read("elapsed", int(MAX_VALUE)).numpy()
    _check(region.shape == size.shape and len(edges) == 4 and len(velocity) == 2 and cycles > 0)
    _check(not Rect(*edges).is_empty)
    wobble = None
    if f"{prefix}modes" in tensors:
        modes = read("modes", MAX_MODES, 2, 2, int(MAX_VALUE), int(MAX_VALUE)).float()
        wobble = Oscillation(modes, tuple(read("mode_cycles", MAX_MODES).tolist()))
        _check(modes.shape[:3] == (len(wobble.cycles), 2, 2))
    clock = partial(_clock, even_times(len(elapsed)), elapsed)
    return Current(Region.of(region > 0), Rect(*edges), velocity, cycles, wobble, clock)


def _clock(times: tuple[float, ...], elapsed: np.ndarray, time: float) -> float:
    return float(np.interp(time, times, elapsed))
