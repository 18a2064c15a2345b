"""DINOv2 features (Oquab et al. 2023), in which the same part of two things looks alike."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ..motion.rect import Rect, Reframing
from ..motion.sampling import sample
from ..motion.size import Size, resize_picture
from .analysis import Analyser
from .models import DINO, normalised

PATCH = 14


@dataclass(frozen=True, eq=False)
class Features:
    """What DINOv2 sees in each patch of `rect`, which is in a picture's pixels.

    Attributes:
        planes: `[C,h,w]`, unit vectors.
        attention: `[h,w]`, that of the class token in the last layer.
    """

    planes: Tensor
    attention: Tensor
    rect: Rect

    @classmethod
    def of(cls, analyser: Analyser, picture: Tensor, rect: Rect, patches: int) -> "Features":
        """The features of `rect` in `picture` `[H,W,3]` uint8, resized to about `patches`."""
        grid = rect.size.scaled((patches / rect.size.pixels) ** 0.5)
        crop = picture[rect.within(Rect.of(Size.of(picture)))] / 255
        pixels = normalised(resize_picture(crop, grid.scaled(PATCH))[None])
        tokens, attention = analyser.run(DINO, pixels, _tokens_and_attention)
        planes = functional.normalize(tokens.T, dim=0).unflatten(1, grid.shape)
        return cls(planes, attention.view(grid.shape), rect)

    @property
    def grid(self) -> Size:
        return Size(self.planes.shape[2], self.planes.shape[1])

    def at(self, pixels: Tensor) -> Tensor:
        """Unit vectors `[N,C]` at the picture's pixels `[2,N]`."""
        spots = Reframing(self.rect.size, self.grid).forward(pixels - self.rect.corner(pixels))
        return functional.normalize(sample(self.planes, spots.to(torch.float32)).T, dim=1)


def _tokens_and_attention(dino: Any, pixels: Tensor) -> tuple[Tensor, Tensor]:
    dino.set_attn_implementation("eager")  # The fused kernels do not give their attention.
    result = dino(pixels, output_attentions=True)
    return result.last_hidden_state[0, 1:], result.attentions[-1][0, :, 0, 1:].mean(0)
