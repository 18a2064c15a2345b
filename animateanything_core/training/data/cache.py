"""Clips and latents on disk, each computed once and named by a hash of its inputs."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import torch
from accelerate import Accelerator
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor
from tqdm import tqdm

from ...errors import InputError
from ...formats.files import writing
from ...formats.pictures import to_bytes
from .clip import Clip, Source

Tensors = dict[str, Tensor]

log = logging.getLogger("animateanything")


def read(file: Path, names: Iterable[str] | None = None) -> Tensors:
    with safe_open(file, framework="pt") as opened:
        return {name: opened.get_tensor(name) for name in names or opened.keys()}


def label(file: Path, name: str) -> str:
    with safe_open(file, framework="pt") as opened:
        return opened.metadata()[name]


def write(file: Path, tensors: Tensors, labels: dict[str, str] | None = None) -> None:
    with writing(file) as draft:
        save_file({k: v.detach().cpu().contiguous() for k, v in tensors.items()}, draft, labels)


class Cache:
    """A folder of preprocessed clips. A run's processes share the work of filling it."""

    def __init__(self, folder: Path, accelerator: Accelerator):
        self._folder, self._accelerator = folder, accelerator

    def clips(self, source: Source) -> list[Path]:
        """A file for each usable clip, with the labels "kind" and "caption"."""
        files = [self._file("clips", source.identity(index)) for index in range(len(source))]
        for index in self._missing_for_rank(files, "Preparing clips"):
            try:
                clip = source[index]
            except InputError as error:
                log.warning("Skipped a clip. %s", error)
            else:
                write(files[index], _tensors(clip), {"kind": clip.kind, "caption": clip.caption})
        self._accelerator.wait_for_everyone()
        usable = [file for file in files if file.is_file()]
        if not usable:
            raise InputError(f"None of the {len(files)} clips can be used. See the reasons above.")
        return usable

    def derived(
        self,
        name: str,
        maker: str,
        clips: Sequence[Path],
        make: Callable[[list[Path]], list[Tensors]],
        at_once: int,
    ) -> list[Path]:
        """A file for each clip. `maker` is text that changes whenever `make`'s results would."""
        files = [self._file(name, maker + clip.stem) for clip in clips]
        pending: list[int] = []

        def flush() -> None:
            with torch.no_grad(), self._accelerator.autocast():
                results = make([clips[index] for index in pending])
            for index, tensors in zip(pending, results, strict=True):
                write(files[index], tensors)
            pending.clear()

        for index in self._missing_for_rank(files, f"Caching {name}"):
            pending.append(index)
            if len(pending) == at_once:
                flush()
        if pending:
            flush()
        self._accelerator.wait_for_everyone()
        return files

    def _file(self, name: str, identity: str) -> Path:
        digest = hashlib.sha256(identity.encode()).hexdigest()[:24]
        return self._folder / name / f"{digest}.safetensors"

    def _missing_for_rank(self, files: list[Path], title: str) -> Iterable[int]:
        rank, count = self._accelerator.process_index, self._accelerator.num_processes
        missing = [index for index in range(rank, len(files), count) if not files[index].is_file()]
        return tqdm(missing, title, disable=rank > 0 or not missing, mininterval=2)


def _tensors(clip: Clip) -> Tensors:
    tensors = {
        "frames": torch.from_numpy(to_bytes(clip.frames)),
        "vectors": clip.flow.vectors.half(),
        "subject": clip.flow.subject,
        "poses": clip.views.poses,
        "lenses": clip.views.intrinsics,  # The key that existing caches have.
    }
    return tensors if clip.object_flow is None else tensors | {"own": clip.object_flow.half()}
