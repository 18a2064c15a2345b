"""Layers whose weights may be kept on another device, and in another dtype, than their input.

This one mechanism gives streaming from RAM, fp8 storage and fp32 arithmetic on 16-bit weights.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .kernels import FastKernel, is_nvidia_at_least

FP8 = torch.float8_e4m3fn
FP8_MAX = torch.finfo(FP8).max
ADA = (8, 9)


def _on_device_of(weight: Tensor, x: Tensor) -> Tensor:
    return weight.to(x.device, non_blocking=x.is_cuda)


def _cast_like(weight: Tensor, x: Tensor) -> Tensor:
    # Moved first and upcast afterwards, so that fewer bytes cross the bus.
    return _on_device_of(weight, x).to(x.dtype)


def _multiply_dequantised(x: Tensor, weight: Tensor, scale: float, bias: Tensor) -> Tensor:
    return functional.linear(x, weight.to(x.dtype).mul_(scale), bias)


def _multiply_in_fp8(x: Tensor, weight: Tensor, scale: float, bias: Tensor) -> Tensor:
    step = torch.linalg.vector_norm(x, torch.inf).clamp(min=1e-6) / FP8_MAX
    rows = (x / step).to(FP8).flatten(0, -2)
    scales = step.float(), step.new_full((), scale, dtype=torch.float32)
    product = torch._scaled_mm(rows, weight.T, *scales, bias=bias, out_dtype=x.dtype)
    return product.unflatten(0, x.shape[:-1])


multiply_by_fp8 = FastKernel(
    "fp8 arithmetic",
    _multiply_dequantised,
    _multiply_in_fp8,
    lambda x: x.dtype == torch.bfloat16 and is_nvidia_at_least(x, ADA),
    lossy=True,
)


class StreamedLinear(nn.Linear):
    """A linear layer that casts its weights, possibly fp8, to its input's device and dtype."""

    weight_scale: float

    def forward(self, input: Tensor) -> Tensor:
        bias = _cast_like(self.bias, input)
        if self.weight.dtype == FP8:
            return multiply_by_fp8(
                input, _on_device_of(self.weight, input), self.weight_scale, bias
            )
        return functional.linear(input, _cast_like(self.weight, input), bias)

    def store_in_fp8(self, weight: Tensor) -> None:
        """Store a weight in fp8, scaled to its range, or most values would be subnormal."""
        self.weight_scale = float(weight.abs().max()) / FP8_MAX or 1.0
        stored = (weight / self.weight_scale).to(FP8).cpu()
        self.weight = nn.Parameter(stored, requires_grad=False)


class StreamedConv2d(nn.Conv2d):
    """As `StreamedLinear`, without fp8."""

    def forward(self, input: Tensor) -> Tensor:
        bias = None if self.bias is None else _cast_like(self.bias, input)
        return self._conv_forward(input, _cast_like(self.weight, input), bias)


class StreamedLayerNorm(nn.LayerNorm):
    """As `StreamedLinear`, without fp8."""

    def forward(self, input: Tensor) -> Tensor:
        return functional.layer_norm(input, self.normalized_shape, *self.cast_like(input), self.eps)

    def cast_like(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The weight and the bias, on the device of `x` and in its dtype."""
        return _cast_like(self.weight, x), _cast_like(self.bias, x)


class FoldedNorm(nn.Module):
    """diffusers' `CogVideoXLayerNormZero` for a batch of one, with one pass over the tokens.

    The timestep's adaLN scale and shift are folded into the norm's own weight and bias.
    """

    def __init__(self, original: Any):
        super().__init__()
        self.linear, self.norm = original.linear, original.norm

    def forward(self, video: Tensor, text: Tensor, temb: Tensor) -> tuple[Tensor, ...]:
        weight, bias = self.norm.cast_like(video)
        shifts, scales, gates = self.linear(functional.silu(temb)).view(2, 3, len(bias)).unbind(1)
        weights, biases = weight.addcmul(weight, scales), bias.addcmul(bias, scales) + shifts
        normed = (
            functional.layer_norm(x, bias.shape, weights[i], biases[i], self.norm.eps)
            for i, x in enumerate((video, text))
        )
        return *normed, *gates


_STREAMED: dict[type, type] = {
    nn.Linear: StreamedLinear,
    nn.Conv2d: StreamedConv2d,
    nn.LayerNorm: StreamedLayerNorm,
}


def make_streamed(transformer: Any) -> None:
    for module in transformer.modules():
        module.__class__ = _STREAMED.get(type(module), type(module))
    for block in transformer.transformer_blocks:
        block.norm1, block.norm2 = FoldedNorm(block.norm1), FoldedNorm(block.norm2)


def streamed_layers(model: nn.Module) -> list[nn.Module]:
    return [module for module in model.modules() if type(module) in _STREAMED.values()]
