"""LoRA files, matched to the transformer's layers and turned into changes of their weights."""

import json
import logging
import math
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..errors import InputError
from ..formats.weights import Reader, Shapes, Weights, read_json

# The names that diffusers (old and new), peft and kohya-style trainers write.
_TENSOR_NAME = re.compile(
    r"(?:base_model\.model\.|transformer\.|diffusion_model\.|lora_unet_+)*(?P<layer>.+?)\."
    r"(?:(?P<down>lora_A|lora[._]down)(?:\.\w+)?\.weight"
    r"|(?P<up>lora_B|lora[._]up)(?:\.\w+)?\.weight"
    r"|(?P<alpha>alpha))"
)
# DimensionX trained with alpha 1, and only its inference script says so. As in CogVideoXWrapper,
# the file's name is all there is to go by.
_DIMENSIONX = re.compile(r"dimension[-_ ]?x|orbit[-_ ](left|right|up|down)", re.IGNORECASE)

log = logging.getLogger("animateanything")


@dataclass(frozen=True)
class Lora:
    """A LoRA file that fits the transformer, and how strongly to merge it.

    Attributes:
        parts: for each weight that it changes, the names of its "down", "up" and "alpha" tensors.
        options: peft's settings, from the file's metadata or the adapter_config.json beside it.
    """

    weights: Weights
    strength: float
    parts: dict[str, dict[str, str]] = field(compare=False, repr=False)
    options: dict[str, Any] = field(compare=False, repr=False)

    @classmethod
    def open(cls, path: Path, strength: float, model: Shapes) -> "Lora":
        """Open a LoRA file. It is refused unless every tensor fits a layer of `model`."""
        weights = Weights.open(path)
        targets = {name.replace(".", "_"): name for name in model}
        parts: dict[str, dict[str, str]] = {}
        strays = []
        for name in weights.shapes:
            found = _TENSOR_NAME.fullmatch(name)
            target = found and targets.get(f"{found['layer']}_weight".replace(".", "_"))
            if found and target:
                parts.setdefault(target, {})[str(found.lastgroup)] = name
            else:
                strays.append(name)
        for target, names in parts.items():
            down, up = (weights.shapes.get(names.get(part, ""), (0, 0)) for part in ("down", "up"))
            if (up[0], *down[1:]) != model[target] or up[1] != down[0]:
                strays += names.values()
        if strays or not parts:
            raise InputError(
                f"{path.name} is not a plain LoRA for this CogVideoX: {len(strays)} of its "
                f"{len(weights.shapes)} tensors match no layer ({', '.join(strays[:1])}). "
                "Pick a LoRA that was trained on this model."
            )
        lora = cls(weights, strength, parts, _peft_options(weights))
        if not lora.has_alpha and _DIMENSIONX.search(f"{path.parent.name}/{path.name}"):
            log.info("%s is taken for a DimensionX LoRA, whose alpha is 1.", path.name)
            return replace(lora, options=lora.options | {"lora_alpha": 1})
        return lora

    @property
    def has_alpha(self) -> bool:
        """Whether its alpha is known. If not, it is taken to equal the rank."""
        return "lora_alpha" in self.options or any("alpha" in part for part in self.parts.values())

    def change(self, target: str, read: Reader, device: torch.device) -> Tensor:
        """What it adds to the weight `target`, as a float32 matrix: alpha / rank * up @ down."""
        names = self.parts[target]
        down, up = (read(names[part]).float().to(device).flatten(1) for part in ("down", "up"))
        rank = len(down)
        if "alpha" in names:
            alpha = float(read(names["alpha"]))
        else:
            patterns = self.options.get("alpha_pattern") or {}
            own = (value for end, value in patterns.items() if target.endswith(f"{end}.weight"))
            alpha = next(own, self.options.get("lora_alpha", rank))
        divisor = math.sqrt(rank) if self.options.get("use_rslora") else rank
        return (up @ down) * (self.strength * alpha / divisor)


def _peft_options(weights: Weights) -> dict[str, Any]:
    beside = weights.path.with_name("adapter_config.json")
    if weights.path.stem == "adapter_model" and beside.is_file():
        return read_json(beside)
    saved = json.loads(weights.metadata.get("lora_adapter_metadata", "{}"))
    return {name.removeprefix("transformer."): value for name, value in saved.items()}
