"""The noise on the flow with which stage 2 is trained (section 3.5)."""

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional

SMOOTH_CELLS = 4  # Smooth noise has this many values along each axis, as stage 1's errors might.


def with_noise(vectors: Tensor, most: float) -> Tensor:
    """Flows `[B,F,2,H,W]` with noise of a level drawn for each clip: half white, half smooth."""
    count, frames, _, height, width = vectors.shape
    coarse = torch.randn(count, 2, *[SMOOTH_CELLS] * 3, device=vectors.device)
    smooth = functional.interpolate(coarse, (frames, height, width), mode="trilinear")
    smooth = rearrange(smooth / smooth.std(), "b c f h w -> b f c h w")
    noise = (smooth + torch.randn_like(vectors)) * 0.5**0.5
    noise[:, 0] = 0
    return vectors + noise * most * torch.rand(count, 1, 1, 1, 1, device=vectors.device)
