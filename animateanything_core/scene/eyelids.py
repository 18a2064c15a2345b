"""A blink: a lid, painted in the skin and lashes round an eye, comes down over it.

Points are complex numbers, x + iy, in pixels.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import gaussian_filter, map_coordinates
from torch import Tensor

from ..motion.face import EYE_CORNERS, EYELIDS
from ..motion.layer import Layer
from ..motion.rect import Rect
from ..motion.region import Region
from ..motion.warp import Clock, Trajectory, Warp, to_complex, to_points

# Lengths are in widths of the eye.
LASHES = 0.11  # The band above the eye that comes down with the lid's edge.
FEATHER = 0.17  # Above that, the lid fades into the picture, and softens its crease.
LANDMARK_MARGIN = 0.05  # How far the eye may reach past its landmarks.
SHADING = 0.1  # A lid darkens by this much as it curves away toward its edge.
LASH_SHADE = 0.7  # Lashes are at most this bright, as a share of the skin.
OPAQUE_CLOSURE = 0.3  # A lid that has closed by less than this share is drawn fainter.
MIN_OPENING = 0.08  # An eye with a smaller opening is shut already, and gets no lid.


class Eye:
    """One eye of a face mesh `[L]`, in a frame of its own: 0 to 1 from left to right, and down."""

    def __init__(self, landmarks: np.ndarray, side: int):
        corners = landmarks[list(EYE_CORNERS[side])][:: -1 if side else 1]
        self.origin, self.axis = corners[0], corners[1] - corners[0] or 1
        self._lids = []
        for lid in EYELIDS[side]:
            points = self.local(landmarks[lid])
            points = np.r_[0, points[(points.real > 0) & (points.real < 1)], 1]
            across, first = np.unique(points.real, return_index=True)
            self._lids.append(PchipInterpolator(across, points.imag[first]))

    @property
    def is_open(self) -> bool:
        upper, lower = self.lids(np.array(0.5))
        return bool(lower - upper > MIN_OPENING and abs(self.axis) > 2)

    def local(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) / self.axis

    def lids(self, across: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far down the upper and the lower lid's edges are."""
        within = (across + LANDMARK_MARGIN).clip(0, 1 + 2 * LANDMARK_MARGIN) / (
            1 + 2 * LANDMARK_MARGIN
        )
        upper, lower = (lid(within) for lid in self._lids)
        return upper, np.maximum(lower, upper)


def eyelid(eye: Eye, picture: Tensor, closure: Clock, face: Layer) -> Layer:
    """The lid of an eye in `picture` `[H,W,3]`, which rides on the layer that has the `face`.

    The lid is painted shut, and its warp opens it by `1 - closure`.
    """
    corners = eye.origin + eye.axis * np.add.outer([-0.25, 1.25], [-0.8j, 0.5j]).ravel()
    rect = Rect.around(torch.tensor(np.array([corners.real, corners.imag])))
    local = eye.local(to_complex(rect.grid()).numpy())
    across, down = local.real, local.imag
    upper, lower = eye.lids(across)
    pixel = 1 / abs(eye.axis)
    planes = rect.cut(picture.cpu().permute(2, 0, 1), Rect(0, 0, *picture.shape[1::-1]), True)

    def read(heights: np.ndarray) -> np.ndarray:
        """The picture `[3,h,w]` at other `heights` `[h,w]` in each pixel's own column."""
        spots = eye.origin + eye.axis * (across + 1j * heights) - complex(*rect[:2])
        where = [spots.imag, spots.real]
        return np.stack([map_coordinates(p, where, order=1, mode="nearest") for p in planes])

    # The skin colour is a trimmed mean of samples above and below the eye. Trimming drops lashes
    # and creases, which are darker.
    samples = np.stack(
        [read(upper - LASHES - step) for step in np.linspace(0, 0.2, 5)]
        + [read(lower + LASHES + step) for step in np.linspace(0, 0.1, 2)]
    )
    order = samples.sum(1, keepdims=True).argsort(0)
    skin = np.take_along_axis(samples, order[3:6], 0).mean(0)
    skin = gaussian_filter(skin, (0, 0.06 / pixel, 0.06 / pixel))
    edge = lower + LANDMARK_MARGIN * _smoothstep((lower - upper) / MIN_OPENING)
    skin *= 1 - SHADING * _smoothstep(1 - (edge - down) / 0.35)
    # The lashes are those of the open eye, from just above its white, and darker than the skin.
    lashes = np.minimum(read(upper - (edge - down).clip(0) * 0.8), LASH_SHADE * skin)
    colours = skin + (lashes - skin) * _smoothstep(1.4 * (1 - (edge - down) / LASHES))
    alpha = (
        _smoothstep((down - upper + LASHES + FEATHER) / FEATHER)
        * _smoothstep(0.5 + (edge - down) / max(1.5 * pixel, LANDMARK_MARGIN))
        * _smoothstep((0.5 + 3 * LANDMARK_MARGIN - np.abs(across - 0.5)) / (2 * LANDMARK_MARGIN))
    )
    region = Region.of(torch.from_numpy(alpha), rect)
    inverse = face.lift(region.rect.grid().flatten(1))[2].view_as(region.alpha)
    return Layer(
        region,
        _Opening(eye, closure).then(face.warp),
        face.camera,
        None if face.inverse_depth is None else inverse,
        face.clearance,
        opacity=lambda time: min(1.0, closure(time) / OPAQUE_CLOSURE) * face.opacity(time),
        colours=region.rect.cut(torch.from_numpy(colours).float(), rect),
        invented=True,
    )


@dataclass(frozen=True, eq=False)
class _Opening(Warp):
    """Opens a shut lid. Its lashes keep their width, and the skin above them is compressed."""

    eye: Eye
    closure: Clock

    def track(self, points: Tensor) -> Trajectory:
        local = self.eye.local(to_complex(points).cpu().numpy())
        upper, lower = self.eye.lids(local.real)
        share = (local.imag - upper + LASHES + FEATHER) / (lower - upper + FEATHER + LASHES / 2)
        lift = -1j * self.eye.axis * (lower - upper) * share.clip(0, 1)
        start, rise = to_complex(points), torch.from_numpy(lift).to(points.device, torch.cfloat)
        return lambda time: to_points(start + rise * (1 - self.closure(time)), points[2])


def _smoothstep(values: np.ndarray) -> np.ndarray:
    values = values.clip(0, 1)
    return values * values * (3 - 2 * values)
