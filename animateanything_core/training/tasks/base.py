"""`Task`, the training loop's interface to a network, and `Run`, a task's data and folders."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.utils.data import Dataset, default_collate

from ...errors import InputError
from ..data.cache import Cache, Tensors
from ..data.clip import Source
from ..data.synthetic import SyntheticScenes
from ..data.videos import Videos
from ..recipe import Recipe

PIXELS_AT_ONCE = 600_000  # Small clips are encoded for the cache in batches of about this much.


@dataclass
class Run:
    """A recipe being trained, with its data and its folder.

    Attributes:
        folder: where the finished networks go; checkpoints and the cache are in its "work".
        videos: the folder to train on. Without one, scenes are generated.
        cogvideox, stable_diffusion: diffusers folders. Without them, the run trains its own.
    """

    recipe: Recipe
    folder: Path
    accelerator: Accelerator
    videos: Path | None = None
    cogvideox: Path | None = None
    stable_diffusion: Path | None = None
    _clips: dict[str, list[Path]] = field(default_factory=dict)

    @property
    def work(self) -> Path:
        return self.folder / "work"

    @property
    def cache(self) -> Cache:
        return Cache(self.work / "cache", self.accelerator)

    def source(self, stage_name: str) -> Source:
        stage = self.recipe.stages[stage_name]
        if self.videos:
            return Videos(self.videos, stage)
        if not stage.scenes:
            raise InputError("There is nothing to train on. Name a folder with --videos.")
        return SyntheticScenes(stage.scenes, stage.size, stage.frames)

    def clips(self, stage_name: str) -> list[Path]:
        if stage_name not in self._clips:
            self._clips[stage_name] = self.cache.clips(self.source(stage_name))
        return self._clips[stage_name]

    def clips_at_once(self, stage_name: str) -> int:
        stage = self.recipe.stages[stage_name]
        return max(1, PIXELS_AT_ONCE // (stage.frames * stage.size.pixels))

    def home(self, task: str) -> Path:
        """The diffusers folder of what a task trains, or of the pretrained model in its place."""
        cogvideox = self.cogvideox or self.folder / "cogvideox"
        image_vae = self.stable_diffusion and self.stable_diffusion / "vae"
        return {
            "image_vae": image_vae or self.work / "image_vae",
            "flow_vae": self.work / "flow_vae",
            "video_vae": cogvideox / "vae",
            "video_model": cogvideox,
        }[task]


@dataclass
class Examples(Dataset[Tensors]):
    """A dataset of cached files."""

    files: Sequence[Any]
    load: Callable[[Any], Tensors]

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> Tensors:
        return self.load(self.files[index])


class Task(nn.Module):
    """Networks with a loss. `forward` takes a batch of `examples` and returns that loss."""

    examples: Examples

    def trainable(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def first(self, count: int) -> Tensors:
        """The first examples as a batch on the networks' device."""
        batch = default_collate([self.examples[i] for i in range(min(count, len(self.examples)))])
        return {name: tensor.to(next(self.parameters()).device) for name, tensor in batch.items()}

    def validation_clips(self) -> Tensor:
        """`[R,F,H,W,3]` in 0..1: true clips, each above what the networks make of it."""
        raise NotImplementedError

    def export(self, steps: int) -> None:
        """Write the networks, trained for `steps`, where other phases and users look for them."""
        raise NotImplementedError


def paired(true: Tensor, made: Tensor) -> Tensor:
    """Two sets of clips `[B,...]`, interleaved."""
    return torch.stack([true.cpu().float(), made.cpu().float()], 1).flatten(0, 1)


def biased_timesteps(count: int, levels: int, bias: float, device: torch.device) -> Tensor:
    """Random timesteps `[count]`. A bias above 1 favours high noise, where motion is decided."""
    return levels - 1 - (torch.rand(count, device=device) ** bias * levels).long()


def channels_last(network: nn.Module) -> None:
    """Put weights in channels-last layout, which is a fifth faster on CPUs and recent GPUs."""
    layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
    for weight in network.parameters():
        if weight.ndim in layouts:
            weight.data = weight.data.contiguous(memory_format=layouts[weight.ndim])
