"""A clip's layers for a compositor: a folder of numbered RGBA PNG files for each."""

import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..threads import map_in_order
from .files import check_replaceable, frame_files, write_errors, writing_frames
from .png import is_our_png, signed_png

_SEQUENCE = re.compile(r"\d{2,}-(background|(layer|shadow|fringe)-\d+)")


def write_layers(
    names: Sequence[str], frames: Iterable[Sequence[np.ndarray]], folder: Path
) -> list[Path]:
    """Write each frame's images `[H,W,4]` as they come, and return the sequences' folders.

    The folders sort from the bottom layer up. They replace an earlier run's once all are complete.
    """
    check_layers_destination(folder)
    digits = max(2, len(str(len(names) - 1)))
    sequences = [folder / f"{rank:0{digits}d}-{name}" for rank, name in enumerate(names)]
    with ExitStack() as stack:
        files = [stack.enter_context(writing_frames(s, ".png", is_our_png)) for s in sequences]
        encoded = map_in_order(lambda images: [*map(signed_png, images)], frames)
        for index, pngs in enumerate(encoded):
            for file_of, png in zip(files, pngs, strict=True):
                file_of(index).write_bytes(png)
        check_layers_destination(folder)  # The user may have retouched a frame meanwhile.
    with write_errors(folder):
        for stale in set(_sequences(folder)) - set(sequences):
            for file in frame_files(stale, ".png"):
                file.unlink()
            with suppress(OSError):  # It stays if the user keeps anything else in it.
                stale.rmdir()
    return sequences


def check_layers_destination(folder: Path) -> None:
    """Refuse a folder in which `write_layers` would lose anything that it did not write."""
    if folder.is_file():
        raise InputError(f"{folder} is a file, and layers go into a folder. Name a folder.")
    check_replaceable(layer_files(folder), is_our_png)


def layer_files(folder: Path) -> list[Path]:
    """The files that `write_layers` would replace or remove."""
    return [file for sequence in _sequences(folder) for file in frame_files(sequence, ".png")]


def _sequences(folder: Path) -> list[Path]:
    with write_errors(folder):
        return [each for each in folder.glob("*") if _SEQUENCE.fullmatch(each.name)]
