"""Camera moves from other tools. The content decides the format, whatever the file is called."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import InputError
from ...motion.views import Recording
from ..files import read_text, reading
from ..values import parse_json
from .colmap import is_image_list, read_colmap
from .geometry import read_geometry
from .nerf import read_camera_path, read_transforms
from .rows import read_pose_rows, read_pose_text

CAMERA_SUFFIXES = (".txt", ".json", ".csv")
# Matches on any line, so that JSON below a stray comment gets a JSON error. A title in brackets
# does not match.
_JSON_START = re.compile(r'(?:^|[\r\n])[ \t]*[\[{]\s*[-\d\[\]{}"]')


class CameraFormat(NamedTuple):
    """One tool's camera data: how to recognise it, and how to read it."""

    name: str
    accepts: Callable[[Any], bool]
    read: Callable[[Any], Recording]


def _has(key: str) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, dict) and key in value


# The first that accepts a value reads it. JSON text is parsed beforehand.
FORMATS = (
    CameraFormat(
        "COLMAP text", lambda value: isinstance(value, str) and is_image_list(value), read_colmap
    ),
    CameraFormat("RealEstate10K text", lambda value: isinstance(value, str), read_pose_text),
    CameraFormat(
        "MotionCtrl or CameraCtrl rows", lambda value: isinstance(value, list), read_pose_rows
    ),
    CameraFormat("transforms.json", _has("frames"), read_transforms),
    CameraFormat("a nerfstudio camera path", _has("camera_path"), read_camera_path),
    CameraFormat("DA3_GEOMETRY", _has("image"), read_geometry),
)


def camera_from_socket(value: Any) -> Recording:
    """The text of any camera file, CAMERACTRL_POSES or DA3_GEOMETRY."""
    if isinstance(value, str):
        value = value.lstrip("\ufeff")
        if _JSON_START.search(value):
            value = parse_json(value)
    for reader in FORMATS:
        if reader.accepts(value):
            return reader.read(value)
    names = ", ".join(reader.name for reader in FORMATS)
    raise InputError(f"It holds no camera poses. Give one of: {names}.")


def read_camera(path: str | Path) -> Recording:
    """A camera file. A COLMAP model is named by its folder or by either of its two files."""
    path = Path(path)
    if path.is_dir():
        only_binary = (path / "images.bin").is_file() and not (path / "images.txt").is_file()
        path /= "images.bin" if only_binary else "images.txt"
    elif path.name == "cameras.txt" and path.with_name("images.txt").is_file():
        path = path.with_name("images.txt")
    with reading(path):
        if path.name in ("images.bin", "cameras.bin"):
            raise InputError(
                "It is COLMAP's binary model. In COLMAP, choose File > Export model as text."
            )
        text = read_text(path)
        if is_image_list(text) and (cameras := path.with_name("cameras.txt")).is_file():
            return read_colmap(text, read_text(cameras))
        if "CAMERA_ID, MODEL" in text[:1000]:
            raise InputError("It holds COLMAP's lenses only. Put the model's images.txt beside it.")
        return camera_from_socket(text)
