"""The sigma range in which Time-to-Move acts on a rectified-flow model, and its sampler steps.

Sigmas are compared by their signal-to-noise ratio (SNR), (1 - sigma) / sigma.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..motion.latent import WAN_2_1
from ..motion.size import Size
from .hold import LatentHold

# The authors' start and release for Wan 2.2, as steps of 50 in its schedule, whose shift is 3.
OBJECT_STEPS, CAMERA_STEPS = (3, 7), (2, 5)
PUBLISHED_STEPS, PUBLISHED_SHIFT = 50, 3
# The energy of their latent, whose values have a mean square of about 1.
PUBLISHED_ENERGY = math.prod(WAN_2_1.shape(81, Size(832, 480)))
SMALL_SUBJECT = 0.02  # A subject with less than this share of that energy needs a later window.
GAIN_DEAD_ZONE = 1.5  # Pictures of one size vary this much in amplitude, so it is not corrected.
MAX_GAIN = 4
# No window is later than this. Past it detail is decided, and Wan's low-noise model takes over.
LATEST = 0.92, 0.82
MAX_SNR_RATIO = 5  # The release's SNR over the start's, about as at full strength.
SNAP_RATIO = 2  # An end of the window snaps to a sampler's own sigma within this factor of SNR.


@dataclass(frozen=True)
class HeldSteps:
    """The part of one sampler's schedule that is steered. Step i goes from sigma i to sigma i + 1.

    Attributes:
        sigmas: the sampler's own. The one at `first` is replaced if none was near the start.
        first: the steps before it only lead to the noised reference.
        stop: the steps from `first` up to this one are held.
        firmness: the hold's strength, below 1 if a single step runs far past the release.
    """

    sigmas: list[float]
    first: int
    stop: int
    firmness: float = 1.0


@dataclass(frozen=True)
class SigmaWindow:
    """Down to `start` the whole video is the noised reference; down to `release` it is held."""

    start: float
    release: float

    @classmethod
    def of(cls, strength: float, camera_only: bool) -> "SigmaWindow":
        """A strength of 0.5 is the published setting. At 1 the release is near 0.83, the latest
        that users of distilled Wan choose."""
        published = cls(*map(_published_sigma, CAMERA_STEPS if camera_only else OBJECT_STEPS))
        gain = 2 * strength
        return cls(_scaled(published.start, gain), _scaled(published.release, max(gain, gain**2)))

    def suited_to(self, hold: LatentHold) -> "SigmaWindow":
        """The window shifted so that this reference has the published case's effective SNR.

        Noise averages out over the values that show one thing (Hoogeboom et al., "simple
        diffusion"), so what a model can see goes with their summed squares.
        """
        energy = float(hold.reference.square().sum())
        if hold.masks.subject.any():
            contrast = (hold.reference - hold.background)[:, hold.masks.subject]
            energy = min(energy, float(contrast.square().sum()) / SMALL_SUBJECT)
        fainter = math.sqrt(PUBLISHED_ENERGY / max(energy, 1e-6))
        gain = _clamp_ratio(fainter / _clamp_ratio(fainter, GAIN_DEAD_ZONE), MAX_GAIN)
        return _capped(_scaled(self.start, gain), _scaled(self.release, gain))

    def widened(self) -> "SigmaWindow":
        """A longer window, for re-centring, which freezes no pose and so can act for longer."""
        return _capped(self.start, min(self.release, _scaled(self.start, MAX_SNR_RATIO)))

    def starts_by(self, sigma: float) -> bool:
        """Whether a sampler that begins at `sigma` is early enough for the window."""
        return sigma >= _scaled(self.start, SNAP_RATIO)

    def ends_by(self, sigma: float) -> bool:
        """Whether a sampler that stops at `sigma` is late enough for the window."""
        return sigma <= _scaled(self.release, 1 / SNAP_RATIO)

    def held_steps(self, sigmas: Sequence[float]) -> HeldSteps:
        """The steps to hold in one sampler's falling `sigmas`, which may be part of a schedule.

        No step is added, since distilled models and per-step settings depend on their count.
        """
        own, last = list(sigmas), len(sigmas) - 1

        def nearest(end: float, indices: range) -> int:
            return min(indices, key=lambda index: _snr_ratio(own[index], end))

        if not self.starts_by(own[0]):
            return HeldSteps(own, 0, nearest(self.release, range(last + 1)))
        first = nearest(self.start, range(last + 1))
        if first == last and (
            own[last] > self.start or _snr_ratio(own[last], self.start) <= SNAP_RATIO
        ):
            return HeldSteps(own, last, last)  # The window falls in the next sampler's steps.
        if _snr_ratio(own[first], self.start) > SNAP_RATIO or own[first + 1] < _scaled(
            self.release, SNAP_RATIO
        ):
            first = max(sum(sigma > self.start for sigma in own[:last]) - 1, 0)
            own[first] = min(own[first], self.start)
        stop = nearest(self.release, range(first + 1, last + 1))
        firmness = (own[first] - _scaled(self.release, SNAP_RATIO)) / (own[first] - own[stop])
        return HeldSteps(own, first, stop, min(firmness, 1))


def _capped(start: float, release: float) -> SigmaWindow:
    return SigmaWindow(max(start, LATEST[0]), max(release, LATEST[1]))


def _scaled(sigma: float, gain: float) -> float:
    """The sigma whose SNR is `gain` times that of `sigma`."""
    return sigma / (sigma + gain * (1 - sigma))


def _snr_ratio(sigma: float, other: float) -> float:
    """The larger of two sigmas' SNRs over the smaller."""
    low, high = sorted([(1 - sigma) * other, (1 - other) * sigma])
    return high / low if low > 0 else math.inf


def _clamp_ratio(value: float, ratio: float) -> float:
    return min(max(value, 1 / ratio), ratio)


def _published_sigma(step: int) -> float:
    return _scaled(1 - step / PUBLISHED_STEPS, 1 / PUBLISHED_SHIFT)
