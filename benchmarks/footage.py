"""Flow From Video beside chained full-resolution DIS, the usual way without a download."""

import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import torch
from skimage import data

from animateanything_core.footage import QUALITIES, Take, flow_from_clip, flow_from_footage
from animateanything_core.formats.video_in import Pictures
from animateanything_core.formats.video_out import write_clip
from animateanything_core.motion.size import Size
from animateanything_core.perception.analysis import Analyser

from .rows import Row, median_seconds

FRAMES = 49
LONG_FPS = 4


def clip_pictures(size: Size, frames: int) -> Iterator[np.ndarray]:
    """A face that swings across a photograph while the camera sways."""
    backdrop = cv2.resize(data.coffee(), size.scaled(1.3))
    side = size.height // 3
    face = cv2.resize(data.astronaut()[30:230, 130:330], (side, side))
    for frame in range(frames):
        sway = round(0.15 * size.width * (1 + np.sin(frame / 40)))
        picture = backdrop[: size.height, sway : sway + size.width].copy()
        left = round((size.width - side) * (1 - np.cos(frame / 25)) / 2)
        picture[side : 2 * side, left : left + side] = face
        yield picture


def write_sample_clip(path: Path, size: Size, frames: int, fps: int = 16) -> None:
    """Write `clip_pictures` as a video file."""
    write_clip((torch.from_numpy(each) / 255 for each in clip_pictures(size, frames)), path, fps)


def chained_dis(pictures: list[np.ndarray]) -> list[np.ndarray]:
    """Where each pixel of the first picture is in each: `[H,W,2]`."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    search.setFinestScale(0)
    height, width = pictures[0].shape[:2]
    spots = [Size(width, height).grid().permute(1, 2, 0).contiguous().numpy()]
    for before, after in pairwise(cv2.cvtColor(p, cv2.COLOR_RGB2GRAY) for p in pictures):
        step = search.calc(before, after, None)  # type: ignore[call-overload]
        moved = cv2.remap(step, spots[-1], None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        spots.append(spots[-1] + moved)
    return spots


def _afresh(footage: Pictures, size: Size, quality: str) -> None:
    """With the loading of the models, since an analyser remembers the pictures it has seen."""
    flow_from_footage(footage, FRAMES, size, Take(quality=quality, analyser=Analyser()))


def _beside_dis(size: Size, runs: int) -> Iterator[Row]:
    pictures = list(clip_pictures(size, FRAMES))
    clip = torch.from_numpy(np.stack(pictures)) / 255
    footage = Pictures(clip.__getitem__, FRAMES, 16)
    plain = median_seconds(partial(chained_dis, pictures), runs)
    for quality in QUALITIES:
        work = partial(_afresh, footage, size, quality)
        name = f"Flow From Video, {quality}, {size}, {FRAMES} frames"
        yield Row(name, median_seconds(work, runs), "chained DIS", plain)


def _from_ten_minutes(size: Size) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "long.mp4")
        write_sample_clip(path, size, 600 * LONG_FPS, LONG_FPS)
        for name, take in {"from its end": {"start": 590}, "all of it": {"duration": 600}}.items():
            seconds = median_seconds(
                partial(flow_from_clip, path, FRAMES, size, analyser=Analyser(), **take), 1
            )
            yield Row(f"Flow From Video, ten-minute {size} clip, {name}", seconds)


def run() -> list[Row]:
    usual, large = _beside_dis(Size(720, 480), runs=3), _beside_dis(Size(1920, 1080), runs=1)
    return [*usual, *large, *_from_ten_minutes(Size(320, 180))]
