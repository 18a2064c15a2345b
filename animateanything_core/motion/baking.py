"""Bake any warp into a `SampledWarp`, using only its `track` method.

Probe points are tracked through time. Pivoted Gram-Schmidt then picks a few times whose poses span
all the others (an interpolative decomposition), and only those are sampled at every pixel. Each
grid is then decimated as far as bilinear interpolation stays within the tolerance.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..limits import check_memory
from .keyframes import Keyframes
from .rect import Rect
from .sampled import Poses, SampledWarp
from .sampling import TEAR_PIXELS
from .size import Size, blank_clip
from .warp import Warp

PROBES = 2000
MAX_POSES = 96  # Motion that needs more poses than this is stored frame by frame.
# The pixels in all poses together. Poses for up to half the frames are allowed regardless.
MAX_POSE_PIXELS = 16e6
MAX_STRIDE = 32  # A grid keeps at least every 32nd node.
TREND_CELLS = 64  # Along the scene's long side, before decimation.
MARGIN = 0.03  # In long sides: how far past its region a layer has soft edges and loose hair.
# The trend can be less exact, because it moves only shadows and inpainted parts.
TREND_TOLERANCE_FACTOR = 8


def baked(
    warp: Warp,
    lift: Callable[[Tensor], Tensor],
    rect: Rect,
    size: Size,
    frames: Sequence[float],
    tolerance: float,
) -> SampledWarp:
    """The warp of a layer that fills `rect` of a scene of `size`, on the surface of its `lift`.

    Sampling in time, blending and decimation each stay within `tolerance` pixels.
    """
    if isinstance(warp, SampledWarp):
        return warp
    side = max(size)
    near = _padded(rect.grown(round(MARGIN * side)), MAX_STRIDE)
    step = max(1, side // TREND_CELLS)
    wide = _padded((rect | Rect.of(size)).grown(side // 2), MAX_STRIDE * step)

    def moves_of(pixels: Tensor) -> Callable[[float], Tensor]:
        """(dx, dy, approach) `[3,...]` of pixels `[2,...]`."""
        start = lift(pixels.flatten(1))
        trajectory = warp.track(start)

        def at(time: float) -> Tensor:
            moved = trajectory(time)
            moves = torch.cat([moved[:2] - start[:2], moved[2:] / start[2:] - 1])
            return moves.nan_to_num_(0, 0, 0).unflatten(1, pixels.shape[1:])

        return at

    probes = torch.cat([_sobol_pixels(near, PROBES), _sobol_pixels(wide, PROBES // 10)], 1)
    # A change of inverse depth is weighted by the parallax, in pixels, that it could cause.
    limits = torch.tensor([[1], [1], [1 / side]]).repeat(1, probes.shape[1]) * tolerance
    limits[:, PROBES:] *= TREND_TOLERANCE_FACTOR
    history = Keyframes.of(moves_of(probes), frames, limits.numpy())
    passed = (history.values[:, 2] <= -1).any()
    most = min(MAX_POSES, max(len(frames) // 2, int(MAX_POSE_PIXELS / near.size.pixels)))
    rows = torch.from_numpy(history.values).div(limits).flatten(1)
    blend = None if passed else _key_poses(rows, most)
    if blend is None:
        times = keys = np.unique([0, *frames, 1.0])
        weights = None
    else:
        times, keys, weights = history.times, history.times[blend[0]], blend[1]

    def poses_at(nodes: Tensor) -> Tensor:
        poses, moves = blank_clip(len(keys), 3, *nodes.shape[1:]), moves_of(nodes)
        for pose, time in zip(poses, keys.tolist(), strict=True):
            pose.copy_(moves(time))
        return poses

    check_memory(len(keys), near.size, 20, "Saving this motion")
    fine, coarse = poses_at(near.grid()), poses_at(wide.grid(step=step))
    approaches = any(pose[2].abs().max() > tolerance / side for pose in fine)
    return SampledWarp(
        times,
        weights,
        _decimated(fine[:, :2], near, 1, tolerance),
        _decimated(coarse[:, :2], wide, step, tolerance),
        _decimated(fine[:, 2:], near, 1, tolerance / side) if approaches else None,
        TEAR_PIXELS if any(_is_torn(pose[:2], rect, near) for pose in fine) else torch.inf,
        warp.anchor,
    )


def _padded(rect: Rect, cell: int) -> Rect:
    """Extended so that its first and last pixels are a whole number of cells apart."""
    right, bottom = (-(side - 1) % cell for side in rect.size)
    return Rect(rect.left, rect.top, rect.right + right, rect.bottom + bottom)


def _sobol_pixels(rect: Rect, count: int) -> Tensor:
    """Pixels `[2,count]` that cover a rectangle evenly, and line up with no grid."""
    shares = torch.quasirandom.SobolEngine(2).draw(count).T
    return (shares * torch.tensor(rect.size)[:, None]).floor() + rect.corner(shares)


def _key_poses(rows: Tensor, most: int) -> tuple[list[int], np.ndarray] | None:
    """The indices of K basis rows of `rows` `[T,N]`, and weights `[T,K]` that rebuild all rows.

    The error is at most 1. Returns None if that takes more than `most` rows.
    """
    rest, keys = rows.double(), list[int]()
    shares = []
    while not keys or rest.abs().max() > 1:
        if len(keys) == most:
            return None
        keys.append(int(rest.square().sum(1).argmax()))
        direction = functional.normalize(rest[keys[-1]], dim=0)
        shares.append(rest @ direction)
        rest.addr_(shares[-1], direction, alpha=-1)
    coordinates = torch.stack(shares, 1)
    return keys, (coordinates @ torch.linalg.pinv(coordinates[keys])).numpy()


def _decimated(values: Tensor, rect: Rect, step: int, tolerance: float) -> Poses:
    """Poses `[K,C,h,w]` at every `step`th pixel of `rect`, on the coarsest grid that will do."""

    def interpolates(pose: Tensor, stride: int) -> bool:
        kept = pose[None, :, ::stride, ::stride]
        spread = functional.interpolate(kept, pose.shape[1:], mode="bilinear", align_corners=True)
        return bool(spread.sub_(pose).abs_().max() <= tolerance)

    stride = MAX_STRIDE
    for pose in values:
        while stride > 1 and not interpolates(pose, stride):
            stride //= 2
    kept = values[..., ::stride, ::stride].contiguous()
    return Poses(kept, (rect.left, rect.top), (step * stride, step * stride))


def _is_torn(pose: Tensor, rect: Rect, outer: Rect) -> bool:
    """Whether moves `[2,h,w]` over `outer` jump anywhere within `rect`."""
    own = rect.grown(1).cut(pose, outer, replicate=True)
    return any(own.diff(2, dim=axis).abs().max() > 2 * TEAR_PIXELS for axis in (1, 2))
