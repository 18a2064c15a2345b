"""A starting point for a VAE that has no pretrained weights."""

import re
from typing import Any

import torch
from torch import nn

from ..networks.zero import zeroed

INSIDE_BRANCH = re.compile(r"\.conv(1|2|_y|_b)\b")
FIRST_LOG_VARIANCE = -10.0
RANDOM_INIT_SCALE = 0.3  # A fraction of the default initialisation is kept, to break symmetry.
# Residual branches start from normalised values, and their first steps would drown a weak signal.
GAINS = {"encoder.conv_in": 16.0, "decoder.conv_in": 6.0, "decoder.conv_out": 0.2}


@torch.no_grad()
def init_as_blur(vae: Any) -> Any:
    """Makes a new VAE a noiseless blur with mixed channels, which learns several times faster."""
    for name, layer in vae.named_modules():
        if name.endswith(".conv_y"):
            zeroed(layer).conv.bias.fill_(1)  # CogVideoX's decoder multiplies by this.
        elif name.endswith((".conv2", ".conv_b", ".to_out")):
            zeroed(layer)
        elif isinstance(layer, nn.Conv2d | nn.Conv3d) and not INSIDE_BRANCH.search(name):
            _init_near_identity(layer, smooth="samplers" in name)
    *_, bias = (vae.quant_conv or vae.encoder.conv_out).parameters()
    bias[len(bias) // 2 :] = FIRST_LOG_VARIANCE
    for name, gain in GAINS.items():
        next(vae.get_submodule(name).parameters()).mul_(gain)
    return vae


def _init_near_identity(conv: Any, smooth: bool) -> None:
    """Initialise to an orthogonal channel mix, with no shift in space or time."""
    mixing = nn.init.orthogonal_(torch.empty(conv.weight.shape[:2]))
    taps = torch.tensor([0.25, 0.5, 0.25] if smooth else [0.0, 1.0, 0.0])
    kernel = taps.outer(taps) if conv.weight.shape[-1] == len(taps) else torch.ones(1, 1)
    conv.weight.mul_(RANDOM_INIT_SCALE)
    present = conv.weight[:, :, -1] if conv.weight.ndim == 5 else conv.weight
    present += mixing[:, :, None, None] * kernel
    conv.bias.zero_()
