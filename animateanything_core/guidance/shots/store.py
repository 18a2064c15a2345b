"""Finished parts on disk, named by a hash of their inputs."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from ...formats.files import writing
from ...formats.sound import Sound
from ...motion.flow import Flow
from ...motion.projection import Projection
from ...motion.warp import Warp

SAME_PATH = 5e-4  # In long sides. Moving a late point of a spline moves its start by far less.
PROBES = 4000  # Points of each layer whose paths are compared.
# Disk space for other shots' parts, so that going back to an earlier seed reuses them.
SPARE_BYTES = 2 * 10**9


def digest(values: object, times: Sequence[float] = ()) -> str:
    """A hash of plain data, tensors and dataclasses. Functions of time count by their values at
    `times`. Warps and cameras are left out: `paths_of` has those."""
    result = hashlib.sha256()

    def add(value: Any) -> None:
        if isinstance(value, Warp | Projection):
            return
        if isinstance(value, Tensor):
            result.update(repr(value.shape).encode())
            result.update(value.cpu().contiguous().numpy().tobytes())
        elif is_dataclass(value):
            add([getattr(value, field.name) for field in fields(value)])
        elif isinstance(value, list | tuple):
            add(len(value))
            for each in value:
                add(each)
        elif callable(value):
            add([value(time) for time in times])
        else:
            result.update(f"{value!r},".encode())

    add(values)
    return result.hexdigest()[:32]


def paths_of(flow: Flow) -> Tensor:
    """`[F,2,N]`, in long sides: where some points of every layer are in each frame."""
    layers = flow.scene.background, *flow.scene.layers
    tracks = [layer.track(layer.lift(layer.region.points(PROBES))) for layer in layers]
    paths = [torch.cat([track(time)[:2] for track in tracks], 1) for time in flow.times]
    return torch.stack(paths) / max(flow.size)


@dataclass(frozen=True)
class PartFile:
    """A part's frames in 8 bits, the motion that they followed, their rate, and any sound."""

    path: Path

    def write(self, frames: Tensor, paths: Tensor, fps: float, sound: Sound | None) -> None:
        """`frames` is `[F,H,W,3]` uint8."""
        tensors = {"frames": frames, "paths": paths}
        if sound:
            tensors |= {"waveform": sound.waveform.contiguous(), "rate": torch.tensor(sound.rate)}
        with writing(self.path) as draft:
            save_file(tensors, draft, {"fps": str(fps)})

    def follows(self, paths: Tensor) -> bool:
        """Whether the file is there, and was made for this motion."""
        try:
            with safe_open(self.path, "pt") as file:
                own = file.get_tensor("paths")
        except (OSError, SafetensorError):
            return False
        return own.shape == paths.shape and own.allclose(paths, SAME_PATH, SAME_PATH, True)

    def frames(self, start: int, count: int) -> Iterator[Tensor]:
        """`[H,W,3]` in 0..1."""
        with safe_open(self.path, "pt") as file:
            for index in range(start, start + count):
                yield file.get_slice("frames")[index] / 255

    def fps(self) -> float:
        with safe_open(self.path, "pt") as file:
            return float(file.metadata()["fps"])

    def sound(self) -> Sound | None:
        with safe_open(self.path, "pt") as file:
            if "waveform" not in file.keys():  # noqa: SIM118
                return None
            return Sound(file.get_tensor("waveform").clone(), int(file.get_tensor("rate")))


def prune(folder: Path, in_use: Sequence[PartFile]) -> None:
    """Delete the oldest of the other parts in `folder`, down to `SPARE_BYTES`."""
    others = set(folder.glob("*.safetensors")) - {part.path for part in in_use}
    total = 0
    for path in sorted(others, key=lambda path: path.stat().st_mtime, reverse=True):
        if (total := total + path.stat().st_size) > SPARE_BYTES:
            path.unlink()
