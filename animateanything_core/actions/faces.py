"""Actions of a face. Each gives keyed arrows that start on its nose."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..motion.arrows import Arrow, Point
from ..motion.face import CHIN, FOREHEAD, NOSE, Landmarks
from ..motion.size import Size
from .action import SIDES, Action, KeyPose, keyed, swings

# Seconds for a lid to close, stay shut and open. It stays shut for over a frame at 16 fps.
BLINK = 0.09, 0.07, 0.17
SACCADE = 0.09
BLINK_EVERY, BREATH_EVERY, GLANCE_EVERY = 3.2, 3.6, 1.2


@dataclass(frozen=True, eq=False)
class FaceActor:
    """A face on a picture of `size`."""

    face: Landmarks
    size: Size

    @cached_property
    def spot(self) -> Point:
        x, y = self.face.points[NOSE]
        return round(x, 4), round(y, 4)

    def arrow(self, action: Action, poses: Sequence[KeyPose], **fields: object) -> Arrow:
        return keyed(action, poses, self.spot, self.size, **fields)


def _blinks(action: Action, actor: FaceActor, moments: Sequence[float], shut: float) -> Arrow:
    """Blinks that begin at `moments` of a repeat, from 0 to 1."""
    falls, stays, rises = np.cumsum(BLINK) / max(action.repeat_seconds, sum(BLINK))
    poses = [KeyPose(0)]
    for moment in moments:
        start = float(np.clip(moment, poses[-1].time, 1 - rises))
        poses += [KeyPose(start), KeyPose(start + falls, {"blink": shut})]
        poses += [KeyPose(start + stays, {"blink": shut}), KeyPose(min(1, start + rises))]
    return actor.arrow(action, [*poses, KeyPose(1)])


def _held(action: Action, actor: FaceActor, seconds: float, **channels: float) -> Arrow:
    """An expression that ramps up over `seconds`, is held, and ramps down."""
    ramp = min(seconds / action.repeat_seconds, 0.3)
    held = [KeyPose(0.1 + ramp, channels), KeyPose(0.9 - ramp, channels)]
    return actor.arrow(action, [KeyPose(0), KeyPose(0.1), *held, KeyPose(0.9), KeyPose(1)])


def _blink(action: Action, actor: FaceActor) -> list[Arrow]:
    return [_blinks(action, actor, [0.45], action.amount)]


def _look(action: Action, actor: FaceActor) -> list[Arrow]:
    way = 0.8 * action.amount * SIDES[action.side]
    channel = {"gaze_x": way.real} if way.real else {"gaze_y": -way.imag}
    return [_held(action, actor, SACCADE, **channel)]


def _smile(action: Action, actor: FaceActor) -> list[Arrow]:
    return [_held(action, actor, 0.6, smile=0.7 * action.amount)]


def _raise_brows(action: Action, actor: FaceActor) -> list[Arrow]:
    return [_held(action, actor, 0.25, brows=0.7 * action.amount)]


def _nod(action: Action, actor: FaceActor) -> list[Arrow]:
    angles = {0: 0, 0.15: 2, 0.45: -10, 0.8: 1.5, 1: 0}
    poses = [KeyPose(time, {"pitch": angle * action.amount}) for time, angle in angles.items()]
    return [actor.arrow(action, poses, swivel=True)]


def _shake_head(action: Action, actor: FaceActor) -> list[Arrow]:
    angle = 10 * action.amount
    poses = [
        KeyPose(time, {"yaw": sign * angle}, 0, ease) for time, sign, ease in swings(action, 2)
    ]
    return [actor.arrow(action, poses, swivel=True, repeats=1)]


def _breathe(action: Action, actor: FaceActor, breaths: int = 1) -> list[Arrow]:
    """Scales the figure about the picture's bottom, so that the head rises by 2% of the face."""
    mesh = actor.face.pixels(actor.size)
    height, above = abs(mesh[FOREHEAD] - mesh[CHIN]), actor.size.height - mesh[NOSE].imag
    swell = 0.02 * action.amount * height / max(height, above)
    poses = [KeyPose(0)]
    for breath in range(breaths):
        full = KeyPose((breath + 0.42) / breaths, {"grow": 1 + swell}, -1j * swell * above)
        poses += [full, KeyPose((breath + 1) / breaths)]
    return [actor.arrow(action, poses)]


def _idle(action: Action, actor: FaceActor) -> list[Arrow]:
    """The head drifts from pose to pose. The eyes lead each move, and blink as one begins."""
    random, amount = np.random.default_rng(action.seed), action.amount
    count = max(3, round(action.repeat_seconds / GLANCE_EVERY))
    times = np.r_[0, (np.arange(1, count) + random.uniform(-0.2, 0.2, count - 1)) / count, 1]

    def drift(least: float, most: float) -> np.ndarray:
        """A value for each of `times`: 0 at both ends, with alternating signs between."""
        signs = random.choice([-1, 1]) * (-1) ** np.arange(count - 1)
        return np.r_[0, amount * signs * random.uniform(least, most, count - 1), 0]

    yaw, pitch, turn, smile, brows = (
        drift(3, 6),
        drift(1, 3),
        drift(0.4, 1.2),
        drift(0.15, 0.4),
        drift(0, 0.3),
    )
    head = [
        KeyPose(t, {"yaw": y, "pitch": p, "turn": r})
        for t, y, p, r in zip(times, yaw, pitch, turn, strict=True)
    ]
    mood = [
        KeyPose(t, {"smile": abs(s), "brows": max(b, 0)})
        for t, s, b in zip(times, smile, brows, strict=True)
    ]
    eyes, saccade = [KeyPose(0)], min(SACCADE / action.repeat_seconds, 0.2 / count)
    for time, before, after in zip(times + 0.1 / count, yaw / 16, yaw[1:] / 16, strict=False):
        eyes += [KeyPose(time, {"gaze_x": before}), KeyPose(time + saccade, {"gaze_x": after})]
    blinks = np.array_split(
        times[1:-1], min(count - 1, max(1, round(action.repeat_seconds / BLINK_EVERY)))
    )
    return [
        actor.arrow(action, head, swivel=True),
        *_breathe(action, actor, max(1, round(action.repeat_seconds / BREATH_EVERY))),
        _blinks(action, actor, [random.choice(each) for each in blinks], 1),
        actor.arrow(action, [*eyes, KeyPose(1)]),
        actor.arrow(action, mood),
    ]


FACE_ACTIONS: dict[str, Callable[[Action, FaceActor], list[Arrow]]] = {
    "idle": _idle,
    "blink": _blink,
    "look": _look,
    "nod": _nod,
    "shake head": _shake_head,
    "smile": _smile,
    "raise brows": _raise_brows,
    "breathe": _breathe,
}
