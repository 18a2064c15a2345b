"""Rectangles of whole pixels, and changes of pixel coordinates."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from .masks import bounds
from .size import Size


class Rect(NamedTuple):
    """Pixels from `left` and `top` up to, but not including, `right` and `bottom`.

    It may reach past the picture on any side.
    """

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def of(cls, size: Size, left: int = 0, top: int = 0) -> "Rect":
        return cls(left, top, left + size.width, top + size.height)

    @classmethod
    def around(cls, points: Tensor) -> "Rect":
        """The pixels that enclose finite points `[2,...]`."""
        low, high = (each.tolist() for each in points[:2].flatten(1).aminmax(dim=1))
        return cls(*map(math.floor, low), *(math.ceil(side) + 1 for side in high))

    @property
    def size(self) -> Size:
        return Size(max(0, self.right - self.left), max(0, self.bottom - self.top))

    @property
    def is_empty(self) -> bool:
        return not self.size.pixels

    def __and__(self, other: "Rect") -> "Rect":
        return Rect(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def __or__(self, other: "Rect") -> "Rect":
        return Rect(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))

    def grown(self, margin: int) -> "Rect":
        return Rect(
            self.left - margin, self.top - margin, self.right + margin, self.bottom + margin
        )

    def around_mask(self, mask: Tensor) -> "Rect":
        """The part of this rectangle that holds a mask `[h,w]` which fills it."""
        rows, columns = bounds(mask)
        left, top = self[:2]
        return Rect(left + columns.start, top + rows.start, left + columns.stop, top + rows.stop)

    def within(self, outer: "Rect") -> tuple[slice, slice]:
        """The rows and columns that this takes in an image which fills `outer`."""
        left, top = self.left - outer.left, self.top - outer.top
        return slice(top, top + self.size.height), slice(left, left + self.size.width)

    def corner(self, like: Tensor) -> Tensor:
        """Its (left, top), shaped to add to points `[2,...]` such as `like`."""
        return like.new_tensor(self[:2]).view(2, *[1] * (like.ndim - 1))

    def grid(self, device: torch.device | None = None, step: int = 1) -> Tensor:
        """The (x, y) of every `step`th pixel, as far as is needed to span them all: `[2,h,w]`."""
        x, y = (
            torch.arange(start, stop + step - 1, step, dtype=torch.float32, device=device)
            for start, stop in zip(self[:2], self[2:], strict=True)
        )
        return torch.stack(torch.meshgrid(x, y, indexing="xy"))

    def affine(self, matrix: Tensor, device: torch.device) -> Tensor:
        """A map `[C,3]` of (x, y, 1) at each of its pixels: `[C,h,w]`."""
        across, down, offset = matrix.float().to(device).T[..., None, None]
        x, y = (torch.arange(*span, device=device) for span in (self[::2], self[1::2]))
        return across * x + (down * y[:, None] + offset)

    def contains(self, points: Tensor) -> Tensor:
        """`[...]` bool for points `[2,...]`."""
        x, y = points[0] + 0.5, points[1] + 0.5
        return (x >= self.left) & (x < self.right) & (y >= self.top) & (y < self.bottom)

    def flat_index(self, points: Tensor) -> Tensor:
        """The flat index `[...]` of its pixel that is nearest to each point `[2,...]`."""
        x = (points[0] - self.left).round_().nan_to_num_().clamp_(0, self.size.width - 1)
        y = (points[1] - self.top).round_().nan_to_num_().clamp_(0, self.size.height - 1)
        return x.long().add_(y.long(), alpha=self.size.width)

    def cut(self, planes: Tensor, source: "Rect", replicate: bool = False) -> Tensor:
        """This part of planes `[...,h,w]` that fill `source`, zero-padded or edge-replicated."""
        if self & source == self:
            return planes[(..., *self.within(source))]
        if replicate:
            index = source.flat_index(self.grid(planes.device))
            return planes.flatten(-2)[..., index]
        if (shared := self & source).is_empty:
            return planes.new_zeros(*planes.shape[:-2], *self.size.shape)
        left, top, right, bottom = (abs(a - b) for a, b in zip(self, shared, strict=True))
        return functional.pad(planes[(..., *shared.within(source))], (left, right, top, bottom))


class Reframing(NamedTuple):
    """A picture stretched from `old` to `new`, and laid with its corner at (`left`, `top`)."""

    old: Size
    new: Size
    left: int = 0
    top: int = 0

    @classmethod
    def covering(cls, old: Size, size: Size) -> "Reframing":
        """Scaled to cover `size`, about the middle, so that nothing is squashed."""
        cover = old.covering(size)
        left, top = size.centred_in(cover)
        return cls(old, cover, -left, -top)

    @property
    def scale(self) -> tuple[float, float]:
        return self.new.width / self.old.width, self.new.height / self.old.height

    @property
    def shift(self) -> tuple[float, float]:
        x, y = self.scale
        return self.left + (x - 1) / 2, self.top + (y - 1) / 2

    def forward(self, points: Tensor) -> Tensor:
        """Old coordinates `[C,...]` as new ones. Planes after x and y are left alone."""
        points = points.clone()
        for plane, scale, shift in zip(points, self.scale, self.shift, strict=False):
            plane.mul_(scale).add_(shift)
        return points

    def backward(self, points: Tensor) -> Tensor:
        points = points.clone()
        for plane, scale, shift in zip(points, self.scale, self.shift, strict=False):
            plane.sub_(shift).div_(scale)
        return points

    def rect(self, old: Rect) -> Rect:
        scales, corners = 2 * self.scale, 2 * (self.left, self.top)
        edges = [edge * s + c for edge, s, c in zip(old, scales, corners, strict=True)]
        starts = (math.floor(edge + 1e-6) for edge in edges[:2])
        return Rect(*starts, *(math.ceil(edge - 1e-6) for edge in edges[2:]))
