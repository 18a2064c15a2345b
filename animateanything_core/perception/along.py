"""Segment what lies along a stroke, from SAM's mask candidates at a few of its points.

Each point is a separate prompt. One prompt with all of them is less stable, and a single point on a
bush or a bridge would spoil it.
"""

import cv2
import torch
from torch import Tensor

from ..motion.arrows import Extent, Point
from ..motion.masks import islands, painted_line
from ..motion.size import Size
from .analysis import Analysis
from .segments import is_scenery, stability, to_mask

PROMPT_POSITIONS = (1 / 6, 1 / 2, 5 / 6)
STABLE, VERY_STABLE = 0.45, 0.85
HIGH_SHARE = 0.7
LOW_SHARE = 0.2
MIN_ISLAND_SHARE = 0.01  # Of the region's area.
STALK_RADIUS = 0.012  # Half the width that is taken along a flower's stalk, in long sides.
HAIR_RADIUS = 0.3  # Half the width that is taken along a lock of hair, in lengths of the stroke.
RANK_OFFSETS = {"group": 1, "whole": 0, "part": -1, "detail": -2}


def fluid_along(analysis: Analysis, line: Tensor, extent: Extent, size: Size) -> Tensor:
    """`[H,W]` bool, the water or sky under a `line` `[N,2]` of fractions of the picture.

    The points' masks are joined, since a stroke may run down a waterfall and on through its pool.
    """
    chosen = []
    for candidates in _candidates(analysis, line):
        # The largest candidate is often all the scenery, with its hills and banks.
        middle, largest = stability(candidates[1:]).tolist()
        rank = 1 if middle > min(STABLE, largest) else 2
        chosen.append(candidates[_rank_for_extent(rank, extent)])
    logits = torch.stack(chosen)
    shares = _share_of(line, logits)
    return _mask(logits[shares >= min(LOW_SHARE, float(shares.max()))].amax(0), size)


def thing_along(
    analysis: Analysis, line: Tensor, extent: Extent, size: Size
) -> tuple[Tensor, Tensor]:
    """Masks `[H,W]` of the smallest object along the line, such as hair, and of its owner."""
    asked = _candidates(analysis, line)
    logits = asked.median(0).values
    stable = stability(logits)
    # The smallest candidate is often a ragged piece of the next, so it must be more stable.
    fits = (stable > torch.tensor([VERY_STABLE, STABLE, 0])) & (
        _share_of(line, logits) > HIGH_SHARE
    )
    rank = [*fits[:2].tolist(), True].index(True)
    stalk = painted_line(size.to_pixels(line), STALK_RADIUS * max(size), size)
    # Along a thin stalk SAM gives specks, the bare stalk, or the backdrop round the flower.
    is_thin = bool((to_mask(logits[rank], size) & stalk).sum() < stalk.sum() / 2)
    misses_tip = stable[rank] < LOW_SHARE or not _share_of(line[-1:], logits[rank])
    if misses_tip and (is_thin or rank == 2 or is_scenery(logits[rank])):
        for candidates in (analysis.candidates((_rounded(line[-1]),)), asked[-1]):
            if (head := _flower_head(candidates, line)) is not None:
                stalk |= _mask(head, size)
                return stalk, stalk
    own = torch.arange(len(logits)) <= _rank_for_extent(rank, extent)
    region = _mask(logits[own].amax(0), size)
    if (region & stalk).sum() < LOW_SHARE * stalk.sum():
        region |= stalk
    pixels = size.to_pixels(line)
    length, hangs = float((pixels[-1] - pixels[0]).norm()), line[-1, 1] > line[0, 1]
    is_figure = rank == 2 and region.sum() > length**2 and not is_scenery(logits[2])
    if hangs and is_figure and extent != "group":
        # SAM did not separate the hair from the figure, so take the figure's pixels near the
        # stroke.
        return region & painted_line(pixels, HAIR_RADIUS * length, size), region
    return region, region | _mask(logits[own | (stable > STABLE)].amax(0), size)


def _flower_head(candidates: Tensor, line: Tensor) -> Tensor | None:
    """The union of the stable candidates that are smaller than a square on the line, if any."""
    length = (line[-1] - line[0]).norm()
    small = (candidates > 0).float().mean((1, 2)) < length**2
    heads = [c for c in candidates[small & (stability(candidates) > STABLE)] if not is_scenery(c)]
    return torch.stack(heads).amax(0) if heads else None


def _rank_for_extent(rank: int, extent: Extent) -> int:
    """The index of the candidate for `extent`, where `rank` is the index for "whole"."""
    return min(max(rank + RANK_OFFSETS[extent], 0), 2)


def _candidates(analysis: Analysis, line: Tensor) -> Tensor:
    """Logits `[points,3,256,256]`, smallest first."""
    points = (_rounded(line[int(share * len(line))]) for share in PROMPT_POSITIONS)
    return torch.stack([analysis.candidates((point,)) for point in points])


def _rounded(point: Tensor) -> Point:
    """Round a prompt, so that the editor's smaller preview and the run share cached masks."""
    x, y = point.tolist()
    return round(x, 3), round(y, 3)


def _share_of(line: Tensor, logits: Tensor) -> Tensor:
    """How much of the line lies in each mask `[...,h,w]`."""
    x, y = (line * logits.shape[-1]).long().T
    return (logits[..., y, x] > 0).float().mean(-1)


def _mask(logits: Tensor, size: Size) -> Tensor:
    # Where SAM is unsure, its upsampling leaves a chequered pattern.
    logits = torch.from_numpy(cv2.GaussianBlur(logits.numpy(), (5, 5), 0))
    mask = to_mask(logits, size)
    labels, areas = islands(mask)
    return mask & (areas > MIN_ISLAND_SHARE * mask.sum())[labels]
