"""New layers start at zero, so that a pretrained network is unchanged until it is trained."""

from typing import Any

from torch import nn


def zeroed(layer: Any) -> Any:
    for weight in layer.parameters():
        nn.init.zeros_(weight)
    return layer
