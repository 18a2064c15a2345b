"""What CogVideoX takes of each clip: its latents, its first picture and its caption."""

from functools import cache
from pathlib import Path

import torch
from einops import rearrange
from torch import Tensor

from ...networks.adapter import with_lead_in
from ...networks.checkpoint import fingerprint
from ...video.models import VideoModels
from ...video.sampler import image_condition
from ...video.text import embed_prompts, folder_encoder
from ..tasks.base import Run
from .cache import Tensors, label, read


def cache_video_latents(run: Run, models: VideoModels) -> list[Path]:
    """A file for each of the run's clips, with "latents", "condition" and "text"."""
    device = run.accelerator.device

    @cache
    def encoder() -> object:
        return folder_encoder(models)

    def encode(pixels: Tensor) -> Tensor:
        latents = models.load_vae().to(device).encode(pixels.to(device)).latent_dist.mode()
        return latents.transpose(1, 2).float()

    def make(clips: list[Path]) -> list[Tensors]:
        frames = torch.stack([read(clip, ["frames"])["frames"] for clip in clips])
        pixels = rearrange(frames / 127.5 - 1, "b f h w c -> b c f h w")
        captions = [label(clip, "caption") for clip in clips]
        with torch.autocast(device.type, enabled=False):  # As the sampler runs it.
            texts = embed_prompts(captions, encoder(), models)
        results = []
        for latents, first, text in zip(
            encode(pixels), encode(pixels[:, :, :1]), texts, strict=True
        ):
            condition = image_condition(first, len(latents), models)
            latents = with_lead_in(latents * models.latent_scale, len(condition))
            results.append({"latents": latents, "condition": condition, "text": text.half()})
        return results

    maker = f"{fingerprint(models.vae)} {models.latent_scale} {models.config}"
    return run.cache.derived(
        "video-latents", maker, run.clips("video"), make, run.clips_at_once("video")
    )
