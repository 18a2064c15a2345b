"""A layer's matte: which pixels of the picture go with it, and how much of each."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ..motion.flow import Flow
from ..motion.layer import Layer
from ..motion.masks import grow
from ..motion.rect import Rect
from ..motion.region import Region
from ..motion.texture import sampled_times
from ..motion.warp import STILL, Clock
from .leftovers import find_leftovers
from .lettering import find_lettering
from .matting import estimate_alpha, find_strands
from .source import SourcePicture

# In long sides:
BAND = 0.007  # How far an outline may be from the true edge.
RIM = 0.0011  # How far an object's colour may reach past a soft edge's alpha.
LEFTOVER_REACH = 0.035  # How far from an outline to search for parts that the mask missed.
STROKE_RADIUS = 0.025  # Half the width of the widest brush stroke that is searched for strands.
FADE_DISTANCE = 0.02  # The distance that a layer moves while its margin fades out.


@dataclass(frozen=True, eq=False)
class Margin:
    """The pixels next to a layer that could belong either to it or to the background.

    Left in the background they might be a ghost, and moved with the layer a halo, so they fade out
    as the layer starts to move. They do not fade in a `joint`, where the layer stays attached to
    another.
    """

    area: Tensor
    joint: Tensor
    opacity: Clock


@dataclass(frozen=True, eq=False)
class Matte:
    """A layer's alpha and its `support`, all pixels `[h,w]` that it contributes to, over `rect`.

    Attributes:
        solid: where it is the thing itself, and not its fringe.
        margin: None if its alpha was given, or if it never goes far.
    """

    layer: Layer
    rect: Rect
    alpha: Tensor
    solid: Tensor
    support: Tensor
    leaves_hole: bool
    margin: Margin | None = None

    @classmethod
    def of(cls, layer: Layer, source: SourcePicture) -> "Matte":
        region, scale, flow = layer.region, source.scale, source.flow
        if layer.colours is not None:
            return cls(layer, region.rect, region.alpha, region.solid, region.alpha > 0, False)
        rect = region.rect.grown(round((LEFTOVER_REACH + BAND) * scale) + 6) & source.rect
        alpha, leaves_hole = region.on(rect), layer.leaves_hole_in(flow.scene.background)
        colours, own, solid = source.on(rect), alpha > 0, alpha > 0.5
        is_hard, opacity = not region.is_soft and own.any(), _margin_opacity(layer, flow, scale)
        letters = torch.zeros_like(alpha)
        if is_hard and layer.warp is STILL and not layer.currents:
            pieces, letters = source.memo(find_lettering, colours, own, 2 * _band(scale))
            own = own & ~pieces
            alpha, solid = own.float(), own | (letters > 0.5)
        if is_hard and leaves_hole and not all(map(opacity, sampled_times(flow, 8))):
            others, joint = _neighbours(layer, rect, source)
            uncertain = _rim(letters > 0, 2 * scale)
            if own.any():
                alpha, beside = source.memo(_with_margin, colours, own, others, scale)
                uncertain |= beside
            alpha = torch.maximum(alpha, letters)
            support = own & ~uncertain | (alpha > 0) | uncertain & joint
            return cls(
                layer, rect, alpha, solid, support, True, Margin(uncertain & ~joint, joint, opacity)
            )
        if is_hard and own.any():
            alpha = source.memo(estimate_alpha, colours, own, _band(scale))
        alpha = torch.maximum(alpha, letters)
        support = own | (alpha > 0)
        if leaves_hole:
            support |= _rim(alpha.frac() > 0, scale)
        return cls(layer, rect, alpha, solid, support, leaves_hole)

    def support_on(self, rect: Rect) -> Tensor:
        return rect.cut(self.support, self.rect)

    def covered_on(self, rect: Rect) -> Tensor:
        """Where the layer may hide what is behind it: its support and its margin."""
        return rect.cut(self.support | self.margin.area if self.margin else self.support, self.rect)


def _neighbours(layer: Layer, rect: Rect, source: SourcePicture) -> tuple[Tensor, Tensor]:
    """`[h,w]` over `rect`: the picture's other layers, and this layer's joints with them."""
    others, joint = torch.zeros(2, *rect.size.shape, dtype=torch.bool)
    for other in source.flow.scene.layers:
        is_near = not (other.region.rect & rect).is_empty
        if is_near and other is not layer and other.colours is None:
            others |= other.region.on(rect) > 0
            joint |= joint_between(layer, other, rect, source.scale)
    return others, joint


def joint_between(one: Layer, other: Layer, rect: Rect, scale: int) -> Tensor:
    """`[h,w]` over `rect`: round where two layers touch and stay together, as at a neck."""
    band, joint = _band(scale), torch.zeros(rect.size.shape, dtype=torch.bool)
    border = grow(one.region.on(rect) > 0.5, 2) & (other.region.on(rect) > 0.5)
    if not border.any():
        return joint
    spots = Region.of(border, rect).points(400)
    first, second = (layer.place(layer.lift(spots)) for layer in (one, other))
    gaps = torch.stack([(first(t) - second(t))[:2].norm(dim=0) for t in (0, 0.25, 0.5, 0.75, 1)])
    joint.view(-1)[rect.flat_index(spots[:, gaps.amax(0) < band / 2])] = True
    return grow(joint, 3 * band)


def _band(scale: int) -> int:
    return max(2, round(BAND * scale))


def _rim(mask: Tensor, scale: int) -> Tensor:
    return grow(mask, math.ceil(RIM * scale))


def _with_margin(colours: Tensor, own: Tensor, others: Tensor, scale: int) -> tuple[Tensor, Tensor]:
    """The alpha and the margin `[h,w]` of a mask `own`, beside the masks of `others`."""
    band = _band(scale)
    alpha = estimate_alpha(colours, own, band)
    found, tips = find_leftovers(colours, own, others, max(2 * band, round(LEFTOVER_REACH * scale)))
    # Where two layers overlap, the outline is least reliable, so the margin is wider.
    margin = others & grow(own | (alpha > 0), band - 1)
    margin |= _rim(alpha.frac() > 0, scale) | _rim(found, scale) & ~others
    alpha = torch.maximum(alpha, tips)
    strokes, strands = find_strands(colours, own, max(2, round(STROKE_RADIUS * scale)))
    if strokes.any():
        own = own & ~strokes
        alpha, margin = torch.where(grow(strokes, band) & ~own, strands, alpha), margin | strokes
    return alpha, margin


def _margin_opacity(layer: Layer, flow: Flow, scale: int) -> Clock:
    spots, background = layer.region.points(25), flow.scene.background
    own, ground = layer.place(layer.lift(spots)), background.place(background.lift(spots))

    def at(time: float) -> float:
        gone = float((own(time)[:2] - ground(time)[:2]).norm(dim=0).nan_to_num(scale).mean())
        return layer.opacity(time) * max(0.0, 1 - gone / (FADE_DISTANCE * scale))

    return at
