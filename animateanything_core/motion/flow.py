"""The dense flow that every control becomes."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from .masks import grow
from .size import Size, resize_nearest

DEFAULT_FRAMES = 49
DEFAULT_FPS = 16

# Neighbours whose vectors differ by more than this lie on two surfaces, and are not blended.
TEAR_PIXELS = 1.5


@dataclass(frozen=True, eq=False)
class Flow:
    """Where each pixel of frame 0 is in every frame. All tensors lie on frame 0's grid.

    Attributes:
        vectors: `[F,2,H,W]` float32, (dx, dy) in pixels from frame 0 to frame f; frame 0 is zero.
        depth: `[F,H,W]` float32, positive. Where two pixels land together, the smaller is in
            front; inf is behind the camera. `[1,H,W]` when the order never changes.
        subject: `[H,W]` bool, what moves by itself or is pinned, as against the scene behind it.
        hidden: `[F,H,W]` bool, pixels that footage showed to be out of sight, if it came from any.
    """

    vectors: Tensor
    depth: Tensor
    subject: Tensor
    hidden: Tensor | None = None

    @classmethod
    def of(cls, vectors: Tensor) -> "Flow":
        """A flow known by its vectors alone: what travels farthest is taken to be nearest."""
        travel = torch.zeros_like(vectors[0, 0])
        for frame in vectors:
            travel = torch.maximum(travel, torch.hypot(frame[0], frame[1]))
        moving = travel > 0
        # If most of the picture moves, that is the scene and no subject.
        return cls(vectors, 1 / (1 + travel[None]), subject=moving & (moving.float().mean() < 0.5))

    @property
    def frames(self) -> int:
        return len(self.vectors)

    @property
    def size(self) -> Size:
        return Size(self.vectors.shape[3], self.vectors.shape[2])

    def depth_at(self, frame: int) -> Tensor:
        """`[H,W]`."""
        return self.depth[frame if len(self.depth) > 1 else 0]

    def scene_moves(self) -> bool:
        """Whether anything but the subject moves, as it does under a moving camera."""
        return any(bool((frame.any(0) & ~self.subject).any()) for frame in self.vectors)

    def retimed(self, frames: int) -> "Flow":
        """The same motion from start to end in another number of frames."""
        if frames == self.frames:
            return self
        return self.at(torch.linspace(0, self.frames - 1, frames))

    def at(self, times: Tensor) -> "Flow":
        """The flow at fractional frames `[F]`."""
        before, after = times.floor().long(), times.ceil().long()
        vectors = self.vectors[before]
        for frame, later, share in zip(vectors, after, times.frac().tolist(), strict=True):
            frame.lerp_(self.vectors[later], share)
        depth = self.depth
        if len(depth) > 1:
            # The farther of the two, so that what is behind the camera in either stays unseen.
            depth = torch.maximum(depth[before], depth[after])
        hidden = None if self.hidden is None else self.hidden[times.round().long()]
        return Flow(vectors, depth, self.subject, hidden)

    def resized(self, size: Size) -> "Flow":
        """Stretched to `size`, with the vectors scaled to match and object edges kept sharp."""
        if size == self.size:
            return self
        scale = self.vectors.new_tensor(size) / self.vectors.new_tensor(self.size)
        vectors = self.vectors.new_empty(self.frames, 2, *size.shape)
        for out, frame in zip(vectors, self.vectors, strict=True):
            smooth = functional.interpolate(frame[None], size.shape, mode="bilinear")[0]
            sharp = resize_nearest(frame, size)
            torn = resize_nearest(_beside_tear(frame), size)
            torch.mul(torch.where(torn, sharp, smooth), scale[:, None, None], out=out)
        return self._on_grid(vectors, lambda planes: resize_nearest(planes, size))

    def cropped(self, left: int, top: int, size: Size) -> "Flow":
        if size == self.size:
            return self

        def crop(planes: Tensor) -> Tensor:
            return planes[..., top : top + size.height, left : left + size.width]

        return self._on_grid(crop(self.vectors), crop)

    def fitted(self, size: Size) -> "Flow":
        """Scaled to cover `size` and cut to it about the centre, so that no motion is squashed."""
        cover = self.size.covering(size)
        return self.resized(cover).cropped(*size.centred_in(cover), size)

    def _on_grid(self, vectors: Tensor, regrid: Callable[[Tensor], Tensor]) -> "Flow":
        hidden = None if self.hidden is None else regrid(self.hidden)
        return Flow(vectors, regrid(self.depth), regrid(self.subject), hidden)


def unitless(depth: Tensor) -> Tensor:
    """A flow's depth with its unit taken out, so that it can scale another's."""
    return depth / depth[0].median()


def _beside_tear(vectors: Tensor) -> Tensor:
    """Pixels `[H,W]` of one frame `[2,H,W]` that have a neighbour on another surface."""
    torn = torch.zeros_like(vectors[0], dtype=torch.bool)
    across = vectors.diff(dim=2).abs().amax(0) > TEAR_PIXELS
    down = vectors.diff(dim=1).abs().amax(0) > TEAR_PIXELS
    torn[:, 1:] |= across
    torn[1:] |= down
    return grow(torn, 1)
