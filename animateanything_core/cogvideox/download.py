"""Resumable downloads from Hugging Face.

huggingface_hub's own downloader throws a partial file away when it is interrupted.
"""

import hashlib
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import quote

from ..errors import InputError
from ..formats.files import write_errors
from ..formats.weights import Weights, read_json
from .host import Host
from .network import TIMEOUT_SECONDS, NetworkError, get, interruptible, retrying

CHUNK = 2**20
SHA256_DIGITS = 64


@dataclass(frozen=True)
class Download:
    """Some top-level folders or files of a hub repository. Only weights and configs are taken."""

    repo: str
    parts: tuple[str, ...]

    def wants(self, name: str) -> bool:
        kinds = ("*.safetensors", "*.json", "*/spiece.model")
        path = Path(name)
        inside = path.parts[0] in self.parts and ".." not in path.parts
        return inside and any(fnmatch(name, kind) for kind in kinds)


@dataclass(frozen=True)
class _File:
    """A file on the hub, and where it goes."""

    url: str
    path: Path
    size: int
    etag: str  # For a large file, its SHA-256.

    @property
    def partial(self) -> Path:
        return self.path.with_name(f"{self.path.name}.partial")


def installed(source: Download, folders: Sequence[Path]) -> Path | None:
    """The first of `folders` that holds all of `source`."""
    return next((folder for folder in folders if not _missing_parts(source, folder)), None)


def ensure(source: Download, folders: Sequence[Path], host: Host) -> Path:
    """The first of `folders` that holds all of `source`, after a download if none does."""
    if whole := installed(source, folders):
        return whole
    folder = next((folder for folder in folders if folder.is_dir()), folders[0])
    with write_errors(folder):
        _download(replace(source, parts=_missing_parts(source, folder)), folder, host)
    return folder


def _download(source: Download, folder: Path, host: Host) -> None:
    """Fetch what `folder` lacks, or has cut off. A file gets its name only once it is whole."""
    files = [file for file in _list_files(source, folder, host) if not _is_intact(file)]
    folder.mkdir(parents=True, exist_ok=True)
    total, done = sum(file.size for file in files), sum(_length(file.partial) for file in files)
    needed, free = total - done, shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(
            f"{source.repo} needs {needed / 1e9:.1f} GB in {folder}, and {free / 1e9:.1f} GB are "
            "free. Make room and queue again."
        )

    def advance(count: int) -> None:
        nonlocal done
        before, done = done, done + count
        if done // CHUNK != before // CHUNK:
            host.progress(f"Downloading {source.repo}", done // CHUNK, max(1, total // CHUNK))

    for file in files:  # Any remaining .partial file marks the folder as incomplete.
        file.path.parent.mkdir(parents=True, exist_ok=True)
        file.partial.touch()
    for file in files:
        try:
            _fetch(file, advance, host)
        except NetworkError as error:
            raise InputError(
                f"The download of {file.path.name} stopped ({error}). Queue again to go on from "
                "where it was."
            ) from error
        _verify(file, host)
        file.partial.replace(file.path)


def _missing_parts(source: Download, folder: Path) -> tuple[str, ...]:
    return tuple(part for part in source.parts if not _is_complete(folder / part))


def _is_complete(part: Path) -> bool:
    if not all(partial.with_suffix("").exists() for partial in part.glob("*.partial")):
        return False
    if part.name == "scheduler":
        return _opens(read_json, part / "scheduler_config.json")
    if part.name == "tokenizer":
        return any(_length(part / name) for name in ("spiece.model", "tokenizer.json"))
    return _opens(Weights.open, part)


def _is_intact(file: _File) -> bool:
    """Whether to keep a file. One that opens is kept at any size, as it may be the user's."""
    read = read_json if file.path.suffix == ".json" else Weights.open
    return _length(file.path) == file.size or _opens(read, file.path)


def _opens(read: Callable[[Path], object], path: Path) -> bool:
    try:
        read(path)
    except InputError:
        return False
    return True


def _list_files(source: Download, folder: Path, host: Host) -> list[_File]:
    from huggingface_hub import HfApi, get_hf_file_metadata

    def listing() -> Iterator[_File]:
        hub = HfApi()
        info = hub.model_info(source.repo, timeout=TIMEOUT_SECONDS)
        for name in filter(source.wants, (entry.rfilename for entry in info.siblings or ())):
            url = f"{hub.endpoint}/{source.repo}/resolve/{info.sha}/{quote(name)}"
            # Asked of each file, because a mirror's listing may leave out sizes.
            facts = get_hf_file_metadata(url)
            yield _File(url, folder / name, facts.size or 0, facts.etag or "")

    try:
        files = retrying(lambda: list(interruptible(listing(), host)), host)
    except NetworkError as error:
        raise _unavailable(source, folder, f"cannot be reached ({error})") from error
    offered = {file.path.relative_to(folder).parts[0] for file in files}
    if offered != set(source.parts) or not all(file.size for file in files):
        raise _unavailable(source, folder, "does not offer all of its files")
    return files


def _unavailable(source: Download, folder: Path, why: str) -> InputError:
    return InputError(
        f"{source.repo} {why}. Check the connection, or put its {', '.join(source.parts)} in "
        f"{folder} yourself."
    )


def _fetch(file: _File, advance: Callable[[int], None], host: Host) -> None:
    """Complete the partial file."""

    def attempt() -> None:
        with file.partial.open("r+b") as stream:
            stream.seek(have := _length(file.partial))
            for offset, chunk in interruptible(get(file.url, have), host):
                stream.seek(offset)  # A server that ignores the range starts again at 0.
                end = offset + stream.write(chunk)
                advance(max(0, end - have))
                have = max(have, end)
        if have < file.size:
            raise NetworkError("the connection closed early")

    if _length(file.partial) < file.size:
        retrying(attempt, host, progress=lambda: _length(file.partial))


def _verify(file: _File, host: Host) -> None:
    altered = len(file.etag) == SHA256_DIGITS and file.etag != _digest(file.partial, host)
    if altered or _length(file.partial) > file.size:
        file.partial.unlink()
        raise InputError(f"{file.path.name} arrived damaged. Queue again to fetch it afresh.")


def _length(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


def _digest(path: Path, host: Host) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        while chunk := stream.read(CHUNK):
            host.stop_if_cancelled()
            digest.update(chunk)
    return digest.hexdigest()
