"""Camera motion as one 2D similarity per frame, to stabilise a subject or to apply to one.

Unlike the background's flow it has no parallax, which would shear the subject.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch

from ..motion.keyframes import Keyframes
from ..motion.projection import FIXED, Projection
from ..motion.size import Size
from .crop import Crop
from .fields import grid, size_of
from .lattice import as_pairs, points_in, read_at
from .subjects import Subject


@dataclass(frozen=True, eq=False)
class RigidCamera:
    """A similarity for each frame, on points x + iy in the pixels of a picture of `size`.

    `pivot` moves by `shifts` `[T]`, and `spins` `[T]` are the complex rotation and scale about it.
    """

    size: Size
    pivot: complex
    shifts: np.ndarray
    spins: np.ndarray

    @classmethod
    def of(cls, scenes: Iterable[np.ndarray], subject: np.ndarray) -> "RigidCamera":
        """Fit to the background's fields `[H,W,2]`, pivoting at the foot of `subject` `[H,W]`."""
        size = size_of(subject)
        points = points_in(subject if subject.any() else ~subject)
        foot = np.array([points.real.mean() + 1j * np.quantile(points.imag, 0.95)])
        starts, shifts, spins = grid(size)[::4, ::4].reshape(-1, 2), [], []
        for scene in scenes:
            shifts.append(read_at(scene, foot)[0] @ [1, 1j])
            fit = None
            if scene.any():
                ends = starts + scene[::4, ::4].reshape(-1, 2)
                fit, _ = cv2.estimateAffine2D(starts, ends, method=cv2.LMEDS)
            # Use only the fit's x axis, since the ground's parallax shears and stretches its y
            # axis.
            spins.append(1 + 0j if fit is None else complex(*fit[:, 0]))
        return cls(size, foot[0], np.array(shifts), np.array(spins))

    def through(self, crop: Crop, size: Size) -> "RigidCamera":
        """The same camera in the pixels of a `crop` that is resized to `size`."""
        zoom = np.divide(size, np.multiply((crop.width, crop.height), self.size))
        corner = np.multiply((crop.left, crop.top), self.size) - 0.5
        pivot = ((as_pairs(np.array([self.pivot])) - corner) * zoom - 0.5) @ [1, 1j]
        return RigidCamera(size, pivot[0], as_pairs(self.shifts) * zoom @ [1, 1j], self.spins)

    def at_rest(self) -> "RigidCamera":
        return replace(self, shifts=0 * self.shifts, spins=np.ones_like(self.spins))

    def undone(self, frame: int, pixels: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """The `vectors` `[h,w,2]` of `pixels` `[h,w,2]`, as a still camera would have seen them."""
        spin = 1 / self.spins[frame]
        change = self._change(spin, -self.shifts[frame] * spin)
        return vectors + cv2.transform(pixels + vectors, change)

    def projection(self, places: np.ndarray) -> Projection:
        """As a scene's camera, for a flow whose F even frames are at fractional `places` in T."""
        if not self.shifts.any() and (self.spins == 1).all():
            return FIXED
        matrices = np.tile(np.eye(4), (len(places), 1, 1))
        every = range(len(self.shifts))
        for matrix, place in zip(matrices, places, strict=True):
            spin, shift = (np.interp(place, every, each) for each in (self.spins, self.shifts))
            matrix[:2, :3] += self._change(spin, shift)
        keys = Keyframes(np.linspace(0, 1, len(places)), matrices)
        return Projection(lambda time: torch.from_numpy(keys(time)))

    def steadied(self, subject: Subject) -> Subject:
        camera, nodes = self.through(Crop(), size_of(subject.mask)), subject.nodes
        return replace(subject, field=lambda at: camera.undone(at, nodes, subject.field(at)))

    def steadied_paths(self, paths: np.ndarray) -> np.ndarray:
        """Point tracks `[T,L]` with the camera's motion removed."""
        return self.pivot + (paths - self.pivot - self.shifts[:, None]) / self.spins[:, None]

    def _change(self, spin: complex, shift: complex) -> np.ndarray:
        """`[2,3]`, from (x, y, 1) to its displacement."""
        change, offset = spin - 1, shift - (spin - 1) * self.pivot
        return np.array(
            [[change.real, -change.imag, offset.real], [change.imag, change.real, offset.imag]]
        )
