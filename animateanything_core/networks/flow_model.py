"""The complete stage 1 (section 3.2): a picture, a hint and a camera to a dense flow."""

from collections.abc import Callable
from typing import Any

import torch
from diffusers import AutoencoderKL, DDIMScheduler
from einops import repeat
from torch import Tensor, nn
from torch.nn import functional

from ..motion.size import Size
from ..motion.views import Views
from .checkpoint import arguments
from .flow_denoiser import FlowDenoiser
from .flow_vae import make_flow_vae, to_pixels, to_unit

ACTIVATION_COPIES = 50  # Copies of the finest level's features. The FGM needs all of the CRM's.

# Stable Diffusion 1.5's noise schedule.
SCHEDULE = {
    "beta_schedule": "scaled_linear",
    "beta_start": 0.00085,
    "beta_end": 0.012,
    "clip_sample": False,
    "timestep_spacing": "trailing",
}


class FlowModel(nn.Module):
    """A latent diffusion model of flow, for one size and length.

    Frame 0's flow is zero, and is left out of all latents.

    Args:
        image_vae, flow_vae, unet: diffusers configs.
        schedule: arguments of `DDIMScheduler` that differ from Stable Diffusion's.
        steps: the number of sampling steps.
        densifier: the method that turned arrows into dense hints during training.
    """

    def __init__(
        self,
        width: int,
        height: int,
        frames: int,
        image_vae: dict[str, Any],
        flow_vae: dict[str, Any],
        unet: dict[str, Any],
        schedule: dict[str, Any],
        steps: int = 25,
        prompt_tokens: int = 77,
        densifier: str = "geometric",
    ):
        self.config = arguments(locals())
        super().__init__()
        self.size, self.frames = Size(width, height), frames
        self.image_vae: Any = AutoencoderKL.from_config(image_vae).requires_grad_(False)
        del self.image_vae.decoder
        self.flow_vae = make_flow_vae(flow_vae).requires_grad_(False)
        self.vae_stride = 2 ** (len(self.image_vae.config.block_out_channels) - 1)
        self.denoiser = FlowDenoiser(unet, frames - 1, self.vae_stride, prompt_tokens)
        # The scheduler's tables are not in the checkpoint, so they must not be meta tensors.
        with torch.device("cpu"):
            self.scheduler: Any = DDIMScheduler(**SCHEDULE | schedule)

    def working_memory(self) -> int:
        """Roughly the bytes that `generate` needs for one flow, beside the weights."""
        cells = self.frames * self.size.pixels // self.vae_stride**2
        return ACTIVATION_COPIES * cells * self.denoiser.crm.config.block_out_channels[0] * 4

    def encode_pictures(self, pictures: Tensor) -> Tensor:
        """`[B,H,W,3]` in 0..1 to `[B,C,h,w]`."""
        return _encode(self.image_vae, pictures.permute(0, 3, 1, 2) * 2 - 1)

    def encode_flows(self, vectors: Tensor) -> Tensor:
        """`[B,F,2,H,W]` in pixels to `[B,F-1,C,h,w]`."""
        frames = to_unit(vectors[:, 1:]).unbind(1)
        return torch.stack([_encode(self.flow_vae, frame) for frame in frames], 1)

    def encode_hints(self, vectors: Tensor, masks: Tensor) -> Tensor:
        """As `encode_flows`, with one more channel: how much of each cell `[B,H,W]` covers."""
        cover = functional.avg_pool2d(masks[:, None].float(), self.vae_stride)
        cover = repeat(cover, "b 1 h w -> b f 1 h w", f=self.frames - 1)
        return torch.cat([self.encode_flows(vectors), cover], 2)

    def decode_flows(self, latents: Tensor) -> Tensor:
        scaled = latents / self.flow_vae.config.scaling_factor
        frames = [
            to_pixels(self.flow_vae.decode(frame).sample.float()) for frame in scaled.unbind(1)
        ]
        return torch.stack([torch.zeros_like(frames[0]), *frames], 1)

    def generate(
        self,
        picture: Tensor,
        hint: Tensor,
        rays: Tensor,
        generator: torch.Generator,
        on_step: Callable[[], object] = lambda: None,
    ) -> Tensor:
        """Flow `[B,F,2,H,W]` in pixels, from encoded pictures and hints, and `plucker_rays`."""
        camera = self.denoiser.camera(rays)
        latents = torch.randn(hint[:, :, :-1].shape, generator=generator).to(hint.device)
        self.scheduler.set_timesteps(self.config["steps"])
        for t in self.scheduler.timesteps:
            timesteps = t.expand(len(latents)).to(latents.device)
            prediction = self.denoiser(latents, timesteps, hint, picture, camera).float()
            latents = self.scheduler.step(prediction, t, latents).prev_sample
            on_step()
        return self.decode_flows(latents)


def plucker_rays(views: Views) -> Tensor:
    """`[F-1,6,H,W]`, for every frame but the first."""
    return torch.stack([views.plucker(frame) for frame in range(1, len(views.poses))])


def _encode(vae: Any, planes: Tensor) -> Tensor:
    return vae.encode(planes).latent_dist.mode().float() * vae.config.scaling_factor
