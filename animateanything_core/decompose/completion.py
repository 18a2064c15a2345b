"""Amodal completion: a layer's shape under what covers it, and past the picture's edge."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..motion.fill import fill_smoothly
from ..motion.layered import Cutout
from ..motion.masks import bounds, convex_hull, distance_to
from ..motion.rect import Rect
from .inpaint import cell_for, inpaint
from .source import Source

TOUCH = 3  # Pixels. Outlines often stop this far short of the edge that cuts them.
SLANT_OVER = 0.03  # In long sides: the stretch of outline whose direction is continued.
STRAIGHTENS = 0.09  # In long sides: how far that direction is kept.
CONTEXT = 0.25  # In long sides: how far from what it lacks a layer's patches are taken.
LENGTHS = 0.1  # In long sides. Lengths are multiples of it, so most edits reuse the last fill.
MIRRORED = 0.03  # In long sides: how far the mirror image reaches that hides the seam.
NARROWS = 0.15  # An outline whose sides converge by this much for each row is near its end.
HIDDEN = 0.25  # The most that the frame hides of such a thing, as a share of what it shows.
HOLLOW = 2.5  # The widest hollow that is filled, as a radius, in half widths of what covers it.
SMOOTHED = 0.006  # The blur that smooths a completed outline, in its shape's long sides.
SHAPE_SIDE = 240  # The most pixels along a shape as its outline is carried on.
MAX_SLANT = 1.0
ROUNDNESS = 3.5  # The exponent of the superellipse that closes a continued part.


def shape_under(solid: Tensor, covered: Tensor) -> Tensor:
    """Alpha `[h,w]` of a shape within `covered`, where the picture does not show it.

    Its outline is carried across by harmonic interpolation, but never past its convex hull,
    and only into hollows: a straight side does not bulge under an arm that hangs beside it.
    """
    step = math.ceil(max(solid.shape) / SHAPE_SIDE)
    shape, unknown = solid[::step, ::step], covered[::step, ::step]
    seen = shape & ~unknown
    level = fill_smoothly(seen[None].float(), ~unknown, relaxations=12)[0]
    radius = min(HOLLOW * float(distance_to(~unknown).max()), max(seen.shape) / 2)
    carried = (level > 0.4) & unknown & convex_hull(seen) & _closed(seen, radius)
    whole = cv2.resize((carried | shape).float().numpy(), solid.shape[::-1]) * covered.numpy()
    # An outline that no edge in the picture has guided is ragged, so it is smoothed.
    sigma = max(1.0, SMOOTHED * max(solid.shape))
    blurred = cv2.GaussianBlur(np.maximum(whole, solid.numpy()), (0, 0), sigma)
    return ((torch.from_numpy(blurred) - 0.5) * 1.7 * sigma + 0.5).clamp_(0, 1) * covered


def from_nearby(colours: Tensor, known: Tensor, wanted: Tensor, source: Source) -> Tensor:
    """A thing's colours `[3,h,w]`, with `wanted` invented from what is `known` round that."""
    box = bounds(wanted, margin=round(CONTEXT * source.scale))
    result = colours.clone()
    result[(..., *box)] = source.memo(
        inpaint, colours[(..., *box)], known[box], wanted[box], cell_for(source.scale)
    )
    return result


def _closed(seen: Tensor, radius: float) -> Tensor:
    """The morphological closing of `seen` `[h,w]` by a disc."""
    margin = math.ceil(radius) + 1
    near = distance_to(functional.pad(seen, (margin,) * 4)) <= radius
    return distance_to(~near)[margin:-margin, margin:-margin] >= radius - 1


def continued(cutout: Cutout, source: Source, reach: Rect) -> Cutout:
    """A cutout that the picture's edge cuts, carried on as far as `reach`."""
    rect, picture, scale = cutout.rect, source.rect, source.scale
    # The planes are turned and padded together: RGBA first, and `invented` last.
    masks = cutout.alpha, cutout.support, cutout.subject, cutout.invented
    planes = torch.stack([*cutout.colour, *masks])
    for side in (0, 2, 1, 3):  # Left, right, top, bottom.
        outward = 1 if side > 1 else -1
        needed = min(outward * (reach[side] - picture[side]), scale)
        if rect[side] != picture[side] or needed <= 0:
            continue
        turns = (1, 2, 3, 0)[side]  # Counter-clockwise, to bring this side to the bottom.
        axis, shown = 2 - side % 2, rect.size[side % 2]
        depth = min(shown, math.ceil(CONTEXT * scale) + TOUCH)
        strip = planes.narrow(axis, (shown - depth) * (side > 1), depth).rot90(turns, (1, 2))
        extent = Rect.of(rect.size).around_mask(planes[3] > 0.5).size[side % 2]
        # What leaves by the bottom stands on something, and what leaves by a side ends somewhere.
        longer = _continued_down(strip, needed, source, extent if side != 3 else None)
        if longer is None:
            continue
        edges, widened = list(rect), (longer.shape[2] - strip.shape[2]) // 2
        edges[side ^ 2] = rect[side] - outward * depth
        edges[side] += outward * (longer.shape[1] - depth)
        edges[1 - side % 2] -= widened
        edges[3 - side % 2] += widened
        end = whole = Rect(*edges)
        # It stays cut by the top and the bottom, past which it is continued next.
        if side % 2 == 0:
            end &= Rect(end.left, picture.top, end.right, picture.bottom)
        planes, rect = (rect | end).cut(planes, rect), rect | end
        planes[(..., *end.within(rect))] = end.cut(longer.rot90(-turns, (1, 2)), whole)
    alpha, support, subject, invented = planes[3:]
    return Cutout(cutout.layer, rect, planes[:3], alpha, support, subject, invented)


def _continued_down(
    planes: Tensor, needed: int, source: Source, extent: int | None
) -> Tensor | None:
    """The planes with rows added below, and as many columns on one side as on the other.

    The thing may end, if the `extent` in rows that the picture shows of it is given.
    """
    solid, last, scale = planes[3] > 0.5, planes.shape[1] - 1, source.scale
    line = max(0, last - TOUCH + 1)
    above = max(0, line - max(4, round(SLANT_OVER * scale)))
    cuts = [_Cut.of(run, _runs(solid[above]), line - above) for run in _runs(solid[line])]
    if not cuts:
        return None
    ends, step = [extent and cut.end(extent, needed) for cut in cuts], math.ceil(LENGTHS * scale)
    length = max(end or math.ceil((needed + 2) / step) * step for end in ends)
    margin = math.ceil(MAX_SLANT * STRAIGHTENS * scale)
    padded = functional.pad(planes, (margin, margin, 0, length))
    x = torch.arange(-margin, planes.shape[2] + margin) + 0.5
    down = torch.arange(1.0, last - line + length + 1)[:, None]
    shapes = [cut.shape(x, down, scale, end) for cut, end in zip(cuts, ends, strict=True)]
    alpha = torch.stack(shapes).amax(0)
    colours = _synthesised(padded[:4, : line + 1], alpha > 0, source)
    added = torch.cat([colours, alpha.new_ones(len(planes) - 3, *alpha.shape)]).mul_(alpha)
    added[-1, : last - line] = 0
    padded[:, line + 1 :] += (1 - padded[3, line + 1 :]) * added
    return padded


def _synthesised(shown: Tensor, wanted: Tensor, source: Source) -> Tensor:
    """Colours `[3,h,w]` for `wanted`, of patches from the RGBA rows that are `shown` above it."""
    # On its side, since the fill carries things on along their rows.
    planes = functional.pad(shown.mT, (0, len(wanted)))
    holes = functional.pad(wanted.T, (shown.shape[1], 0))
    known = planes[3] > 0.95 * planes[3].max()
    straight = planes[:3] / planes[3].clamp(min=0.05)
    filled = source.memo(inpaint, straight, known, holes, cell_for(source.scale))
    filled = filled.mT[:, -len(wanted) :].clamp(0, 1)
    # Patches seldom meet every thread of a pattern, but a mirror image does, so it fades in first.
    rows = min(len(wanted), shown.shape[1], math.ceil(MIRRORED * source.scale))
    mirror = shown[:, -rows:].flip(1) * torch.linspace(1, 0, rows + 1)[:-1, None] ** 2
    filled[:, :rows] = filled[:, :rows] * (1 - mirror[3]) + mirror[:3]
    return filled


@dataclass(frozen=True)
class _Cut:
    """A run of columns that the bottom edge cuts, and the slant of its two sides."""

    start: int
    stop: int
    slants: tuple[float, float]

    @classmethod
    def of(cls, run: tuple[int, int], above: list[tuple[int, int]], rise: int) -> "_Cut":
        joined = [other for other in above if other[0] < run[1] and other[1] > run[0]] or [run]
        moved = np.subtract(run, (joined[0][0], joined[-1][1])) / max(1, rise)
        return cls(*run, tuple(moved.tolist()))

    @property
    def width(self) -> int:
        return self.stop - self.start

    def end(self, shown: int, needed: int) -> int | None:
        """After how many rows a thing of `shown` rows ends, or None if it outlasts `needed`."""
        if (narrowing := self.slants[0] - self.slants[1]) > NARROWS:
            # A parabola closes in half the distance that its tangents take to meet. Past a
            # half circle, a guessed end reads as a thing of its own.
            return math.ceil(min(self.width / 2 / max(1, narrowing), HIDDEN * shown))
        end = max(self.width, round(HIDDEN * shown))
        return end if needed > end else None

    def shape(self, x: Tensor, down: Tensor, scale: int, end: int | None) -> Tensor:
        """Alpha `[h,w]`, rounded off after `end` rows."""
        slants = np.clip(self.slants, -MAX_SLANT, MAX_SLANT).tolist()
        # A sharp taper runs to its point. Otherwise the outline straightens as it goes.
        tapers = (slants[0] - slants[1]) * STRAIGHTENS * scale > self.width
        run_on = down if tapers else _saturated(down, STRAIGHTENS * scale)
        left, right = self.start + slants[0] * run_on, self.stop + slants[1] * run_on
        middle, half = (left + right) / 2, (right - left) / 2
        if end:
            half = half * (1 - (down / end).clamp(max=1) ** ROUNDNESS) ** (1 / ROUNDNESS)
        return (half - (x - middle).abs() + 0.5).clamp(0, 1) * (2 * half).clamp(0, 1)


def _saturated(distance: Tensor, limit: float) -> Tensor:
    """At first the distance itself, and then ever closer to `limit`."""
    return limit * (1 - torch.exp(-distance / limit))


def _runs(row: Tensor) -> list[tuple[int, int]]:
    """The (start, stop) of each run of set pixels."""
    edges = np.flatnonzero(np.diff(np.r_[0, row.numpy(), 0])).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def notches(solid: Tensor, covered: Tensor, radius: int) -> Tensor:
    """Alpha `[h,w]` of the bites that `covered` takes out of a shape, up to twice `radius` wide."""
    padded = functional.pad(solid, (radius + 1,) * 4)
    closed = distance_to(distance_to(padded) > radius)[
        radius + 1 : -radius - 1, radius + 1 : -radius - 1
    ]
    return (closed - radius + 1).clamp(0, 1) * covered
