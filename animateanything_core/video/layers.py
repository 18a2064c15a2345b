"""Layers whose weights may rest on another device, and in another dtype, than their input.

This one mechanism gives streaming from RAM, fp8 storage and fp32 arithmetic on 16-bit weights.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


def _beside(weight: Tensor, x: Tensor) -> Tensor:
    # Moved first and widened afterwards, so that fewer bytes cross the bus.
    return weight.to(x.device, non_blocking=x.is_cuda).to(x.dtype)


class StreamedLinear(nn.Linear):
    weight_scale = 1.0

    def forward(self, input: Tensor) -> Tensor:
        weight = _beside(self.weight, input)
        if self.weight_scale != 1:
            weight = weight * self.weight_scale
        return functional.linear(input, weight, _beside(self.bias, input))

    def store_in_fp8(self, weight: Tensor) -> None:
        """Scaled to fill fp8's range: most weights would otherwise fall among its subnormals."""
        self.weight_scale = float(weight.abs().max()) / torch.finfo(torch.float8_e4m3fn).max or 1.0
        stored = (weight / self.weight_scale).to(torch.float8_e4m3fn).cpu()
        self.weight = nn.Parameter(stored, requires_grad=False)


class StreamedConv2d(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        bias = None if self.bias is None else _beside(self.bias, input)
        return self._conv_forward(input, _beside(self.weight, input), bias)


class StreamedLayerNorm(nn.LayerNorm):
    def forward(self, input: Tensor) -> Tensor:
        weight, bias = _beside(self.weight, input), _beside(self.bias, input)
        return functional.layer_norm(input, self.normalized_shape, weight, bias, self.eps)


_STREAMED: dict[type, type] = {
    nn.Linear: StreamedLinear,
    nn.Conv2d: StreamedConv2d,
    nn.LayerNorm: StreamedLayerNorm,
}


def make_streamed(model: nn.Module) -> None:
    for module in model.modules():
        module.__class__ = _STREAMED.get(type(module), type(module))


def streamed_layers(model: nn.Module) -> list[nn.Module]:
    return [module for module in model.modules() if type(module) in _STREAMED.values()]
