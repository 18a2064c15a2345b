"""Actions of a whole thing. Each gives the poses of one arrow.

Points are complex numbers, x + iy, in the pixels of the actor's region.
"""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from ..motion.arrows import Arrow
from ..motion.size import Size
from .action import SIDES, Action, KeyPose, keyed, swings
from .subject import Actor

EXIT_MARGIN = 0.04  # In long sides. It takes the subject's fringe and shadow out of view too.


class SubjectShape:
    """An actor's outline on its picture, from which its poses are measured.

    Attributes:
        extent: the side of a square that is as large as its bounding box.
    """

    def __init__(self, actor: Actor):
        self.actor, self.size = actor, Size(*actor.region.shape[::-1])
        pixels = actor.region.nonzero().flip(1).int().numpy()
        self._outline = cv2.convexHull(pixels)[:, 0] @ [1, 1j]
        self._spot = complex(*(np.multiply(actor.spot, self.size) - 0.5))
        self._centre = complex(*pixels.mean(0))
        self.extent = float(np.prod(np.ptp(pixels, axis=0) + 1) ** 0.5)

    def arrow(self, action: Action, poses: list[KeyPose], **fields: object) -> Arrow:
        return keyed(action, poses, self.actor.spot, self.size, edits=self.actor.clicks, **fields)

    def centred(self, pose: KeyPose) -> KeyPose:
        """The pose, turning and growing about the thing's centre rather than its arrow's spot."""
        return replace(pose, shift=pose.shift + self._centre - self._posed(self._centre, pose))

    def standing(self, pose: KeyPose) -> KeyPose:
        """The pose, with the subject's lowest point on the ground. Its own shift is added."""
        ground = self._outline.imag.max()
        foot = complex(self._centre.real, ground)
        slide = (foot - self._posed(foot, pose)).real
        lift = ground - self._posed(self._outline, pose).imag.max()
        return replace(pose, shift=pose.shift + complex(slide, lift))

    def rise(self, share: float) -> complex:
        """An upward shift by a `share` of the extent, or of half the long side if that is more.

        It is reduced, to no less than a third, if the subject's top would leave the picture.
        """
        wanted, room = share * max(self.extent, max(self.size) / 2), self._outline.imag.min()
        return -1j * float(np.clip(0.8 * room, wanted / 3, wanted))

    def exit_shift(self, side: str) -> complex:
        """The shift that takes it just out of the picture by a side."""
        way = SIDES[side]
        edge = max(0, (complex(*self.size) / way).real)
        return way * (edge - (self._outline / way).real.min() + EXIT_MARGIN * max(self.size))

    def _posed(self, points: np.ndarray | complex, pose: KeyPose) -> np.ndarray:
        """Points transformed by a pose's channels, without its shift."""
        get = pose.channels.get
        spin = get("grow", 1) * np.exp(1j * np.radians(get("turn", 0)))
        arms = (np.asarray(points) - self._spot) * spin
        return self._spot + arms.real / get("stretch", 1) + 1j * arms.imag * get("stretch", 1)


def _float(action: Action, silhouette: SubjectShape) -> Arrow:
    top = KeyPose(0.5, {"turn": 1.5 * action.amount}, action.amount * silhouette.rise(0.065))
    return silhouette.arrow(action, [KeyPose(0), silhouette.centred(top), KeyPose(1)])


def _hop(action: Action, silhouette: SubjectShape) -> Arrow:
    height, squash = action.amount * silhouette.rise(0.25), 1 + 0.08 * min(action.amount, 2)
    # It crouches, springs, flies a parabola, lands squashed, and settles. It takes off and lands
    # in the middle of a quick change of shape, so that it never stops on the way.
    poses = [
        KeyPose(0),
        KeyPose(0.22, {"stretch": 1 / squash}),
        KeyPose(0.27, {"stretch": squash**0.5}, easing="ease in"),
        KeyPose(0.47, {}, height, "ease out"),
        KeyPose(0.67, {"stretch": squash**0.3}, easing="ease in"),
        KeyPose(0.73, {"stretch": 1 / squash}, easing="ease out"),
        KeyPose(0.86, {"stretch": squash**0.25}),
        KeyPose(1),
    ]
    return silhouette.arrow(action, list(map(silhouette.standing, poses)))


def _shake(action: Action, silhouette: SubjectShape) -> Arrow:
    way = 0.05 * action.amount * silhouette.extent * SIDES[action.side]
    steps = 0, 0.5, -0.85, 1, -1, 0.85, -0.6, 0.3, 0
    return silhouette.arrow(
        action, [KeyPose(i / 8, shift=step * way) for i, step in enumerate(steps)]
    )


def _pulse(action: Action, silhouette: SubjectShape) -> Arrow:
    swollen = silhouette.centred(KeyPose(0.4, {"grow": 1 + 0.08 * action.amount}))
    return silhouette.arrow(action, [KeyPose(0), swollen, KeyPose(1)])


def _rock(action: Action, silhouette: SubjectShape) -> Arrow:
    angle = 5 * action.amount
    poses = (
        KeyPose(time, {"turn": sign * angle}, 0, easing) for time, sign, easing in swings(action)
    )
    return silhouette.arrow(action, list(map(silhouette.standing, poses)), repeats=1)


def _turn(action: Action, silhouette: SubjectShape) -> Arrow:
    name, angle = ("yaw", 18.0) if SIDES[action.side].real else ("pitch", -18.0)
    angle *= action.amount
    poses = [
        KeyPose(time, {name: sign * angle}, 0, easing) for time, sign, easing in swings(action)
    ]
    return silhouette.arrow(action, poses, repeats=1)


def _leave(action: Action, silhouette: SubjectShape) -> Arrow:
    return silhouette.arrow(action, _crossings(action, silhouette, 0, "ease in"), repeats=1)


def _enter(action: Action, silhouette: SubjectShape) -> Arrow:
    return silhouette.arrow(
        action, _crossings(action, silhouette, 1, "ease out"), repeats=1, arrive=True
    )


def _crossings(action: Action, silhouette: SubjectShape, first: int, easing: str) -> list[KeyPose]:
    """Poses that alternate between in and out of the picture, starting outside if `first` is 1."""
    away, legs = action.amount * silhouette.exit_shift(action.side), 2 * action.repeats - 1
    easings = easing, "ease out" if easing == "ease in" else "ease in"
    return [
        KeyPose(i / legs, {}, away * ((i + first) % 2), easings[1 - i % 2]) for i in range(legs + 1)
    ]


THING_ACTIONS: dict[str, Callable[[Action, SubjectShape], Arrow]] = {
    "float": _float,
    "hop": _hop,
    "shake": _shake,
    "pulse": _pulse,
    "rock": _rock,
    "turn": _turn,
    "enter": _enter,
    "leave": _leave,
}
