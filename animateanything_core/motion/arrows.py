"""What the artist draws. Points are fractions of the picture's width and height."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

from torch import Tensor

from .face import Landmarks
from .overlay import Overlay

EDGE_MARGIN = 0.02  # Editors may place a point slightly outside the picture.

Point = tuple[float, float]
Extent = Literal["whole", "part", "detail", "painted", "group"]
Repeat = Literal["once", "return", "loop"]
Pace = Literal["steady", "points"]
Anchor = Literal["world", "screen"]
Fluid = Literal["water", "sky", "smoke", "ripples"]


def is_on_picture(point: Point) -> bool:
    return all(-EDGE_MARGIN <= side <= 1 + EDGE_MARGIN for side in point)


@dataclass(frozen=True)
class Click:
    """A click that adds the object at a point to a region, or subtracts it."""

    point: Point
    subtract: bool = False


@dataclass(frozen=True)
class Brush:
    """A stroke that paints or erases. Its radius is a fraction of the picture's long side."""

    points: tuple[Point, ...]
    radius: float = 0.02
    subtract: bool = False


@dataclass(frozen=True)
class Cut:
    """A line that separates a region from whatever it touches."""

    points: tuple[Point, ...]


Edit = Click | Brush | Cut


@dataclass(frozen=True)
class Key:
    """A keyframe at one point of an arrow. Fields that are None are interpolated from others.

    `easing` is that of the leg that ends here. The rest are as for `Arrow`.
    """

    easing: str | None = None
    turn: float | None = None
    grow: float | None = None
    opacity: float | None = None
    yaw: float | None = None
    pitch: float | None = None
    stretch: float | None = None
    blink: float | None = None
    smile: float | None = None
    brows: float | None = None
    gaze_x: float | None = None
    gaze_y: float | None = None


EXPRESSIONS = ("blink", "smile", "brows", "gaze_x", "gaze_y")
# The channels that a key can set, each with its rest value, which leaves the picture unchanged.
CHANNELS = {"turn": 0.0, "grow": 1.0, "opacity": 1.0, "yaw": 0.0, "pitch": 0.0, "stretch": 1.0}
CHANNELS |= dict.fromkeys(EXPRESSIONS, 0.0)


@dataclass(frozen=True)
class Arrow:
    """An arrow: the path of the spot at `points[0]`. An arrow of one point is a pin.

    Attributes:
        start, end: when it sets off and arrives, as fractions of the clip.
        easing: a key of `ARROW_EASINGS`. With `times`, it eases each leg.
        repeat: go once, go and come back the same way, or go round a closed curve.
        pace: constant speed along the curve, or equal time from each point to the next.
        turn: degrees clockwise by the end of the path.
        steer: whether it also turns as the path does.
        grow: its size at the end of the path, as a factor.
        layer: a higher layer passes in front; within a layer, the nearer object does.
        extent: how much of the object under its spot moves. "painted" uses only `edits`.
        edits: corrections to that region, applied in order.
        arrive: whether the path ends at the object's pictured place, instead of starting there.
        ground: whether, with depth, it travels along the ground. None lets its path decide.
        shadow: strokes over its shadow or reflection, which then travel with it.
        times: when it is at each point, from 0 at `start` to 1 when the way out ends.
        keys: one for each of `times`.
        repeats: how many times it does all that between `start` and `end`.
        opacity: by the end of the path.
        squash: the amount of squash and stretch, 0 to 1.
        yaw, pitch: degrees that it turns to face right, and up, by the end of the path.
        swivel: whether it follows its path by yaw and pitch. None means only for a face.
        joints: a limb's joints, from the spot toward the body. The last one is fixed.
        adds: whether its motion is added to that of the other arrows on its object. Otherwise the
            object deforms between the arrows.
        stretch: its height by the end of the path, as a factor. It keeps its area.
        blink: how far the eyes of the face under it are shut by the end of the path, 0 to 1.
        smile, brows, gaze_x, gaze_y: the same, -1 to 1. Above 0 it smiles, raises its brows, and
            looks right and up.
        auto_shadow: whether a shadow that is found at its foot, or against a plate, travels too.
        bends: for a limb of two bones that follows a pose, the signed angle in radians from its
            upper bone to its lower at each of `times`. Documents do not store it.
        number: its position in the whole drawing, from 1, by which messages refer to it.
    """

    points: tuple[Point, ...]
    start: float = 0.0
    end: float = 1.0
    easing: str = "linear"
    repeat: Repeat = "once"
    pace: Pace = "steady"
    turn: float = 0.0
    steer: bool = False
    grow: float = 1.0
    layer: int = 0
    extent: Extent = "whole"
    edits: tuple[Edit, ...] = ()
    arrive: bool = False
    ground: bool | None = None
    shadow: tuple[Edit, ...] = ()
    times: tuple[float, ...] = ()
    keys: tuple[Key, ...] = ()
    repeats: int = 1
    opacity: float = 1.0
    squash: float = 0.0
    yaw: float = 0.0
    pitch: float = 0.0
    swivel: bool | None = None
    joints: tuple[Point, ...] = ()
    adds: bool = False
    stretch: float = 1.0
    blink: float = 0.0
    smile: float = 0.0
    brows: float = 0.0
    gaze_x: float = 0.0
    gaze_y: float = 0.0
    auto_shadow: bool = True
    bends: tuple[float, ...] = ()
    number: int = field(default=0, compare=False)

    @property
    def spot(self) -> Point:
        """The point of the picture that it moves."""
        return self.points[-1 if self.arrive else 0]

    @property
    def is_pin(self) -> bool:
        """Whether it only keeps its spot where it is."""
        return len(set(self.points)) == 1 and not any(map(self.changes, CHANNELS))

    @property
    def only_expresses(self) -> bool:
        """Whether it keys a face's expression and nothing else, and so needs no region."""
        changed = set(filter(self.changes, CHANNELS))
        return len(set(self.points)) == 1 and bool(changed) and changed <= set(EXPRESSIONS)

    @property
    def squashes(self) -> bool:
        return bool(self.squash) or self.changes("stretch")

    def changes(self, channel: str) -> bool:
        """Whether one of `CHANNELS` ever differs from the picture."""
        values = {getattr(owner, channel) for owner in (self, *self.keys)}
        return bool(values - {None, CHANNELS[channel]})


@dataclass(frozen=True)
class Hold:
    """A region that stays still: with the scene, or on the screen whatever the camera does."""

    edits: tuple[Edit, ...]
    anchor: Anchor = "world"


@dataclass(frozen=True)
class Stream:
    """A stroke along a current. Its region stays in place while texture runs through it.

    Attributes:
        speed: in long sides per clip.
        kind: water runs along banks and round rocks; sky passes behind things; smoke does too, and
            has eddies; ripples move a surface and carry nothing away.
        strength: of the eddies or ripples.
        extent, edits: its region, as for an arrow.
    """

    points: tuple[Point, ...]
    speed: float = 0.1
    kind: Fluid = "water"
    strength: float = 1.0
    seed: int = 0
    extent: Extent = "whole"
    edits: tuple[Edit, ...] = ()


@dataclass(frozen=True)
class Sway:
    """A stroke from the root to the tip of something that moves in the wind.

    Attributes:
        amount: the tip's swing to each side, in long sides.
        cycles: swings per clip.
        gusts: how much the swing swells and fades, 0 to 1.
        waves: how many wavelengths lie between root and tip.
        extent, edits: its region, as for an arrow.
    """

    points: tuple[Point, ...]
    amount: float = 0.02
    cycles: float = 2.0
    gusts: float = 0.3
    waves: float = 0.25
    seed: int = 0
    extent: Extent = "whole"
    edits: tuple[Edit, ...] = ()


@dataclass(frozen=True, eq=False)
class Drawing:
    """A parsed motion document. It fits any size and frame count.

    Attributes:
        mask: alpha `[H,W]` at any resolution. If given, it says what moves, in place of SAM.
        overlays: pictures that were added on top, in the order of adding.
        faces: the picture's, from a detector. Expressions need them, and head turns use them.
    """

    arrows: tuple[Arrow, ...] = ()
    holds: tuple[Hold, ...] = ()
    mask: Tensor | None = None
    streams: tuple[Stream, ...] = ()
    sways: tuple[Sway, ...] = ()
    overlays: tuple[Overlay, ...] = ()
    faces: tuple[Landmarks, ...] = ()

    @property
    def moves(self) -> bool:
        return bool(self.arrows or self.streams or self.sways)

    @property
    def is_empty(self) -> bool:
        return not (self.moves or self.holds or self.overlays)

    def joined(self, earlier: "Drawing") -> "Drawing":
        """With the strokes of an `earlier` drawing after its own. Its own mask and faces win."""
        return Drawing(
            self.arrows + earlier.arrows,
            self.holds + earlier.holds,
            earlier.mask if self.mask is None else self.mask,
            self.streams + earlier.streams,
            self.sways + earlier.sways,
            earlier.overlays + self.overlays,
            self.faces or earlier.faces,
        )

    def face_at(self, point: Point) -> Landmarks | None:
        """Of the faces whose box holds a point, the one whose centre is nearest."""
        faces = (face for face in self.faces if face.box.contains(point))
        return min(faces, key=lambda face: math.dist(face.box.centre, point), default=None)

    def numbered(self) -> "Drawing":
        """A copy with each arrow's `number` set, so that it survives the split among layers."""
        arrows = (replace(arrow, number=number) for number, arrow in enumerate(self.arrows, 1))
        return replace(self, arrows=tuple(arrows))
