"""Picture sizes and pixel grids.

A picture is `[H,W,3]` and a clip `[F,H,W,3]`, float32 in 0..1, as in ComfyUI. In pixel
coordinates, pixel i's centre is i. As a fraction of the picture it is (i + 0.5) / width.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..errors import InputError

DEFAULT_LONG_SIDE = 1280
SAME_SHAPE = 1.02  # Aspect ratios closer than this differ by rounding alone.


class Size(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"

    @classmethod
    def of(cls, picture: Tensor) -> "Size":
        """The size of a picture `[H,W,3]` or a clip `[F,H,W,3]`."""
        return cls(picture.shape[-2], picture.shape[-3])

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def pixels(self) -> int:
        return self.width * self.height

    def scaled(self, factor: float) -> "Size":
        return Size(max(1, round(self.width * factor)), max(1, round(self.height * factor)))

    def within(self, long_side: int = DEFAULT_LONG_SIDE) -> "Size":
        """This shape, scaled down if need be so that no side exceeds `long_side`."""
        return self.scaled(min(1.0, long_side / max(self)))

    def covering(self, other: "Size") -> "Size":
        """The smallest size of this shape that covers `other`; `other` if it has this shape."""
        factors = other.width / self.width, other.height / self.height
        return other if max(factors) < SAME_SHAPE * min(factors) else self.scaled(max(factors))

    def centred_in(self, outer: "Size") -> tuple[int, int]:
        """The left and top of this size in the middle of a larger one."""
        return (outer.width - self.width) // 2, (outer.height - self.height) // 2

    def chosen(self, width: int = 0, height: int = 0) -> "Size":
        """The size to work at for a picture of this size. A side of 0 follows from the other."""
        if width and height:
            return Size(width, height)
        if width or height:
            return self.scaled(width / self.width or height / self.height)
        return self.within()

    def to_pixels(self, fractions: Tensor) -> Tensor:
        """Points `[...,2]` as fractions of the picture, in pixel coordinates."""
        return fractions * fractions.new_tensor(self) - 0.5

    def to_fractions(self, pixels: Tensor) -> Tensor:
        """The inverse of `to_pixels`."""
        return (pixels + 0.5) / pixels.new_tensor(self)

    def grid(self, device: torch.device | None = None) -> Tensor:
        """Each pixel's own (x, y): `[2,H,W]`."""
        x, y = (torch.arange(side, dtype=torch.float32, device=device) for side in self)
        return torch.stack(torch.meshgrid(x, y, indexing="xy"))


def resize_picture(picture: Tensor, size: Size) -> Tensor:
    """A picture `[H,W,C]` stretched to `size`."""
    if Size.of(picture) == size:
        return picture
    planes = picture.permute(2, 0, 1)[None]
    resized = functional.interpolate(planes, size.shape, mode="bicubic", antialias=True)
    return resized[0].permute(1, 2, 0).clamp(0, 1)


def fit_picture(picture: Tensor, size: Size) -> Tensor:
    """A picture `[H,W,C]` resized to cover `size`, and centre-cropped to it."""
    cover = Size.of(picture).covering(size)
    left, top = size.centred_in(cover)
    return resize_picture(picture, cover)[top : top + size.height, left : left + size.width]


def resize_nearest(planes: Tensor, size: Size) -> Tensor:
    """Planes `[...,H,W]` of any dtype at `size`. Values on the two sides of an edge never mix."""
    height, width = planes.shape[-2:]
    if (height, width) == size.shape:
        return planes
    rows, columns = (
        ((torch.arange(new, device=planes.device) + 0.5) * (old / new)).long()
        for old, new in ((height, size.height), (width, size.width))
    )
    return planes.index_select(-2, rows).index_select(-1, columns)


def blank_clip(*shape: int, dtype: type = np.float32) -> Tensor:
    """Zeros in RAM for a whole clip. NumPy asks the system for huge pages and leaves them untouched
    until they are written, which is several times as fast as `torch.zeros`."""
    try:
        return torch.from_numpy(np.zeros(shape, dtype))
    except MemoryError as error:
        needed = math.prod(shape) * np.dtype(dtype).itemsize
        raise InputError(
            f"This job needs another {needed / 1e9:.1f} GB of memory, which the system refused. "
            "Set a smaller size or fewer frames."
        ) from error
