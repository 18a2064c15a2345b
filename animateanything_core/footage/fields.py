"""Flow fields as OpenCV takes them: `[H,W,2]` float32, beside pictures `[H,W,3]` uint8."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np
import torch

from ..motion.fill import fill_smoothly
from ..motion.masks import nearest_in
from ..motion.size import Size

MIN_SIDE = 32  # DIS needs a few patches each way.
SMOOTH_PIXELS = 1500
MIN_DETAIL = 6  # Grey levels across three pixels.
TEAR_PIXELS = 12.0
SMEAR_PIXELS = 4.0
_MEAN_OF_CHANNELS = np.full((1, 3), 1 / 3)


@dataclass(frozen=True, eq=False)
class Still:
    """One frame: the original, and scaled copies in colour for matching costs and grey for DIS."""

    source: np.ndarray
    colour: np.ndarray
    grey: np.ndarray

    @classmethod
    def of(cls, picture: np.ndarray, size: Size) -> "Still":
        colour = scale_picture(picture, size)
        return cls(picture, colour, cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY))

    @property
    def size(self) -> Size:
        return size_of(self.grey)

    @cached_property
    def textured(self) -> np.ndarray:
        """`[H,W]` bool: pixels near enough to texture for their motion to be measured.

        On a blank wall, noise or a change of exposure fits any motion.
        """
        smooth = cv2.blur(self.grey, (3, 3))
        detail = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, np.ones((3, 3), "u1")) >= MIN_DETAIL
        return cv2.dilate(detail.view("u1"), np.ones((7, 7), "u1")).view(bool)


def size_of(array: np.ndarray) -> Size:
    return Size(array.shape[1], array.shape[0])


def working_size(size: Size, pixels: float) -> Size:
    """`size` scaled down to about `pixels`. A side that is too short to track is stretched."""
    scaled = size.scaled(min(1.0, (pixels / size.pixels) ** 0.5))
    return Size(*(max(side, MIN_SIDE) for side in scaled))


def scale_picture(picture: np.ndarray, size: Size) -> np.ndarray:
    # Halving by area is fast and does not alias; other factors are slow by area.
    while picture.shape[1] >= 2 * size.width and picture.shape[0] >= 2 * size.height:
        even = picture[: len(picture) // 2 * 2, : picture.shape[1] // 2 * 2]
        picture = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(picture, size)


def scale_field(field: np.ndarray, size: Size, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
    factors = np.diag(np.divide(size, size_of(field)))
    return cv2.resize(cv2.transform(field, factors), size, interpolation=interpolation)


def enlarge(field: np.ndarray, size: Size) -> np.ndarray:
    """As `scale_field`, but without interpolating across motion discontinuities."""
    if size_of(field) == size:
        return field
    torn = length(cv2.morphologyEx(field, cv2.MORPH_GRADIENT, np.ones((3, 3), "u1"))) > TEAR_PIXELS
    nearest = cv2.INTER_NEAREST_EXACT
    mask = cv2.resize(torn.view("u1"), size, interpolation=nearest)
    return cv2.copyTo(scale_field(field, size, nearest), mask, scale_field(field, size))


def nearest_of(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For every pixel, the nearest of `values` `[H,W,C]` in the non-empty mask `known`."""
    index = nearest_in(torch.from_numpy(known))[0].numpy()
    return values.reshape(known.size, -1).take(index, 0)


def filled(field: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A smooth, low-resolution fit to `field` where it is `known`, inpainted elsewhere."""
    small = working_size(size_of(field), SMOOTH_PIXELS)
    share = cv2.resize(known.astype("f4"), small, interpolation=cv2.INTER_AREA)
    total = cv2.resize(
        where(known, field, np.zeros_like(field)), small, interpolation=cv2.INTER_AREA
    )
    means = torch.from_numpy(total / np.maximum(share, 1e-3)[..., None]).permute(2, 0, 1)
    spread = fill_smoothly(means, torch.from_numpy(share > 0.3), relaxations=1)
    return cv2.resize(spread.permute(1, 2, 0).contiguous().numpy(), size_of(field))


def without_smears(field: np.ndarray) -> np.ndarray:
    """Replace vectors that are a blend of two surfaces' motion by the nearest clean vector."""
    up, down, left, right = (length(field - beside) for beside in neighbours(field, 1))
    smeared = np.maximum(np.minimum(up, down), np.minimum(left, right)) > SMEAR_PIXELS
    return nearest_of(~smeared, field) if smeared.any() and not smeared.all() else field


@lru_cache(maxsize=4)
def grid(size: Size) -> np.ndarray:
    """Each pixel's own (x, y)."""
    return np.ascontiguousarray(size.grid().permute(1, 2, 0).numpy())


def length(field: np.ndarray) -> np.ndarray:
    return cv2.magnitude(field[..., 0].copy(), field[..., 1].copy())


def pull(image: np.ndarray, field: np.ndarray) -> np.ndarray:
    """Backward warp: sample `image` where each vector ends, replicating its border."""
    spots = grid(size_of(field)) + field
    return cv2.remap(image, spots, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def leaves_frame(field: np.ndarray, margin: int = 0) -> np.ndarray:
    """`[H,W]` bool: vectors that end outside the frame, or within `margin` pixels of that."""
    size = size_of(field)
    least, most = (margin - 1,) * 2, tuple(side - margin for side in size)
    return cv2.inRange(grid(size) + field, least, most) == 0


def where(mask: np.ndarray, chosen: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """As `np.where` with a mask `[H,W]`, several times faster."""
    return cv2.copyTo(chosen, mask.view("u1"), otherwise.copy())


def mismatch(before: np.ndarray, after: np.ndarray, field: np.ndarray, radius: int) -> np.ndarray:
    """Photometric error `[H,W]` of `field`, 0 to 255, averaged over a window."""
    difference = cv2.transform(cv2.absdiff(before, pull(after, field)), _MEAN_OF_CHANNELS)
    return cv2.boxFilter(difference, cv2.CV_32F, (2 * radius + 1,) * 2)


def best_of(
    before: np.ndarray,
    after: np.ndarray,
    current: np.ndarray,
    candidates: Iterable[np.ndarray],
    radius: int,
    margin: float = 0.3,
    ratio: float = 0.9,
) -> np.ndarray:
    """For each pixel, the vector with the lowest photometric error.

    A candidate replaces `current` only if its error is below `ratio` times the current error, less
    `margin`, so that noise alone changes nothing.
    """
    best = current.copy()
    least = mismatch(before, after, current, radius) * ratio - margin
    for candidate in candidates:
        cost = mismatch(before, after, candidate, radius)
        cv2.copyTo(candidate, (cost < least).view("u1"), best)
        np.minimum(least, cost, out=least)
    return best


def neighbours(field: np.ndarray, reach: int) -> Iterator[np.ndarray]:
    """The vectors `reach` pixels above, below, left and right."""
    height, width = field.shape[:2]
    padded = cv2.copyMakeBorder(field, reach, reach, reach, reach, cv2.BORDER_REPLICATE)
    for top, left in ((0, reach), (2 * reach, reach), (reach, 0), (reach, 2 * reach)):
        yield padded[top : top + height, left : left + width]


def dis(patch: int, stride: int, smoothing_passes: int = 2) -> cv2.DISOpticalFlow:
    """Dense inverse search (Kroeger et al. 2016), down to single pixels."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    search.setFinestScale(0)
    search.setPatchSize(patch)
    search.setPatchStride(stride)
    search.setGradientDescentIterations(8)
    search.setVariationalRefinementIterations(smoothing_passes)
    return search


def smoother(
    passes: int, smoothness: float, brightness: float = 5, gradient: float = 10
) -> cv2.VariationalRefinement:
    """Variational refinement (Brox et al. 2004), with the weights of its three terms."""
    refinement = cv2.VariationalRefinement.create()
    refinement.setFixedPointIterations(passes)
    refinement.setAlpha(smoothness)
    refinement.setDelta(brightness)
    refinement.setGamma(gradient)
    return refinement


def corrected(
    search: cv2.DISOpticalFlow, before: np.ndarray, after: np.ndarray, field: np.ndarray
) -> np.ndarray:
    """`field` composed with the residual flow between two grey pictures.

    Warping by `field` first removes rotation and scaling, which DIS's patches cannot follow.
    """
    rest = search.calc(before, pull(after, field), np.zeros_like(field))
    return rest + pull(field, rest)
