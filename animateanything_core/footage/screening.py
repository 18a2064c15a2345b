"""Detect what a tracker would mistake for motion: cuts, dissolves, fades and borders."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from ..formats.video_in import Excerpt
from .crop import Crop
from .fields import Still, dis, leaves_frame, pull, size_of, working_size

THUMBNAIL_PIXELS = 5000
NOISE_LEVELS = 0.7  # The noise floor in grey levels. It makes two blank frames correlate.
# Thresholds on the correlation of two frames' detail. Below the first they differ. Below the
# second, after motion compensation, they show different scenes.
SIMILAR, RELATED = 0.8, 0.4
MIN_CORRELATION_NEAR_CUT = (
    0.65  # The steps around a cut must correlate this well, which tells a cut from fast action.
)
JUMP_CUT_RATIO = 4  # A change this many times any in the four steps to each side is a jump cut.
BLEND_ERROR = 0.05  # How far a dissolve's middle may lie from a mix of its ends, over their gap.
# Shares of the full contrast. Below the first a fade is corrected, and below the second the shot
# ends.
FADING, FADED = 0.75, 0.25
# A fitted change of exposure is accepted if it leaves at most this share of the difference.
MAX_EXPOSURE_RESIDUAL = 0.6
BORDER_LEVELS = 10  # How much a border's grey may vary, and the picture beside it must differ.
BORDER_EDGE = 0.7  # The share of its length along which the picture must meet a border.


@dataclass(frozen=True, eq=False)
class ScreenedShot:
    """The part of an excerpt that can be tracked.

    Attributes:
        excerpt: kept for its times. Its pictures are dropped to save memory.
        pictures: the usable frames, at least two, with borders cropped and fades corrected.
        crop: the part of the excerpt's frame that they show.
        warning: why they end early or cannot be trusted, if so.
    """

    excerpt: Excerpt
    pictures: list[np.ndarray]
    crop: Crop
    warning: str | None = None

    @classmethod
    def unscreened(cls, excerpt: Excerpt) -> "ScreenedShot":
        return cls(replace(excerpt, pictures=[]), excerpt.pictures, Crop())


def screen(excerpt: Excerpt) -> ScreenedShot:
    """The excerpt's first shot."""
    pictures, times = excerpt.pictures, excerpt.times
    thumbnails = _thumbnails(pictures)
    if (visible := _blank_opening(thumbnails)) is not None:
        advice = (
            f"The clip opens on a blank frame and fades or cuts in by {times[visible]:.2f} s, so "
            "there is nothing to follow. Set the start to that time or later."
        )
        return replace(ScreenedShot.unscreened(excerpt), pictures=pictures[:1] * 2, warning=advice)
    rows, columns = _inside_border(pictures)
    height, width = pictures[0].shape[:2]
    spans = (columns.stop - columns.start) / width, (rows.stop - rows.start) / height
    crop = Crop(columns.start / width, rows.start / height, *spans)
    if crop != Crop():
        pictures = [picture[rows, columns] for picture in pictures]
        thumbnails = _thumbnails(pictures)

    steps = [_Comparison.of(*pair) for pair in pairwise(thumbnails)]
    ends = dict.fromkeys(_cuts(steps), "cuts")
    ends |= dict.fromkeys(_dissolves(thumbnails), "dissolves into another picture")
    gains, offsets = _exposures(steps[: min(ends, default=len(pictures)) - 1])
    if (faded := np.flatnonzero(gains < FADED)).size:
        ends[int(faded[0])] = "fades out"
    count = min(ends, default=len(pictures))
    warning: str | None = None
    if ends:
        warning = (
            f"The clip {ends[count]} at {times[count]:.2f} s, so the motion stops there. End the "
            "stretch before that time, or start after it."
        )
    elif lost := [frame for frame, step in enumerate(steps, 1) if step.aligned < RELATED]:
        warning = (
            f"At {times[lost[0]]:.2f} s the picture changes too fast to be followed well, so the "
            "motion from there on may be wrong. Take a shorter stretch, or more frames."
        )
    pictures = _at_one_exposure(pictures[:count], gains[:count], offsets[:count])
    return ScreenedShot(replace(excerpt, pictures=[]), pictures * (1 + (count == 1)), crop, warning)


class _Thumbnail(NamedTuple):
    """A frame's grey levels `[h,w]` float32, and their band-passed detail."""

    grey: np.ndarray
    detail: np.ndarray


def _thumbnails(pictures: Sequence[np.ndarray]) -> list[_Thumbnail]:
    size = working_size(size_of(pictures[0]), THUMBNAIL_PIXELS)
    greys = (cv2.GaussianBlur(Still.of(p, size).grey.astype("f4"), (0, 0), 0.7) for p in pictures)
    return [_Thumbnail(grey, grey - cv2.blur(grey, (11, 11))) for grey in greys]


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    shared, first, second = (
        np.vdot(a, b) + one.size * NOISE_LEVELS**2
        for a, b in ((one, other), (one, one), (other, other))
    )
    return float(shared / np.sqrt(first * second))


class _Comparison(NamedTuple):
    """Two frames' correlation, before and after motion compensation.

    `gain` and `offset` map the first frame's grey levels to the second's.
    """

    in_place: float
    aligned: float
    gain: float
    offset: float

    @classmethod
    def of(cls, before: _Thumbnail, after: _Thumbnail) -> "_Comparison":
        in_place = _correlation(before.detail, after.detail)
        field = np.zeros((*before.grey.shape, 2), "f4")
        if in_place < SIMILAR:
            field += cv2.phaseCorrelate(before.detail, after.detail)[0]
            first, second = (
                cv2.convertScaleAbs(each.detail, None, 40 / (each.detail.std() + 1), 128)
                for each in (before, after)
            )
            # The flow is smoothed, since an unconstrained one can warp any picture into any other.
            field = cv2.blur(dis(patch=12, stride=6).calc(first, second, field), (13, 13))
        if not (in_view := ~leaves_frame(field)).any():
            return cls(in_place, in_place, 1, 0)
        aligned = _correlation(before.detail[in_view], pull(after.detail, field)[in_view])
        old, new = before.grey[in_view][::3], pull(after.grey, field)[in_view][::3]
        # A trimmed fit, so that an object entering the frame is not taken for a fade.
        for _ in range(3):
            gain = (new.std() + NOISE_LEVELS) / (old.std() + NOISE_LEVELS)
            offset = new.mean() - gain * old.mean()
            error = np.abs(new - gain * old - offset)
            old, new = (each[error <= 2 * error.mean() + 1e-3] for each in (old, new))
        if (
            np.abs(new - gain * old - offset).mean()
            > MAX_EXPOSURE_RESIDUAL * np.abs(new - old).mean()
        ):
            gain, offset = 1, 0  # Otherwise alignment errors would accumulate into a false fade.
        return cls(in_place, max(in_place, aligned), gain, offset)


def _blank_opening(thumbnails: Sequence[_Thumbnail]) -> int | None:
    """If the clip opens blank, the first frame with most of its full contrast, else None."""
    contrast = np.array([thumbnail.detail.std() for thumbnail in thumbnails])
    if contrast[0] > 2 * NOISE_LEVELS or max(contrast[0], NOISE_LEVELS) > FADED * contrast.max():
        return None
    return int(np.argmax(contrast > FADING * contrast.max()))


def _cuts(steps: Sequence[_Comparison]) -> Iterator[int]:
    """Each frame that begins another shot."""
    changes = [1 - step.in_place for step in steps]
    for index, step in enumerate(steps):
        around = changes[max(0, index - 4) : index] + changes[index + 1 : index + 5]
        sudden = len(around) >= 4 and changes[index] > JUMP_CUT_RATIO * max(around)
        beside = [*steps[max(0, index - 2) : index], *steps[index + 1 : index + 3]]
        calm = np.median([each.aligned for each in beside] or [1]) > MIN_CORRELATION_NEAR_CUT
        if (calm and step.aligned < RELATED) or (sudden and step.in_place < SIMILAR):
            yield index + 1


def _dissolves(thumbnails: Sequence[_Thumbnail]) -> Iterator[int]:
    """The first frame of each dissolve: a change that a cross-fade explains and motion does not."""
    details = np.stack([thumbnail.detail.ravel() for thumbnail in thumbnails])
    gram = (details @ details.T).astype("f8")
    energy = gram.diagonal() + details.shape[1] * NOISE_LEVELS**2
    for reach in 1, 2, 4, 8, 16, 32:
        for middle in range(reach, len(gram) - reach, max(1, reach // 2)):
            first, last = middle - reach, middle + reach
            ratio = energy[first] / energy[last]
            gap = gram[first, first] + gram[last, last] - 2 * gram[first, last]
            if not 0.1 < ratio < 10 or gap < (1 - SIMILAR) * (energy[first] + energy[last]):
                continue
            mix = (gram[last] - gram[first] - gram[first, last] + gram[first, first]) / gap
            away = (gram[first, first] + gram[middle, middle] - 2 * gram[first, middle]) / gap
            if abs(mix[middle] - 0.5) > 0.25 or away - mix[middle] ** 2 > BLEND_ERROR:
                continue
            ends = _Comparison.of(thumbnails[first], thumbnails[last])
            if ends.in_place < SIMILAR and ends.aligned < min(SIMILAR, ends.in_place + 0.25):
                resting = np.flatnonzero(np.diff(mix[: middle + 1]) < 0.1 / reach)
                yield min(middle, int(resting[-1]) + 2) if resting.size else 1


def _exposures(steps: Sequence[_Comparison]) -> tuple[np.ndarray, np.ndarray]:
    """The gains and offsets `[F]` that take frame 0's grey levels to each frame's."""
    gains, offsets = [1.0], [0.0]
    for step in steps:
        gains.append(step.gain * gains[-1])
        offsets.append(step.gain * offsets[-1] + step.offset)
    return np.array(gains), np.array(offsets)


def _at_one_exposure(
    pictures: list[np.ndarray], gains: np.ndarray, offsets: np.ndarray
) -> list[np.ndarray]:
    """Undo a fade, by matching each picture's exposure to the one with the most contrast."""
    best = gains.argmax()
    if gains.min() > FADING * gains[best]:
        return pictures
    tables = (np.arange(256) - offsets[:, None]) / gains[:, None] * gains[best] + offsets[best]
    return list(map(cv2.LUT, pictures, tables.round().clip(0, 255).astype("u1")))


def _inside_border(pictures: Sequence[np.ndarray]) -> tuple[slice, slice]:
    """The rows and columns between plain bars on opposite sides."""
    greys = np.stack(
        [cv2.cvtColor(p, cv2.COLOR_RGB2GRAY) for p in pictures[:: max(1, len(pictures) // 6)]]
    )
    darkest, lightest = greys.min(0).astype("i2"), greys.max(0).astype("i2")
    rows, columns = (slice(0, side) for side in darkest.shape)
    # Twice, since letterbox and pillarbox bars each shorten the other pair's edges.
    for _ in range(2):
        rows = _between_bars(darkest[:, columns], lightest[:, columns])
        columns = _between_bars(darkest[rows].T, lightest[rows].T)
    return rows, columns


def _between_bars(darkest: np.ndarray, lightest: np.ndarray) -> slice:
    """The rows between two bars, given each pixel's least and greatest grey `[H,W]` over time."""
    count = len(darkest)
    level = np.median(darkest[0])
    differs = np.maximum(lightest - level, level - darkest) > BORDER_LEVELS
    # A caption or a logo may stand in a bar.
    inside = np.flatnonzero(differs.mean(1) > BORDER_EDGE * differs.any(0).mean())
    if not inside.size or inside[0] < 2 or inside[-1] > count - 3 or np.ptp(inside) < count / 4:
        return slice(0, count)
    first, last = int(inside[0]), int(inside[-1])
    blur = 1 + count // 200  # Scaling and compression soften the edge.
    beside = differs[[max(0, first - blur), min(count - 1, last + blur)]]
    if beside.mean(1).max() > 0.1 * differs.any(0).mean():
        return slice(0, count)  # A gradual edge is an object before a plain backdrop, not a bar.
    return slice(first + blur, last + 1 - blur)
