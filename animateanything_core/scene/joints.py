"""Finds the limb that ends at a spot, and its joints.

SAM has no notion of an arm, but prompts along one give a slender mask. So prompt lines are tried
from the spot, the most limb-like mask is kept, and more lines are tried from its far end.
"""

import math
from collections.abc import Iterator
from operator import itemgetter

import numpy as np
import torch
from torch import Tensor

from ..motion.arrows import Point
from ..motion.masks import bounds, distance_to, grow, read_at, shrink
from ..motion.size import Size
from ..motion.warp import to_complex
from ..perception.analysis import Analysis
from ..perception.segments import UNSTABLE, cleaned, stability, to_mask
from .limbs import along_chain, as_points

SIDE = 256  # The picture's long side during the search, in pixels.
# In heights of the figure, or in widths if it is wider:
STEPS = (0.18, 0.09)  # The lengths of the lines that are tried in turn.
MIN_LENGTH, TYPICAL_LENGTH, MAX_LENGTH = 0.17, 0.36, 0.46  # A limb's length.
DIRECTIONS, DIRECTIONS_TRIED = 24, 3
CLOSING_RADIUS = 3  # Pixels. A strap or cuff up to twice this wide does not part a limb.
MIN_ASPECT = 1.8  # A limb is at least this many times as long as it is wide.
MIN_BONE = 0.06  # In long sides of the picture. The editor's handles cover a shorter one.


def limb_at(spot: Point, analysis: Analysis, picture: Size) -> tuple[Point, ...]:
    """The elbow and shoulder of the limb that ends at `spot`, or nothing if none does."""
    size = picture.within(SIDE)
    figure = _Figure(spot, analysis, size)
    axis = figure.limb()
    return as_points(_joints(axis), size) if _length(axis) > MIN_LENGTH * figure.extent else ()


def propose_joints(spot: Point, analysis: Analysis, picture: Size) -> tuple[Point, ...]:
    """An elbow and a shoulder for the artist to correct, spaced so that each can be dragged."""
    size = picture.within(SIDE)
    tip = to_complex(size.to_pixels(torch.tensor([spot])).T)
    if found := limb_at(spot, analysis, picture):
        chain = torch.cat([tip, to_complex(size.to_pixels(torch.tensor(found)).T)])
    else:  # They lead toward the figure's chest.
        rows, columns = bounds(analysis.owner_of(spot, size))
        chest = complex(columns.start + columns.stop, 1.4 * rows.start + 0.6 * rows.stop) / 2
        chain = tip + (chest - tip) * torch.tensor([0, 0.4, 0.8])
    least = MIN_BONE * max(size)
    if min(chain.diff().abs().min(), (chain[2] - tip).abs()) < least:
        reach = max(2 * least, float((chain[2] - tip).abs()))
        ways = torch.sgn(torch.cat([chain[2] - tip, complex(*size) / 2 - tip, tip.new_ones(1)]))
        ends = size.to_fractions(torch.view_as_real(tip + reach * ways))
        way = ways[(((ends > 0) & (ends < 1)).all(1) & (ways != 0)).int().argmax()]
        chain = tip + way * reach * torch.tensor([0, 0.5, 1])
    return as_points(chain[1:], size)


def _length(axis: Tensor) -> float:
    return float(axis.diff().abs().sum())


def _joints(axis: Tensor) -> Tensor:
    """The elbow and the shoulder `[2]` on a limb's axis `[S]`, which starts at its tip."""
    inner = along_chain(axis, np.linspace(0.4, 0.62, 12))
    offsets = ((inner - axis[0]) / (axis[-1] - axis[0])).imag.abs()
    # A smaller offset from the straight line is noise, and must not decide which way the limb
    # bends.
    elbow = inner[offsets.argmax()] if offsets.max() > 0.07 else (axis[0] + axis[-1]) / 2
    return torch.stack([elbow, axis[-1]])


class _Figure:
    """The figure under a spot, in which the limb that ends there is searched for."""

    def __init__(self, spot: Point, analysis: Analysis, size: Size):
        self._spot, self._analysis, self._size = spot, analysis, size
        self._tip = to_complex(size.to_pixels(torch.tensor([spot])).T)
        self._mask = analysis.owner_of(spot, size)
        self._depth = distance_to(~self._mask).clamp(max=max(size))
        self.extent = max(span.stop - span.start for span in bounds(self._mask))

    def limb(self) -> Tensor:
        """The pixels `[S]` down the middle of the limb. It is the tip alone if there is none."""
        core = 0.55 * float(self._depth.max())
        sticks_out = self._mask & (distance_to(self._depth > core) > core + 1)
        merit, axis, max_length = 0.0, self._tip, MAX_LENGTH * self.extent
        for step in STEPS:
            rated = (self._rated(*segment) for segment in self._segments(axis, step))
            best, longer = max(rated, key=itemgetter(0), default=(0.0, axis))
            if best <= 1.05 * merit:
                break
            # The axis is capped, or further prompts would extend it over the shoulder and neck.
            merit, axis = (
                best,
                longer[: int((longer.diff().abs().cumsum(0) < max_length).sum()) + 1],
            )
        return max((merit, axis), self._rated(sticks_out, UNSTABLE), key=itemgetter(0))[1]

    def _rated(self, mask: Tensor, certainty: float) -> tuple[float, Tensor]:
        """A mask's score as a limb, and its axis.

        A limb has about the typical length and lies near the figure's outline, unlike a belt, which
        crosses the figure.
        """
        axis = self._axis(mask)
        length = _length(axis) / self.extent / TYPICAL_LENGTH
        shallow = 1 - read_at(self._depth, axis).mean() / self._depth.max()
        return float(min(length, 1) * shallow * certainty**0.5), axis

    def _segments(self, axis: Tensor, step: float) -> Iterator[tuple[Tensor, float]]:
        """SAM's masks `[H,W]` along an axis and each of the likeliest lines on from its end, with
        their stability scores."""
        turns = torch.polar(
            torch.ones(DIRECTIONS), torch.arange(DIRECTIONS) * math.tau / DIRECTIONS
        )
        lines = axis[-1] + step * self.extent * turns[:, None] * torch.linspace(0, 1, 9)
        depths = read_at(self._depth, lines.flatten()).view(lines.shape)
        # Prefer to continue straight. The first step prefers upward, since most limbs hang down.
        onward = torch.sgn(axis[-1] - axis[len(axis) // 2]) if len(axis) > 1 else torch.tensor(-1j)
        priority = (turns / onward).real / 2 - depths.mean(1) / self._depth.max()
        priority[(depths[:, 1:] < 1.5).any(1)] = -torch.inf
        if len(axis) > 1:
            priority[(turns / onward).real < 0.3] = -torch.inf
        known = along_chain(axis, np.array([0, 0.45, 0.85])) if len(axis) > 1 else axis
        for _ in range(DIRECTIONS_TRIED):
            if priority[best := priority.argmax()].isinf():
                return
            priority[(turns / turns[best]).angle().abs() < 0.5] = -torch.inf
            prompt = as_points(torch.cat([known, lines[best, [4, 8]]]), self._size)
            for candidate in self._analysis.candidates(prompt):
                if (score := float(stability(candidate))) > UNSTABLE:
                    mask = to_mask(cleaned(candidate, self._spot), self._size)
                    yield shrink(grow(mask, CLOSING_RADIUS), CLOSING_RADIUS) & self._mask, score

    def _axis(self, limb: Tensor) -> Tensor:
        """The pixels `[S]` down the middle of a mask `[H,W]`, from the tip to where it joins the
        figure. It is the tip alone unless the mask is slender and ends at the tip."""
        from skimage.graph import MCP_Geometric

        x, y = torch.view_as_real(self._tip)[0].round().long().tolist()
        start = min(max(y, 0), limb.shape[0] - 1), min(max(x, 0), limb.shape[1] - 1)
        if not limb[start] or limb.sum() > self._mask.sum() / 2:
            return self._tip
        far = torch.from_numpy(MCP_Geometric(np.where(limb, 1, np.inf)).find_costs([start])[0])
        limb = far.isfinite()
        if not (joined := limb & grow(self._mask & ~limb, 1)).any():
            return self._tip
        inside = distance_to(~limb)
        end = divmod(int(far.where(joined, -1).argmax()), limb.shape[1])
        middle = MCP_Geometric(np.where(limb, 1 / (inside.numpy() + 0.1) ** 2, np.inf))
        middle.find_costs([start], [end])
        axis = to_complex(torch.tensor(middle.traceback(end)).flip(1).T.float())
        # The narrowing end is trimmed, since a sleeve's mask ends in a corner past the shoulder.
        widths = read_at(inside, axis)
        axis = axis[: max(2, int((widths >= 0.7 * widths.median()).nonzero().max()) + 1)]
        return axis if _length(axis) ** 2 > MIN_ASPECT * limb.sum() else self._tip
