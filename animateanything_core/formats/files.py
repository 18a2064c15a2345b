"""Opening users' files, and writing ours so that an interruption loses nothing."""

import json
import re
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from ..errors import InputError

MAX_TEXT_BYTES = 500_000_000  # COLMAP lists every feature of every picture.


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Puts the file's name in front of whatever is found wrong with it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error
    except OSError as error:
        raise InputError(
            f"{path} cannot be read ({error.strerror or error}). Check the name and the file."
        ) from error


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"It is over {MAX_TEXT_BYTES // 10**6} MB. Give a shorter file.")
    data = path.read_bytes()
    return data.decode(json.detect_encoding(data), errors="replace")


def natural_order(name: str) -> list[str]:
    """A sort key that puts frame2 before frame10."""
    return [part.zfill(30) if part.isdigit() else part for part in re.split(r"(\d+)", name.lower())]


def numbered_files(folder: Path, suffixes: frozenset[str]) -> list[Path]:
    """A folder's files of some kinds, in order, without the hidden twins that macOS leaves."""
    files = (file for file in folder.iterdir() if file.suffix.lower() in suffixes)
    shown = (file for file in files if not file.name.startswith("."))
    return sorted(shown, key=lambda file: natural_order(file.name))


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Yields an unused name beside `path`, whose file replaces `path` once the block succeeds."""
    draft = path.parent / f".{uuid.uuid4().hex}.part"
    with write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.touch()  # Libraries word a refusal in their own ways; this makes it an OSError.
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def writing_frames(folder: Path, suffix: str) -> Iterator[Callable[[int], Path]]:
    """Yields each index's file. They replace the folder's 00000 onward once the block succeeds."""
    with write_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".part", dir=folder) as drafts:
            yield lambda index: Path(drafts, f"{index:05d}{suffix}")
            written = [draft.replace(folder / draft.name) for draft in list(Path(drafts).iterdir())]
        # An earlier, longer run goes on from here without a gap; other numbers are not its frames.
        for index in count(len(written)):
            if not (stale := folder / f"{index:05d}{suffix}").is_file():
                break
            stale.unlink()


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{path} cannot be written ({error.strerror or error}). Choose another place."
        ) from error
