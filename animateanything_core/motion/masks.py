"""Arithmetic on `[H,W]` bool masks."""

import cv2
import numpy as np
import torch
from torch import Tensor

from .size import Size


def grow(mask: Tensor, radius: int) -> Tensor:
    """The mask dilated by `radius` pixels with a square kernel, on its own device."""
    for axis in (0, 1):
        done = 0
        while (step := min(done + 1, radius - done, mask.shape[axis] - 1)) > 0:
            before, mask = mask, mask.clone()
            kept = mask.shape[axis] - step
            mask.narrow(axis, step, kept).logical_or_(before.narrow(axis, 0, kept))
            mask.narrow(axis, 0, kept).logical_or_(before.narrow(axis, step, kept))
            done += step
    return mask


def shrink(mask: Tensor, radius: int) -> Tensor:
    return ~grow(~mask, radius)


def opened(mask: Tensor, radius: int) -> Tensor:
    """The morphological opening: the mask without what is thinner than twice `radius`."""
    return grow(shrink(mask, radius), radius)


def painted_line(points: Tensor, radius: float, size: Size) -> Tensor:
    """`[H,W]`: the pixels within `radius` of a line through points `[N,2]`."""
    shift = 4  # OpenCV takes sub-pixel positions as fixed-point numbers.
    fixed = (torch.cat([points, points[-1:]]) * 2**shift).round().int().numpy()
    painted = np.zeros(size.shape, np.uint8)
    cv2.polylines(painted, [fixed], False, 1, max(1, round(2 * radius)), shift=shift)
    return torch.from_numpy(painted).bool()


def read_at(plane: Tensor, points: Tensor) -> Tensor:
    """A plane `[H,W]` at the pixels that are nearest to complex points `[N]`, x + iy."""
    x, y = torch.view_as_real(points).round().long().T
    return plane[y.clamp(0, plane.shape[0] - 1), x.clamp(0, plane.shape[1] - 1)]


def distance_to(mask: Tensor) -> Tensor:
    """Each pixel's distance from the mask, in pixels. It is huge if the mask is empty."""
    distance = cv2.distanceTransform(as_bytes(~mask), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return torch.from_numpy(distance).to(mask.device)


def depth_inside(mask: Tensor) -> Tensor:
    """Each pixel's distance from the mask's outline. The image border counts as outline."""
    return distance_to(~torch.nn.functional.pad(mask, (1, 1, 1, 1)))[1:-1, 1:-1]


def nearest_in(mask: Tensor) -> tuple[Tensor, Tensor]:
    """For each pixel, the flat index of the nearest one in a non-empty mask, and how far it is."""
    distance, labels = cv2.distanceTransformWithLabels(
        as_bytes(~mask), cv2.DIST_L2, cv2.DIST_MASK_5, labelType=cv2.DIST_LABEL_PIXEL
    )
    # Labels count the mask's pixels from 1.
    index = np.flatnonzero(as_bytes(mask)).take(labels.astype(int) - 1)
    return torch.from_numpy(index).to(mask.device), torch.from_numpy(distance).to(mask.device)


def extend_into(mask: Tensor, unknown: Tensor) -> Tensor:
    """The mask, and those `unknown` pixels whose nearest known one is in it."""
    if not unknown.any() or unknown.all():
        return mask
    return mask | mask.flatten()[nearest_in(~unknown)[0]]


def islands(mask: Tensor) -> tuple[Tensor, Tensor]:
    """Connected components: labels `[H,W]` from 1, with 0 outside, and each label's area."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(as_bytes(mask))
    return torch.from_numpy(labels).long(), torch.from_numpy(stats[:, cv2.CC_STAT_AREA].copy())


def bounds(mask: Tensor, margin: int = 0) -> tuple[slice, slice]:
    """The rows and columns that hold the mask and a margin round it."""
    left, top, width, height = cv2.boundingRect(as_bytes(mask))
    return (
        slice(max(0, top - margin), top + height + margin),
        slice(max(0, left - margin), left + width + margin),
    )


def flat_indices(mask: Tensor) -> Tensor:
    """Where a mask of any shape is set: `[N]` indices into its flattened form."""
    if mask.is_cpu:  # NumPy scans a sparse mask ten times as fast.
        return torch.from_numpy(np.flatnonzero(mask.numpy()))
    return mask.flatten().nonzero()[:, 0]


def as_bytes(mask: Tensor) -> np.ndarray:
    """The mask as OpenCV takes it."""
    return mask.cpu().contiguous().numpy().view(np.uint8)


def convex_hull(mask: Tensor) -> Tensor:
    hull = np.zeros(mask.shape, np.uint8)
    outlines, _ = cv2.findContours(as_bytes(mask), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if outlines:
        cv2.fillConvexPoly(hull, cv2.convexHull(np.vstack(outlines)), 1)
    return torch.from_numpy(hull).bool().to(mask.device)
