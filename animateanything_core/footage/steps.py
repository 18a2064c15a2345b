"""The flow from one frame to the next, and the camera's part in it."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import nn

from ..errors import InputError
from ..motion.size import Size
from .fields import (
    Still,
    best_of,
    dis,
    filled,
    neighbours,
    scale_field,
    scale_picture,
    size_of,
    where,
    working_size,
)
from .layers import STILL, camera_motion, camera_step

RAFT_PIXELS = 960 * 520  # The size that torchvision's weights are used at.
RAFT_MIN_SIDE = 128


class FlowStep(NamedTuple):
    """The flow `[H,W,2]` from the previous frame to `after`, and the camera's homography."""

    after: Still
    field: np.ndarray
    camera: np.ndarray


def patch_step(before: Still, after: Still, thorough: bool, at_rest: bool) -> FlowStep:
    """DIS at two scales, with motion edges sharpened by trying the neighbours' vectors.

    `at_rest` says that the camera is known not to move.
    """
    half = working_size(before.size, before.size.pixels / 4)
    coarse, fine = dis(patch=5, stride=3), dis(patch=6, stride=4, smoothing_passes=1)
    # Without mean normalisation, DIS can follow small, fast objects whose texture is blurred away.
    coarse.setUseMeanNormalization(False)
    first, second = (scale_picture(still.grey, half) for still in (before, after))
    rough = scale_field(coarse.calc(first, second, np.zeros((*half.shape, 2), "f4")), before.size)
    field = fine.calc(before.grey, after.grey, rough.copy())
    field = best_of(before.colour, after.colour, field, [rough], radius=3)
    for reach in (6, 3) if thorough else (3,):
        field = best_of(before.colour, after.colour, field, neighbours(field, reach), radius=2)
    field = cv2.medianBlur(field, 3)

    camera = STILL if at_rest else camera_step(field, before.textured)
    # Textureless areas are interpolated from their surroundings.
    plane = camera_motion(camera, np.zeros_like(field))
    blank = plane + filled(field - plane, before.textured)
    return FlowStep(after, where(before.textured, field, blank), camera)


@torch.inference_mode()
def raft_step(before: Still, after: Still, raft: nn.Module, at_rest: bool) -> FlowStep:
    """One step by torchvision's RAFT, which must already be on its device."""
    fitting = working_size(size_of(before.source), RAFT_PIXELS)
    eighths = Size(*(max(RAFT_MIN_SIDE, side // 8 * 8) for side in fitting))
    pair = np.stack([scale_picture(still.source, eighths) for still in (before, after)])
    planes = torch.from_numpy(pair).to(next(raft.parameters())).permute(0, 3, 1, 2).contiguous()
    flow = raft(*(planes / 127.5 - 1).split(1))[-1][0]
    if not flow.isfinite().all():
        raise InputError("The flow model gave NaN. Check its file, or unplug it.")
    field = scale_field(flow.permute(1, 2, 0).float().contiguous().cpu().numpy(), before.size)
    camera = STILL if at_rest else camera_step(field, np.ones(before.size.shape, bool))
    return FlowStep(after, field, camera)
