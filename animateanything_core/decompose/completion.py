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
from .source import SourcePicture

EDGE_GAP = 3  # Pixels. Outlines often stop this far short of the edge that cuts them.
SLANT_SPAN = 0.03  # In long sides: the length of outline over which its slant is measured.
SLANT_DECAY = 0.09  # In long sides: the distance over which the continued outline loses that slant.
CONTEXT = 0.25  # In long sides: how far from a layer's missing part its patches are taken.
# In long sides. Extensions are rounded up to it, so most edits reuse the cached fill.
LENGTH_STEP = 0.1
MIRROR_LENGTH = 0.03  # In long sides: the length of the mirrored strip that hides the seam.
# An outline whose sides converge by more pixels per row than this is about to end.
MIN_TAPER = 0.15
MAX_HIDDEN_SHARE = 0.25  # The length added to such a shape, as a share of its visible length.
# The radius of the widest concavity that is filled, in half widths of the occluder.
MAX_HOLLOW = 2.5
OUTLINE_BLUR = 0.006  # The blur that smooths a completed outline, in its shape's long sides.
SHAPE_SIDE = 240  # The maximum resolution at which a shape's outline is completed.
MAX_SLANT = 1.0
ROUNDNESS = 3.5  # The exponent of the superellipse that closes a continued part.


def shape_under(solid: Tensor, covered: Tensor) -> Tensor:
    """Alpha `[h,w]` of a shape within `covered`, where the picture does not show it.

    The outline is completed by harmonic interpolation, within the shape's convex hull. Only
    concavities are filled, so a straight side does not bulge under an occluder next to it.
    """
    step = math.ceil(max(solid.shape) / SHAPE_SIDE)
    shape, unknown = solid[::step, ::step], covered[::step, ::step]
    seen = shape & ~unknown
    level = fill_smoothly(seen[None].float(), ~unknown, relaxations=12)[0]
    radius = min(MAX_HOLLOW * float(distance_to(~unknown).max()), max(seen.shape) / 2)
    carried = (level > 0.4) & unknown & convex_hull(seen) & _closed(seen, radius)
    whole = cv2.resize((carried | shape).float().numpy(), solid.shape[::-1]) * covered.numpy()
    # The interpolated outline is ragged, so it is smoothed.
    sigma = max(1.0, OUTLINE_BLUR * max(solid.shape))
    blurred = cv2.GaussianBlur(np.maximum(whole, solid.numpy()), (0, 0), sigma)
    return ((torch.from_numpy(blurred) - 0.5) * 1.7 * sigma + 0.5).clamp_(0, 1) * covered


def from_nearby(colours: Tensor, known: Tensor, wanted: Tensor, source: SourcePicture) -> Tensor:
    """A layer's colours `[3,h,w]`, with `wanted` inpainted from the `known` pixels near it."""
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


def continued(cutout: Cutout, source: SourcePicture, reach: Rect) -> Cutout:
    """A cutout that the picture's edge crops, outpainted as far as `reach`."""
    rect, picture, scale = cutout.rect, source.rect, source.scale
    # The planes are rotated and padded together: RGBA first, and `invented` last.
    masks = cutout.alpha, cutout.support, cutout.subject, cutout.invented
    planes = torch.stack([*cutout.colour, *masks])
    for side in (0, 2, 1, 3):  # Left, right, top, bottom.
        outward = 1 if side > 1 else -1
        needed = min(outward * (reach[side] - picture[side]), scale)
        if rect[side] != picture[side] or needed <= 0:
            continue
        turns = (1, 2, 3, 0)[side]  # Counter-clockwise, to bring this side to the bottom.
        axis, shown = 2 - side % 2, rect.size[side % 2]
        depth = min(shown, math.ceil(CONTEXT * scale) + EDGE_GAP)
        strip = planes.narrow(axis, (shown - depth) * (side > 1), depth).rot90(turns, (1, 2))
        extent = Rect.of(rect.size).around_mask(planes[3] > 0.5).size[side % 2]
        # An object cropped by the bottom edge continues to the ground. At other edges it may end.
        longer = _continued_down(strip, needed, source, extent if side != 3 else None)
        if longer is None:
            continue
        edges, widened = list(rect), (longer.shape[2] - strip.shape[2]) // 2
        edges[side ^ 2] = rect[side] - outward * depth
        edges[side] += outward * (longer.shape[1] - depth)
        edges[1 - side % 2] -= widened
        edges[3 - side % 2] += widened
        end = whole = Rect(*edges)
        # A sideways extension is cropped to the picture's rows. Top and bottom are extended later.
        if side % 2 == 0:
            end &= Rect(end.left, picture.top, end.right, picture.bottom)
        planes, rect = (rect | end).cut(planes, rect), rect | end
        planes[(..., *end.within(rect))] = end.cut(longer.rot90(-turns, (1, 2)), whole)
    alpha, support, subject, invented = planes[3:]
    return Cutout(cutout.layer, rect, planes[:3], alpha, support, subject, invented)


def _continued_down(
    planes: Tensor, needed: int, source: SourcePicture, extent: int | None
) -> Tensor | None:
    """The planes with rows added below, and as many columns on one side as on the other.

    `extent` is the object's visible length in rows. If it is None, the object never ends.
    """
    solid, last, scale = planes[3] > 0.5, planes.shape[1] - 1, source.scale
    line = max(0, last - EDGE_GAP + 1)
    above = max(0, line - max(4, round(SLANT_SPAN * scale)))
    cuts = [_EdgeRun.of(run, _runs(solid[above]), line - above) for run in _runs(solid[line])]
    if not cuts:
        return None
    ends, step = (
        [extent and cut.end(extent, needed) for cut in cuts],
        math.ceil(LENGTH_STEP * scale),
    )
    length = max(end or math.ceil((needed + 2) / step) * step for end in ends)
    margin = math.ceil(MAX_SLANT * SLANT_DECAY * scale)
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


def _synthesised(shown: Tensor, wanted: Tensor, source: SourcePicture) -> Tensor:
    """Colours `[3,h,w]` for `wanted`, inpainted from the RGBA rows `shown` above it."""
    # Transposed, because `inpaint` prefers to continue structure along rows.
    planes = functional.pad(shown.mT, (0, len(wanted)))
    holes = functional.pad(wanted.T, (shown.shape[1], 0))
    known = planes[3] > 0.95 * planes[3].max()
    straight = planes[:3] / planes[3].clamp(min=0.05)
    filled = source.memo(inpaint, straight, known, holes, cell_for(source.scale))
    filled = filled.mT[:, -len(wanted) :].clamp(0, 1)
    # Patches rarely line up with a pattern at the seam. A mirror image does, so the fill starts as
    # one and fades to the patches.
    rows = min(len(wanted), shown.shape[1], math.ceil(MIRROR_LENGTH * source.scale))
    mirror = shown[:, -rows:].flip(1) * torch.linspace(1, 0, rows + 1)[:-1, None] ** 2
    filled[:, :rows] = filled[:, :rows] * (1 - mirror[3]) + mirror[:3]
    return filled


@dataclass(frozen=True)
class _EdgeRun:
    """A run of columns that the bottom edge cuts, and the slant of its two sides."""

    start: int
    stop: int
    slants: tuple[float, float]

    @classmethod
    def of(cls, run: tuple[int, int], above: list[tuple[int, int]], rise: int) -> "_EdgeRun":
        joined = [other for other in above if other[0] < run[1] and other[1] > run[0]] or [run]
        moved = np.subtract(run, (joined[0][0], joined[-1][1])) / max(1, rise)
        return cls(*run, tuple(moved.tolist()))

    @property
    def width(self) -> int:
        return self.stop - self.start

    def end(self, shown: int, needed: int) -> int | None:
        """The rows to add until an object of `shown` rows ends, or None if not within `needed`."""
        if (narrowing := self.slants[0] - self.slants[1]) > MIN_TAPER:
            # A parabola closes in half the distance that its tangents take to meet. An end longer
            # than a half circle would look like a separate object.
            return math.ceil(min(self.width / 2 / max(1, narrowing), MAX_HIDDEN_SHARE * shown))
        end = max(self.width, round(MAX_HIDDEN_SHARE * shown))
        return end if needed > end else None

    def shape(self, x: Tensor, down: Tensor, scale: int, end: int | None) -> Tensor:
        """Alpha `[h,w]`, rounded off after `end` rows."""
        slants = np.clip(self.slants, -MAX_SLANT, MAX_SLANT).tolist()
        # A sharp taper runs to its point. Otherwise the outline straightens as it goes.
        tapers = (slants[0] - slants[1]) * SLANT_DECAY * scale > self.width
        run_on = down if tapers else _saturated(down, SLANT_DECAY * scale)
        left, right = self.start + slants[0] * run_on, self.stop + slants[1] * run_on
        middle, half = (left + right) / 2, (right - left) / 2
        if end:
            half = half * (1 - (down / end).clamp(max=1) ** ROUNDNESS) ** (1 / ROUNDNESS)
        return (half - (x - middle).abs() + 0.5).clamp(0, 1) * (2 * half).clamp(0, 1)


def _saturated(distance: Tensor, limit: float) -> Tensor:
    """Exponential saturation: about `distance` while that is small, tending to `limit`."""
    return limit * (1 - torch.exp(-distance / limit))


def _runs(row: Tensor) -> list[tuple[int, int]]:
    """The (start, stop) of each run of set pixels."""
    edges = np.flatnonzero(np.diff(np.r_[0, row.numpy(), 0])).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def notches(solid: Tensor, covered: Tensor, radius: int) -> Tensor:
    """Alpha `[h,w]` of the notches that `covered` cuts into a shape, up to twice `radius` wide."""
    padded = functional.pad(solid, (radius + 1,) * 4)
    closed = distance_to(distance_to(padded) > radius)[
        radius + 1 : -radius - 1, radius + 1 : -radius - 1
    ]
    return (closed - radius + 1).clamp(0, 1) * covered
