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
from .source import Source

LOOSE = 0.012  # How far a thing may reach past its outline, in long sides.
LEAST_BACKDROP = 0.25  # Bystanders that leave less of what stays are the backdrop themselves.
SAME = 0.02  # A blurred difference from a plate that is its grain.
DRIFT = 0.15  # A larger difference is something that the plate lacks, and no shift in colour.


def background_of(source: Source, erased: Tensor) -> Background:
    """The picture with `erased` `[H,W]` replaced, under any correction of the artist's."""
    scene = source.flow.scene
    own = _plated(source, erased, scene.plate) if scene.plate else _filled(source, erased)
    if not (correction := scene.background.correction):
        return own
    colour, alpha = correction.on(own.rect)
    return Background(own.rect, own.colour * (1 - alpha) + colour, own.invented & (alpha < 0.5))


def _filled(source: Source, erased: Tensor) -> Background:
    """With `erased` `[H,W]` invented. It is made of the backdrop, and of no bystander."""
    if erased.all() or not erased.any():
        return Background(source.rect, source.colour, erased)
    bystanders = source.bystanders & ~erased
    backdrop = ~erased & ~grow(bystanders, round(LOOSE * source.scale))
    if (
        not bystanders.any()
        or backdrop.count_nonzero() < LEAST_BACKDROP * (~erased).count_nonzero()
    ):
        return Background(source.rect, source.memo(inpaint, source.colour, ~erased), erased)
    # They are filled over too, so that a horizon is carried on behind them.
    colour = torch.where(erased, source.memo(inpaint, source.colour, backdrop), source.colour)
    # One that the hole cuts into is completed from what lies next to the cut.
    labels, _ = islands(bystanders)
    for label in labels[grow(erased, 1) & bystanders].unique():
        shown = labels == label
        if (alpha := source.memo(shape_under, shown, erased)).any():
            colour = colour.lerp(from_nearby(source.colour, ~erased, alpha > 0, source), alpha)
    return Background(source.rect, colour, erased)


def _plated(source: Source, erased: Tensor, plate: Plate) -> Background:
    """With `erased` `[H,W]`, and anything beyond the picture, taken from a plate."""
    rect = source.rect | plate.rect
    clean = rect.cut(plate_colour(plate, source), plate.rect, replicate=True)
    difference = source.on(rect) - clean
    # Away from the outlines, the picture's own pixels stay wherever the plate has the same.
    blurred = cv2.GaussianBlur(difference.mean(0).numpy(), (0, 0), 1.5)
    agrees = source.rect.cut(torch.from_numpy(blurred).abs() < SAME, rect)
    beside = grow(source.holes, round(LOOSE * source.scale))
    known = rect.cut(~erased | agrees & ~beside, source.rect)
    # An inpainting model shifts colours a little everywhere, which would show as a seam.
    drift = fill_smoothly(difference.clamp_(-DRIFT, DRIFT), known, relaxations=2)
    colour = torch.where(known, source.on(rect), (clean + drift).clamp_(0, 1))
    return Background(rect, colour, torch.zeros_like(known))
