"""Depth from files and from other packs' sockets."""

import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..motion.depth import Depth
from .files import reading
from .pictures import decode_picture

MAX_TINT = 0.04  # Of the range; JPEG noise stays below it and colour maps are far above.
SKY_DISTANCE = 3.0  # As a multiple of the largest measured distance.
EXR_SKY = 65504.0  # Renderers give 1e10 where a ray hits nothing, or this in half precision.
EMPTY_MASK = (64, 64)  # What Load Image gives for a picture with no alpha.

log = logging.getLogger("animateanything")


def read_depth(path: str | Path) -> Depth:
    """A picture with white near, or an .npy or .exr file of distances in the camera file's unit."""
    path = Path(path)
    if read := {".npy": _from_array_file, ".exr": _from_exr}.get(path.suffix.lower()):
        with reading(path):
            return read(path)
    decode_picture(path)  # Pillow checks the file, but would cut 16-bit colour to 8 bits.
    with reading(path):
        levels = cv2.imdecode(np.fromfile(path, "u1"), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
        if levels is None:
            raise InputError("It is no depth picture that can be read. Save it as PNG or TIFF.")
        return _from_picture(torch.from_numpy(np.atleast_3d(levels).astype("f4")))


def depth_from_socket(value: Any) -> Depth:
    """An IMAGE, MASK, DA3_GEOMETRY or MOGE_GEOMETRY. A batch is a clip: its first frame counts."""
    if isinstance(value, dict) and _is_batch(value.get("depth"), 3):
        return _from_geometry(value)
    if _is_batch(value, 4):
        return _from_picture(value[0, ..., :3].float().cpu())
    if _is_batch(value, 2) or _is_batch(value, 3):
        mask = value.reshape(-1, *value.shape[-2:])[0].float().cpu()
        return _from_picture(mask[..., None])
    raise InputError(
        "The depth input holds no depth map. Wire an IMAGE or MASK with white near, "
        "a DA3_GEOMETRY or a MOGE_GEOMETRY."
    )


def _is_batch(value: Any, dimensions: int) -> bool:
    return isinstance(value, Tensor) and value.ndim == dimensions and value.numel() > 0


def _from_array_file(path: Path) -> Depth:
    try:
        with path.open("rb") as file:
            array = np.lib.format.read_array(file).squeeze()
    except Exception as error:  # A damaged header fails in Python's tokenizer, in many ways.
        if isinstance(error, OSError):
            raise
        raise InputError("It is no NumPy array. Save the distances with numpy.save.") from error
    if array.ndim != 2 or array.dtype.kind not in "fiu":
        raise InputError(
            f"It holds {array.dtype} of shape {array.shape}. Save one distance for each pixel, "
            "as height by width."
        )
    return Depth.from_distance(torch.from_numpy(array.astype("f4")), in_camera_units=True)


def _from_exr(path: Path) -> Depth:
    """A renderer's Z pass. Colour channels that stay within 0..1 are a depth picture."""
    try:
        import OpenEXR
    except ImportError:
        raise InputError("Reading EXR needs a package. Run `pip install OpenEXR`.") from None
    path.open("rb").close()  # The library would call a missing file damaged.
    channels = {}
    with suppress(RuntimeError, ValueError):
        parts = OpenEXR.File(str(path), separate_channels=True).parts
        channels = {name: each.pixels for part in parts for name, each in part.channels.items()}
    if not channels:
        raise InputError("It is damaged, or no EXR. Export it again.")
    passes = [name for name in channels if re.search(r"depth|^z$", name, re.IGNORECASE)]
    names = [name for name in passes or channels if name.rpartition(".")[2] != "A"]
    if not 1 <= len(names) <= 3:
        raise InputError("It has no Z or depth channel. Render it with a depth pass.")
    levels = torch.from_numpy(np.dstack([channels[name] for name in names]).astype("f4"))
    if not passes and levels.max() <= 1:
        log.info("%s lies within 0..1, so it is read as a picture with white near.", path.name)
        return _from_picture(levels)
    _check_grey(levels.nan_to_num().clamp(max=EXR_SKY).log1p())
    return _with_sky(levels[..., 0], levels[..., 0] >= EXR_SKY, in_camera_units=True)


def _check_grey(picture: Tensor) -> None:
    tint = (picture.amax(2) - picture.amin(2)).mean()
    if tint > MAX_TINT * (picture.max() - picture.min()):
        raise InputError("The depth picture is in colour. Give a grey one, with white near.")


def _from_picture(picture: Tensor) -> Depth:
    _check_grey(picture)
    if picture.max() == picture.min():
        if picture.shape[:2] == EMPTY_MASK or not picture.any():
            raise InputError(
                "The depth map is empty, as Load Image's MASK is for a picture with no alpha. "
                "Give the depth picture itself (its IMAGE), or leave depth out."
            )
        log.warning("The depth map is one shade all over, so the picture moves as a flat card.")
    return Depth.from_inverse(picture.mean(2))


def _from_geometry(geometry: dict[str, Any]) -> Depth:
    distance = geometry["depth"][0].float().cpu()
    sky = distance.isposinf()  # MoGe marks pixels without a depth as infinite.
    if geometry.get("sky") is not None:
        sky |= geometry["sky"][0].cpu() >= 0.5
    # Only several views solved together give depth in the unit of their own cameras.
    return _with_sky(distance, sky, in_camera_units="extrinsics" in geometry)


def _with_sky(distance: Tensor, sky: Tensor, in_camera_units: bool) -> Depth:
    if (measured := distance[~sky & distance.isfinite()]).numel():
        distance = torch.where(sky, SKY_DISTANCE * measured.max(), distance)
    return Depth.from_distance(distance, in_camera_units)
