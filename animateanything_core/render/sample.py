"""Read an image between its pixels."""

import torch
from torch import Tensor
from torch.nn import functional


def sample(planes: Tensor, pixels: Tensor, per_pixel: int = 1) -> Tensor:
    """Planes `[C,H,W]`, read bilinearly at (x, y) `[2,...]`: `[C,...]`. The edges extend outward.

    `per_pixel` is how many of the planes' samples make one unit of `pixels`.
    """
    height, width = planes.shape[1:]
    grid = pixels.new_empty(1, 1, pixels[0].numel(), 2)
    for axis, side in enumerate((width, height)):
        scaled = pixels[axis].flatten() * (2 * per_pixel / max(1, side - 1))
        # Clamped here because Apple's GPUs lack the "border" padding mode.
        grid[0, 0, :, axis] = scaled.sub_(1).clamp_(-1, 1)
    sampled = functional.grid_sample(planes[None], grid, align_corners=True)
    return sampled.view(len(planes), *pixels.shape[1:])


def doubled(planes: Tensor) -> Tensor:
    """Planes `[C,H,W]` with a cubic sample between each two: `[C,2H-1,2W-1]`.

    Reading this bilinearly is nearly as sharp as a bicubic read, at a quarter of the cost.
    """
    shape = [2 * side - 1 for side in planes.shape[1:]]
    cubic = functional.interpolate(planes[None], shape, mode="bicubic", align_corners=True)
    return torch.clamp(cubic[0], 0, 1).contiguous()
