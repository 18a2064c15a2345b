"""The Flow VAE (section 3.2): an `AutoencoderKL` with two channels, applied to each frame."""

from typing import Any

from diffusers import AutoencoderKL
from torch import Tensor

GAIN = 4.0  # A move across a quarter of the picture is 1.


def make_flow_vae(config: dict[str, Any]) -> Any:
    """With the architecture of an image VAE's `config`."""
    return AutoencoderKL.from_config(config | {"in_channels": 2, "out_channels": 2})


def to_unit(vectors: Tensor) -> Tensor:
    """Flow `[...,2,H,W]` in pixels, as the VAE takes it."""
    return vectors / _pixels_per_unit(vectors)


def to_pixels(unit: Tensor) -> Tensor:
    return unit * _pixels_per_unit(unit)


def _pixels_per_unit(flow: Tensor) -> Tensor:
    return flow.new_tensor([flow.shape[-1], flow.shape[-2]])[:, None, None] / GAIN
