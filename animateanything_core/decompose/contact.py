"""The contact shadow of a thing that lifts off its ground, which spreads as the gap opens.

Unblurred, it would end in a hard edge where the object stood, next to a slit of lit ground.
"""

from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor

from ..motion.fill import fill_smoothly
from ..motion.layer import Layer
from ..motion.layered import Background, Cutout
from ..motion.masks import distance_to
from ..motion.region import Region
from .cutouts import residual
from .matte import Matte
from .source import SourcePicture

FOOT_SHARE = 0.2  # The lowest share of a thing's height, along which it may touch its ground.
SHADOW_BLUR = 0.05  # The shadow's blur, in square roots of the thing's area.
MAX_GROUND_DETAIL = 0.012  # Ground with more fine detail than this would show the blur as a smudge.


def spread_contact(
    matte: Matte, background: Background, holes: Tensor, source: SourcePicture
) -> tuple[Background, Cutout] | None:
    """The background with a rising object's contact shadow blurred, and a cutout of the sharp one.

    The cutout fades out as the object starts to move. `holes` `[H,W]` is what all layers cover.
    """
    layer, scene = matte.layer, source.flow.scene
    if not matte.margin or matte.margin.joint.any() or not layer.auto_shadow or scene.plate:
        return None
    hole, box = matte.covered_on(source.rect), layer.region.rect
    foot = hole & ~hole.roll(-1, 0)
    foot[: round(box.bottom - FOOT_SHARE * box.size.height) - source.rect.top] = foot[-1] = False
    if scene.background.correction or not foot.any():
        return None
    if not _lifts(layer, Region.of(foot, source.rect)):
        return None
    sigma = SHADOW_BLUR * layer.region.area**0.5
    rect = source.rect.around_mask(foot).grown(round(5 * sigma)) & source.rect
    colour = background.colour.clone()
    ground, foot, hole, held = (rect.cut(x, source.rect) for x in (colour, foot, hole, source.held))
    near = (1.5 - distance_to(foot) / (2 * sigma)).clamp(0, 1)
    weight = near**2 * (3 - 2 * near) * ~held
    area = source.rect.cut(weight > 0, rect)
    beside = (weight > 0) & (distance_to(hole) > sigma / 2)
    if not (_is_plain(ground.mean(0), beside, sigma) and (area & ~holes).any()):
        return None
    ground.lerp_(torch.stack([_blurred(plane, sigma) for plane in ground]), weight)
    # The cutout moves with the ground, but has the object's region, so it is grouped with the
    # object.
    depth = scene.background.inverse_depth
    fading = replace(
        scene.background,
        region=layer.region,
        inverse_depth=None if depth is None else box.cut(depth, scene.background.region.rect, True),
        opacity=matte.margin.opacity,
        clearance=layer.clearance,
    )
    sharp = residual(fading, area, source, colour)
    # The shadow is extended under the object, so that no bright line shows as the gap opens.
    under = fill_smoothly(sharp.colour, ~sharp.rect.cut(holes, source.rect), 2) * sharp.support
    return replace(background, colour=colour), replace(sharp, colour=under)


def _is_plain(grey: Tensor, area: Tensor, sigma: float) -> bool:
    """Whether an `area` `[h,w]` of the ground is free of lettering and texture."""
    detail = (grey - _blurred(grey, max(1, sigma / 10))).abs()[area].numpy()
    return bool(len(detail) and np.quantile(detail, 0.9) < MAX_GROUND_DETAIL)


def _blurred(plane: Tensor, sigma: float) -> Tensor:
    return torch.from_numpy(cv2.GaussianBlur(plane.contiguous().numpy(), (0, 0), sigma))


def _lifts(layer: Layer, foot: Region) -> bool:
    """Whether a layer's foot rises, by more than it goes sideways."""
    probes = layer.lift(foot.points(50))
    trajectory = layer.warp.track(probes)
    moves = torch.stack([trajectory(time)[:2] - probes[:2] for time in np.linspace(0, 1, 12)])
    across, up = moves[:, 0].abs().amax(0), -moves[:, 1].amin(0)
    return bool(up.mean() > max(2, float(across.mean())))
