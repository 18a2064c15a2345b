"""What lies behind the things in a picture, and beyond its edges.

The backdrop is painted once and then carried along with the scene, so an uncovered area shows
the same content in every frame.
"""

import torch
from torch import Tensor
from torch.nn import functional

from ..motion.flow import TEAR_PIXELS, Flow
from ..motion.masks import grow, nearest_in
from ..motion.size import Size
from .fill import fill_smoothly
from .inpaint import inpaint
from .sample import sample
from .splat import Inverse, gentler

FRAMES_SEARCHED = 4
SLIGHT_TEAR = 0.2  # As a share of the wide ones.
CELL = 4  # The backdrop's motion is smooth, so it is worked out once per this many pixels.
MAX_MARGIN = 0.5  # The picture is continued this share of its side past an edge, then mirrored.
RIM = 0.006  # How far an object's colour may reach past its region, as a share of the long side.


class Backdrop:
    """Attributes, `[H,W]` bool on frame 0's grid:
    front: pixels that have something behind them.
    rim: the pixels round those. They share an object's colour, and would stay as its outline.
    """

    def __init__(self, planes: Tensor, flow: Flow):
        self.rim_pixels = max(2, round(RIM * max(flow.size)))
        subject = flow.subject.to(planes.device)
        self.front = subject | _near_side_of_tears(flow, subject)
        unknown = grow(subject, self.rim_pixels) | grow(self.front, 1)
        if unknown.all():
            self.front = unknown = subject = torch.zeros_like(unknown)
        self.rim = unknown & ~self.front
        padding = _margins(flow)
        self._corner = planes.new_tensor(padding[::2])[:, None]
        self._planes = inpaint(
            *(functional.pad(each, padding) for each in (planes, ~unknown, subject))
        )

    def colours(self, source: Tensor) -> Tensor:
        """`[3,N]` at points `[2,N]` of frame 0, which may lie off the picture."""
        last = source.new_tensor(self._planes.shape[:0:-1])[:, None] - 1
        mirrored = last - ((source + self._corner).remainder(2 * last) - last).abs()
        return sample(self._planes, mirrored)


def trace_behind(inverse: Inverse, in_front: Tensor, pixels: Tensor) -> Tensor:
    """Where in frame 0 the scene behind `pixels` `[2,N]` was, going by the scene in view."""
    behind = inverse.covered[::CELL, ::CELL] & ~in_front[::CELL, ::CELL]
    cells = Size(behind.shape[1], behind.shape[0]).grid(pixels.device) * CELL
    back = (inverse.source[:, ::CELL, ::CELL] - cells) * behind

    def terms(points: Tensor) -> Tensor:
        return torch.cat([points / max(in_front.shape) - 0.5, torch.ones_like(points[:1])])

    # Spreading alone would flatten a zoom or a roll, so the overall trend is taken out first.
    cell_terms = terms(cells.flatten(1))
    weighted = cell_terms * behind.flatten()
    normal = (weighted @ cell_terms.T).cpu() + 1e-3 * torch.eye(3)
    trend = torch.linalg.solve(normal, (weighted @ back.flatten(1).T).cpu()).T.to(back.device)
    rest = fill_smoothly(back - (trend @ cell_terms).view_as(back), behind, relaxations=2)
    return pixels + trend @ terms(pixels) + sample(rest, pixels / CELL)


def _margins(flow: Flow) -> list[int]:
    """How many pixels come into view past the left, right, top and bottom edges."""
    margins = []
    for axis, side in enumerate(flow.size):
        for edge, inward in ((0, 1), (-1, -1)):
            moves = inward * flow.vectors[:, axis].select(2 - axis, edge)
            margins.append(round(min(1.2 * float(moves.max()), MAX_MARGIN * side)))
    return margins


def _near_side_of_tears(flow: Flow, subject: Tensor) -> Tensor:
    """Pixels `[H,W]` of the scene that slide over something farther away, as under parallax."""
    near, far = (torch.zeros(flow.size.shape, device=subject.device) for _ in range(2))
    searched = torch.linspace(0, flow.frames - 1, FRAMES_SEARCHED + 1)[1:].ceil().long().unique()
    for frame in searched.tolist():
        vectors, depth = flow.vectors[frame].to(near.device), flow.depth_at(frame).to(near.device)
        depth = depth.nan_to_num(posinf=0)  # What the camera has passed was nearest of all.
        _mark_tears(vectors, depth, subject, near, far)
        _mark_tears(vectors.mT, depth.T, subject.T, near.T, far.T)
    if not near.any():
        return near > 0
    # Slight tears within a near thing would pass for its background, and tint what it uncovers.
    widths = torch.maximum(near, far)
    tear, distance = nearest_in(widths > SLIGHT_TEAR * near[near > 0].quantile(0.95))
    gap = near.flatten()[tear]
    # Well past the gap's own width, so that the near side's colour cannot seep back into it.
    return (gap > far.flatten()[tear]) & (distance < 1.5 * gap + CELL)


def _mark_tears(vectors: Tensor, depth: Tensor, subject: Tensor, near: Tensor, far: Tensor) -> None:
    """Raise `near` and `far` to the width of any tear between a pixel and the next in its row."""
    slopes = vectors.diff(dim=2)
    gap = (slopes[..., 1:-1] - gentler(slopes[..., :-2], slopes[..., 2:])).abs().amax(0)
    left, right = (slice(None), slice(1, -2)), (slice(None), slice(2, -1))
    gap *= (gap > TEAR_PIXELS) & (subject[left] == subject[right])
    for one, other in ((left, right), (right, left)):
        marks = gap * (depth[one] < depth[other])
        near[one] = torch.maximum(near[one], marks)
        far[other] = torch.maximum(far[other], marks)
