"""The background: the picture with its holes filled, from a plate or from the rest of it."""

import cv2
import torch
from torch import Tensor

from ..motion.fill import fill_smoothly
from ..motion.layered import Background
from ..motion.masks import grow, islands
from ..motion.scene import Plate
from .completion import from_nearby, shape_under
from .inpaint import inpaint
from .plate import plate_colour
from .source import SourcePicture

OUTLINE_MARGIN = 0.012  # How far a thing may reach past its outline, in long sides.
# Of the pixels that are not erased. With less backdrop, bystanders are used as patch sources too.
MIN_BACKDROP_SHARE = 0.25
PLATE_GRAIN = 0.02  # A smaller blurred difference from the plate is only grain.
MAX_DRIFT = 0.15  # A larger difference is an object that the plate lacks, not a colour shift.


def background_of(source: SourcePicture, erased: Tensor) -> Background:
    """The picture with `erased` `[H,W]` replaced, under any correction of the artist's."""
    scene = source.flow.scene
    own = _from_plate(source, erased, scene.plate) if scene.plate else _inpainted(source, erased)
    if not (correction := scene.background.correction):
        return own
    colour, alpha = correction.on(own.rect)
    return Background(own.rect, own.colour * (1 - alpha) + colour, own.invented & (alpha < 0.5))


def _inpainted(source: SourcePicture, erased: Tensor) -> Background:
    """The background with `erased` `[H,W]` inpainted, using no patches from bystanders."""
    if erased.all() or not erased.any():
        return Background(source.rect, source.colour, erased)
    bystanders = source.bystanders & ~erased
    backdrop = ~erased & ~grow(bystanders, round(OUTLINE_MARGIN * source.scale))
    if (
        not bystanders.any()
        or backdrop.count_nonzero() < MIN_BACKDROP_SHARE * (~erased).count_nonzero()
    ):
        return Background(source.rect, source.memo(inpaint, source.colour, ~erased), erased)
    # Bystanders are treated as holes too, so that a horizon continues behind them.
    colour = torch.where(erased, source.memo(inpaint, source.colour, backdrop), source.colour)
    # A bystander that the hole overlaps is completed from the pixels next to the hole.
    labels, _ = islands(bystanders)
    for label in labels[grow(erased, 1) & bystanders].unique():
        shown = labels == label
        if (alpha := source.memo(shape_under, shown, erased)).any():
            colour = colour.lerp(from_nearby(source.colour, ~erased, alpha > 0, source), alpha)
    return Background(source.rect, colour, erased)


def _from_plate(source: SourcePicture, erased: Tensor, plate: Plate) -> Background:
    """The background with `erased` `[H,W]`, and anything beyond the picture, from a plate."""
    rect = source.rect | plate.rect
    clean = rect.cut(plate_colour(plate, source), plate.rect, replicate=True)
    difference = source.on(rect) - clean
    # Away from the outlines, the picture's pixels are kept wherever the plate agrees with them.
    blurred = cv2.GaussianBlur(difference.mean(0).numpy(), (0, 0), 1.5)
    agrees = source.rect.cut(torch.from_numpy(blurred).abs() < PLATE_GRAIN, rect)
    beside = grow(source.holes, round(OUTLINE_MARGIN * source.scale))
    known = rect.cut(~erased | agrees & ~beside, source.rect)
    # An inpainting model shifts colours a little everywhere, which would show as a seam.
    drift = fill_smoothly(difference.clamp_(-MAX_DRIFT, MAX_DRIFT), known, relaxations=2)
    colour = torch.where(known, source.on(rect), (clean + drift).clamp_(0, 1))
    return Background(rect, colour, torch.zeros_like(known))
