"""PNG files that are signed, so that a later run can tell its own from the user's."""

import struct
import zlib
from pathlib import Path

import cv2
import numpy as np

from .files import SOFTWARE

_PNG_END = 12  # Bytes of the IEND chunk.


def signed_png(picture: np.ndarray) -> bytes:
    """Encode RGB or RGBA uint8 `[H,W,C]` as a PNG that holds its own checksum."""
    swap = cv2.COLOR_RGB2BGR if picture.shape[2] == 3 else cv2.COLOR_RGBA2BGRA
    png = cv2.imencode(".png", cv2.cvtColor(picture, swap))[1].tobytes()
    chunks = png[:-_PNG_END]
    return chunks + _signature(chunks) + png[-_PNG_END:]


def is_our_png(file: Path) -> bool:
    signed = file.read_bytes()[:-_PNG_END]
    return signed.endswith(_signature(signed[: -len(_signature(b""))]))


def _signature(chunks: bytes) -> bytes:
    """A PNG text chunk with the checksum of all before it, which any edit invalidates."""
    chunk = f"tEXtSoftware\0{SOFTWARE} {zlib.crc32(chunks):08x}".encode()
    return struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
