"""The flow from one frame to the next."""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import nn

from ...errors import InputError
from ...motion.size import Size
from .fields import Still, best_of, dis, neighbours, scale_field, scale_picture, working_size

# From two pictures `[H,W,3]` uint8 to a field `[h,w,2]` of the size given.
Stepper = Callable[[np.ndarray, np.ndarray, Size], np.ndarray]

RAFT_PIXELS = 960 * 520  # The size that torchvision's weights are used at.
RAFT_SMALLEST_SIDE = 128


class PatchStepper:
    """DIS at two scales, with its blurred object edges put back in place by colour."""

    def __init__(self, thorough: bool):
        self._reaches = (6, 3) if thorough else (3,)
        self._coarse, self._fine = dis(patch=5, stride=2), dis(patch=6, stride=3)
        # Plain brightness holds on to small, fast things whose texture has blurred away.
        self._coarse.setUseMeanNormalization(False)
        self._last: np.ndarray | None = None

    def __call__(self, first: np.ndarray, second: np.ndarray, size: Size) -> np.ndarray:
        before, after = Still.of(first, size), Still.of(second, size)
        half = working_size(size, size.pixels / 4)
        small = [scale_picture(still.grey, half) for still in (before, after)]
        self._last = self._coarse.calc(small[0], small[1], self._last)
        rough = scale_field(self._last, size)
        step = self._fine.calc(before.grey, after.grey, rough.copy())
        step = best_of(before.colour, after.colour, step, [rough], radius=3)
        for reach in self._reaches:
            step = best_of(before.colour, after.colour, step, neighbours(step, reach), radius=2)
        return cv2.medianBlur(step, 3)


class RaftStepper:
    """torchvision's RAFT, which is on its device already."""

    def __init__(self, model: nn.Module):
        self._model = model

    @torch.inference_mode()
    def __call__(self, first: np.ndarray, second: np.ndarray, size: Size) -> np.ndarray:
        fitting = working_size(Size(first.shape[1], first.shape[0]), RAFT_PIXELS)
        eighths = Size(*(max(RAFT_SMALLEST_SIDE, side // 8 * 8) for side in fitting))
        pair = np.stack([scale_picture(picture, eighths) for picture in (first, second)])
        weight = next(self._model.parameters())
        planes = torch.from_numpy(pair).to(weight).permute(0, 3, 1, 2).contiguous() / 127.5 - 1
        flow = self._model(planes[:1], planes[1:])[-1][0]
        if not flow.isfinite().all():
            raise InputError("The flow model gave NaN. Check its file, or unplug it.")
        return scale_field(flow.permute(1, 2, 0).float().contiguous().cpu().numpy(), size)
