"""A request's JSON, as the core's values. It comes from a workflow, so nothing in it is trusted."""

import asyncio
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import folder_paths
from aiohttp import web
from torch import Tensor

from nodes import LoadImage  # ComfyUI's own nodes.py.

from ...animateanything_core.errors import InputError
from ...animateanything_core.formats.depth import depth_from_socket
from ...animateanything_core.live.pictures import Picture, PictureCache
from ...animateanything_core.motion.arrows import Drawing, Point
from ...animateanything_core.motion.camera import CameraPath
from ...animateanything_core.motion.cutouts import AUTO, white_on_thing
from ...animateanything_core.motion.document import MAX_CHARACTERS
from ...animateanything_core.motion.size import Size
from ...animateanything_core.motion.window import MIDDLE
from ...animateanything_core.scene.build import Controls
from ..camera import CameraPathToPlucker
from ..drag import CUT_OUT_FILES, DragToSparseFlow, added_layers
from ..input_files import input_file
from ..masks import is_painted

MAX_BYTES = MAX_CHARACTERS + 1_000_000
MAX_FILES = 1000
MAX_MOVES = 64
MAX_SIDE = 100_000
NUMBER = (int, float)
CAMERA_WIDGETS = {
    **dict.fromkeys(("move", "easing", "timing", "pose_file", "pivot"), str),
    **dict.fromkeys(("amount", "field_of_view"), NUMBER),
}
CAMERA_OPTIONS = ("start", NUMBER), ("end", NUMBER), ("shake_seed", int)


async def read_body(request: web.Request) -> Any:
    body = bytearray()
    async for chunk in request.content.iter_any():
        body += chunk
        if len(body) > MAX_BYTES:
            raise InputError(f"The request is over {MAX_BYTES // 10**6} MB. Use fewer points.")
    try:
        return await asyncio.to_thread(json.loads, body)
    except (ValueError, RecursionError) as error:
        raise InputError("The request is not JSON.") from error


def field(owner: Any, name: str, kind: Any, default: Any = ...) -> Any:
    value = owner.get(name) if isinstance(owner, dict) else None
    if value is None and default is not ...:
        return default
    if not isinstance(value, kind):
        raise InputError(f"The request has no usable '{name}'. Check that input, or reload.")
    return value


def read_size(body: Any) -> Size:
    sides = field(body, "size", list)
    if len(sides) != 2 or not all(type(side) is int and 0 < side <= MAX_SIDE for side in sides):
        raise InputError("The request's size must be a width and a height in pixels.")
    return Size(*sides)


def read_point(body: Any) -> Point:
    sides = field(body, "point", list)
    if len(sides) != 2 or not all(type(side) in NUMBER and 0 <= side <= 1 for side in sides):
        raise InputError("The point must be two fractions of the picture, each from 0 to 1.")
    return float(sides[0]), float(sides[1])


def read_camera(body: Any) -> CameraPath | None:
    """The path of a chain of camera nodes, given as their widgets' values from first to last."""
    chain = field(body, "camera", list, [])
    if len(chain) > MAX_MOVES:
        raise InputError(f"The preview shows chains of up to {MAX_MOVES} camera moves.")
    path = None
    for node in chain:
        widgets = {name: field(node, name, kind) for name, kind in CAMERA_WIDGETS.items()}
        widgets |= {name: field(node, name, kind) for name, kind in CAMERA_OPTIONS if name in node}
        if not 0 < widgets["field_of_view"] < 180:
            raise InputError("The field of view must be between 0 and 180 degrees.")
        path = CameraPathToPlucker.build(**widgets, previous=path)
    return path


def read_controls(body: Any) -> tuple[Controls, list[str]]:
    """The controls that are available without a run, and a note for any that are not."""
    mask, depth = (field(body, name, dict, None) for name in ("mask", "depth"))
    motion = field(body, "motion", str, None)
    added = Drawing(overlays=added_layers(field(field(body, "picture", dict, {}), "file", str, "")))
    region, marks, cut_out = (None, AUTO, False) if mask is None else _mask(mask)
    drawing = None
    if motion is not None:
        drawing = DragToSparseFlow.build(motion, region, marks, cut_out, added)
    parallax = field(body, "parallax", NUMBER, 1)
    if not 0 <= parallax <= 100:
        raise InputError("The parallax must be from 0 to 100.")
    loop = field(body, "loop", bool, False)
    output = field(body, "output", dict, {})
    place, zoom = field(output, "place", NUMBER, MIDDLE), field(output, "zoom", bool, False)
    controls = Controls(drawing, read_camera(body), parallax=parallax, loop=loop)
    controls = replace(controls, place=max(0, min(place, 1)), hide_borders=zoom)
    if depth is None:
        return controls, []
    if "file" in depth:
        return replace(controls, depth=depth_from_socket(white_on_thing(*_mask(depth)))), []
    note = "Shown flat until a run has made the wired depth."
    return replace(controls, parallax=0), [note] if controls.camera else []


def read_output(body: Any) -> Size | None:
    """The video's size, if both of its sides are set."""
    sides = [field(field(body, "output", dict, {}), name, int, 0) for name in ("width", "height")]
    return read_size({"size": sides}) if all(sides) else None


def read_picture(source: Any) -> Picture:
    """The picture named as Load Image names it: in the input, output or temp folder."""
    return _PICTURES.get(_path(field(source, "file", str)))


def read_stamps(body: Any) -> list[str]:
    """For each file, a text that changes when the file does. It is empty if there is none."""
    files = field(body, "files", list)
    if len(files) > MAX_FILES or not all(isinstance(file, str) for file in files):
        raise InputError(f"The request must name up to {MAX_FILES} files.")

    def stamp(file: str) -> str:
        try:
            status = _path(file).stat()
        except (InputError, OSError):
            return ""
        return f"{status.st_mtime_ns}-{status.st_size}"

    return list(map(stamp, files))


def _path(file: str) -> Path:
    return input_file(*folder_paths.annotated_filepath(file))


def _mask(source: Any) -> tuple[Tensor, str, bool]:
    """A wired mask or depth map `[1,H,W]`, its polarity, and whether it is a transparency.

    It is Load Image's MASK output, or else a grey picture.
    """
    picture, file = read_picture(source), source["file"]
    marks = field(source, "marks", str, AUTO)
    if source.get("alpha"):
        return picture.mask[None], marks, not is_painted(file)
    return picture.pixels[None, ..., 0], marks, CUT_OUT_FILES.get(file, False)


def _load(path: Path) -> Picture:
    # Decoders differ a little on JPEG, and then the regions could differ from the run's.
    images, masks = LoadImage().load_image(str(path))
    return Picture(images[0, ..., :3].float().cpu().clone(), masks[0].float().cpu().clone())


_PICTURES = PictureCache(_load)
