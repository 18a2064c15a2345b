"""A layer's cutouts: what the picture shows of it, and what other layers or the frame hide."""

import cv2
import torch
from torch import Tensor

from ..motion.correction import Correction
from ..motion.flow import Flow
from ..motion.layer import Layer
from ..motion.layered import Cutout
from ..motion.masks import grow, shrink
from ..motion.rect import Rect
from ..motion.texture import sampled_times
from ..motion.warp import apply_affine, fit_affine
from .completion import continued, from_nearby, notches, shape_under
from .matte import Matte, joint_between
from .source import SourcePicture

NOTCH_RADIUS = 0.035  # Of the notches that are filled in a front layer, in long sides.


def composite_over(cutout: Cutout, composite: Tensor, rect: Rect) -> None:
    """Put a cutout over `composite` `[3,H,W]`, which fills `rect`, in place."""
    shared = cutout.rect & rect
    colour, alpha = (shared.cut(each, cutout.rect) for each in (cutout.colour, cutout.alpha))
    shared.cut(composite, rect).mul_(1 - alpha).add_(colour)


def layer_cutout(
    matte: Matte, in_front: list[Matte], source: SourcePicture, composite: Tensor
) -> Cutout:
    """A layer's cutout, completed under the layers in front of it.

    Its colours are unmixed from `composite` `[3,H,W]`, which is everything behind it.
    """
    layer, rect, alpha, support = matte.layer, matte.rect, matte.alpha, matte.support
    solid = matte.solid
    if layer.colours is not None:
        support = support if layer.invented else solid
        flags = support.float(), solid.float(), (support & layer.invented).float()
        return Cutout(layer, rect, layer.colours * alpha, alpha, *flags)
    colours, under = source.on(rect), rect.cut(composite, source.rect)
    premultiplied = torch.addcmul(colours, under, alpha - 1).mul_(support)
    if matte.margin:  # A colour outside 0..alpha comes from an error in the fill, and is a halo.
        valid = premultiplied.clamp(min=0)
        valid *= (alpha / (valid.amax(0) + 1e-9)).clamp_(max=1)
        premultiplied = torch.where(matte.margin.joint, premultiplied, valid)
    covered = torch.zeros_like(solid)
    for other in (each for each in in_front if not (each.rect & rect).is_empty):
        if matte.leaves_hole:
            covered |= other.support_on(rect) | other.covered_on(rect) & solid
        elif other.leaves_hole:
            # Just outside a still layer, the colour is the moving layer's and would leave a seam.
            inner = torch.from_numpy(cv2.blur(solid.float().numpy(), (3, 3))) * solid
            own = torch.where(other.covered_on(rect), inner, 1)
            alpha, premultiplied, support = alpha * own, premultiplied * own, support & (own > 0)
    invented = torch.zeros_like(solid)
    known = (alpha > 0.95) & ~covered
    if (covered & grow(solid, 3)).any() and known.any():
        hidden = shape_under(solid, covered)
        invented = hidden > 0
        guess = from_nearby(colours, known, invented, source)
        alpha = torch.where(covered, hidden, alpha)
        premultiplied = torch.where(covered, guess * hidden, premultiplied)
        solid, support = solid | (hidden > 0.5), support & ~covered | invented
    flags = support.float(), solid.float(), invented.float()
    return Cutout(layer, rect, premultiplied, alpha, *flags)


def extended(cutout: Cutout, source: SourcePicture) -> Cutout:
    """A cutout that the picture's edge crops, outpainted as far as it comes into view."""
    rim = cutout.rect.grown(1)
    if cutout.layer.colours is not None or rim & source.rect == rim:
        return cutout
    return continued(cutout, source, _reach(cutout.layer, source.flow))


def notch_fill(matte: Matte, behind: list[Matte], source: SourcePicture) -> Cutout | None:
    """A cutout that fills the notches which layers behind this one cut into it.

    Layers have a single order, but a hand of the rear figure can overlap the front figure. The fill
    is drawn below all layers. A body that a limb or head is joined to cuts no notch in it.
    """
    rect, region = matte.rect, matte.layer.region
    peers = [
        other.layer.region.on(rect) > 0.5
        for other in behind
        if other.leaves_hole
        and other.layer.region.area < 2 * region.area
        and not (other.rect & rect).is_empty
        and not joint_between(matte.layer, other.layer, rect, source.scale).any()
    ]
    if not (matte.leaves_hole and peers and (known := matte.alpha > 0.95).any()):
        return None
    solid, covered = region.on(rect) > 0.5, torch.stack(peers).any(0)
    alpha = notches(solid, covered & ~solid, round(NOTCH_RADIUS * source.scale))
    if not shrink(alpha > 0.5, 2).any():
        return None
    alpha = torch.maximum(alpha, grow(alpha > 0.5, 3) & solid)  # It reaches under the layer's edge.
    colour = from_nearby(source.on(rect), known, alpha > 0, source) * alpha
    return Cutout(matte.layer, rect, colour, alpha, alpha, alpha, alpha)


def corrected(layer: Layer, correction: Correction, source: SourcePicture) -> Cutout:
    """The cutout of a layer that the artist has repainted."""
    alpha = correction.alpha
    solid, nowhere = (alpha > 0.5).float(), torch.zeros_like(alpha)
    cutout = Cutout(layer, correction.rect, correction.colour, alpha, solid, solid, nowhere)
    return extended(cutout, source)


def residual(layer: Layer, area: Tensor, source: SourcePicture, composite: Tensor) -> Cutout:
    """What must be added to `composite` `[3,H,W]` within `area` `[H,W]` to give the picture."""
    rect = source.rect.around_mask(area)
    support = rect.cut(area, source.rect).float()
    colour = (source.on(rect) - rect.cut(composite, source.rect)).mul_(support)
    # Alpha must not be 0, or these pixels would be skipped and count as uncovered.
    alpha, nowhere = support * 1e-12, torch.zeros_like(support)
    return Cutout(layer, rect, colour, alpha, support, nowhere, nowhere)


def _reach(layer: Layer, flow: Flow) -> Rect:
    """The approximate part of a layer, in rest coordinates, that ever comes into view."""
    region = layer.region
    window = flow.window.rect
    probes = layer.lift(region.points(200))
    trajectory = layer.place(probes)
    corners = torch.cartesian_prod(*torch.tensor(window).view(2, 2).T).T.float()
    corners[0].clamp_(max=window.right - 1)
    corners[1].clamp_(max=window.bottom - 1)
    seen = [
        apply_affine(fit_affine(trajectory(t), probes), corners) for t in sampled_times(flow, 13)
    ]
    sources = torch.cat(seen, dim=1).nan_to_num().clamp(-1e5, 1e5)
    exact = Rect.around(sources.round())
    return exact if exact == window else exact.grown(max(region.rect.size) // 10)
