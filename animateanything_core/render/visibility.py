"""Occlusion tests: whether a pixel of frame 0 is still visible in a later frame."""

import torch
from torch import Tensor

from ..motion.flow import Flow
from .splat import invert

CELLS_ACROSS = 240  # Occluders are looked up on a grid with about this many cells across.


def visible(flow: Flow, frame: int, rows: Tensor, columns: Tensor) -> Tensor:
    """Whether each pixel is in the frame, in front of the camera and unoccluded.

    `rows` and `columns` index frame 0. They have any one shape, which the result has too.
    """
    stride = max(1, min(max(flow.size) // CELLS_ACROSS, min(flow.size) // 8))
    vectors, depth = flow.vectors[frame], flow.depth_at(frame)
    coarse_vectors, coarse_depth = vectors[:, ::stride, ::stride], depth[::stride, ::stride]
    inverse = invert(coarse_vectors / stride, coarse_depth)

    own, own_depth = vectors[:, rows, columns], depth[rows, columns]
    x, y = columns + own[0], rows + own[1]
    inside = (x > -0.5) & (x < flow.size.width - 0.5) & (y > -0.5) & (y < flow.size.height - 0.5)
    cell = tuple(
        (place / stride).round().long().clamp(0, side - 1)
        for place, side in zip((y, x), coarse_depth.shape, strict=True)
    )
    front = inverse.index[cell]
    elsewhere = (coarse_vectors.flatten(1)[:, front] - own).abs().amax(0) > 2 * stride
    covered = inverse.covered[cell] & elsewhere & (coarse_depth.flatten()[front] < own_depth)
    seen = inside & ~covered & (own_depth < torch.inf)
    return seen if flow.hidden is None else seen & ~flow.hidden[frame, rows, columns]
