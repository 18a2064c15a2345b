"""Safetensors files, whole or in shards, read one tensor at a time."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from torch import Tensor

from ..errors import InputError

Shapes = dict[str, tuple[int, ...]]
Reader = Callable[[str], Tensor]


@dataclass(frozen=True)
class Weights:
    """What a checkpoint's headers say. Two are equal while the files on disk are unchanged.

    Attributes:
        stamps: each file, with its length and the time it was last written.
        config: the `config.json` of a diffusers folder; empty for a single file.
    """

    path: Path
    stamps: tuple[tuple[Path, int, int], ...]
    shapes: Shapes = field(compare=False, repr=False)
    metadata: dict[str, str] = field(compare=False, repr=False)
    config: dict[str, Any] = field(compare=False, repr=False)

    @classmethod
    def open(cls, path: Path) -> "Weights":
        """A safetensors file, or one model's folder in the diffusers layout."""
        files = _files_in(path) if path.is_dir() else [path]
        shapes: Shapes = {}
        metadata: dict[str, str] = {}
        for file in files:
            with _open(file) as opened:
                names = opened.keys()
                shapes |= {name: tuple(opened.get_slice(name).get_shape()) for name in names}
                metadata |= opened.metadata() or {}
        stamps = tuple((file, file.stat().st_size, file.stat().st_mtime_ns) for file in files)
        config = read_json(path / "config.json") if path.is_dir() else {}
        return cls(path, stamps, shapes, metadata, config)

    @contextmanager
    def reader(self) -> Iterator[Reader]:
        """A function that reads a tensor by its name."""
        with ExitStack() as stack:
            files = [stack.enter_context(_open(file)) for file, _, _ in self.stamps]
            homes = {name: file for file in files for name in file.keys()}  # noqa: SIM118
            yield lambda name: homes[name].get_tensor(name)


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise InputError(
            f"{path.name} is missing from {path.parent}. Copy it there from the model's page."
        ) from None
    except ValueError:
        content = None
    if not isinstance(content, dict):
        raise InputError(f"{path} is cut off or damaged. Download it again.")
    return content


def _files_in(folder: Path) -> list[Path]:
    for index in sorted(folder.glob("*.safetensors.index.json")):
        if not (listed := read_json(index).get("weight_map")):
            raise InputError(f"{index} lists no tensors. Download it again.")
        names = sorted({Path(name).name for name in listed.values()})
        if missing := [name for name in names if not (folder / name).is_file()]:
            raise InputError(
                f"{folder} lacks {', '.join(missing)}. Finish the download, or copy them there."
            )
        return [folder / name for name in names]
    # Without an index, shards are known by their names. Other files are the model in another dtype.
    files = sorted(folder.glob("*-of-*.safetensors"))
    files = files or sorted(folder.glob("*.safetensors"), key=lambda file: len(file.name))[:1]
    if not files:
        raise InputError(
            f"{folder} holds no .safetensors file. Finish the download, or copy the weights there."
        )
    return files


def _open(file: Path) -> Any:
    if not file.is_file():
        raise InputError(f"{file} does not exist. Check the name, or copy the file there.")
    try:
        # Windows would count a memory-mapped file against the commit limit, at its full size.
        return safe_open(file, "pt", backend="pread")
    except SafetensorError:
        with file.open("rb") as stream:
            start = stream.read(9)
        if start.startswith(b"version h"):
            fault = "is a Git LFS pointer, not the weights. Run `git lfs pull` or download it"
        elif len(start) < 9 or start.endswith(b"{"):
            fault = f"is cut off or damaged ({file.stat().st_size:,} bytes). Download it again"
        else:
            fault = "is not a safetensors file, the only kind that is read. Get the .safetensors"
        raise InputError(f"{file} {fault}.") from None
