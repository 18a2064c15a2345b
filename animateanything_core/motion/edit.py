"""Flows changed and joined."""

from torch import Tensor
from torch.nn import functional

from .size import Size


def sample_at(planes: Tensor, vectors: Tensor) -> Tensor:
    """The values of `planes` `[C,H,W]` at the spots where `vectors` `[2,H,W]` end."""
    size = Size(vectors.shape[2], vectors.shape[1])
    spots = (size.grid(vectors.device) + vectors).permute(1, 2, 0)
    spots = (spots + 0.5) * (2 / spots.new_tensor(size)) - 1
    return functional.grid_sample(
        planes[None], spots[None], padding_mode="border", align_corners=False
    )[0]


def carry(vectors: Tensor, step: Tensor) -> Tensor:
    """`vectors` `[2,H,W]` followed by `step`, which is given where they end."""
    return vectors + sample_at(step, vectors)
