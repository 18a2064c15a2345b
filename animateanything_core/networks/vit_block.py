"""The ViT block (eq. 6): video tokens query the flow, then each other."""

from diffusers.models.attention import FeedForward
from diffusers.models.embeddings import apply_rotary_emb, get_3d_rotary_pos_embed
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from .zero import zeroed

Rotary = tuple[Tensor, Tensor]


class VitBlock(nn.Module):
    """Cross-attention to the flow, self-attention and an MLP, with a zero-initialised output.

    Args:
        outer, width: the channels of the video model's tokens, and of the block's own.
        aligned: also add each flow token to the video token at its place and time.
    """

    def __init__(self, outer: int, width: int, heads: int, aligned: bool):
        super().__init__()
        self._head_width, self._aligned = width // heads, aligned
        self.proj_in = nn.Linear(outer, width)
        self.norm_flow, self.norm_cross, self.norm_own, self.norm_mlp = (
            nn.LayerNorm(width) for _ in range(4)
        )
        self.cross, self.own = _RotaryAttention(width, heads), _RotaryAttention(width, heads)
        self.mlp = FeedForward(width, activation_fn="gelu-approximate")
        self.proj_out = zeroed(nn.Linear(width, outer))

    def forward(self, video: Tensor, flow: Tensor) -> Tensor:
        """What to add to `video` `[B,T*h*w,outer]`, given `flow` `[B,T,h,w,width]`."""
        length, *grid = flow.shape[1:4]
        cos, sin = get_3d_rotary_pos_embed(
            self._head_width, None, grid, length, grid_type="slice", max_size=grid
        )
        rotary = cos.to(video.device), sin.to(video.device)
        flow = flow.flatten(1, 3)
        tokens = self.proj_in(video) + flow if self._aligned else self.proj_in(video)
        tokens = tokens + self.cross(self.norm_cross(tokens), self.norm_flow(flow), rotary)
        normed = self.norm_own(tokens)
        tokens = tokens + self.own(normed, normed, rotary)
        return self.proj_out(tokens + self.mlp(self.norm_mlp(tokens)))


class _RotaryAttention(nn.Module):
    """Attention with 3D RoPE, without which eq. 6 could not tell where or when a motion is."""

    def __init__(self, width: int, heads: int):
        super().__init__()
        self._heads = heads
        self.to_q, self.to_k, self.to_v, self.to_out = (nn.Linear(width, width) for _ in range(4))

    def forward(self, tokens: Tensor, others: Tensor, rotary: Rotary) -> Tensor:
        query, key, value = (
            rearrange(x, "b n (h d) -> b h n d", h=self._heads)
            for x in (self.to_q(tokens), self.to_k(others), self.to_v(others))
        )
        query, key = apply_rotary_emb(query, rotary), apply_rotary_emb(key, rotary)
        attended = functional.scaled_dot_product_attention(query, key, value)
        return self.to_out(rearrange(attended, "b h n d -> b n (h d)"))
