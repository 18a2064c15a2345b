"""Each separate thing in a flow: where it goes, and which parts of it the artist posed."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from ..motion.flow import Flow
from ..motion.layer import Layer
from ..motion.masks import distance_to, islands

POINTS = 4096  # About this many are followed on each layer.
POSE_TOLERANCE = 0.005  # In object sizes. A point that deviates by more is posed, as in a blink.
MIN_POINTS = 4  # A component with fewer points is ignored.


@dataclass(frozen=True, eq=False)
class Thing:
    """A connected piece of a layer, as points that are followed through the clip.

    Attributes:
        points: `[F,2,N]`, in pixels of the video.
        torso: the index of its centre point: the artist's arrow's start, or its thickest part.
        sizes: `[F]`, the root of its area in pixels.
        posed: `[N]` bool, the points whose place was chosen, by bending, turning or pinning.
            The rest only travel along a path.
        unsure: `[F]` bool, the frames in which its shape is a guess.
    """

    points: Tensor
    torso: int
    sizes: Tensor
    posed: Tensor
    unsure: Tensor


def things_in(flow: Flow) -> tuple[Thing, ...]:
    """The connected components of every layer, from back to front."""
    return tuple(thing for layer in flow.scene.layers for thing in _pieces(layer, flow))


def _pieces(layer: Layer, flow: Flow) -> Iterator[Thing]:
    region, start = layer.region, layer.region.points(POINTS)
    lifted, cells = layer.lift(start), region.rect.flat_index(start)
    # Poses are measured before projection, because parallax would look like posing.
    own, seen = (
        torch.stack([at(time)[:2] for time in flow.times])
        for at in (layer.warp.track(lifted), layer.place(lifted))
    )
    seen = seen - flow.window.rect.corner(start)
    unsure = torch.tensor([layer.unsure(time) for time in flow.times])
    labels, areas = islands(region.solid)
    labels = labels.flatten()[cells]
    padded = region.rect.grown(1)
    thickness = distance_to(region.on(padded) <= 0.5).flatten()[padded.flat_index(start)]
    if (anchor := layer.warp.anchor) is not None:
        nearest = torch.hypot(start[0] - anchor.real, start[1] - anchor.imag).argmin()
        thickness[nearest] = torch.inf
    for label in (labels.bincount() >= MIN_POINTS).nonzero()[:, 0]:
        piece, size = labels == label, float(areas[label]) ** 0.5
        points = seen[:, :, piece]
        sizes = size * _scales(start[:, piece], points).abs()
        posed = _posed(start[:, piece], own[:, :, piece], max(POSE_TOLERANCE * size, 0.5))
        yield Thing(points, int(thickness[piece].argmax()), sizes, posed, unsure)


def _posed(start: Tensor, moved: Tensor, tolerance: float) -> Tensor:
    """`[N]` bool: which points `[2,N]` do more than slide and scale with most of the others."""
    if (moved - start).norm(dim=1).max() <= tolerance:  # It is pinned.
        return torch.ones(start.shape[1], dtype=torch.bool)
    shifts = moved - _scales(start, moved)[:, None, None] * start
    posed = (shifts - shifts.median(2, keepdim=True).values).norm(dim=1).amax(0) > tolerance
    # If most of it is posed, as in a turn, the rest is only the pivot.
    return posed | (posed.float().mean() > 0.5)


def _scales(start: Tensor, moved: Tensor) -> Tensor:
    """`[F]`: how much points `[2,N]` have grown in `[F,2,N]`, by Theil and Sen's median slope."""
    before, after = (each - each.roll(start.shape[1] // 2, -1) for each in (start, moved))
    return ((before * after).sum(1) / before.square().sum(0)).median(1).values
