"""Arrays as bytes: differences between neighbours, split into byte planes and deflated."""

import math
import zlib

import numpy as np

from ..errors import InputError


def packed(numbers: np.ndarray) -> np.ndarray:
    """Integers of any shape as bytes `[N]`. Smooth fields and masks shrink most."""
    deflate, parts = zlib.compressobj(strategy=zlib.Z_RLE), []
    for image in _images(numbers):
        for axis in (0, 1):
            image = np.diff(image, axis=axis, prepend=image.dtype.type(0))
        # Zigzag coding, so that the high bytes of small negative numbers are zero too.
        zigzag = np.ascontiguousarray((image << 1) ^ (image >> (8 * image.itemsize - 1)))
        parts.append(deflate.compress(zigzag.view("u1").reshape(-1, image.itemsize).T.tobytes()))
    return np.frombuffer(bytearray().join([*parts, deflate.flush()]), "u1")


def unpacked(data: np.ndarray, shape: tuple[int, ...], dtype: str) -> np.ndarray:
    """The inverse of `packed`. It never inflates more than `shape` holds."""
    width = np.dtype(dtype).itemsize
    length, inflate = math.prod(shape) * width, zlib.decompressobj()
    try:
        planes = inflate.decompress(data.tobytes(), length + 1)
    except zlib.error:
        planes = b""
    if len(planes) != length or not inflate.eof:
        raise InputError("Its scene is damaged. Copy the file again, or save it again.")
    numbers = np.empty(shape, dtype)
    images = _images(numbers)
    split = np.frombuffer(planes, "u1").reshape(len(images), width, -1)
    for image, own in zip(images, split, strict=True):
        zigzag = np.stack(list(own), 1).view(f"<u{width}").reshape(image.shape)
        steps = (zigzag >> 1).view(dtype) ^ -(zigzag & 1).view(dtype)
        steps.cumsum(0, dtype).cumsum(1, dtype, image)
    return numbers


def _images(numbers: np.ndarray) -> np.ndarray:
    return numbers.reshape(-1, *(1, 1, *numbers.shape)[-2:])
