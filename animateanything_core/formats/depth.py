"""Depth from files and from other packs' sockets."""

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
SKY_DISTANCE = 3.0  # Times the farthest thing that was measured.


def read_depth(path: str | Path) -> Depth:
    """A picture with white near, or an .npy array of distances in the camera file's unit."""
    path = Path(path)
    if path.suffix.lower() == ".npy":
        with reading(path):
            return _from_array_file(path)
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
        return _from_picture(value.reshape(-1, *value.shape[-2:], 1)[0].float().cpu())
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


def _from_picture(picture: Tensor) -> Depth:
    tint = (picture.amax(2) - picture.amin(2)).mean()
    if tint > MAX_TINT * (picture.max() - picture.min()):
        raise InputError("The depth picture is in colour. Give a grey one, with white near.")
    return Depth.from_inverse(picture.mean(2))


def _from_geometry(geometry: dict[str, Any]) -> Depth:
    distance = geometry["depth"][0].float().cpu()
    sky = distance.isposinf()  # MoGe's mark for what it cannot place.
    if geometry.get("sky") is not None:
        sky |= geometry["sky"][0].cpu() >= 0.5
    if (measured := distance[~sky & distance.isfinite()]).numel():
        distance = torch.where(sky, SKY_DISTANCE * measured.max(), distance)
    # Only several views solved together give depth in the unit of their own cameras.
    return Depth.from_distance(distance, in_camera_units="extrinsics" in geometry)
