"""Bilinear sampling, edge-preserving interpolation and alpha compositing."""

from collections.abc import Callable

import cv2
import torch
from torch import Tensor
from torch.nn import functional

# Neighbours whose vectors differ by more than this lie on two surfaces, and are not blended.
TEAR_PIXELS = 1.5
HORIZON = 1e-3  # The least homogeneous coordinate of a ray that meets the picture's plane.


def sample(planes: Tensor, pixels: Tensor) -> Tensor:
    """Planes `[C,H,W]`, read bilinearly at (x, y) `[2,...]`: `[C,...]`. Edges extend outward."""
    height, width = planes.shape[1:]
    grid = pixels.new_empty(1, 1, pixels[0].numel(), 2)
    for axis, side in enumerate((width, height)):
        scaled = pixels[axis].flatten() * (2 / max(1, side - 1))
        grid[0, 0, :, axis] = scaled.sub_(1)
    sampled = functional.grid_sample(planes[None], grid, padding_mode="border", align_corners=True)
    return sampled.view(len(planes), *pixels.shape[1:])


def remap(image: Tensor, pixels: Tensor) -> Tensor:
    """As `sample`, for an image `[H,W,4]` and pixels `[2,h,w]` or `[2,N]`. Channels come last."""
    if not pixels.numel():
        return image.new_empty(*pixels.shape[1:], image.shape[2])
    if pixels.ndim == 2:  # OpenCV's maps have sides under 2**15.
        rows = functional.pad(pixels, (0, -pixels.shape[1] % 1024)).view(2, -1, 1024)
        return remap(image, rows).flatten(0, 1)[: pixels.shape[1]]
    # OpenCV is five times as fast as `grid_sample`.
    x, y = pixels.numpy()
    return torch.from_numpy(
        cv2.remap(image.numpy(), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    )


def over(front: Tensor, back: Tensor) -> None:
    """Composite premultiplied RGBA `[h,w,4]` onto `back`, in place."""
    alpha = torch.empty_like(front)  # Broadcasting along the last axis is several times as slow.
    cv2.mixChannels([front.numpy()], [alpha.numpy()], [3, 0, 3, 1, 3, 2, 3, 3])
    back.addcmul_(back, alpha, value=-1).add_(front).clamp_(0, 1)


def dehomogenised(points: Tensor) -> Tensor:
    """The perspective divide of `[3,...]` to (x, y), in place. Rays past the horizon go far off."""
    return points[:2].div_(points[2].clamp_(min=HORIZON))


def limited_slope(first: Tensor, second: Tensor) -> Tensor:
    """A slope limiter of a pixel's two one-sided slopes, of which a discontinuity steepens one.

    A one-pixel sliver has two steep slopes that cancel, so it gets a slope of about zero.
    """
    both = first + second
    size, other = first.abs(), second.abs()
    torch.minimum(size, other, out=size)
    torch.minimum(size, torch.abs(both, out=other), out=size)
    return size.copysign_(both.mul_(first).mul_(second))


def edge_preserving(
    pixels: Tensor, index_of: Callable[[Tensor], Tensor]
) -> Callable[[Tensor, Tensor | float], Tensor]:
    """A reader of fields `[C,N]` at `pixels` `[2,P]`, which `index_of` turns into indices.

    It is bilinear, but where the four neighbours of a point differ by more than its second
    argument, it gives the nearest, so that nothing floats between two surfaces.
    """
    nearest = index_of(pixels.round())
    if (pixels - pixels.round()).abs().le(1e-3).all():
        return lambda field, _: field.index_select(1, nearest)
    first = pixels.floor()
    across, down = pixels - first
    steps = pixels.new_tensor([[0, 0], [1, 0], [0, 1], [1, 1]])[..., None]
    corners = [index_of(first + step) for step in steps]

    def read(field: Tensor, tear: Tensor | float) -> Tensor:
        a, b, c, d = (field.index_select(1, corner) for corner in corners)
        steepest = torch.maximum((a - d).abs_(), (b - c).abs_())
        smooth = a.lerp_(b, across).lerp_(c.lerp_(d, across), down)
        return torch.where((steepest > 2 * tear).any(0), field.index_select(1, nearest), smooth)

    return read
