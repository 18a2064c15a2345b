"""Spread a field smoothly into the places where it is not known."""

import torch
from torch import Tensor
from torch.nn import functional


def fill_smoothly(planes: Tensor, known: Tensor, relaxations: int) -> Tensor:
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
    filled = functional.interpolate(coarse, values.shape[2:], mode="bilinear")
    torch.addcmul(values, filled, missing, out=filled)
    around, share = torch.empty_like(filled), missing / 5
    for _ in range(relaxations):
        around.copy_(filled)
        for dim in (2, 3):  # At an edge, a pixel is its own neighbour.
            kept = filled.shape[dim] - 1
            for to, source in ((0, 1), (1, 0)):
                around.narrow(dim, to, kept).add_(filled.narrow(dim, source, kept))
            for edge in (0, -1):
                around.select(dim, edge).add_(filled.select(dim, edge))
        torch.addcmul(values, around, share, out=filled)
    return filled
