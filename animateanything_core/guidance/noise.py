"""Gaussian noise that moves with a flow and is white in every frame.

Each pixel of frame 0 is a particle with its own noise. In every frame the visible particles are
sorted into cells, and a cell is their sum over the root of their number. No particle is in two
cells, so cells are independent and of unit variance whatever the flow does. Positions come straight
from frame 0, so slow motion is never rounded away. Disoccluded pixels get fresh particles, which
from then on travel with the scene beside them.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csc_array
from torch import Tensor
from torch.nn import functional

from ..motion.flow import Flow
from ..motion.masks import flat_indices
from ..motion.size import Size
from ..render.splat import z_buffer

# Occlusion and holes are judged on blocks of this many pixels a side, so that the cracks in a
# magnified surface count as neither.
BLOCK = 4
# Particles in one block whose vectors differ by more pixels than this lie on two surfaces.
OCCLUSION_PIXELS = 1.5 * BLOCK
# Noise is stored in fixed point, since integer sums are the same in any order and on any device.
FIXED_POINT_ONE = 1024
SPAWN_DEPTH = 1.001  # A spawned particle's depth, as a multiple of its anchor's.
CPU = torch.device("cpu")


@dataclass(frozen=True)
class _Spawned:
    """Particles that were not in frame 0.

    Attributes:
        noise: `[N,C]` int32.
        anchor: `[N]`, the pixel of frame 0 that each travels with.
        offset: `[2,N]`, from that pixel, at frame 0's scale.
    """

    noise: Tensor
    anchor: Tensor
    offset: Tensor


def warp_noise(
    flow: Flow, channels: int, generator: torch.Generator, cell: int = 8, device: torch.device = CPU
) -> Tensor:
    """`[F,C,ceil(H/cell),ceil(W/cell)]` on the CPU. `cell` is a multiple of `BLOCK`.

    The work is done on `device` if that is a CUDA card with room for it. Apple's GPUs lack the
    scatters of 64-bit integers.
    """
    if device.type == "cuda":
        state = generator.get_state()
        try:
            return _warp(flow, channels, generator, cell, device).cpu()
        except torch.OutOfMemoryError:
            generator.set_state(state)
    return _warp(flow, channels, generator, cell, CPU)


def _warp(
    flow: Flow, channels: int, generator: torch.Generator, cell: int, device: torch.device
) -> Tensor:
    size = flow.size
    cells, blocks = _coarse(size, cell), _coarse(size, BLOCK)

    def draw(count: int) -> Tensor:
        noise = torch.randn(count, channels, generator=generator).to(device)
        return noise.mul_(FIXED_POINT_ONE).round_().int()

    pixels = torch.arange(size.pixels, device=device)
    rest = size.grid(device).flatten(1)
    subject = flow.subject.flatten().to(device)
    corners = blocks.grid(device).flatten(1) * BLOCK
    in_block = Size(BLOCK, BLOCK).grid(device).flatten(1)
    # The cell of each block, with an overflow cell for particles that are in no block.
    cell_of = functional.pad(_bins(corners, size, cell), (0, 1), value=cells.pixels)
    first = draw(size.pixels)
    spawned = _Spawned(first[:0], pixels[:0], rest[:, :0])
    frames = torch.empty(flow.frames, channels, *cells.shape, device=device)

    for index, out in enumerate(frames):
        vectors, depth = flow.vectors[index].flatten(1), flow.depth_at(index).flatten()
        if flow.hidden is not None:
            depth = depth.masked_fill(flow.hidden[index].flatten(), math.inf)
        vectors, depth = vectors.to(device), depth.to(device)
        moved = rest + vectors
        jacobian = _scene_jacobian(rest, moved, depth, subject)

        anchor = torch.cat([pixels, spawned.anchor])
        position = torch.cat([moved, _at(moved, spawned.anchor) + jacobian @ spawned.offset], dim=1)
        travel = torch.cat([vectors, _at(vectors, spawned.anchor)], dim=1)
        depths = torch.cat([depth, _at(depth, spawned.anchor) * SPAWN_DEPTH])
        block, front = _visible(position, travel, depths, size)

        empty = (front < 0).nonzero()[:, 0]
        fresh_position = (corners[:, empty, None] + in_block[:, None]).flatten(1)
        fresh = draw(fresh_position.shape[1])

        target = cell_of.index_select(0, block)
        fresh_target = cell_of[empty].repeat_interleave(BLOCK**2)
        targets = *target.split([size.pixels, len(spawned.anchor)]), fresh_target
        out.copy_(_pool((first, spawned.noise, fresh), targets, cells.pixels).view_as(out))

        owners = torch.where(front < 0, -1, anchor[front]).view(blocks.shape)
        fresh_anchor = _scene_anchors(owners, depth, subject)[empty].repeat_interleave(BLOCK**2)
        fresh_offset = _inverse(jacobian) @ (fresh_position - _at(moved, fresh_anchor))
        # Spawned particles that are not visible are dropped, or a long pan would pile them up.
        alive = block[size.pixels :] < blocks.pixels
        spawned = _Spawned(
            torch.cat([spawned.noise[alive], fresh]),
            torch.cat([spawned.anchor[alive], fresh_anchor]),
            torch.cat([spawned.offset[:, alive], fresh_offset], dim=1),
        )
    return frames


def noise_blend(warped: Tensor, fresh: Tensor, strength: float) -> Tensor:
    """A variance-preserving mix of two noises. Go-with-the-Flow's degradation is 1 - strength."""
    return (strength * warped + (1 - strength) * fresh) / math.hypot(strength, 1 - strength)


def _coarse(size: Size, step: int) -> Size:
    return Size(-(-size.width // step), -(-size.height // step))


def _bins(position: Tensor, size: Size, step: int) -> Tensor:
    """The flat index of each point's `step`-pixel bin, or one past the last if it is outside.

    `position` is `[2,N]`, and the result `[N]`.
    """
    grid = _coarse(size, step)
    # Looked up in a grid whose border takes all that is outside, and NaN.
    squares = torch.arange(grid.pixels, device=position.device).view(grid.shape)
    squares = functional.pad(squares, (1, 1, 1, 1), value=grid.pixels).flatten()
    x, y = (position + 0.5).div_(step).floor_().nan_to_num_(-1).add_(1)
    index = x.clamp_(0, grid.width + 1).int()
    index.add_(y.clamp_(0, grid.height + 1).int(), alpha=grid.width + 2)
    return squares.index_select(0, index)


def _at(values: Tensor, index: Tensor) -> Tensor:
    """`values[..., index]`, several times faster."""
    return values.gather(-1, index.expand(*values.shape[:-1], -1))


def _visible(position: Tensor, travel: Tensor, depth: Tensor, size: Size) -> tuple[Tensor, Tensor]:
    """The block `[N]` in which each particle is visible, and each block's nearest particle.

    A hidden particle gets the index one past the last block, and an empty block gets -1.
    """
    outside = _coarse(size, BLOCK).pixels
    block = _bins(position, size, BLOCK).masked_fill_(~(depth < math.inf), outside)
    nearness = depth.reciprocal()
    behind = nearness < _at(z_buffer(block, nearness, outside + 1), block)
    nearest = flat_indices(~behind)
    front = z_buffer(_at(block, nearest), nearest + 1, outside + 1) - 1
    across, down = _at(travel[:, front], block).sub_(travel).abs_()
    occluded = behind.logical_and_(torch.maximum(across, down) > OCCLUSION_PIXELS)
    return block.masked_fill_(occluded, outside), front[:-1]


def _pool(particles: tuple[Tensor, ...], targets: tuple[Tensor, ...], count: int) -> Tensor:
    """`[C,count]`: in each cell, the sum of its particles over the root of their number."""
    sums = particles[0].new_zeros(count + 1, particles[0].shape[1])
    for noise, target in zip(particles, targets, strict=True):
        if noise.is_cpu:  # As a sparse product, this is nearly four times as fast.
            columns = np.ones(len(target), np.int32), target.numpy(), np.arange(len(target) + 1)
            sums += torch.from_numpy(csc_array(columns, (count + 1, len(target))) @ noise.numpy())
        else:
            sums.scatter_add_(0, target[:, None].expand_as(noise), noise)
    numbers = torch.stack([torch.bincount(each, minlength=count + 1) for each in targets]).sum(0)
    return (sums[:-1].T / (FIXED_POINT_ONE * numbers[:-1].sqrt())).contiguous()


def _scene_jacobian(rest: Tensor, moved: Tensor, depth: Tensor, subject: Tensor) -> Tensor:
    """How the scene as a whole has zoomed and turned since frame 0: a 2x2 least-squares fit."""
    some = slice(None, None, max(1, len(depth) // 4096) | 1)
    scene = ~subject[some] & depth[some].isfinite()
    before, after = (x[:, some][:, scene].cpu().double() for x in (rest, moved))
    before, after = (x - x.mean(1, keepdim=True) for x in (before, after))
    # With no background in view, this gives the identity.
    prior = torch.eye(2, dtype=torch.float64)
    fit = (after @ before.T + prior) @ torch.linalg.inv(before @ before.T + prior)
    return fit.nan_to_num(0, 0, 0).float().to(rest.device)


def _inverse(matrix: Tensor) -> Tensor:
    return torch.linalg.pinv(matrix.cpu()).to(matrix.device)


def _scene_anchors(owners: Tensor, depth: Tensor, subject: Tensor) -> Tensor:
    """For each block, flattened, the deepest background pixel that is visible near it.

    `owners` `[h,w]` gives the pixel of frame 0 that each block shows, or -1 in a hole.
    """
    holes = owners < 0
    known = ~holes & ~subject[owners]
    known = known if known.any() else ~holes
    distance = torch.where(known, depth[owners], -math.inf)
    owners = owners.clamp(min=0)
    reach = 2
    while (holes & ~known).any() and reach < 2 * max(owners.shape):
        farthest, found = distance, owners
        for _ in range(2):  # Along rows, then columns: cheaper than a square window.
            farthest, where = functional.max_pool1d(
                farthest, 2 * reach + 1, 1, reach, return_indices=True
            )
            farthest, found = farthest.T, found.gather(1, where).T
        owners = torch.where(known, owners, found)
        distance = torch.where(known, distance, farthest)
        known = distance > -math.inf
        reach *= 2
    return owners.flatten()
