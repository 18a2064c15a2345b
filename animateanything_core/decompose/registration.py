"""Register a retouched copy to its picture. Image models crop, scale and shift their output."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from ..motion.masks import as_bytes
from ..motion.rect import Rect, Reframing
from ..motion.size import Size, resize_picture

MATCHED_SIDE, COMPARED_SIDE = 640, 256  # Long sides, in pixels.
MATCH_RATIO = 0.75  # Lowe's ratio test.
MIN_MATCHES = 8
GRAIN = 0.004  # Detail this faint is noise, so two plain pictures agree.


@dataclass(frozen=True, eq=False)
class Placement:
    """Where a copy lies in the scene.

    Attributes:
        matrix: `[2,3]`, from its pixels to the scene's.
        mismatch: how much its detail differs from the picture's. An exact copy has 0, and another
            picture about 0.7.
    """

    matrix: np.ndarray
    mismatch: float

    def extent(self, size: Size) -> Rect:
        """The pixels of the scene that a copy of `size` spans."""
        edges = np.array([[0, size.width] * 2, [0, 0, size.height, size.height]]) - 0.5
        x, y = self.matrix[:, :2] @ edges + self.matrix[:, 2:] + 0.5
        return Rect(*(round(float(edge)) for edge in (x.min(), y.min(), x.max(), y.max())))

    def resampled(self, copy: Tensor, rect: Rect, size: Size) -> Tensor:
        """A copy `[H,W,C]` resampled to fill `rect` at `size`, with its edges replicated."""
        to_scene = _matrix(Reframing(size, rect.size, rect.left, rect.top))
        forward = np.linalg.solve(to_scene, np.vstack([self.matrix, [0, 0, 1]]))
        # Scaled down first, since a warp does not filter.
        if (scale := float(np.abs(np.linalg.det(forward))) ** 0.5) < 0.8:
            smaller = Size.of(copy).scaled(scale)
            forward = forward @ _matrix(Reframing(smaller, Size.of(copy)))
            copy = resize_picture(copy, smaller)
        image = copy.contiguous().numpy()
        warped = cv2.warpAffine(
            image, forward[:2], size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )
        return torch.from_numpy(warped).clamp_(0, 1)


def register(
    copy: Tensor, picture: Tensor, shared: Tensor, rect: Rect, frames: Sequence[Rect]
) -> Placement:
    """The best placement of a `copy` `[H,W,3]` on a `picture` `[h,w,3]` that fills `rect`.

    They are expected to agree within `shared` `[h,w]`. The copy may fill one of `frames`, or lie
    wherever an affine fit to SIFT matches puts it (Lowe, 2004).
    """
    size, compared = Size.of(copy), rect.size.within(COMPARED_SIDE)
    matrices = [_matrix(Reframing(size, each.size, each.left, each.top)) for each in frames]
    if (fitted := _fitted(copy, picture, shared)) is not None:
        matrices.append(_matrix(Reframing(rect.size, rect.size, rect.left, rect.top)) @ fitted)
    # Eroded, since the band-pass filter spreads a repainted area into its neighbours.
    inner = cv2.resize(shared.float().numpy(), compared, interpolation=cv2.INTER_AREA) > 0.99
    inner = cv2.erode(inner.view(np.uint8), np.ones((9, 9), np.uint8)) > 0
    own = _detail(resize_picture(picture, compared))[inner]
    small = resize_picture(copy, size.within(2 * COMPARED_SIDE))
    from_small = _matrix(Reframing(Size.of(small), size))

    def scored(matrix: np.ndarray) -> Placement:
        other = _detail(Placement((matrix @ from_small)[:2], 0).resampled(small, rect, compared))
        difference, detail = np.abs(own - other[inner]), np.abs(own) + np.abs(other[inner])
        return Placement(matrix[:2], float(difference.sum() / ((detail + GRAIN).sum() + GRAIN)))

    return min(map(scored, matrices), key=lambda placement: placement.mismatch)


def _fitted(copy: Tensor, picture: Tensor, shared: Tensor) -> np.ndarray | None:
    """`[3,3]` from the copy's pixels to the picture's, if enough features agree on one."""
    sift = cv2.SIFT.create(2000, contrastThreshold=0.01, enable_precise_upscale=True)

    def features(image: Tensor, where: Tensor | None = None) -> tuple[np.ndarray, np.ndarray]:
        size = Size.of(image).within(MATCHED_SIDE)
        grey = (resize_picture(image, size).mean(2) * 255).round().byte().numpy()
        mask = None if where is None else cv2.resize(as_bytes(where), size)
        found, descriptors = sift.detectAndCompute(grey, mask)
        spots = torch.tensor([each.pt for each in found]).view(-1, 2).T
        return Reframing(size, Size.of(image)).forward(spots).T.numpy(), descriptors

    (spots, descriptors), (targets, wanted) = features(copy), features(picture, shared)
    if min(len(spots), len(targets)) < MIN_MATCHES:
        return None
    pairs = cv2.BFMatcher().knnMatch(descriptors, wanted, k=2)
    matches = [(a.queryIdx, a.trainIdx) for a, b in pairs if a.distance < MATCH_RATIO * b.distance]
    if len(matches) < MIN_MATCHES:
        return None
    start, end = np.transpose(matches)
    tolerance = max(1, max(Size.of(picture)) / MATCHED_SIDE)
    matrix, inliers = cv2.estimateAffine2D(
        spots[start], targets[end], ransacReprojThreshold=tolerance
    )
    # If many features match the same one, the fit is degenerate.
    if len(set(end[inliers[:, 0] > 0])) < MIN_MATCHES:
        return None
    return np.vstack([matrix, [0, 0, 1]])


def _detail(picture: Tensor) -> np.ndarray:
    """`[h,w]`: a difference of Gaussians, which is robust to grain, blur and colour shifts."""
    grey = picture.mean(2).numpy()
    return cv2.GaussianBlur(grey, (0, 0), 1) - cv2.GaussianBlur(grey, (0, 0), 3)


def _matrix(reframing: Reframing) -> np.ndarray:
    (x, y), (left, top) = reframing.scale, reframing.shift
    return np.array([[x, 0, left], [0, y, top], [0, 0, 1]])
