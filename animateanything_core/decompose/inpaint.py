"""Fill a picture's holes with patches from elsewhere in it.

This is coarse-to-fine patch synthesis (Wexler et al., 2007), with the texture features of Newson
et al. (2014). Coarse levels are searched exhaustively, and fine ones by PatchMatch's propagation.
It starts from a smooth fill, through which straight edges are drawn.
"""

import math
from functools import cached_property

import cv2
import torch
from torch import Tensor
from torch.nn import functional

from ..motion.fill import fill_smoothly
from ..motion.masks import bounds, distance_to, flat_indices, grow, nearest_in, shrink
from .lines import bridge_edges
from .memo import TensorMemo

STRIDE = 4  # In cells. A cell is a pixel of one level of the pyramid.
PATCH = 2 * STRIDE
FINEST_SIDE, GRAIN_SIDE, COARSEST_SIDE = 220, 140, 70  # Cells along the picture's long side.
MAX_SOURCES, GRAIN_SOURCES = 1500, 400  # How many patches an exhaustive search tries.
FIRST_ROUNDS, ROUNDS = 3, 2  # At the coarsest level, and at each finer one.
TEXTURE_WEIGHT = 6.0  # Of mean gradients, relative to colour. Without them, flat patches win.
HOLE_WEIGHT = 0.1  # Of a filled cell in a patch's error. A known cell has 1.
# The cost of a distant source patch, added to its squared colour error. Content at one height tends
# to be alike, so vertical distance costs more. Both costs saturate, or a near patch that fits badly
# would beat a far one that fits well.
ROW_COST, COLUMN_COST = 0.05, 0.03
NEAR_ROWS, NEAR_COLUMNS = 0.16, 0.2  # In long sides: where half of each cost is reached.
SOURCE_GROUPS, OTHER_GROUP_COST = 8, 0.003  # Spread the targets over different source patches.
MAX_ANISOTROPY = 24
SHARPNESS = 2  # The exponent of the cross-fade between patches at full size.
TONE_BLUR = 2.0  # In cells: the blur that separates low frequencies from detail.
REPETITION_COST = 2.0  # The extra weight on a patch's error if a neighbour copies the same source.
CONTEXT = 24  # Cells round its holes from which `extend` takes grain.
GRAIN_DEPTH = 6  # Cells into a hole at which `extend` adds all of its grain.


def cell_for(long_side: int) -> int:
    """The side in pixels of a cell of the finest level, in a picture of that size."""
    return math.ceil(long_side / FINEST_SIDE)


def inpaint(planes: Tensor, known: Tensor, wanted: Tensor | None = None, cell: int = 0) -> Tensor:
    """A picture `[3,H,W]` inpainted outside `known` `[H,W]`, and only within `wanted` if given.

    If it is a crop, `cell` is `cell_for` the whole picture.
    """
    holes = ~known if wanted is None else wanted & ~known
    if not holes.any():
        return planes.clone()
    cell = cell or cell_for(max(known.shape))
    levels = [_Level.of(planes, known, holes, cell)]
    # A level is coarse enough once a patch reaches from the hole's edge to its middle.
    while levels[-1].depth > STRIDE and max(levels[-1].known.shape) >= 2 * COARSEST_SIDE:
        coarser = levels[-1].halved()
        if coarser.usable.sum() < 20:
            break
        levels.append(coarser)
    if not levels[0].usable.any():
        return torch.where(holes, fill_smoothly(planes, known, relaxations=4), planes)

    offsets = None
    for level in reversed(levels):
        if offsets is None:
            level.guess()
            # Not for a layer, where a bridged edge would often run outside its shape.
            if wanted is None:
                box = bounds(level.holes, margin=STRIDE)
                level.image[box] = bridge_edges(level.image[box].contiguous(), level.known[box])
        else:
            offsets = level.inherit(offsets)
            level.paste(offsets)
        for turn in range(FIRST_ROUNDS if offsets is None else ROUNDS):
            exhaustive = offsets is None or (level.is_small and (not turn or level is levels[-1]))
            offsets = level.search(offsets, MAX_SOURCES * exhaustive, turn)
            level.paste(offsets)
    assert offsets is not None

    return _blended(planes, known, holes, offsets * cell, cell)


def _blended(planes: Tensor, known: Tensor, holes: Tensor, offsets: Tensor, cell: int) -> Tensor:
    """The picture with its holes pasted in at full size, by two-band blending.

    High frequencies switch sharply from patch to patch, and low frequencies blend gradually.
    """
    box, around, sigma = (..., *bounds(holes, margin=8 * cell)), grow(holes, 2), TONE_BLUR * cell
    weight = known.float()
    share = _blurred(weight, sigma).clamp_(min=1e-3)
    tones = [_blurred(plane * weight, sigma).div_(share) for plane in planes]
    bands = torch.from_numpy(cv2.merge([plane.numpy() for plane in (*planes, *tones)]))
    pasted = _vote(bands, around, offsets, STRIDE * cell, SHARPNESS).T
    index, guess = (
        flat_indices(around[box]),
        planes[box].clone(memory_format=torch.contiguous_format),
    )
    for plane, colour, tone in zip(guess, pasted[:3], pasted[3:], strict=True):
        plane.view(-1).index_copy_(0, index, colour)
        plane.copy_(_blurred(plane, sigma)).view(-1).index_add_(0, index, colour - tone)
    # The error at the hole's edge, spread inward, hides the seam.
    error = planes[box] - guess
    guess += fill_smoothly(error, (known & around)[box], relaxations=2)
    result = planes.clone(memory_format=torch.contiguous_format)
    result[box] = torch.where(holes[box], guess.clamp_(0, 1), planes[box])
    return result


def extend(planes: Tensor, known: Tensor, memo: TensorMemo | None = None) -> Tensor:
    """As `inpaint`, but a smooth fill with only fine grain copied from its surroundings.

    This is for what the camera uncovers. The subject is unknown there, so no patch is large enough
    to duplicate it.
    """
    cell = math.ceil(max(known.shape) / GRAIN_SIDE)
    box = (..., *bounds(~known, margin=CONTEXT * cell))
    result = planes.clone()
    result[box] = (memo or TensorMemo())(_extended, planes[box], known[box], cell)
    return result


def _extended(planes: Tensor, known: Tensor, cell: int) -> Tensor:
    smooth = fill_smoothly(planes, known, relaxations=1)
    level = _Level.of(planes, known, ~known, cell)
    if level.depth < 2 or not level.usable.any():
        return smooth
    level.guess()
    offsets = level.search(None, GRAIN_SOURCES) * cell
    image = smooth.permute(1, 2, 0).contiguous().numpy()
    grain = torch.from_numpy(image - cv2.blur(image, (2 * cell + 1,) * 2))
    strength = distance_to(known).div_(GRAIN_DEPTH * cell).clamp_(max=1).flatten()
    index = flat_indices(~known)
    pasted = _vote(grain, ~known, offsets, STRIDE * cell, 1) * strength[index, None]
    return smooth.flatten(1).index_add_(1, index, pasted.T).clamp_(0, 1).view_as(planes)


class _Level:
    """One level of the pyramid, with a patch centred on every `STRIDE`th cell corner.

    Attributes:
        image: `[h,w,5]`, colour and mean gradients. Its holes hold the fill so far.
        known, holes: `[h,w]` bool.
    """

    def __init__(self, image: Tensor, known: Tensor, holes: Tensor):
        self.image, self.known, self.holes = image, known, holes
        height, width = known.shape
        self._nodes = (height - 1) // STRIDE + 2, (width - 1) // STRIDE + 2
        rows, columns = ((n + 1) * STRIDE for n in self._nodes)
        self._padding = STRIDE, columns - width - STRIDE, STRIDE, rows - height - STRIDE

    @classmethod
    def of(cls, planes: Tensor, known: Tensor, holes: Tensor, cell: int) -> "_Level":
        grey = planes.mean(0)
        across = functional.pad(grey.diff(dim=1).abs_(), (0, 1))
        down = functional.pad(grey.diff(dim=0).abs_(), (0, 0, 0, 1))
        inner = shrink(known, 1)
        features = [*planes, across * inner, down * inner, (~known).float(), holes.float()]
        small = torch.stack([_pooled(plane, cell) for plane in features], dim=2)
        gradients = cv2.blur(small[..., 3:5].contiguous().numpy(), (3, 3))
        image = torch.cat([small[..., :3], TEXTURE_WEIGHT * torch.from_numpy(gradients)], dim=2)
        return cls(image, small[..., 5] == 0, small[..., 6] > 0)

    def halved(self) -> "_Level":
        small = _pooled(torch.cat([self.image, torch.stack([~self.known, self.holes], 2)], 2), 2)
        return _Level(small[..., :5].contiguous(), small[..., 5] == 0, small[..., 6] > 0)

    @cached_property
    def depth(self) -> float:
        """How far the deepest hole goes, in cells."""
        return float((distance_to(self.known) * self.holes).max())

    @cached_property
    def usable(self) -> Tensor:
        """`[h,w]` bool: the top left cells of patches that are wholly known."""
        padded = functional.pad(self.known, (0, PATCH - 1, 0, PATCH - 1))
        return padded.unfold(0, PATCH, 1).all(2).unfold(1, PATCH, 1).all(2)

    @property
    def is_small(self) -> bool:
        return len(self._targets) <= 400

    @cached_property
    def _targets(self) -> Tensor:
        """(row, column) `[T,2]` of the nodes whose patches touch a hole or its edge."""
        return self._patches(grow(self.holes, 2)[..., None]).flatten(2).any(2).nonzero()

    @cached_property
    def _corners(self) -> Tensor:
        return (self._targets - 1) * STRIDE

    @cached_property
    def _weights(self) -> Tensor:
        """`[T,PATCH,PATCH,1]`, which sum to 1 over each patch."""
        trust = self.known + HOLE_WEIGHT * self.holes
        weights = self._patches(trust[..., None])[tuple(self._targets.T)]
        return weights / weights.sum((1, 2, 3), keepdim=True).clamp(min=1e-6)

    @cached_property
    def _nearest_usable(self) -> Tensor:
        return nearest_in(self.usable)[0]

    @cached_property
    def _rows(self) -> Tensor:
        """`[h*w,PATCH*5]`: the row of a patch that begins at each cell."""
        cells = functional.pad(self.image.flatten(0, 1), (0, 0, 0, PATCH - 1))
        return cells.flatten().unfold(0, PATCH * 5, 5).contiguous()

    def _patches(self, image: Tensor) -> Tensor:
        """A view of `[h,w,C]` as each node's patch: `[rows,columns,PATCH,PATCH,C]`."""
        padded = functional.pad(image, (0, 0, *self._padding))
        return padded.unfold(0, PATCH, STRIDE).unfold(1, PATCH, STRIDE).movedim(2, -1)

    def _sources(self, index: Tensor) -> Tensor:
        """The patches `[N,PATCH*PATCH*5]` whose top left cells have the flat `index` `[N]`."""
        rows = index[:, None] + torch.arange(PATCH) * self.known.shape[1]
        return self._rows.index_select(0, rows.flatten()).view(len(index), -1)

    def _allowed(self, offsets: Tensor) -> tuple[Tensor, Tensor]:
        """The nearest offsets `[T,2]` that lead to usable patches, and those patches' indices."""
        height, width = self.known.shape
        rows, columns = (self._corners + offsets).T
        index = self._nearest_usable[rows.clamp(0, height - 1), columns.clamp(0, width - 1)]
        return torch.stack([index // width, index % width], 1) - self._corners, index

    def _field(self, offsets: Tensor) -> Tensor:
        """The targets' offsets `[T,2]` on the grid of all nodes. Others copy the nearest target."""
        is_target = torch.zeros(self._nodes, dtype=torch.bool)
        field = torch.zeros(*self._nodes, 2, dtype=torch.long)
        is_target[tuple(self._targets.T)], field[tuple(self._targets.T)] = True, offsets
        return field.flatten(0, 1)[nearest_in(is_target)[0]]

    @cached_property
    def _anisotropy(self) -> float:
        """The ratio of vertical to horizontal gradient energy. Horizontal bands make it high."""
        colours, known = self.image[..., :3], self.known
        down = colours.diff(dim=0)[known[1:] & known[:-1]].square().mean()
        across = colours.diff(dim=1)[known[:, 1:] & known[:, :-1]].square().mean()
        return float(((down + 1e-6) / (across + 1e-6)).nan_to_num(1).clamp(1, MAX_ANISOTROPY))

    def _distance_cost(self, rows: Tensor, columns: Tensor) -> Tensor:
        side = max(self.known.shape)
        down = (rows / (NEAR_ROWS * side)).square_()
        along = (columns / (NEAR_COLUMNS * side)).square_()
        cost = along.div_(along + 1).mul_(COLUMN_COST * min(1, 4 / self._anisotropy))
        return cost.add_(down.div_(down + 1), alpha=ROW_COST)

    def guess(self) -> None:
        """Initialise the holes with a smooth fill that continues horizontal structure."""
        weight = self.known[None].float()
        planes = torch.cat([self.image.permute(2, 0, 1) * weight, weight])
        narrow = functional.avg_pool2d(planes, (1, round(self._anisotropy)), ceil_mode=True)
        filled = fill_smoothly(narrow[:5] / narrow[5].clamp(min=1e-6), narrow[5] > 0, 8)
        filled = functional.interpolate(filled[None], self.known.shape, mode="bilinear")[0]
        self.image = torch.where(self.known[..., None], self.image, filled.permute(1, 2, 0))

    def inherit(self, coarse: Tensor) -> Tensor:
        """Offsets `[rows,columns,2]`, upsampled from those of the coarser level."""
        rows, columns = (self._targets // 2).T
        found = coarse[rows.clamp(max=len(coarse) - 1), columns.clamp(max=coarse.shape[1] - 1)]
        return self._field(self._allowed(2 * found)[0])

    def search(self, field: Tensor | None, sources: int, turn: int = 0) -> Tensor:
        """Better offsets `[rows,columns,2]` from each node's patch to its source.

        Candidates are the neighbours' in `field`, and the best of `sources` evenly spread patches.
        """
        wanted = self._patches(self.image)[tuple(self._targets.T)]
        weights = self._weights.expand_as(wanted).flatten(1)
        wanted = wanted.flatten(1)
        candidates = [self._best_of(sources, wanted, weights)] if sources else []
        if field is not None:
            own, last = field[tuple(self._targets.T)], torch.tensor(self._nodes) - 1
            steps = torch.tensor([[0, 1], [1, 0], [0, -1], [-1, 0]])
            neighbours = (
                (self._targets + steps[:, None] * (1 + turn % 2)).clamp(min=0).minimum(last)
            )
            beside, between = (
                field[tuple(neighbours.movedim(2, 0))],
                STRIDE * (neighbours - self._targets),
            )
            candidates += [own, *beside, *(own + steps[turn % 2 :: 2, None])]
        allowed, costs = [], []
        for offsets, index in map(self._allowed, candidates):
            error = self._sources(index).sub_(wanted).square_().mul_(weights).sum(1)
            if field is not None:
                repeats = (offsets - beside - between).abs().amax(2).le(1).any(0)
                error = (error + 1e-4) * (1 + REPETITION_COST * repeats)
            costs.append(error + self._distance_cost(*offsets.T))
            allowed.append(offsets)
        best = torch.stack(costs, 1).argmin(1)
        return self._field(torch.stack(allowed, 1)[torch.arange(len(best)), best])

    def _best_of(self, count: int, wanted: Tensor, weights: Tensor) -> Tensor:
        index, width = flat_indices(self.usable), self.known.shape[1]
        index = index[:: math.ceil(len(index) / count) | 1]
        sources, origins = self._sources(index), torch.stack([index // width, index % width], 1)
        # The squared distance, less what is the same for every source, as one matrix product.
        queries = torch.cat([-2 * weights * wanted, self._weights.flatten(1)], 1)
        terms = torch.cat([sources, sources.square().unflatten(1, (-1, 5)).sum(2)], 1)
        offsets = origins.T.float()[:, None] - self._corners.T.float()[..., None]
        cost = self._distance_cost(*offsets).addmm_(queries, terms.T)
        # Each target prefers the sources of its own group, or neighbours would all repeat the one
        # best patch. Groups are random, since a regular assignment would show as a grid.
        groups = torch.randint(
            SOURCE_GROUPS, (sum(cost.shape),), generator=torch.Generator().manual_seed(0)
        )
        cost += OTHER_GROUP_COST * (groups[: len(cost), None] != groups[len(cost) :])
        return origins[cost.numpy().argmin(1)] - self._corners

    def paste(self, field: Tensor) -> None:
        voted = _vote(self.image, self.holes, field, STRIDE, 1)
        self.image.view(-1, 5).index_copy_(0, flat_indices(self.holes), voted)


def _blurred(image: Tensor, sigma: float) -> Tensor:
    """`[H,W]` under two box filters, which come close to a Gaussian."""
    box = (round(2.45 * sigma) | 1,) * 2
    return torch.from_numpy(cv2.blur(cv2.blur(image.numpy(), box), box))


def _pooled(image: Tensor, cell: int) -> Tensor:
    """`[H,W]` or `[H,W,C]` averaged over cells."""
    rows, columns = (-side % cell for side in image.shape[:2])
    whole = cv2.copyMakeBorder(image.numpy(), 0, rows, 0, columns, cv2.BORDER_REPLICATE)
    size = whole.shape[1] // cell, whole.shape[0] // cell
    return torch.from_numpy(cv2.resize(whole, size, interpolation=cv2.INTER_AREA))


def _vote(image: Tensor, where: Tensor, field: Tensor, stride: int, sharpness: int) -> Tensor:
    """`[N,C]` at the pixels in `where`: the blend of the four patches of `[H,W,C]` over each."""
    height, width, channels = image.shape
    index, pixels = flat_indices(where), image.reshape(-1, channels)
    rows, columns = torch.arange(height), torch.arange(width)
    node = ((rows // stride * field.shape[1])[:, None] + columns // stride).flatten()[index]
    ramp = ((torch.arange(stride) + 0.5) / stride) ** sharpness
    ramp /= ramp + ramp.flip(0)
    down = ramp[rows % stride][index // width, None]
    across = ramp[columns % stride][index % width, None]
    shifts = (field[..., 0] * width + field[..., 1]).flatten()
    a, b, c, d = (
        pixels.index_select(
            0, shifts[step:].index_select(0, node).add_(index).clamp_(0, len(pixels) - 1)
        )
        for step in (0, 1, field.shape[1], field.shape[1] + 1)
    )
    return a.lerp_(b, across).lerp_(c.lerp_(d, across), down)
