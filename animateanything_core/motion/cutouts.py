"""Mask polarity: whether white marks the object or everything else.

ComfyUI's Load Image gives 1 - alpha, which is white on the empty surround of a cut-out PNG.
"""

import logging
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .arrows import Drawing, Point
from .rect import Rect
from .size import Size, resize_picture

AUTO, WHITE, BLACK = MARKS = ("auto", "white", "black")

log = logging.getLogger("animateanything")


def border_share(mask: Tensor) -> float:
    """The fraction of the picture's border that a mask `[H,W]` covers."""
    return float(torch.cat([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).float().mean())


def to_alpha(mask: Tensor) -> Tensor:
    """A mask `[H,W]` as float32 alpha. One painted at half opacity counts in full."""
    mask = mask.float().cpu().nan_to_num().clamp(min=0)
    return mask / mask.max().clamp(min=1e-3)


def white_on_thing(
    mask: Tensor, marks: str, is_cut_out: bool, spots: Sequence[Point] = (), name: str = "mask"
) -> Tensor:
    """Masks `[...,H,W]`, inverted if the thing is their black part.

    Args:
        marks: one of `MARKS`. "auto" takes black only if the mask `is_cut_out`: 1 - alpha.
        spots: places that are known to be on the thing. If a cut-out is transparent at them all,
            the thing was erased from it, which is another usual way to mark one.
    """
    mask = mask.float().cpu()
    if marks != AUTO:
        return mask if marks == WHITE else 1 - mask
    if not (is_cut_out and mask.any()):  # Load Image gives an empty mask for a file with no alpha.
        return mask
    opaque, size = 1 - mask, Size(*mask.shape[:-3:-1])
    if spots:
        index = Rect.of(size).flat_index(size.to_pixels(torch.tensor(spots)).T)
        if (opaque.flatten(-2)[..., index] <= opaque.max() / 2).all():
            return mask
    log.info(f"The {name} is a cut-out's, so its opaque part is used.")
    return opaque


def moving_spots(drawing: Drawing) -> list[Point]:
    """A point on each thing that a drawing moves: an arrow's spot, or a stroke's middle."""
    strokes = [each.points for each in drawing.streams] + [each.points for each in drawing.sways]
    middles = [np.mean(points[(len(points) - 1) // 2 :][:2], axis=0) for points in strokes]
    spots = [arrow.spot for arrow in drawing.arrows if not arrow.is_pin]
    return spots + [(float(x), float(y)) for x, y in middles]


def with_alpha(picture: Tensor, mask: Tensor | None) -> Tensor:
    """RGBA `[H,W,4]` from a picture with 3 or 4 channels, and a mask `[h,w]` of what to keep."""
    alpha = picture[..., 3:] if picture.shape[2] == 4 else torch.ones_like(picture[..., :1])
    if mask is not None:
        alpha = alpha.minimum(resize_picture(mask.float().cpu()[..., None], Size.of(picture)))
    return torch.cat([picture[..., :3], alpha], dim=2)
