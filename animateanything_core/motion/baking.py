"""Bake any warp into samples, knowing nothing of it but its `track`.

Probes are followed through time. Pivoted Gram-Schmidt then picks the few moments of
which all others are blends (an interpolative decomposition), and only those are sampled at every
pixel. Each grid is thinned for as long as it still interpolates its own pixels.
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
MOST_BLENDED = 96  # Motion that needs more poses than this is kept frame by frame.
BLENDED_PIXELS = 16e6  # So is motion whose poses hold more, unless they are far fewer than frames.
COARSEST = 32  # A grid keeps at least every 32nd node.
TREND_CELLS = 64  # Along the scene's long side, before thinning.
MARGIN = 0.03  # In long sides: how far past its region a layer has soft edges and loose hair.
TREND_SLACK = 8  # The trend's tolerance, as a multiple. It moves only shadows and invented parts.


def baked(
    warp: Warp,
    lift: Callable[[Tensor], Tensor],
    rect: Rect,
    size: Size,
    frames: Sequence[float],
    tolerance: float,
) -> SampledWarp:
    """The warp of a layer that fills `rect` of a scene of `size`, on the surface of its `lift`.

    Sampling in time, blending and thinning each stay within `tolerance` pixels.
    """
    if isinstance(warp, SampledWarp):
        return warp
    side = max(size)
    near = _padded(rect.grown(round(MARGIN * side)), COARSEST)
    step = max(1, side // TREND_CELLS)
    wide = _padded((rect | Rect.of(size)).grown(side // 2), COARSEST * step)

    def moves_of(pixels: Tensor) -> Callable[[float], Tensor]:
        """(dx, dy, approach) `[3,...]` of pixels `[2,...]`."""
        start = lift(pixels.flatten(1))
        trajectory = warp.track(start)

        def at(time: float) -> Tensor:
            moved = trajectory(time)
            moves = torch.cat([moved[:2] - start[:2], moved[2:] / start[2:] - 1])
            return moves.nan_to_num_(0, 0, 0).unflatten(1, pixels.shape[1:])

        return at

    probes = torch.cat([_scattered(near, PROBES), _scattered(wide, PROBES // 10)], 1)
    # An approach counts as the pixels by which a camera could turn it into parallax.
    limits = torch.tensor([[1], [1], [1 / side]]).repeat(1, probes.shape[1]) * tolerance
    limits[:, PROBES:] *= TREND_SLACK
    history = Keyframes.of(moves_of(probes), frames, limits.numpy())
    passed = (history.values[:, 2] <= -1).any()
    most = min(MOST_BLENDED, max(len(frames) // 2, int(BLENDED_PIXELS / near.size.pixels)))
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
        _thinned(fine[:, :2], near, 1, tolerance),
        _thinned(coarse[:, :2], wide, step, tolerance),
        _thinned(fine[:, 2:], near, 1, tolerance / side) if approaches else None,
        TEAR_PIXELS if any(_is_torn(pose[:2], rect, near) for pose in fine) else torch.inf,
        warp.anchor,
    )


def _padded(rect: Rect, cell: int) -> Rect:
    """Extended so that its first and last pixels are a whole number of cells apart."""
    right, bottom = (-(side - 1) % cell for side in rect.size)
    return Rect(rect.left, rect.top, rect.right + right, rect.bottom + bottom)


def _scattered(rect: Rect, count: int) -> Tensor:
    """Pixels `[2,count]` that cover a rectangle evenly, and line up with no grid."""
    shares = torch.quasirandom.SobolEngine(2).draw(count).T
    return (shares * torch.tensor(rect.size)[:, None]).floor() + rect.corner(shares)


def _key_poses(rows: Tensor, most: int) -> tuple[list[int], np.ndarray] | None:
    """The K of `rows` `[T,N]` of which all are blends to within 1, and the weights `[T,K]`.

    None if that takes more than `most`.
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


def _thinned(values: Tensor, rect: Rect, step: int, tolerance: float) -> Poses:
    """Poses `[K,C,h,w]` at every `step`th pixel of `rect`, on the coarsest grid that will do."""

    def interpolates(pose: Tensor, stride: int) -> bool:
        kept = pose[None, :, ::stride, ::stride]
        spread = functional.interpolate(kept, pose.shape[1:], mode="bilinear", align_corners=True)
        return bool(spread.sub_(pose).abs_().max() <= tolerance)

    stride = COARSEST
    for pose in values:
        while stride > 1 and not interpolates(pose, stride):
            stride //= 2
    kept = values[..., ::stride, ::stride].contiguous()
    return Poses(kept, (rect.left, rect.top), (step * stride, step * stride))


def _is_torn(pose: Tensor, rect: Rect, outer: Rect) -> bool:
    """Whether moves `[2,h,w]` over `outer` jump anywhere within `rect`."""
    own = rect.grown(1).cut(pose, outer, replicate=True)
    return any(own.diff(2, dim=axis).abs().max() > 2 * TEAR_PIXELS for axis in (1, 2))
