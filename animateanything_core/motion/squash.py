"""Squash and stretch: a soft thing lengthens along its speed, and flattens when it is stopped."""

import numpy as np
import torch
from torch import Tensor

from .tracks import Path

SAMPLES = 481
SPRING_FREQUENCY = 9  # The natural frequency, in cycles per clip.
DAMPING = 0.45
MAX_STRAIN = 0.3  # The log of the stretch, at a `squash` of 1.
SETTLING = 0.08  # The last share of the clip, over which the strain fades to zero.
BRAKING = 0.05  # Losing all speed in this share of the clip squashes as much as speed stretches.


class Squash:
    """An arrow's strain over time, as a damped spring that its speed and its braking drive.

    A strain is a complex number: its length is the log of the stretch, and its angle twice the
    direction. Area is kept. Its keyed `stretch` is added to that.
    """

    def __init__(self, path: Path):
        self._path, self._times = path, np.linspace(0, 1, SAMPLES)
        self._strain = self._spring(path) if path.arrow.squash else np.zeros(SAMPLES)

    def _spring(self, path: Path) -> np.ndarray:
        # Imported here, since that takes half a second and few arrows squash.
        from scipy.signal import bilinear, lfilter

        velocity = np.gradient(path.position(self._times), self._times)
        change = np.gradient(velocity, self._times)
        braking = np.abs(change) * ((change * np.roll(velocity, 1).conj()).real < 0)
        drive = sum(
            size * np.exp(2j * np.angle(direction))
            for size, direction in ((np.abs(velocity), velocity), (-BRAKING * braking, change))
        )
        rate = 2 * np.pi * SPRING_FREQUENCY
        strain = lfilter(*bilinear([rate**2], [1, 2 * DAMPING * rate, rate**2], SAMPLES - 1), drive)
        # The clip begins and ends on the thing's own shape, so that it can loop.
        strain *= np.interp(self._times, (0, 0.01, 1 - SETTLING, 1), (0, 1, 1, 0))
        return strain * MAX_STRAIN * path.arrow.squash / max(np.abs(strain).max(), 1e-6)

    def displacement(self, arms: Tensor, time: float) -> Tensor:
        """The displacement of complex points `[N]`, given relative to the arrow's spot."""
        strain = complex(np.interp(time, self._times, self._strain))
        strain -= np.log(self._path.channel("stretch", np.array([time], float))[0])
        along = np.sinh(abs(strain)) * np.exp(1j * np.angle(strain))
        return torch.add(arms * float(np.cosh(abs(strain)) - 1), arms.conj(), alpha=complex(along))
