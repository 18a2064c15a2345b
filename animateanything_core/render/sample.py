"""Read an image between its pixels."""

from torch import Tensor
from torch.nn import functional


def sample(planes: Tensor, pixels: Tensor) -> Tensor:
    """Planes `[C,H,W]`, read bilinearly at (x, y) `[2,...]`: `[C,...]`. Edges extend outward."""
    height, width = planes.shape[1:]
    grid = pixels.new_empty(1, 1, pixels[0].numel(), 2)
    for axis, side in enumerate((width, height)):
        scaled = pixels[axis].flatten() * (2 / max(1, side - 1))
        grid[0, 0, :, axis] = scaled.sub_(1)
    sampled = functional.grid_sample(planes[None], grid, padding_mode="border", align_corners=True)
    return sampled.view(len(planes), *pixels.shape[1:])
