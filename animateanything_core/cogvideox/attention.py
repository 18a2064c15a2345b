"""CogVideoX's attention: in bounded memory on every device, and with the fastest kernels."""

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from .kernels import FastKernel, is_nvidia_at_least

# Without a fused kernel, as on a Mac, torch builds the whole score matrix: 15 billion values for
# CogVideoX-5b-I2V. It is then built this many values at a time.
MAX_SCORES = 2**27
AMPERE, HOPPER = (8, 0), (9, 0)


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
        text = encoder_hidden_states.shape[1]
        tokens = torch.cat([encoder_hidden_states, hidden_states], dim=1)

        def heads(project: Any) -> Tensor:
            return project(tokens).unflatten(2, (attn.heads, -1))

        query, key = (
            norm_rope(heads(project), *norm.cast_like(tokens), norm.eps, *image_rotary_emb)
            for project, norm in ((attn.to_q, attn.norm_q), (attn.to_k, attn.norm_k))
        )
        # The transpose is only a view. Keeping tokens first in memory saves four copies.
        attended = attend(*(x.transpose(1, 2) for x in (query, key, heads(attn.to_v))))
        attended = attn.to_out[0](attended.transpose(1, 2).flatten(2))
        return attended[:, text:], attended[:, :text]


def _norm_rope(
    x: Tensor, weight: Tensor, bias: Tensor, eps: float, cosines: Tensor, sines: Tensor
) -> Tensor:
    """Queries or keys `[B,N,heads,D]`, after QK-norm and then RoPE in fp32.

    The tables `[n,D]` are for the last n tokens. The text tokens before those get no RoPE.
    """
    text = (0, 0, x.shape[1] - len(cosines), 0)
    sines = torch.stack([-sines[:, ::2], sines[:, 1::2]], dim=2).flatten(1)
    cosines, sines = functional.pad(cosines, text, value=1.0), functional.pad(sines, text)
    x = functional.layer_norm(x, weight.shape, weight, bias, eps)
    swapped = x.unflatten(3, (-1, 2)).flip(4).flatten(3)
    return (x * cosines[:, None]).addcmul_(swapped, sines[:, None]).to(x.dtype)


@cache
def _compiled_norm_rope() -> Callable[..., Tensor]:
    # With more threads, Inductor would leave a pool of processes behind.
    return torch.compile(_norm_rope, dynamic=False, options={"compile_threads": 1})


def attend_in_slices(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Attention on `[B,heads,N,D]`, one head and a few rows of queries at a time."""
    attended = []
    rows = max(1, MAX_SCORES // (len(key) * key.shape[2]))
    for head in range(query.shape[1]):
        # In fp32, because half-precision attention gives black pictures on recent macOS.
        q, k, v = (x[:, head : head + 1].float().contiguous() for x in (query, key, value))
        parts = [functional.scaled_dot_product_attention(part, k, v) for part in q.split(rows, 2)]
        attended.append(torch.cat(parts, dim=2).to(query.dtype))
    return torch.cat(attended, dim=1)


def _attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    kernel = functional.scaled_dot_product_attention if _is_fused(query) else attend_in_slices
    return kernel(query, key, value)


def _attend_by_cudnn(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    # The backend switches are global, so the other backends stay enabled for other threads.
    rest = SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH
    with sdpa_kernel([SDPBackend.CUDNN_ATTENTION, *rest], set_priority=True):
        return functional.scaled_dot_product_attention(query, key, value)


def _attend_by_sage(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    from sageattention import sageattn

    return sageattn(query, key, value, tensor_layout="HND")


def _is_fused(query: Tensor) -> bool:
    if not query.is_cuda:
        return query.is_cpu
    cuda = torch.backends.cuda
    call = cuda.SDPAParams(query, query, query, None, 0.0, False, False)
    return cuda.can_use_flash_attention(call) or cuda.can_use_efficient_attention(call)


def _on_tensor_cores(x: Tensor) -> bool:
    return x.dtype != torch.float32 and is_nvidia_at_least(x, AMPERE)


def _cudnn_is_quickest(query: Tensor) -> bool:
    """Whether cuDNN's attention is likely to be the fastest.

    PyTorch's FlashAttention is not tuned for Hopper and later, and Windows builds lack it.
    """
    if not _on_tensor_cores(query) or torch.__version__ < "2.7":
        return False
    return (
        is_nvidia_at_least(query, HOPPER) or not torch.backends.cuda.is_flash_attention_available()
    )


@cache
def _installed(package: str) -> bool:
    return find_spec(package) is not None


norm_rope = FastKernel(
    "torch.compile",
    _norm_rope,
    lambda *given: _compiled_norm_rope()(*given),
    lambda x: _on_tensor_cores(x) and _installed("triton"),
)
attend_exactly = FastKernel("cuDNN attention", _attend, _attend_by_cudnn, _cudnn_is_quickest)
attend = FastKernel(
    "SageAttention",
    attend_exactly,
    _attend_by_sage,
    lambda query: _on_tensor_cores(query) and _installed("sageattention"),
    lossy=True,
)
