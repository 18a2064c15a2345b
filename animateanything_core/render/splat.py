"""Forward warping with a z-buffer: for each pixel of a frame, where it was in frame 0."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ..motion.masks import flat_indices
from ..motion.sampling import limited_slope
from ..motion.size import Size

# Where a pixel's steps to its two neighbours differ by more than this, the surface ends there.
DISCONTINUITY_PIXELS = 2.0
# Noise can ask every pixel to cover the whole frame. Real motion stays far below this.
MAX_OVERDRAW = 12
# Pixels. A surface very near the camera stretches without limit, and would cover the frame.
MAX_REACH = 16.0
SMALL_BOX = 9  # Pixels. Up to here a footprint is drawn as its bounding box, which is much cheaper.


@dataclass(frozen=True, eq=False)
class Inverse:
    """A backward map, on the grid of the later frame.

    Attributes:
        index: `[H,W]` long, the flat index of the frame-0 pixel that is in front here.
        source: `[2,H,W]` float32, the exact (x, y) in frame 0.
        covered: `[H,W]` bool, whether anything lands here. Elsewhere the others mean nothing.
    """

    index: Tensor
    source: Tensor
    covered: Tensor


def z_buffer(slots: Tensor, keys: Tensor, count: int) -> Tensor:
    """The greatest of the non-negative `keys` `[N]` that land in each of `count` slots, or 0."""
    return keys.new_zeros(count).scatter_reduce_(0, slots, keys, "amax")


def invert(vectors: Tensor, depth: Tensor, size: Size | None = None) -> Inverse:
    """Z-buffer one frame of flow, `[2,H,W]` with depth `[H,W]`, into a frame of `size` or its own.

    Each pixel covers the footprint that its square is stretched to, so surfaces have no cracks,
    while object edges tear cleanly.
    """
    own_size = Size(vectors.shape[2], vectors.shape[1])
    size, own_grid = size or own_size, own_size.grid()
    grid = own_grid if size == own_size else size.grid()
    landing = own_grid + vectors
    reach = torch.full_like(vectors, 0.002)  # A pixel just between two footprints is in both.
    along_x, along_y = (_jacobian_column(vectors, axis, reach) for axis in (0, 1))

    # Positive floats sort as their bits do, so one maximum finds the nearest depth and its pixel.
    keys = depth.reciprocal().contiguous().view(torch.int32).flatten().long()
    keys.bitwise_left_shift_(32).add_(torch.arange(own_size.pixels))
    footprints = _Footprints(*(planes.flatten(1) for planes in (landing, along_x, along_y, reach)))
    nearest = _nearest_footprints(keys, footprints, size)
    covered = nearest >= 2**32
    index = nearest.bitwise_and_(2**32 - 1)

    def seen(plane: Tensor) -> Tensor:
        return plane.flatten().index_select(0, index).view(size.shape)

    # The winning pixel landed slightly off this one. Its inverse Jacobian gives the exact source.
    miss_x, miss_y = (grid[axis] - seen(landing[axis]) for axis in (0, 1))
    (a, c), (b, d) = map(seen, along_x), map(seen, along_y)
    area = (a * d).addcmul_(b, c, value=-1)
    source = torch.empty_like(grid)
    torch.addcmul(d * miss_x, b, miss_y, value=-1, out=source[0])
    torch.addcmul(a * miss_y, c, miss_x, value=-1, out=source[1])
    source.div_(area).nan_to_num_().clamp_(-1, 1)
    source[0] += seen(own_grid[0])
    source[1] += seen(own_grid[1])
    return Inverse(index.view(size.shape), source, covered.view(size.shape))


def _jacobian_column(vectors: Tensor, axis: int, reach: Tensor) -> Tensor:
    """The forward map's derivative `[2,H,W]` along x or y, with a slope limiter.

    Half of its magnitude and half of its uncertainty are added to `reach`, in place.
    """
    dim = 2 - axis
    length = vectors.shape[dim]
    shape = list(vectors.shape)
    shape[dim] += 1
    slopes = vectors.new_empty(shape)
    ahead, behind = (vectors.narrow(dim, start, length - 1) for start in (1, 0))
    torch.sub(ahead, behind, out=slopes.narrow(dim, 1, length - 1))
    for edge, inner in ((0, 1), (-1, -2)):
        slopes.select(dim, edge).copy_(slopes.select(dim, inner))
    before, after = slopes.narrow(dim, 0, length), slopes.narrow(dim, 1, length)
    step = limited_slope(before, after)
    step[axis] += 1
    scratch = (after - before).abs_().neg_()
    reach.add_(torch.threshold_(scratch, -DISCONTINUITY_PIXELS, 0), alpha=-0.5)
    reach.add_(torch.abs(step, out=scratch), alpha=0.5)
    return step


class _Footprints(NamedTuple):
    """Each pixel as a parallelogram, all `[2,P]`: its centre, its two sides, and half its box."""

    landing: Tensor
    along_x: Tensor
    along_y: Tensor
    reach: Tensor

    def touch(self, pixel: Tensor, point: Tensor) -> Tensor:
        """Whether the footprints numbered `pixel` `[N]` come within a pixel of `point` `[2,N]`."""
        landing, along_x, along_y = (part.index_select(1, pixel) for part in self[:3])
        miss, half_area = point - landing, _cross(along_x, along_y).abs() / 2
        within_x, within_y = (
            _cross(miss, side).abs() <= half_area + torch.hypot(side[0], side[1])
            for side in (along_x, along_y)
        )
        return within_x & within_y


def _cross(first: Tensor, second: Tensor) -> Tensor:
    return first[0] * second[1] - first[1] * second[0]


def _nearest_footprints(keys: Tensor, footprints: _Footprints, size: Size) -> Tensor:
    """The greatest of `keys` `[P]` at each pixel, among the footprints that cover it."""
    first, span, count = _boxes(footprints, size)
    # Z-buffer slots count from 1, so that culled samples can go to slot 0.
    corner = first[0].add_(first[1], alpha=size.width).add_(1).nan_to_num_()

    def spread(pixels: Tensor, skip: int, trim: bool) -> tuple[Tensor, Tensor]:
        """Slots and keys for the boxes of `pixels` `[N]`, less each one's first `skip`."""
        places = count.index_select(0, pixels).long() - skip
        box = torch.repeat_interleave(places)
        place = torch.arange(skip, len(box) + skip)
        place -= (places.cumsum(0) - places).index_select(0, box)
        pixel = pixels.index_select(0, box)
        width = span[0].index_select(0, pixel)
        wrap = (place / width).floor_().mul_(size.width - width)
        slot = wrap.add_(corner.index_select(0, pixel)).long().add_(place)
        if trim:
            point = torch.stack([(slot - 1) % size.width, (slot - 1) // size.width])
            slot *= footprints.touch(pixel, point)
        return slot, keys.index_select(0, pixel)

    drawn = []
    if count.max() > SMALL_BOX:
        large = flat_indices(count > SMALL_BOX)
        drawn.append(spread(large, skip=0, trim=True))
        count.index_fill_(0, large, 0)
    # Most boxes hold one pixel, so the first of every box is drawn without gathering anything.
    filled = count.clamp(max=1)
    drawn.append(((corner * filled).long(), keys))
    drawn.append(spread(flat_indices((count - filled).bool()), skip=1, trim=False))
    slots, keys = map(torch.cat, zip(*drawn, strict=True))
    return z_buffer(slots, keys, size.pixels + 1)[1:]


def _boxes(footprints: _Footprints, size: Size) -> tuple[Tensor, Tensor, Tensor]:
    """The frame's pixels in each footprint's box: the first `[2,P]`, its sides, and its area."""
    landing, limit = footprints.landing, MAX_REACH
    while True:
        reach = footprints.reach.clamp_(max=limit)
        first = (landing - reach).ceil_().clamp_(min=0)
        span = (landing + reach).floor_().add_(1)
        for ends, side in zip(span, size, strict=True):
            ends.clamp_(max=side)
        span.sub_(first).clamp_(min=0)
        count = (span[0] * span[1]).nan_to_num_()
        if count.sum() <= MAX_OVERDRAW * max(size.pixels, len(count)):
            return first, span, count
        limit /= 2
