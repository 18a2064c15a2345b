"""Pictures that only a run can make, saved so that the editor can show them afterwards."""

import hashlib
from pathlib import Path

import folder_paths
from PIL import Image
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from ..animateanything_core.formats.files import writing
from ..animateanything_core.formats.pictures import to_bytes
from ..animateanything_core.motion.size import Size, resize_picture

LONG_SIDE = 2048
UI_KEY = "aa_editor_images"

_FILES = WeakIdKeyDictionary()


def editor_images(**inputs: Tensor | None) -> dict[str, list[dict[str, str]]]:
    """A node's `ui` output: a file for each of its IMAGE or MASK inputs that is wired."""
    files = {name: file_of(batch) for name, batch in inputs.items() if batch is not None}
    return {UI_KEY: [files]}


def file_of(batch: Tensor) -> str:
    """The name, as Load Image takes it, of a file that holds a batch's first picture or mask."""
    if batch not in _FILES or not folder_paths.exists_annotated_filepath(_FILES[batch]):
        _FILES[batch] = _save(batch[0])
    return _FILES[batch]


def _save(picture: Tensor) -> str:
    planes = picture.reshape(*picture.shape[:2], -1)[..., :3].float()
    small = resize_picture(planes, Size.of(planes).within(LONG_SIDE))
    pixels = to_bytes(small).squeeze()
    # Named by content, so that queueing again neither writes nor analyses it again.
    name = f"animateanything_{Size.of(small)}_{hashlib.sha256(pixels.data).hexdigest()[:24]}.png"
    path = Path(folder_paths.get_temp_directory(), name)
    if not path.exists():
        with writing(path) as partial:
            Image.fromarray(pixels).save(partial, "PNG", compress_level=1)
    return f"{name} [temp]"
