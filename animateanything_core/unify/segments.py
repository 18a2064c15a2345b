"""From SAM's three readings of a point to one clean region."""

import torch
from torch import Tensor
from torch.nn import functional

from ..motion.arrows import Extent, Point
from ..motion.masks import distance_to, grow, islands
from ..motion.size import Size
from .analysis import Analysis

EXTRA_POINTS = 4
SURE = 4.0  # A logit that no interpolation with its neighbours will overturn.
STRAY_CELLS = 5  # Of SAM's 256 a side. A piece farther than this from the object is a stray.
SPECK = 0.003  # A hole smaller than this share of the object is a flaw, not a gap.


def segment(analysis: Analysis, point: Point, extent: Extent, size: Size) -> Tensor:
    """The thing at a point, as `[H,W]` bool."""
    logits = analysis.segment((point,))[("detail", "part", "whole").index(extent)].float()
    if extent == "whole" and (logits > 0).any():
        # From one point SAM often stops at a sleeve or a saddle. Asked again with points from all
        # over its own answer, it finishes the object.
        logits = torch.maximum(logits, analysis.segment(_spread(logits, point))[2])
    logits = _cleaned(logits, point)
    return functional.interpolate(logits[None, None], size.shape, mode="bilinear")[0, 0] > 0


def _spread(logits: Tensor, first: Point) -> tuple[Point, ...]:
    """`first`, and points that lie well inside the mask and far from each other."""
    depth = distance_to(logits <= 0).clamp(max=len(logits))
    inside = (logits > min(1.0, float(logits.max()) / 2)) & (depth >= min(2.0, float(depth.max())))
    if not inside.any():
        return (first,)
    candidates = (inside.nonzero().flip(1) + 0.5) / len(logits)
    points = [first]
    for _ in range(EXTRA_POINTS):
        apart = torch.cdist(candidates, torch.tensor(points)).amin(1)
        x, y = candidates[(apart * depth[inside].sqrt()).argmax()].tolist()
        points.append((x, y))
    return tuple(points)


def _cleaned(logits: Tensor, point: Point) -> Tensor:
    """Without strays and specks, and sure to include the point itself."""
    column, row = (min(max(int(side * len(logits)), 0), len(logits) - 1) for side in point)
    logits = logits.clone()
    logits[max(0, row - 1) : row + 2, max(0, column - 1) : column + 2].clamp_(min=0.1)
    mask = logits > 0
    labels, areas = islands(grow(mask, STRAY_CELLS // 2))
    own = labels[row, column]
    # A large piece stays however far it is: the object may show on both sides of a pole.
    stray = mask & (labels != own) & (areas[labels] < 0.15 * areas[own])
    labels, areas = islands(~mask)
    speck = ~mask & (areas[labels] < SPECK * mask.sum())
    return logits.masked_fill(stray, -SURE).masked_fill(speck, SURE)
