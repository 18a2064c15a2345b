"""A clip's subjects as layers of a scene."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np
import torch

from ..motion.dense import CLEARANCE, fit_slopes, flags
from ..motion.layer import Layer
from ..motion.masks import nearest_in
from ..motion.rect import Rect
from ..motion.region import Region
from ..motion.sampled import Poses, SampledWarp
from ..motion.size import Size
from .crop import Crop
from .fields import grid, size_of
from .subjects import MARGIN, Subject


class Part:
    """One subject as a `crop` of its picture shows it at `size`.

    Attributes:
        mask: `[H,W]` bool.
        rect: a little more than the mask's box, and `box` the same as rows and columns.
    """

    def __init__(self, subject: Subject, crop: Crop, size: Size):
        self.subject, self.mask, whole = subject, crop.mask(subject.mask, size), Rect.of(size)
        self.rect = whole.around_mask(torch.from_numpy(self.mask)).grown(2 * MARGIN) & whole
        self.box = self.rect.within(whole)
        # A pixel p here is the pixel p * scale + offset of the subject's picture.
        self._scale = np.multiply((crop.width, crop.height), size_of(subject.mask)) / size
        corner = np.multiply((crop.left, crop.top), size_of(subject.mask))
        self._offset = corner + self._scale / 2 - 0.5
        self._pixels = (grid(size)[self.box] * self._scale + self._offset).astype("f4")

    def moves(self, frame: int) -> np.ndarray:
        """The subject's vectors `[h,w,2]` over the whole of its box."""
        return cv2.transform(self.subject.moves(frame, self._pixels), np.diag(1 / self._scale))

    def lay(self, values: np.ndarray, picture: np.ndarray) -> None:
        """Copy `values` `[h,w,...]` of its box into `picture` `[H,W,...]`, within its mask."""
        inside = self.mask[self.box]
        np.copyto(
            picture[self.box], values, where=inside if values.ndim == 2 else inside[..., None]
        )

    def continued(self, picture: np.ndarray) -> np.ndarray:
        """The box `[h,w,...]` of `picture`, filled outside the mask from the nearest inside."""
        return picture[self.box].reshape(-1, *picture.shape[2:]).take(self._nearest, 0)

    @cached_property
    def _nearest(self) -> np.ndarray:
        return nearest_in(torch.from_numpy(self.mask[self.box]))[0].numpy()

    def on_nodes(self, fields: torch.Tensor) -> Poses:
        """The subject's `fields` `[F,2,h,w]`, converted to the crop's pixels."""
        origin = (self.subject.origin - self._offset) / self._scale
        moves = fields / fields.new_tensor(self._scale)[:, None, None]
        return Poses(moves, tuple(origin.tolist()), tuple(self.subject.spacing / self._scale))

    def layer(self, moves: Poses, places: np.ndarray, approach: Poses | None = None) -> Layer:
        """The subject as a layer, with a pose for each flow frame at `places` in the shot."""
        everywhere = torch.ones(moves.size.shape, dtype=torch.bool)
        slopes = fit_slopes(moves.values, everywhere) / moves.values.new_tensor(moves.spacing)
        warp = SampledWarp.of_frames(moves, slopes, approach)
        layer = Layer(Region.of(torch.from_numpy(self.mask)), warp, clearance=CLEARANCE)
        unsure = self.subject.doubts.take(places.round().astype(int), mode="clip") > 0.5
        return replace(layer, unsure=flags(unsure)) if unsure.any() else layer


class Foreground:
    """The subjects that a `crop` of their picture shows at `size`.

    Attributes:
        parts: from back to front. What stands lower in the picture is nearer.
        mask: `[H,W]` bool, all of them.
    """

    def __init__(self, subjects: Sequence[Subject], crop: Crop, size: Size):
        parts = (Part(subject, crop, size) for subject in subjects)
        self.parts = sorted((p for p in parts if p.mask.any()), key=lambda part: part.rect.bottom)
        self.mask = np.zeros(size.shape, bool)
        for part in self.parts:
            self.mask |= part.mask

    def cover(self, frame: int) -> np.ndarray:
        """`[H,W]` uint8: 255 where the subjects are in `frame`, slightly dilated."""
        size = size_of(self.mask)
        cover = np.zeros(size.shape, "u1")
        for part in self.parts:
            spots = (grid(size)[part.box] + part.moves(frame))[part.mask[part.box]]
            x, y = spots.round().astype(int).T
            inside = (x >= 0) & (x < size.width) & (y >= 0) & (y < size.height)
            cover[y[inside], x[inside]] = 255
        return cv2.dilate(cover, np.ones((5, 5), "u1"))
