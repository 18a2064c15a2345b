"""CogVideoX's attention, in bounded memory on every device."""

from typing import Any, cast

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional

# Without a fused kernel, as on a Mac, torch builds the whole score matrix: 15 billion values for
# CogVideoX-5b-I2V. It is then built this many values at a time.
MAX_SCORES = 2**27


class BoundedAttention:
    """A diffusers attention processor with the arithmetic of `CogVideoXAttnProcessor2_0`."""

    def __call__(
        self,
        attn: Any,
        hidden_states: Tensor,
        encoder_hidden_states: Tensor,
        attention_mask: None = None,
        image_rotary_emb: Any = None,
    ) -> tuple[Tensor, Tensor]:
        from diffusers.models.embeddings import apply_rotary_emb

        text = encoder_hidden_states.shape[1]
        tokens = torch.cat([encoder_hidden_states, hidden_states], dim=1)

        def heads(project: Any) -> Tensor:
            return rearrange(project(tokens), "b n (h d) -> b h n d", h=attn.heads)

        def positioned(x: Tensor) -> Tensor:
            x[:, :, text:] = cast(Tensor, apply_rotary_emb(x[:, :, text:], image_rotary_emb))
            return x

        query = positioned(attn.norm_q(heads(attn.to_q)))
        key = positioned(attn.norm_k(heads(attn.to_k)))
        value = heads(attn.to_v)
        attend = functional.scaled_dot_product_attention if _is_fused(query) else attend_in_slices
        mixed = attn.to_out[0](rearrange(attend(query, key, value), "b h n d -> b n (h d)"))
        return mixed[:, text:], mixed[:, :text]


def attend_in_slices(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Attention on `[B,heads,N,D]`, one head and a few rows of queries at a time."""
    mixed = torch.empty_like(query)
    rows = max(1, MAX_SCORES // (len(key) * key.shape[2]))
    for head in range(query.shape[1]):
        # In fp32, because half-precision attention gives black pictures on recent macOS.
        q, k, v = (x[:, head : head + 1].float().contiguous() for x in (query, key, value))
        parts = [functional.scaled_dot_product_attention(part, k, v) for part in q.split(rows, 2)]
        mixed[:, head : head + 1] = torch.cat(parts, dim=2)
    return mixed


def _is_fused(query: Tensor) -> bool:
    if not query.is_cuda:
        return query.is_cpu
    cuda = torch.backends.cuda
    call = cuda.SDPAParams(query, query, query, None, 0.0, False, False)
    return cuda.can_use_flash_attention(call) or cuda.can_use_efficient_attention(call)
