"""The flow of one part of a shot: what one pass of a video model makes."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ...errors import InputError
from ...motion.flow import Flow
from ...motion.masks import nearest_in
from ...render.splat import invert


@dataclass(frozen=True, eq=False, kw_only=True)
class PartFlow(Flow):
    """A stretch of a shot's flow, with the frames that are fixed before it is sampled.

    Its scene is still that of the shot's own picture. Frames are `[K,H,W,3]`, at any size.

    Attributes:
        start_frames: its first frames, as sampled in the previous part. None in the first part.
        end_frames: its last frames: the artist's end frame, or the first frames of a loop.
        lets_go: whether `end_frames` are the artist's, and so need not agree with the motion.
    """

    start_frames: Tensor | None = None
    end_frames: Tensor | None = None
    lets_go: bool = False

    @property
    def given_frames(self) -> dict[int, Tensor]:
        """The start and end frames, by their index in the part."""
        start, end = (() if each is None else each for each in (self.start_frames, self.end_frames))
        return dict(enumerate(start)) | dict(enumerate(end, self.frames - len(end)))

    @property
    def given(self) -> Tensor:
        """`[F]` bool, true for the start and end frames."""
        known = self.given_frames
        return torch.tensor([index in known for index in range(self.frames)])

    @property
    def own_vectors(self) -> Tensor:
        """`vectors` as if the part's first frame were the picture: on its grid, and zero there."""
        first = invert(self.vectors[0], self.depth_at(0))
        if not first.covered.any():
            return torch.zeros_like(self.vectors)
        sources = first.index.flatten()[nearest_in(first.covered)[0]]
        vectors = self.vectors.flatten(2)[:, :, sources]
        return vectors.sub_(vectors[0].clone())

    def retimed(self, frames: int) -> "PartFlow":
        """Refuses another length, at which the parts would not join."""
        if frames != self.frames:
            raise InputError(
                f"The video model makes {frames} frames, and Begin Shot's length is {self.frames}. "
                f"Set that to {frames}, or wire it to the length of the model's video."
            )
        return self
