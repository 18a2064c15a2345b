"""An action's settings, and the keyframed arrow that a sequence of poses makes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..motion.arrows import CHANNELS, Arrow, Key, Point
from ..motion.document import document_schema
from ..motion.flow import DEFAULT_FPS, DEFAULT_FRAMES
from ..motion.size import Size

ACTIONS = (
    *("float", "hop", "shake", "pulse", "rock", "turn", "enter", "leave"),
    *("idle", "blink", "look", "nod", "shake head", "smile", "raise brows", "breathe"),
)
SIDES = {"left": -1 + 0j, "right": 1 + 0j, "top": -1j, "bottom": 1j}
LIMITS = {"amount": (0.05, 4), "repeats": (1, 24), "seed": (0, 2**32 - 1), "seconds": (0.01, 1000)}
SMOOTH = "ease in-out"


@dataclass(frozen=True)
class Action:
    """A motion that is relative to a subject, and so fits any picture.

    Attributes:
        amount: 1 is a natural size for that subject.
        start, end: as fractions of the clip.
        repeats: how many times it happens between those.
        side: a key of `SIDES`: where it enters, leaves or looks, or goes first.
        seconds: how long the clip plays, which sets the pace of blinks and of idling.
    """

    name: str
    amount: float = 1.0
    start: float = 0.0
    end: float = 1.0
    repeats: int = 1
    side: str = "left"
    seed: int = 0
    seconds: float = round(DEFAULT_FRAMES / DEFAULT_FPS, 1)

    @classmethod
    def parse(cls, text: str, **defaults: Any) -> "Action":
        """From the command line's form, such as `hop:amount=2,repeats=3`."""
        name, _, rest = text.partition(":")
        kinds: dict[str, Any] = {each.name: each.type for each in fields(cls)[1:]}
        try:
            pairs = (setting.split("=") for setting in rest.split(",") if rest)
            given = {key.strip(): kinds[key.strip()](value.strip()) for key, value in pairs}
        except (KeyError, ValueError) as error:
            raise InputError(
                f"'{text}' has a wrong setting. Write it like hop:amount=2,repeats=3, with any "
                f"of: {', '.join(kinds)}."
            ) from error
        return cls(name.strip().lower().replace("-", " "), **defaults | given)

    def __post_init__(self) -> None:
        if self.name not in ACTIONS:
            raise InputError(
                f"'{self.name}' is not an action. Use one of: {', '.join(ACTIONS)}. Walking, "
                "speech and teeth are a video model's work: draw where the figure goes, or "
                "transfer a clip, and ask for them in the prompt."
            )
        if not 0 <= self.start < self.end <= 1:
            raise InputError(
                f"The action would run from {self.start:g} to {self.end:g}. Give a start and a "
                "later end, as fractions of the clip from 0 to 1."
            )
        for name, (least, most) in LIMITS.items():
            if not least <= getattr(self, name) <= most:
                raise InputError(f"The action's {name} must be from {least} to {most}.")
        if self.side not in SIDES:
            raise InputError(f"'{self.side}' is not a side. Use one of: {', '.join(SIDES)}.")

    @property
    def repeat_seconds(self) -> float:
        """How long one of its repeats lasts."""
        return self.seconds * (self.end - self.start) / self.repeats


@dataclass(frozen=True)
class KeyPose:
    """A subject's pose at a `time` from 0 to 1, and the easing into it.

    Attributes:
        channels: values of `CHANNELS`. Those left out are at rest.
        shift: x + iy, in pixels.
    """

    time: float
    channels: dict[str, float] = field(default_factory=dict)
    shift: complex = 0
    easing: str = SMOOTH


def keyed(action: Action, poses: Sequence[KeyPose], spot: Point, size: Size, **more: Any) -> Arrow:
    """The arrow that takes `spot`, on a picture of `size`, through the poses in each repeat."""
    names, limits = {name for pose in poses for name in pose.channels}, document_schema()["limits"]

    def key(pose: KeyPose) -> Key:
        values = {n: float(np.clip(pose.channels.get(n, CHANNELS[n]), *limits[n])) for n in names}
        return Key(None if pose.easing == SMOOTH else pose.easing, **values)

    shifts = (complex(pose.shift) for pose in poses)
    arrow = Arrow(
        tuple((spot[0] + z.real / size.width, spot[1] + z.imag / size.height) for z in shifts),
        action.start,
        action.end,
        SMOOTH,
        times=tuple(float(pose.time) for pose in poses),
        keys=tuple(map(key, poses)),
        adds=True,
        repeats=action.repeats,
        swivel=False,
        ground=False,
    )
    return replace(arrow, **more)


def swings(action: Action, cycles: int = 1) -> list[tuple[float, int, str]]:
    """All of an action's repeats as a sine wave: the time, sign and easing of each quarter.

    An action that spans the whole clip keeps its speed at both ends, so that it loops. Any other
    eases in and out. The first swing is toward the action's side.
    """
    count, way = 4 * cycles * action.repeats, SIDES[action.side]
    first = int(way.real + way.imag)
    easings = ["ease out" if index % 2 else "ease in" for index in range(count + 1)]
    if (action.start, action.end) != (0, 1):
        easings[1] = easings[-1] = SMOOTH
    return [(i / count, (0, first, 0, -first)[i % 4], easings[i]) for i in range(count + 1)]
