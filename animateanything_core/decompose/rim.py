"""The matte along the background's depth edges, with which the renderer anti-aliases them."""

import cv2
import numpy as np
import torch
from torch import Tensor

from ..motion.depth import edge_step
from ..motion.scenery import Rim
from ..motion.texture import Texture

WIDTH = 0.0015  # How far a near thing's colour reaches past its outline, in long sides.
# The squared colour difference at which colour counts as much as the outline does.
PRIOR_WEIGHT = 0.05


def find_rim(shown: Texture, inverse_depth: Tensor) -> Rim | None:
    """The rim of a background with inverse depth `[h,w]`, or None if that has no edges.

    Alpha is a pixel's colour projected onto the line between the far and near sides' local means.
    """
    depth, colours = inverse_depth.contiguous().numpy(), shown.rgba.numpy()
    width, step = max(1, round(WIDTH * max(depth.shape))), edge_step(depth)

    def square(radius: int) -> np.ndarray:
        return np.ones((2 * radius + 1,) * 2, np.uint8)

    widened = cv2.dilate(depth, square(width))
    outer = widened - depth > step
    if not outer.any():
        return None
    inner, near_side = (depth - cv2.erode(depth, square(radius)) > step for radius in (1, 2))
    far_side = cv2.dilate(depth, square(width + 1)) - depth > step
    near_side &= ~outer
    index = np.flatnonzero((mixed := outer | inner) | near_side)
    under = colours.copy()
    under[..., 3] = 1

    def local_mean(side: np.ndarray) -> np.ndarray:
        # Mixed pixels count a little, since a thin thing or a narrow gap has no others.
        weights = side * (1 - np.float32(0.95) * mixed)
        sums = cv2.blur(cv2.multiply(under, cv2.merge([weights] * 4)), (2 * width + 3,) * 2)
        sums = sums.reshape(-1, 4).take(index, 0)
        return sums[:, :3] / sums[:, 3:].clip(1e-6)

    near, far = local_mean(near_side), local_mean(far_side)
    prior = cv2.GaussianBlur(near_side.astype(np.float32), (3, 3), 0.6).take(index)
    axis, offset = near - far, under.reshape(-1, 4).take(index, 0)[:, :3] - far
    alpha = ((offset * axis).sum(1) + PRIOR_WEIGHT * prior) / (
        np.square(axis).sum(1) + PRIOR_WEIGHT
    )
    alpha = np.where(mixed.take(index), alpha.clip(0, 1), 1)[:, None]
    # A bilinear sample at the rim's outer edge includes the next pixel, so that is marked too.
    under[..., 3] = far_side & ~near_side
    # The residual of the mix goes to the far colour, weighted by how much of that shows.
    far += (1 - alpha) * (offset - alpha * axis)
    under.reshape(-1, 4)[index] = np.hstack([far, 1 - alpha])
    under[..., 3] *= colours[..., 3] < 0.5  # Inpainted pixels are no mix of two surfaces.
    texture = Texture(torch.from_numpy(under), shown.rect)
    return Rim(torch.from_numpy(np.where(outer, widened, depth)), texture, width)
