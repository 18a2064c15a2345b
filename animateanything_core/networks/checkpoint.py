"""Safetensors files that describe their own architecture and what they were trained on."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors.torch import save_file
from torch import nn

from ..errors import InputError
from ..formats.files import writing
from ..formats.weights import Weights

HEADER, VERSION = "animateanything", 1
FLOW_MODEL, ADAPTER = "flow_model", "adapter"

Network = TypeVar("Network", bound=nn.Module)


@dataclass(frozen=True)
class Checkpoint:
    """A trained network's file, opened by its header. Two are equal while the file is unchanged.

    Attributes:
        config: the network's constructor arguments.
        base: the `fingerprint` of the model that it was trained with or started from.
    """

    weights: Weights
    config: dict[str, Any] = field(compare=False)
    base: str = field(compare=False)

    @classmethod
    def open(cls, path: Path, kind: str) -> "Checkpoint":
        weights = Weights.open(path)
        try:
            header = json.loads(weights.metadata[HEADER])
            version, found, steps = header["version"], header["kind"], header["steps"]
            checkpoint = cls(weights, dict(header["config"]), header["base"])
        except (KeyError, TypeError, ValueError):
            raise InputError(
                f"{path} was not made by `animateanything train`. Pick a run's {kind}.safetensors."
            ) from None
        if version != VERSION:
            raise InputError(f"{path} is from a newer AnimateAnything. Update this pack.")
        if found != kind:
            raise InputError(f"{path} holds a run's {found}. Pick its {kind}.safetensors here.")
        if not steps:
            raise InputError(
                f"{path} was never trained, so it would ignore every control. Train it, or leave "
                "it out."
            )
        return checkpoint

    def load(self, build: Callable[..., Network]) -> Network:
        """The network in float32 on the CPU.

        It is built on the meta device, so a header cannot allocate more than the tensors take.
        """
        try:
            with torch.device("meta"):
                network = build(**self.config)
            with self.weights.reader() as read:
                state = {name: read(name).float() for name in self.weights.shapes}
            network.load_state_dict(state, assign=True)
        except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(
                f"{self.weights.path} does not hold the network that it describes. Copy it again."
            ) from error
        return network.eval().requires_grad_(False)


def arguments(scope: dict[str, Any]) -> dict[str, Any]:
    """A constructor's arguments, from its `locals()` on entry."""
    return {name: value for name, value in scope.items() if name not in ("self", "__class__")}


def save_checkpoint(network: Any, path: Path, kind: str, base: str, steps: int) -> None:
    """`network.config` must be its constructor arguments. Weights are stored in float16."""
    header = {"version": VERSION, "kind": kind, "config": network.config, "base": base}
    state = {name: value.cpu().half().contiguous() for name, value in network.state_dict().items()}
    with writing(path) as draft:
        save_file(state, draft, {HEADER: json.dumps(header | {"steps": steps})})


def fingerprint(weights: Weights) -> str:
    """A hash of a sample of a model's tensors, the same in bfloat16 and in float32."""
    names = sorted(weights.shapes)
    digest = hashlib.sha256()
    with weights.reader() as read:
        for name in names[:: max(1, len(names) // 16)]:
            digest.update(read(name).flatten()[:4096].bfloat16().float().numpy().tobytes())
    return digest.hexdigest()[:16]
