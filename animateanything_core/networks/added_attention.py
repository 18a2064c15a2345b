"""Camera motion attention and reference attention (section 3.2), which differ in what they read."""

from typing import Any

import torch
from diffusers.models.attention_processor import Attention
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from .zero import zeroed

# What the U-Nets are given in place of text: the empty prompt under PROMPT, and under each
# transformer block's name the features `[N,h,w,C]` that it attends to.
Context = dict[str, Tensor]
PROMPT = "prompt"

# At initialisation, a token gives a neighbour about 1/16 of the attention that it gives itself.
LOCALITY = 2.0


class AddedAttention(nn.Module):
    """Replaces a block's text attention with that layer on the empty prompt, plus a new one.

    The new one is zero-initialised, and at first each token attends mostly to its own position.
    """

    def __init__(self, name: str, text: Any):
        super().__init__()
        self.name, self.text = name, text
        width = text.to_q.in_features
        self.added: Any = Attention(width, heads=text.heads, dim_head=width // text.heads)
        for layer in (self.added.to_q, self.added.to_k, self.added.to_out):
            zeroed(layer)

    def forward(self, tokens: Tensor, encoder_hidden_states: Context, **_: object) -> Tensor:
        features, added = encoder_hidden_states[self.name], self.added
        others = features.flatten(1, 2)
        query, key, value = (
            rearrange(x, "n t (h d) -> n h t d", h=added.heads)
            for x in (added.to_q(tokens), added.to_k(others), added.to_v(others))
        )
        positions = _positional_encoding(features.shape[1], features.shape[2], query.shape[-1]).to(
            query
        )
        attended = functional.scaled_dot_product_attention(
            query + positions, key + positions, value
        )
        new = added.to_out[0](rearrange(attended, "n h t d -> n t (h d)"))
        return self.text(tokens, encoder_hidden_states[PROMPT]) + new


def _positional_encoding(rows: int, columns: int, width: int) -> Tensor:
    """Sinusoids `[rows*columns,width]` an octave apart. Nearer cells have larger dot products."""
    cells = torch.cartesian_prod(torch.arange(rows), torch.arange(columns))
    angles = (cells[:, :, None] * torch.pi / 2.0 ** torch.arange(1, width // 4 + 1)).flatten(1)
    return torch.cat([angles.sin(), angles.cos()], 1) * (LOCALITY * width**0.5) ** 0.5
