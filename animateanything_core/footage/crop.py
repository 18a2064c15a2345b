"""Which part of a clip lands on the picture."""

from dataclasses import dataclass

import cv2
import numpy as np
from torch import Tensor

from ..errors import InputError
from ..motion.masks import as_bytes
from ..motion.size import Size
from .fields import scale_picture


@dataclass(frozen=True)
class Crop:
    """A rectangle in fractions of the clip's sides. It may reach past them."""

    left: float = 0.0
    top: float = 0.0
    width: float = 1.0
    height: float = 1.0

    @classmethod
    def middle(cls, clip: Size, picture: Size) -> "Crop":
        """The largest centred crop with the picture's aspect ratio."""
        cover = clip.covering(picture)
        width, height = picture.width / cover.width, picture.height / cover.height
        return cls((1 - width) / 2, (1 - height) / 2, width, height)

    @classmethod
    def matching(cls, clip: Size, subject: Tensor, picture: Size, target: Tensor) -> "Crop":
        """The crop that shifts and scales the clip's `subject` onto the picture's `target`.

        Both are `[H,W]` bool at any resolution. They are matched by centre and area.
        """
        (centre, area), (target_centre, target_area) = (
            _centre_and_area(subject),
            _centre_and_area(target),
        )
        scale = (area * clip.pixels / (target_area * picture.pixels)) ** 0.5
        sides = scale * np.divide(picture, clip)
        return cls(*(centre - target_centre * sides), *sides)

    def size_in(self, clip: Size) -> Size:
        """The crop's size in a clip's pixels."""
        return Size(
            max(1, round(self.width * clip.width)), max(1, round(self.height * clip.height))
        )

    def within(self, outer: "Crop") -> "Crop":
        """This crop on the clip, as a crop on `outer`."""
        left, top = (self.left - outer.left) / outer.width, (self.top - outer.top) / outer.height
        return Crop(left, top, self.width / outer.width, self.height / outer.height)

    def pick(self, values: np.ndarray, size: Size) -> np.ndarray:
        """As `cut`, from the nearest pixel, so that the two sides of an edge are never mixed."""
        height, width = values.shape[:2]
        step = np.array([self.width * width, self.height * height]) / size
        start = np.array([self.left * width, self.top * height]) + step / 2 - 0.5
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(
            values, np.c_[np.diag(step), start], size, None, flags, cv2.BORDER_REPLICATE
        )

    def field(self, vectors: np.ndarray, size: Size) -> np.ndarray:
        """The crop's part of a field `[H,W,2]`, on a grid of `size` and in its pixels."""
        spans = self.width * vectors.shape[1], self.height * vectors.shape[0]
        return cv2.transform(self.pick(vectors, size), np.diag(np.divide(size, spans)))

    def mask(self, mask: np.ndarray, size: Size) -> np.ndarray:
        """The crop's part of a bool mask `[H,W]`, at `size`. It is empty beyond the clip."""
        return self.cut(mask.view("u1") * np.uint8(255), size, cv2.BORDER_CONSTANT) > 127

    def cut(
        self, picture: np.ndarray, size: Size, border: int = cv2.BORDER_REPLICATE
    ) -> np.ndarray:
        """The crop's part of a clip's picture, at `size`."""
        sources, margins, inner = [], [], []
        for start, span, old, new in (
            (self.top, self.height, picture.shape[0], size.height),
            (self.left, self.width, picture.shape[1], size.width),
        ):
            before = min(round(max(0, -start) / span * new), new - 1)
            after = min(round(max(0, start + span - 1) / span * new), new - 1 - before)
            first = min(round(max(0, start) * old), old - 1)
            sources.append(slice(first, max(first + 1, round((start + span) * old))))
            margins += [before, after]
            inner.append(new - before - after)
        top, bottom, left, right = margins
        shown = scale_picture(picture[tuple(sources)], Size(inner[1], inner[0]))
        return cv2.copyMakeBorder(shown, top, bottom, left, right, border)


def _centre_and_area(mask: Tensor) -> tuple[np.ndarray, float]:
    """A mask's centre and area, as fractions of its picture."""
    moments = cv2.moments(as_bytes(mask), binaryImage=True)
    if not moments["m00"]:
        raise InputError("A subject mask is empty. Paint the subject white, or unplug the mask.")
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
    return centre / mask.shape[::-1], moments["m00"] / mask.numel()
