"""Files in ComfyUI's input folder. A workflow can name no others."""

import os
from collections.abc import Collection
from pathlib import Path

import folder_paths

from ..animateanything_core.errors import InputError


def list_input_files(suffixes: Collection[str]) -> list[str]:
    root = Path(folder_paths.get_input_directory())
    files = (path for path in root.rglob("*") if path.suffix.lower() in suffixes)
    return sorted(path.relative_to(root).as_posix() for path in files if path.is_file())


def input_file(name: str, folder: str | None = None) -> Path:
    """The file of that name in the input folder, or in another of ComfyUI's own."""
    # Normalised but not resolved: links that the user put in the folder are theirs to follow.
    root = Path(os.path.normpath(Path(folder or folder_paths.get_input_directory()).absolute()))
    path = Path(os.path.normpath(root / name.replace("\\", "/")))
    if not path.is_relative_to(root) or not path.is_file():
        raise InputError(
            f"'{name}' is not in ComfyUI's {root.name} folder. Upload it, or pick another."
        )
    return path
