"""The transformer with everything that conditions it: picture, prompts and positions."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..errors import InputError
from .attention import MAX_SCORES
from .host import Host, before_each
from .kernels import allowing_loss
from .plan import SamplingStep

OFS = 2.0  # CogVideoX 1.5's constant motion embedding.
# Peak memory of a forward pass in copies of the token matrix: 12, and some for fragmentation.
ACTIVATION_COPIES = 15


class Denoiser:
    """Predicts v, with classifier-free guidance, for latents `[T,C,h,w]` float32 on the CPU.

    Args:
        condition: `[T,C,h,w]`, the picture's latent followed by zeros.
        texts: `[2,N,width]`, the negative prompt and the prompt.
    """

    def __init__(
        self, transformer: Any, condition: Tensor, texts: Tensor, dtype: torch.dtype, host: Host
    ):
        self.transformer = transformer
        self._dtype, self._host = dtype, host
        self._place(working_memory(transformer.config, condition.shape, dtype))
        self._condition, self._texts = self._on_device(condition), self._on_device(texts)
        rotary = rotary_table(transformer.config, condition.shape)
        self._rotary = tuple(table.to(host.device) for table in rotary)
        self._lossy_is_stable = True

    def __call__(self, latents: Tensor, step: SamplingStep) -> Tensor:
        if step.lossy and self._lossy_is_stable:
            with allowing_loss():
                velocity = self._retrying_offloaded(partial(self._with_cfg, latents, step))
            if velocity.isfinite().all():
                return velocity
            self._host.note("A fast step gave NaN, and is done again without 8-bit kernels.")
            self._lossy_is_stable = False
        return self._retrying_offloaded(partial(self._with_cfg, latents, step))

    def _retrying_offloaded(self, work: Callable[[], Tensor]) -> Tensor:
        velocity = self._host.if_it_fits(work)
        if velocity is None:
            self._host.note("Memory ran out, so all weights now stream from RAM.")
            self._place(math.inf)
            velocity = self._host.if_it_fits(work)
        if velocity is None:
            raise InputError(
                "There is not enough memory for one step, even with the weights in RAM. Close "
                "other programs that use the GPU; with CogVideoX 1.5, lower frames or short_side."
            )
        return velocity

    def _with_cfg(self, latents: Tensor, step: SamplingStep) -> Tensor:
        # Two passes rather than a batch of two: one already saturates a GPU, at half the memory.
        inputs = torch.cat([self._on_device(latents), self._condition], dim=1)[None]
        conditional = self._forward(inputs, step.t, 1).cpu().float()
        if step.cfg == 1:
            return conditional
        return torch.lerp(self._forward(inputs, step.t, 0).cpu().float(), conditional, step.cfg)

    def _forward(self, inputs: Tensor, t: int, text: int) -> Tensor:
        device = self._host.device
        with before_each(self.transformer.transformer_blocks, self._host.stop_if_cancelled):
            return self.transformer(
                hidden_states=inputs,
                encoder_hidden_states=self._texts[text][None],
                timestep=torch.tensor([t], device=device),  # bf16 would round 999 to 1000.
                ofs=torch.tensor([OFS], device=device),
                image_rotary_emb=self._rotary,
            ).sample[0]

    def _place(self, work: float) -> None:
        self._host.place(self.transformer, self._host.device, work)
        embed = self.transformer.patch_embed
        if embed.use_learned_positional_embeddings:  # A buffer, which a partial load leaves in RAM.
            embed.pos_embedding = embed.pos_embedding.to(self._host.device)

    def _on_device(self, tensor: Tensor) -> Tensor:
        return tensor.to(self._dtype).to(self._host.device)


def working_memory(config: Any, shape: torch.Size, dtype: torch.dtype) -> int:
    """Bytes that one forward pass on latents of `shape` needs beside the weights."""
    tokens = math.prod(token_grid(config, shape)) + config.max_text_seq_length
    width = config.num_attention_heads * config.attention_head_dim
    scores = 4 * min(MAX_SCORES, tokens**2)
    return ACTIVATION_COPIES * tokens * width * dtype.itemsize + scores


def token_grid(config: Any, shape: torch.Size) -> tuple[int, int, int]:
    """Tokens along time, height and width."""
    length, _, height, width = shape
    patch = config.patch_size
    return length // (config.patch_size_t or 1), height // patch, width // patch


def rotary_table(config: Any, shape: torch.Size) -> tuple[Tensor, Tensor]:
    """RoPE's cosines and sines for latents `[T,C,h,w]`."""
    from diffusers.models.embeddings import get_3d_rotary_pos_embed

    # Positions are whole numbers in both layouts, since 5b-I2V only ever runs at its own size.
    length, height, width = token_grid(config, shape)
    grid = height, width
    cosines, sines = get_3d_rotary_pos_embed(
        config.attention_head_dim, None, grid, length, grid_type="slice", max_size=grid
    )
    return cosines, sines
