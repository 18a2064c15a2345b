"""Pixels to latents and back, in tiles when memory is short.

Latents here are `[T,C,h,w]` float32 on the CPU, at the VAE's own scale.
"""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from einops import rearrange
from torch import Tensor

from ..errors import InputError
from ..motion.latent import COGVIDEOX
from ..motion.size import Size
from .host import before_each
from .models import VideoModels

Work = Callable[[Any], Tensor]  # An encode or a decode, given the VAE.

# diffusers overlaps tiles by 1/5 and 1/6, which must come to whole latent cells.
TILES = (Size(720, 480), Size(480, 336), Size(360, 240), Size(240, 144), Size(120, 96))

# Peak memory, in copies of the widest activation: the outer block's channels on 9 frames.
# The tensors alone come to 7.2 and 14.4; the rest is for the convolutions' workspace.
ENCODE_COPIES, DECODE_COPIES = 11, 20
FRAMES_AT_ONCE = 9


def encode(clip: Tensor, models: VideoModels, generator: torch.Generator) -> Tensor:
    """A draw from the posterior of `clip`, `[F,3,H,W]` in 0..1."""

    def moments(vae: Any) -> Tensor:
        pixels = rearrange(clip, "f c h w -> 1 c f h w")
        signed = (pixels * 2).sub_(1).to(vae.dtype).to(models.host.vae_device)
        return vae.encode(signed).latent_dist.parameters

    size = Size(clip.shape[3], clip.shape[2])
    mean, log_variance = _run(moments, "encode", size, len(clip), models).chunk(2)
    std = (0.5 * log_variance.clamp(-30, 20)).exp()
    return (mean + std * torch.randn(mean.shape, generator=generator)).transpose(0, 1)


def decode(latents: Tensor, models: VideoModels) -> Tensor:
    """Frames `[F,H,W,3]` in 0..1."""

    def pixels(vae: Any) -> Tensor:
        batch = rearrange(latents, "t c h w -> 1 c t h w")
        return vae.decode(batch.to(vae.dtype).to(models.host.vae_device)).sample

    size = Size(latents.shape[3], latents.shape[2]).scaled(models.vae_stride)
    signed = _run(pixels, "decode", size, len(latents) * COGVIDEOX.temporal_stride, models)
    return rearrange(signed.add_(1).div_(2).clamp_(0, 1), "c f h w -> f h w c")


def working_memory(vae: Any, task: str, tile: Size, size: Size, frames: int) -> int:
    """Bytes needed to encode or decode a clip of `size` in tiles of `tile`."""
    copies = ENCODE_COPIES if task == "encode" else DECODE_COPIES
    pixels = math.prod(map(min, tile, size))
    # Even one frame is padded to three by the causal convolutions.
    chunk = min(frames + 2, FRAMES_AT_ONCE)
    activation = vae.config.block_out_channels[0] * chunk * pixels
    whole_clips = 4 * 3 * frames * size.pixels
    return (copies * activation + whole_clips) * vae.dtype.itemsize


def _run(work: Work, task: str, size: Size, frames: int, models: VideoModels) -> Tensor:
    """Run `work` on the VAE's device, or on the CPU if that device lacks an operator."""
    host = models.host
    try:
        result = _with_largest_tiles(work, task, size, frames, models)
    except NotImplementedError:
        if host.vae_device.type == "cpu":
            raise
        host.note(
            f"This PyTorch cannot {task} on {host.vae_device.type}, so the VAE runs on the CPU, "
            "which is slow. A newer PyTorch can."
        )
        host.forget("vae")
        host.vae_device = torch.device("cpu")
        result = _with_largest_tiles(work, task, size, frames, models)
    if not result.isfinite().all():
        raise InputError(
            f"The VAE gave NaN in the {task}. {models.vae.path} is probably damaged: "
            "download it again."
        )
    return result


def _with_largest_tiles(
    work: Work, task: str, size: Size, frames: int, models: VideoModels
) -> Tensor:
    """`work` with the largest tiles that fit, and with smaller ones if memory still runs out."""
    host, vae = models.host, models.load_vae()
    tiles = [size, *(tile for tile in TILES if math.prod(map(min, tile, size)) < size.pixels)]
    needs = {tile: working_memory(vae, task, tile, size, frames) for tile in tiles}
    tiles = [tile for tile in tiles if needs[tile] <= host.vae_memory()] or tiles[-1:]
    # A retry unloads every other model first, so the smallest tile is worth trying twice.
    for attempt, tile in enumerate([*tiles, tiles[-1]]):
        host.place(vae, host.vae_device, math.inf if attempt else needs[tile])
        if tile != size:
            host.note(f"To fit in memory, the {task} runs in tiles of {tile}.")
        result = host.if_it_fits(partial(_in_tiles, work, task, tile, size, frames, models))
        if result is not None:
            return result
    raise InputError(
        f"There is not enough memory to {task} {size}, even in tiles of {tiles[-1]}. Close other "
        "programs that use the GPU and run again: what was already sampled is kept."
    )


@torch.no_grad()
def _in_tiles(
    work: Work, task: str, tile: Size, size: Size, frames: int, models: VideoModels
) -> Tensor:
    host, vae = models.host, models.load_vae()
    passes = max(1, frames // vae.num_sample_frames_batch_size)
    if tile != size:
        vae.enable_tiling(tile.height, tile.width)
        strides = tile.width * 4 // 5, tile.height * 5 // 6
        passes *= math.prod(-(-side // stride) for side, stride in zip(size, strides, strict=True))
    done = itertools.count(1)
    try:
        with before_each(
            [vae.encoder, vae.decoder], lambda: host.progress(f"VAE {task}", next(done), passes)
        ):
            return work(vae)[0].cpu().float()
    finally:
        vae.disable_tiling()
