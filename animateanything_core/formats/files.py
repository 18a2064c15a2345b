"""Opening users' files, and writing ours so that an interruption loses nothing."""

import json
import re
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import InputError
from ..limits import MAX_FRAMES

SOFTWARE = "AnimateAnything"  # What our own files are signed with.
MAX_TEXT_BYTES = 500_000_000  # COLMAP lists every feature of every picture.

IsOurs = Callable[[Path], bool]  # Whether a file is this pack's own output, which it may replace.


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Prefix any `InputError` with the file's name, and turn an `OSError` into one."""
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
    """A folder's files of some kinds, in order, skipping dot files such as macOS's `._` files."""
    files = (file for file in folder.iterdir() if file.suffix.lower() in suffixes)
    shown = (file for file in files if not file.name.startswith("."))
    return sorted(shown, key=lambda file: natural_order(file.name))


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Yields an unused name beside `path`, whose file replaces `path` once the block succeeds.

    It gets the user's usual permissions.
    """
    draft = path.parent / f".{uuid.uuid4().hex}.part"
    with write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            # Touching the file first gives an OSError, where a library would raise its own kind.
            draft.touch()
            usual = draft.stat().st_mode
            yield draft
            # safetensors replaces the draft with a file that only its owner can read.
            with suppress(OSError):  # Some file systems have no modes.
                draft.chmod(usual)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def check_replaceable(files: Iterable[Path], is_ours: IsOurs) -> None:
    """Refuse to write over any file with content that this pack did not write."""
    for file in filter(Path.exists, files):
        with write_errors(file):
            if not file.is_file() or (file.stat().st_size and not is_ours(file)):
                raise InputError(
                    f"{file} would be lost: this pack did not write it, or it has been changed "
                    "since. Write elsewhere, or move it away first."
                )


def frame_files(folder: Path, suffix: str) -> list[Path]:
    """The files in `folder` that a sequence written there would replace or run into."""
    with write_errors(folder):
        return sorted(f for f in folder.glob("[0-9]" * 5 + suffix) if int(f.stem) < MAX_FRAMES)


@contextmanager
def writing_frames(
    folder: Path, suffix: str, is_ours: IsOurs = lambda _: False
) -> Iterator[Callable[[int], Path]]:
    """Yield a map from frame index to draft path. On success, drafts replace the old frames."""
    with write_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".part", dir=folder) as drafts:
            yield lambda index: Path(drafts, f"{index:05d}{suffix}")
            earlier = frame_files(folder, suffix)
            check_replaceable(earlier, is_ours)
            written = {draft.replace(folder / draft.name) for draft in list(Path(drafts).iterdir())}
        for stale in set(earlier) - written:
            stale.unlink()


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{path} cannot be written ({error.strerror or error}). Choose another place."
        ) from error
