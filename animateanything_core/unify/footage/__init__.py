"""Motion from footage."""

from pathlib import Path

import cv2
import torch

from ...formats.flow_fields import chain_steps
from ...formats.video_in import open_footage
from ...motion.flow import Flow
from ...motion.size import Size


def flow_from_clip(path: str | Path, frames: int, size: Size) -> Flow:
    footage = open_footage(path)
    shot = footage.shot(
        0, footage.length, 2 * frames, lambda p: cv2.cvtColor(p, cv2.COLOR_RGB2GRAY)
    )
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    pairs = zip(shot.pictures, shot.pictures[1:], strict=False)
    steps = (torch.from_numpy(dis.calc(a, b, None)) for a, b in pairs)
    return chain_steps(steps, len(shot.pictures) - 1).retimed(frames).fitted(size)
