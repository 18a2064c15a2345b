"""Clips written as GIF and animated WebP, which loop forever."""

import io
import math
import re
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from .files import SOFTWARE, writing
from .pictures import to_bytes

UNSIGNED = f"{SOFTWARE} 00000000".encode()
WEBP_QUALITY = 90
PALETTE_FRAMES = 8
# Times are in milliseconds.
GIF_TICK = 10
MIN_FRAME_MS = 20  # Browsers stretch a frame of 10 ms or less to 100 ms.
# An ordered dither is the same in every frame. Error diffusion would flicker in still areas.
BAYER = np.array([[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]], np.int16) // 2 - 4


def write_gif(frames: Iterable[Tensor], path: Path, fps: float) -> None:
    """Write a GIF whose frames share one palette, so that still areas do not flicker."""
    pictures, durations = _with_durations(frames, fps, GIF_TICK)
    some = np.vstack([each[::2, ::2] for each in pictures[:: -(-len(pictures) // PALETTE_FRAMES)]])
    palette = Image.fromarray(some).quantize(255)  # The last index marks what has not changed.
    rows, columns = np.indices(pictures[0].shape[:2]) % len(BAYER)
    dither = BAYER[rows, columns, None]
    dithered = [
        Image.fromarray((each + dither).clip(0, 255).astype(np.uint8)).quantize(
            palette=palette, dither=Image.Dither.NONE
        )
        for each in pictures
    ]
    _save(dithered, path, "GIF", duration=durations, comment=UNSIGNED)


def write_webp(frames: Iterable[Tensor], path: Path, fps: float) -> None:
    arrays, durations = _with_durations(frames, fps, tick=1)
    pictures = list(map(Image.fromarray, arrays))
    metadata = b'<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="%s"/>' % UNSIGNED
    _save(pictures, path, "WEBP", duration=durations, quality=WEBP_QUALITY, xmp=metadata)


def _with_durations(
    frames: Iterable[Tensor], fps: float, tick: int
) -> tuple[list[np.ndarray], list[int]]:
    """The frames to write and their durations, which are multiples of `tick` and never drift.

    At a rate that browsers cannot play, only every second or third frame is kept.
    """
    pictures, step = list(map(to_bytes, frames)), math.ceil(MIN_FRAME_MS * fps / 1000)
    # The last kept frame lasts until the end, so it must start at least one step before that.
    kept = range(0, max(1, len(pictures) - step + 1), step)
    ticks = np.floor(np.array([*kept, len(pictures)]) * 1000 / fps / tick + 0.5)
    return [pictures[index] for index in kept], (tick * np.diff(ticks)).astype(int).tolist()


def _save(pictures: list[Image.Image], path: Path, kind: str, **options: Any) -> None:
    data = io.BytesIO()
    pictures[0].save(data, kind, save_all=True, append_images=pictures[1:], loop=0, **options)
    with writing(path) as draft:
        draft.write_bytes(_signed(data.getvalue()))


def _signed(data: bytes) -> bytes:
    """The file with its checksum in its comment. Any later edit invalidates the checksum."""
    return data.replace(UNSIGNED, f"{SOFTWARE} {zlib.crc32(data):08x}".encode())


def is_our_animation(file: Path) -> bool:
    data = file.read_bytes()
    unsigned, signatures = re.subn(f"{SOFTWARE} [0-9a-f]{{8}}".encode(), UNSIGNED, data)
    return signatures > 0 and _signed(unsigned) == data
