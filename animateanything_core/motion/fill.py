"""Smooth hole filling by push-pull interpolation."""

import cv2
import numpy as np
import torch
from torch import Tensor

_NEIGHBOURS = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], np.float32) / 5


def fill_smoothly(planes: Tensor, known: Tensor, relaxations: int) -> Tensor:
    """Planes `[C,H,W]` with the pixels outside `known` `[H,W]` spread in from those inside.

    This is push-pull interpolation (Gortler et al., 1996). Each relaxation brings the fill closer
    to a membrane stretched over the hole's edge.
    """
    weight = known.cpu().numpy().astype(np.float32)
    filled = _push_pull([plane * weight for plane in planes.cpu().numpy()], weight, relaxations)
    return torch.from_numpy(np.stack(filled)).to(planes.device)


def _push_pull(planes: list[np.ndarray], weight: np.ndarray, relaxations: int) -> list[np.ndarray]:
    """From planes that are premultiplied by `weight`, to planes with no gaps."""
    height, width = weight.shape
    if weight.size == 1 or weight.min() == 1:
        return [plane / np.maximum(weight, 1e-12) for plane in planes]
    half = (width + 1) // 2, (height + 1) // 2

    def halved(plane: np.ndarray) -> np.ndarray:
        even = cv2.copyMakeBorder(plane, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        return cv2.resize(even, half, interpolation=cv2.INTER_AREA)

    # A cell with one known pixel counts as known, or distant colours would tint each hole.
    coarse_weight = halved(weight)
    gain = 1 / np.maximum(coarse_weight, 0.25)
    coarse = _push_pull([halved(p) * gain for p in planes], coarse_weight * gain, relaxations)
    missing, results = 1 - weight, []
    for plane, spread in zip(planes, coarse, strict=True):
        filled = cv2.resize(spread, (2 * half[0], 2 * half[1]))[:height, :width]
        for turn in range(relaxations + 1):
            if turn:
                filled = cv2.filter2D(filled, -1, _NEIGHBOURS, borderType=cv2.BORDER_REPLICATE)
            filled *= missing
            filled += plane
        results.append(filled)
    return results
