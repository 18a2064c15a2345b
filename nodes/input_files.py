"""Files in ComfyUI's input folder. A workflow can name no others."""

import os
from collections.abc import Collection
from pathlib import Path

import folder_paths

from ..animateanything_core.errors import InputError

REMEDIES = {
    "temp": "ComfyUI empties that folder when it starts. Run the workflow again.",
    "output": "Run the workflow that saves it, or pick another.",
}


def list_input_files(suffixes: Collection[str], folder: str | None = None) -> list[str]:
    """The names of such files in the input folder, or in another of ComfyUI's own."""
    root, endings = Path(folder or folder_paths.get_input_directory()), tuple(suffixes)
    # Names are filtered as strings, because an output folder may hold 100,000 pictures.
    files = (
        Path(parent, name)
        for parent, _, names in os.walk(root)
        for name in names
        if name.lower().endswith(endings)
    )
    return sorted(path.relative_to(root).as_posix() for path in files if path.is_file())


def input_file(name: str, folder: str | None = None) -> Path:
    """The file of that name in the input folder, or in another of ComfyUI's own."""
    # Normalised but not resolved, so that symbolic links that the user put in the folder work.
    root = Path(os.path.normpath(Path(folder or folder_paths.get_input_directory()).absolute()))
    path = Path(os.path.normpath(root / name.replace("\\", "/")))
    if not path.is_relative_to(root) or not path.is_file():
        remedy = REMEDIES.get(root.name, "Upload it, or pick another.")
        raise InputError(f"'{name}' is not in ComfyUI's {root.name} folder. {remedy}")
    return path
