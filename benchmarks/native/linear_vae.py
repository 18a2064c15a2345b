"""A fixed linear stand-in for Wan 2.1's VAE, with its geometry and ComfyUI's interface."""

from dataclasses import dataclass

import torch
from comfy.latent_formats import Wan21
from einops import rearrange
from torch import Tensor
from torch.nn import functional

BLOCK = 4  # Pixels along the side of a block.
OFFSETS = torch.tensor([-1.5, -0.5, 0.5, 1.5])  # Of four frames from their middle.


@dataclass(frozen=True)
class LinearVae:
    """A cell holds 2x2 blocks: each one's mean colour, and its change in brightness over time.

    Attributes:
        gain: the latent's deviation. A sigma hides less of a large latent than of a small one, so
            this makes the published sigmas mean as much as for Wan at 832x480 and 81 frames.
        pixel_std: the deviation of the scenes' colours.
    """

    gain: float
    pixel_std: float

    latent_dim, latent_channels = 3, 16
    upscale_ratio = (lambda latent_frames: 4 * latent_frames - 3, 8, 8)

    def spacial_compression_encode(self) -> int:
        return 8

    def encode(self, clip: Tensor) -> Tensor:
        """`[F,H,W,3]` to `[1,16,T,H/8,W/8]`."""
        blocks = functional.avg_pool2d(clip.movedim(-1, 1), BLOCK) - 0.5
        groups = torch.cat([blocks[[0, 0, 0]], blocks]).unflatten(0, (-1, 4))
        change = torch.einsum("tfhw,f->thw", groups.mean(2), OFFSETS) / OFFSETS.square().sum()
        cells = functional.pixel_unshuffle(torch.cat([groups.mean(1), 4 * change[:, None]], 1), 2)
        latent = rearrange(cells, "t c h w -> 1 c t h w") * (self.gain / self.pixel_std)
        return Wan21().process_out(latent)

    def blocks(self, latent: Tensor) -> Tensor:
        """`[B,16,T,h,w]` to `[B,T,4,2h,2w]`: each block's mean colour less 0.5, and its change."""
        cells = Wan21().process_in(latent) * (self.pixel_std / self.gain)
        return functional.pixel_shuffle(cells.transpose(1, 2), 2)

    def decode(self, latent: Tensor) -> Tensor:
        """`[B,16,T,h,w]` to `[B,F,8h,8w,3]`."""
        blocks = self.blocks(latent)[:, :, None]
        groups = blocks[:, :, :, :3] + blocks[:, :, :, 3:] / 4 * OFFSETS[:, None, None, None]
        frames = groups.flatten(1, 2)[:, 3:].flatten(0, 1)
        frames = functional.interpolate(frames + 0.5, scale_factor=BLOCK, mode="bicubic")
        return rearrange(frames.clamp(0, 1), "(b f) c h w -> b f h w c", b=len(latent))


DISCS_VAE, WALKERS_VAE = LinearVae(23, 0.16), LinearVae(10, 0.18)
