"""A preview of latents while they are being sampled, without the VAE."""

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional

from .framing import Framing

SHEET_FRAMES = 4
RIDGE = 1e-3


class LatentPreview:
    """Latent-to-RGB by a linear map, fitted by ridge regression to the picture and its latent.

    Args:
        picture: `[3,H,W]` on the canvas.
        latent: `[C,h,w]`.
    """

    def __init__(self, picture: Tensor, latent: Tensor, framing: Framing):
        self._framing = framing
        colours = functional.avg_pool2d(picture, framing.vae_stride).flatten(1).T
        cells = functional.pad(latent.flatten(1).T, (0, 1), value=1.0)
        damping = RIDGE * len(cells) * torch.eye(cells.shape[1])
        self._map = torch.linalg.solve(cells.T @ cells + damping, cells.T @ colours)

    def __call__(self, latents: Tensor) -> Tensor:
        """A contact sheet `[H,W,3]` of four latent frames of `[T,C,h,w]`."""
        moments = torch.linspace(0, len(latents) - 1, SHEET_FRAMES).round().long()
        frames = latents[moments].movedim(1, -1) @ self._map[:-1] + self._map[-1]
        boxes = [self._framing.unpadded(frame) for frame in frames]
        return rearrange(boxes, "(a b) h w c -> (a h) (b w) c", a=2).clamp(0, 1)
