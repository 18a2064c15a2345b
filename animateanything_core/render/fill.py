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
    filled = values + functional.interpolate(coarse, values.shape[2:], mode="bilinear") * missing
    for _ in range(relaxations):
        edged = functional.pad(filled, (1, 1, 1, 1), mode="replicate")
        around = edged[..., :-2, 1:-1] + edged[..., 2:, 1:-1]
        around.add_(edged[..., 1:-1, :-2]).add_(edged[..., 1:-1, 2:]).add_(filled)
        filled = torch.addcmul(values, around, missing, value=1 / 5)
    return filled
