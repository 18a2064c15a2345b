"""Which pixels belong to a limb."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..motion.arrows import Arrow, Point
from ..motion.masks import bounds, convex_hull, distance_to, grow, islands, opened, read_at
from ..motion.size import Size
from ..motion.warp import to_complex
from ..perception.analysis import Analysis
from ..perception.segments import UNSTABLE, cleaned, stability, to_mask
from .bones import project

SAMPLES = 33  # Along a chain.
MAX_HALF_WIDTH = 0.22  # As a share of the limb's length.
MAX_HAND_LENGTH = 0.5  # Of a hand or foot, as a share of its limb's length.


def chain_of(arrow: Arrow, size: Size) -> Tensor:
    """`[K]` complex, in pixels: an arrow's joints from the root on, and then its own spot."""
    chain = to_complex(size.to_pixels(torch.tensor([*arrow.joints[::-1], arrow.spot])).T)
    chain = chain[torch.cat([chain.diff().abs() > 1e-2, torch.tensor([True])])]
    if len(chain) < 2:
        raise InputError("An arrow's joints all lie on its start. Drag them along the limb.")
    return chain


def along_chain(chain: Tensor, shares: np.ndarray) -> Tensor:
    """The points `[S]` at shares of a chain's length."""
    places = np.r_[0, chain.diff().abs().cumsum(0).numpy()]
    return torch.from_numpy(np.interp(shares * places[-1], places, chain.numpy())).to(
        torch.complex64
    )


def as_points(points: Tensor, size: Size) -> tuple[Point, ...]:
    return tuple((x, y) for x, y in size.to_fractions(torch.view_as_real(points)).tolist())


def half_width(chain: Tensor, shape: Tensor) -> Tensor:
    """`[SAMPLES]`: how far each spot along the bones is from the outline of `shape` `[H,W]`.

    It is capped, because where the bones enter the body it no longer measures the limb.
    """
    length = float(chain.diff().abs().sum())
    inside = read_at(distance_to(~shape), along_chain(chain, np.linspace(0, 1, SAMPLES)))
    usual = float(inside.quantile(0.35).clamp(min=max(2, 0.04 * length)))
    usual = min(usual, (MAX_HALF_WIDTH if len(chain) > 2 else 1) * length / 2 + 1)
    return inside.clamp(usual, 2 * usual)


def is_arm(chain: Tensor, figure: Tensor) -> bool:
    """Whether a limb has two bones, and does not end where its `figure` `[H,W]` has its feet."""
    rows, _ = bounds(figure)
    feet = rows.stop - 0.2 * (rows.stop - rows.start)
    is_cropped = rows.stop >= 0.98 * len(figure)
    return len(chain) == 3 and bool(
        chain[-1].imag < feet or (is_cropped and chain[0].imag < (rows.start + rows.stop) / 2)
    )


def figure_of(chain: Tensor, analysis: Analysis, size: Size) -> Tensor:
    """The figure `[H,W]` that a limb is part of."""
    root, tip = as_points(along_chain(chain, np.array([0.05, 1])), size)
    hand = analysis.thing_at(tip, "part", size) & near_bones(chain, size)
    return analysis.owner_of(root, size) | hand


def near_bones(chain: Tensor, size: Size) -> Tensor:
    """`[H,W]`: the pixels within the maximum half width of a chain."""
    return _places(chain, size)[1] < MAX_HALF_WIDTH * chain.diff().abs().sum()


def _places(chain: Tensor, size: Size) -> tuple[Tensor, Tensor]:
    """For each pixel `[H,W]`, its share of the way along the chain, and its distance from it."""
    along, distance = project(to_complex(size.grid()), chain)
    distance, nearest = distance.min(0)
    return along.gather(0, nearest[None])[0] / chain.diff().abs().sum(), distance


def _segment_along(chain: Tensor, size: Size, analysis: Analysis) -> Tensor | None:
    """`[H,W]`: SAM's largest candidate that covers the bones and keeps near them, if one does."""
    spots = along_chain(chain, np.linspace(0.1, 1, 5))
    prompt = as_points(spots, size)
    near = near_bones(chain, size)
    for candidate in analysis.candidates(prompt).flip(0):
        mask = to_mask(cleaned(candidate, prompt[2]), size)
        covers = read_at(mask, spots).sum() >= 4
        if covers and stability(candidate) > UNSTABLE and near[mask].float().mean() > 0.85:
            return mask
    return None


def _segments_along(chain: Tensor, figure: Tensor, analysis: Analysis) -> Tensor:
    """`[H,W]`: SAM's segments that lie along a chain, and the hand or foot beyond its tip.

    A sleeve, a glove and the fingers that stick out of it may each be a segment of their own.
    """
    size, length = Size(*figure.shape[::-1]), float(chain.diff().abs().sum())
    onward = torch.sgn(chain[-1] - chain[-2]) * MAX_HAND_LENGTH * length
    near = near_bones(chain, size)
    near |= (
        to_complex(size.grid()) - chain[-1] - onward / 2
    ).abs() < 0.75 * MAX_HAND_LENGTH * length
    whole = _segment_along(chain, size, analysis)
    found = torch.zeros_like(figure) if whole is None else whole
    on_bones = along_chain(chain, np.linspace(0.15, 1, 6))
    beyond = chain[-1] + onward * torch.linspace(0.2, 0.8, 4)
    for index, spot in enumerate(torch.cat([on_bones, beyond])[:, None]):
        goes_on = read_at(figure, spot) & (read_at(distance_to(found), spot) < 0.1 * length)
        if read_at(found, spot) or (index >= len(on_bones) and not goes_on):
            continue
        (point,) = as_points(spot, size)
        for candidate in analysis.candidates((point,)):
            mask = to_mask(cleaned(candidate, point), size)
            if stability(candidate) > UNSTABLE and near[mask].float().mean() > 0.95:
                found = found | mask
    return found


def limb_region(chain: Tensor, figure: Tensor, analysis: Analysis | None) -> Tensor:
    """`[H,W]`: SAM's segments along the bones. Where it has none, the figure within their width."""
    size = Size(*figure.shape[::-1])
    length = float(chain.diff().abs().sum())
    share, distance = _places(chain, size)
    station = (share.clamp(0, 1) * (SAMPLES - 1)).round().long()
    segments = torch.zeros_like(figure)
    if analysis is not None:
        segments = _segments_along(chain, figure, analysis)
    is_found = read_at(grow(segments, 2), along_chain(chain, np.linspace(0, 1, SAMPLES)))
    shape = segments | figure & ~is_found[station]
    widths = torch.where(is_found, half_width(chain, segments), half_width(chain, figure))
    width, slack = widths[station], torch.where(segments, 2.2, 1.5)
    reach = distance / width
    limb = shape & (reach < torch.where(share > 0.9, 1.5 * slack, slack)) | segments & (share > 0.9)
    limb = (limb & (share * length > -1.5 * width)) | (distance < 0.4 * widths.min())
    # The body hides part of a hanging sleeve, which must be full width once the arm is raised.
    limb |= figure & _shoulder(chain, limb, share, length)
    labels, _ = islands(grow(limb, 1))
    limb &= torch.isin(labels, read_at(labels, along_chain(chain, np.linspace(0, 1, SAMPLES))))
    return limb | _loose_ends(limb, (figure | shape) & ~limb, reach / slack, share)


def _loose_ends(limb: Tensor, rest: Tensor, reach: Tensor, share: Tensor) -> Tensor:
    """The pieces of the `rest` `[H,W]` that only the limb connects, such as fingers or a prop.

    `reach` is each pixel's distance from the bones in half widths, and `share` its place on them.
    """
    labels, areas = islands(opened(rest, 1))
    trunk = (labels > 0) & (areas[labels] > 0.5 * limb.sum())
    for label in labels[grow(limb, 1) & (labels > 0) & ~trunk].unique().tolist():
        piece = labels == label
        if reach[piece].mean() > 2 and share[piece].mean() < 0.9:
            trunk |= piece
    far = (labels > 0) & ~torch.isin(labels, labels[grow(limb, 1)].unique())
    return rest & (distance_to(limb) < distance_to(trunk | far)) & (share > 0)


def _shoulder(chain: Tensor, limb: Tensor, share: Tensor, length: float) -> Tensor:
    """`[H,W]`: the limb's root end, widened about its own axis to the limb's full width."""
    size, bone = Size(*limb.shape[::-1]), along_chain(chain, np.array([0, 0.15]))
    onward = torch.sgn(bone.diff())
    upper = to_complex(size.grid())[limb & (share > 0) & (share < 0.2)]
    radius = _mid_half_width(limb, share, length)
    if len(upper) > 0.9 * (0.2 * length) * (2 * radius):
        return torch.zeros_like(limb)
    aside = ((upper - chain[0]) / onward).imag.mean().nan_to_num()
    return _places(bone + 1j * aside * onward, size)[1] < radius


def _mid_half_width(limb: Tensor, share: Tensor, length: float) -> float:
    """Half a limb's mean width about its middle, from its area. The bones may be off its axis."""
    return float((limb & (share > 0.2) & (share < 0.6)).sum()) / (0.4 * length) / 2


def divided(
    chains: Sequence[Tensor], legs: Sequence[Tensor], figure: Tensor
) -> tuple[Tensor, Tensor]:
    """A pair of legs `[H,W]`, with the `figure`'s pixels between them given to the nearer leg.

    Left on the body, those pixels would show as a third leg.
    """
    size = Size(*figure.shape[::-1])
    (share, distance), (other_share, other_distance) = (_places(chain, size) for chain in chains)
    both = legs[0] | legs[1]
    between = convex_hull(both) & (torch.minimum(share, other_share) > 0.15)
    shared = legs[0] & legs[1] | figure & between & ~both
    gap = distance_to(legs[0]) - distance_to(legs[1])
    nearer = torch.where(both, distance < other_distance, gap < 0)
    return torch.where(shared, nearer, legs[0]), torch.where(shared, ~nearer, legs[1])


def are_paired_legs(chains: Sequence[Tensor], figure: Tensor) -> bool:
    """Whether two limbs of a `figure` `[H,W]` hang side by side from one pelvis."""
    one, other = chains
    is_close = (one[0] - other[0]).abs() < 0.6 * one.diff().abs().sum()
    return bool(is_close) and all(len(each) <= 3 and not is_arm(each, figure) for each in chains)


def stump(chain: Tensor, limb: Tensor) -> Tensor:
    """`[H,W]`: a limb's part round its root. The body has it too, so that no gap opens there."""
    share, _ = _places(chain, Size(*limb.shape[::-1]))
    length = float(chain.diff().abs().sum())
    return limb & (share * length < _mid_half_width(limb, share, length))


def parted(limb: Tensor, figure: Tensor, chain: Tensor, cut: Tensor) -> Tensor:
    """A limb with its outline moved to the line `cut` `[N]`: filled up to it, trimmed beyond it."""
    cut = along_chain(cut, np.linspace(0, 1, SAMPLES))
    bones = along_chain(chain, np.linspace(0, 1, 4 * SAMPLES))
    feet = bones[(cut[:, None] - bones).abs().argmin(1)]
    beyond = cut + torch.sgn(cut - feet) * MAX_HALF_WIDTH * chain.diff().abs().sum()

    def between(one: Tensor, other: Tensor) -> Tensor:
        corners = torch.stack([one[:-1], one[1:], other[1:], other[:-1]], 1)
        painted = np.zeros(limb.shape, np.uint8)
        for quad in torch.view_as_real(corners).round().int().numpy():
            cv2.fillConvexPoly(painted, quad, 1)
        return torch.from_numpy(painted).bool()

    return limb & ~between(cut, beyond) | figure & between(cut, feet)
