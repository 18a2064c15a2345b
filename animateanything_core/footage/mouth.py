"""Open a picture's mouth, and draw the interior that this reveals.

Points are complex numbers, x + iy, in pixels.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..motion.face import LOWER_LIP, UPPER_LIP
from ..motion.layer import Layer
from ..motion.rect import Rect
from ..motion.region import Region
from ..motion.warp import Trajectory, Warp, to_complex, to_points

MIDDLE = len(UPPER_LIP) // 2
COLOUR = (0.2, 0.06, 0.06)
MAX_STRETCH = 2.0  # Of the line between the lips. Much more, and the renderer would tear it.
OPAQUE_PIXELS = 2.0  # A narrower gap is drawn fainter instead.


class Mouth:
    """The opening of a picture's mouth over time.

    `rest` `[L]` are the picture's landmarks, `expressions` `[T,L]` their offsets, and `spins` `[T]`
    the head's rotation and scale.

    Attributes:
        openings: `[T]`, how much farther apart the lips are than in the picture.
    """

    def __init__(self, rest: np.ndarray, expressions: np.ndarray, spins: np.ndarray):
        left, right = rest[[UPPER_LIP[0], UPPER_LIP[-1]]]
        self._rest, self._middle, self._half_width = rest, (left + right) / 2, (right - left) / 2
        self._down = 1j * self._half_width / abs(self._half_width)
        gaps = expressions[:, LOWER_LIP[MIDDLE]] - expressions[:, UPPER_LIP[MIDDLE]]
        gaps = (gaps / self._down).real.clip(0)  # A mouth that closes is merely squeezed.
        self.openings, self._widest = gaps * self._down * spins, max(float(gaps.max()), 4.0)

    def jaw(self, points: np.ndarray) -> np.ndarray:
        """The share `[P]` of an opening that each point moves by, which fades toward the chin."""
        taper, below = self._local(points)
        rise = (0.5 + below * MAX_STRETCH / self._widest).clip(0, 1)
        return taper * rise * (1 - below / abs(self._half_width)).clip(0, 1) ** 2

    def jaw_at_landmarks(self) -> np.ndarray:
        """`jaw` at the landmarks, `[L]`.

        The lips are set explicitly: when shut they coincide, so position cannot tell them apart.
        """
        shares = self.jaw(self._rest)
        shares[UPPER_LIP], shares[LOWER_LIP] = 0, self._local(self._rest[LOWER_LIP])[0]
        return shares

    def inside(self, face: Layer, opening: Callable[[float], complex]) -> Layer:
        """A dark, invented layer between the lips of a `face`, which part by `opening`."""
        lips = torch.tensor(np.array([self._rest.real, self._rest.imag])[:, LOWER_LIP])
        rect = Rect.around(lips).grown(round(self._widest))
        taper, below = self._local(to_complex(rect.grid()).numpy())
        alpha = ((taper * self._widest / 2 - np.abs(below)) / 1.5 + 0.5).clip(0, 1) * (taper > 0)
        region = Region.of(torch.from_numpy(alpha), rect)
        return Layer(
            region,
            _BetweenLips(face.warp, self._rest[LOWER_LIP], self._widest * self._down, opening),
            face.camera,
            opacity=lambda time: min(1.0, abs(opening(time)) / OPAQUE_PIXELS),
            colours=torch.tensor(COLOUR)[:, None, None].expand(3, *region.alpha.shape),
            invented=True,
        )

    def _local(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Mouth coordinates of `points`: a taper, and pixels below the lower lip.

        The taper is 1 at the middle of the mouth and 0 from its corners outward.
        """
        local, seam = (
            (x - self._middle) / self._half_width for x in (points, self._rest[LOWER_LIP])
        )
        below = local.imag - np.interp(local.real, seam.real, seam.imag)
        return (1 - local.real**2).clip(0), below * abs(self._half_width)


@dataclass(frozen=True, eq=False)
class _BetweenLips(Warp):
    """The warp of the mouth's interior, which scales it from `widest` to the current `opening`.

    It follows the lip line `seam` `[S]` as `face` moves it. Both gaps point down the face.
    """

    face: Warp
    seam: np.ndarray
    widest: complex
    opening: Callable[[float], complex]

    def track(self, points: Tensor) -> Trajectory:
        start, seam = to_complex(points).cpu().numpy(), self.seam
        along, knots = (-(each / self.widest).imag for each in (start, seam))
        weights = np.stack([np.interp(along, knots, row) for row in np.eye(len(seam))], 1)
        offsets = (start - weights @ seam) / self.widest
        on_face = self.face.track(
            to_points(torch.tensor(seam, dtype=torch.cfloat), torch.ones(len(seam)))
        )

        def at(time: float) -> Tensor:
            gap = self.opening(time) or self.widest / 1e3  # A flat layer could not be inverted.
            moved = weights @ to_complex(on_face(time)).numpy() + offsets.real * gap
            moved += 1j * offsets.imag * self.widest
            return to_points(torch.from_numpy(moved).to(points.device, torch.cfloat), points[2])

        return at
