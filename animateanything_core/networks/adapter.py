"""Stage 2 (sections 3.3 and 3.4): the adapter that makes a frozen CogVideoX follow a flow."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from diffusers.models.autoencoders.autoencoder_kl_cogvideox import CogVideoXEncoder3D
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from ..motion.latent import COGVIDEOX
from .checkpoint import arguments
from .stabiliser import FrequencyFilter
from .vit_block import VitBlock

PROJECTIONS = ("to_q", "to_k", "to_v")


class FlowAdapter(nn.Module):
    """The flow encoder, the ViT block and the frequency filters, as hooks on a CogVideoX.

    Checkpoints store the arguments by name, so none can be renamed.

    Args:
        base_width, base_layers: the transformer's.
        slots_per_token: its `patch_size_t`, the latent frames in a token: 2 for 1.5, else 1.
        token_side: pixels along each side of one of its tokens.
        frames: the only clip length that it fits.
        shrink: the flow is average-pooled by this factor before the encoder.
        flow_unit: the displacement, in pixels, that the encoder sees as 1.
        stabilise: whether there are frequency filters.
    """

    def __init__(
        self,
        base_width: int,
        base_layers: int,
        slots_per_token: int,
        token_side: int,
        frames: int,
        width: int = 512,
        heads: int = 8,
        encoder_widths: Sequence[int] = (32, 64, 128, 256),
        groups: int = 32,
        shrink: int = 1,
        flow_unit: float = 64.0,
        aligned: bool = False,
        stabilise: bool = True,
    ):
        self.config = arguments(locals())
        super().__init__()
        self.encoder = CogVideoXEncoder3D(
            in_channels=2,
            out_channels=16,  # The output has twice as many channels: a VAE's mean and variance.
            down_block_types=("CogVideoXDownBlock3D",) * len(encoder_widths),
            block_out_channels=tuple(encoder_widths),
            layers_per_block=1,
            norm_num_groups=groups,
        )
        side = token_side // (shrink * 2 ** (len(encoder_widths) - 1))
        patch = (slots_per_token, side, side)
        self.patches = nn.Conv3d(32, width, patch, stride=patch)
        self.block = VitBlock(base_width, width, heads, aligned)
        length = -(-COGVIDEOX.latent_frames(frames) // slots_per_token)
        self._latent_frames = length * slots_per_token
        count = base_layers * len(PROJECTIONS) if stabilise else 0
        self.filters = nn.ModuleList(FrequencyFilter(length, base_width) for _ in range(count))

    def encode(self, vectors: Tensor) -> Tensor:
        """Flow `[B,F,2,H,W]` in pixels to one token for each of the video's: `[B,T,h,w,width]`.

        The clip is encoded in one piece, because the encoder's norms span time.
        """
        small = functional.avg_pool2d(vectors.flatten(0, 1), self.config["shrink"])
        planes = rearrange(
            small / self.config["flow_unit"], "(b f) c h w -> b c f h w", b=len(vectors)
        )
        latents, _ = self.encoder(planes)
        latents = pad_front(latents.movedim(2, 0), self._latent_frames).movedim(0, 2)
        return self.patches(latents).movedim(1, -1)

    @contextmanager
    def attached(
        self, transformer: Any, flow: Callable[[], Tensor], gain: float = 1.0
    ) -> Iterator[None]:
        """Steers `transformer` by the tokens that `flow` gives at each call.

        With gradient checkpointing, the backward pass must be inside the block too.
        """
        text = transformer.config.max_text_seq_length

        def on_video(change: Callable[[Tensor], Tensor], *call: Any) -> Tensor:
            tokens = call[-1]
            return torch.cat([tokens[:, :text], change(tokens[:, text:])], 1)

        def steer(video: Tensor) -> Tensor:
            change = self.block(video.to(self.patches.weight.dtype), flow())
            return video + gain * change.to(video.dtype)

        layers = [
            getattr(block.attn1, name)
            for block in transformer.transformer_blocks
            for name in PROJECTIONS
        ]
        changes: list[Any] = [
            (transformer.patch_embed, steer),
            *zip(layers, self.filters, strict=False),
        ]
        with ExitStack() as hooks:
            for layer, change in changes:
                hooks.enter_context(layer.register_forward_hook(partial(on_video, change)))
            yield


def make_adapter(base: dict[str, Any], vae_stride: int, frames: int, **options: Any) -> FlowAdapter:
    """An adapter for a transformer that has the config `base`."""
    width = base["num_attention_heads"] * base["attention_head_dim"]
    patch_size_t = base.get("patch_size_t") or 1
    return FlowAdapter(width, base["num_layers"], patch_size_t, 2 * vae_stride, frames, **options)


def pad_front(latents: Tensor, length: int) -> Tensor:
    """`[T,...]` padded to `length` by repeating the first. CogVideoX 1.5 takes them in pairs."""
    return torch.cat([latents[: length - len(latents)], latents])
