"""Invent what a picture, or any field on it, would be where it is not known."""

import torch
from torch import Tensor
from torch.nn import functional

from ..motion.masks import nearest_in
from ..motion.size import Size

RELAXATIONS = 6
OUTLINE = 0.06  # Detail with more contrast than this is an outline, not grain.
GRAIN_PIXELS = 8  # Detail finer than this is mirrored into a hole; anything coarser is smoothed.


def fill_smoothly(planes: Tensor, known: Tensor, relaxations: int = 0) -> Tensor:
    """Planes `[C,H,W]` with the pixels outside `known` `[H,W]` spread in from those inside.

    Each relaxation brings the fill closer to a membrane stretched over the hole's edge.
    """
    weight = known[None].to(planes.dtype)
    return _push_pull(torch.cat([planes * weight, weight])[None], relaxations)[0]


def _push_pull(weighted: Tensor, relaxations: int) -> Tensor:
    """`[1,C+1,H,W]`, premultiplied by its last channel, to `[1,C,H,W]` with no gaps."""
    values, weight = weighted[:, :-1], weighted[:, -1:]
    if max(weighted.shape[2:]) == 1:
        return values / weight.clamp(min=1e-12)
    halved = functional.avg_pool2d(weighted, 2, ceil_mode=True)
    # A cell with one known pixel counts as known, or the far side would tint each hole.
    halved = halved / halved[:, -1:].clamp(min=0.25)
    coarse = _push_pull(halved, relaxations)
    missing = 1 - weight
    filled = values + functional.interpolate(coarse, values.shape[2:], mode="bilinear") * missing
    for _ in range(relaxations):
        edged = functional.pad(filled, (1, 1, 1, 1), mode="replicate")
        around = edged[..., :-2, 1:-1] + edged[..., 2:, 1:-1]
        around.add_(edged[..., 1:-1, :-2]).add_(edged[..., 1:-1, 2:]).add_(filled)
        filled = torch.addcmul(values, around, missing, value=1 / 5)
    return filled


def inpaint(planes: Tensor, known: Tensor) -> Tensor:
    """A picture `[3,H,W]` with smooth colour in its holes, and the grain of what is round them."""
    size = Size(known.shape[1], known.shape[0])
    filled = fill_smoothly(planes, known, RELAXATIONS)
    blurred = functional.avg_pool2d(filled[None], GRAIN_PIXELS, ceil_mode=True)
    grain = filled - functional.interpolate(blurred, size.shape, mode="bilinear")[0]

    holes = (~known).flatten().nonzero()[:, 0]
    edge = nearest_in(known)[0].flatten()[holes]
    x = (2 * (edge % size.width) - holes % size.width).clamp(0, size.width - 1)
    y = (2 * (edge // size.width) - holes // size.width).clamp(0, size.height - 1)
    # A mirrored outline would look like a ghost.
    mirrored = grain.flatten(1)[:, y * size.width + x]
    mirrored = mirrored / (1 + (mirrored.abs().amax(0) / OUTLINE) ** 2)
    return filled.flatten(1).index_add(1, holes, mirrored).view_as(planes).clamp(0, 1)
