"""Camera moves, and chains of them that fit any picture and frame count."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from ..errors import InputError
from .arrows import Point
from .easing import EASINGS
from .size import Size
from .views import Recording, Views

DEFAULT_FIELD_OF_VIEW = 55.0
DEFAULT_AMOUNT = 15.0
MAX_AMOUNT = 720.0
SHAKE_DEGREES = 0.03  # The root mean square of a shake's pan and tilt, for an amount of 1.
SHAKE_CYCLES = (1, 2, 3, 5, 8, 13)  # Whole numbers, so that it ends where it began.
SHAKE_FADE = 0.3  # The share of a shake in which it builds up, or dies down, within a clip.

Span = tuple[float, float]
WHOLE_STAGE: Span = (0.0, 1.0)

# Each move's axis in the camera's own frame, signed so that a positive amount goes right, up,
# forward or clockwise.
_SLIDES = {"truck": (1, 0, 0), "pedestal": (0, -1, 0), "dolly": (0, 0, 1), "dolly zoom": (0, 0, 1)}
_ORBITS = {"crane": (-1, 0, 0), "orbit": (0, -1, 0)}
_TURNS = {"pan": (0, 1, 0), "tilt": (1, 0, 0), "roll": (0, 0, 1)}
# Moves that return to their start. Each maps a phase in radians to (orbit, crane), for a path of
# width 1.
_LOOPS: dict[str, Callable[[Tensor], tuple[Tensor, Tensor]]] = {
    "circle": lambda angle: (angle.sin() / 2, (1 - angle.cos()) / 2),
    "figure eight": lambda angle: (angle.sin() / 2, (2 * angle).sin() / 5),
    "swing": lambda angle: (angle.sin() / 2, 0 * angle),
}

# Moves that run at once are applied in this order, however they were chained.
PRESETS = (*_SLIDES, *_ORBITS, *_TURNS, "zoom", *_LOOPS, "shake")


@dataclass(frozen=True)
class Preset:
    """A named move. `amount` is in degrees for turns and orbits, in percent of the distance to the
    pivot for slides and across loops, and in percent of magnification for zoom. A shake of
    15 resembles a steady handheld shot, and `seed` varies it. A move runs in `span` of its stage.

    A shake that runs with other moves shakes all the stages before its own too.
    """

    name: str
    amount: float = DEFAULT_AMOUNT
    easing: str = "linear"
    span: Span = WHOLE_STAGE
    seed: int = 0

    def __post_init__(self) -> None:
        _check_span(self.span)
        if self.name not in PRESETS:
            raise InputError(f"'{self.name}' is no camera move. Use one of: {', '.join(PRESETS)}.")
        if self.easing not in EASINGS:
            raise InputError(f"'{self.easing}' is no easing. Use one of: {', '.join(EASINGS)}.")
        if not abs(self.amount) <= MAX_AMOUNT:
            raise InputError(f"A camera move's amount must be within ±{MAX_AMOUNT:g}. Lower it.")
        if self.name == "zoom" and self.amount <= -100:
            raise InputError("A zoom of -100% or less leaves no picture. Use more than -100.")


@dataclass(frozen=True)
class Replay:
    """A recorded move. `travel` scales its translation and leaves its rotation unchanged."""

    recording: Recording
    travel: float = 1.0
    easing: str = "linear"
    span: Span = WHOLE_STAGE

    def __post_init__(self) -> None:
        _check_span(self.span)


def _check_span(span: Span) -> None:
    if not 0 <= span[0] < span[1] <= 1:
        raise InputError(
            f"A camera move starts at {span[0]:g} and ends at {span[1]:g}. "
            "Give it a start before its end, both from 0 to 1."
        )


Move = Preset | Replay


@dataclass(frozen=True)
class CameraPath:
    """A camera's moves in order, with its field of view and its pivot.

    Attributes:
        stages: run one after another, for equal times; the moves within a stage run at once.
        field_of_view: degrees across the picture's long side, unless a recording has intrinsics.
        pivot: the spot on the picture that orbits circle and slides are measured by. None is the
            subject in the middle.
    """

    stages: tuple[tuple[Move, ...], ...] = ()
    field_of_view: float = DEFAULT_FIELD_OF_VIEW
    pivot: Point | None = None

    def then(self, move: Move) -> "CameraPath":
        return replace(self, stages=(*self.stages, (move,)))

    def together_with(self, move: Move) -> "CameraPath":
        last = self.stages[-1] if self.stages else ()
        return replace(self, stages=(*self.stages[:-1], (*last, move)))

    def without_loops(self) -> tuple["CameraPath", "CameraPath | None"]:
        """The path without the looping moves that run all through it, and those moves."""
        moves = self.stages[0] if len(self.stages) == 1 else ()
        loops = tuple(m for m in moves if isinstance(m, Preset) and m.name in _LOOPS)
        if not loops:
            return self, None
        rest = tuple(move for move in moves if move not in loops)
        return replace(self, stages=(rest,)), replace(self, stages=(loops,))

    def travels(self) -> bool:
        """Whether the camera translates, so that the picture needs depth."""
        return any(
            move.name in (*_SLIDES, *_ORBITS, *_LOOPS) and move.amount != 0
            if isinstance(move, Preset)
            else bool((move.recording.poses[:, :3, 3] * move.travel).abs().max() > 1e-9)
            for stage in self.stages
            for move in stage
        )

    def views(
        self, frames: int, size: Size, pivot_distance: float = 1.0, in_camera_units: bool = False
    ) -> Views:
        """The camera in every frame, in the unit of `pivot_distance`.

        With `in_camera_units`, recordings are taken to share that unit. Otherwise each is scaled
        so that its subject lies at the pivot.
        """
        times = torch.linspace(0, 1, frames, dtype=torch.float64)
        return self.views_at(times, size, pivot_distance, in_camera_units)

    def views_at(
        self, times: Tensor, size: Size, pivot_distance: float = 1.0, in_camera_units: bool = False
    ) -> Views:
        """As `views`, at any float64 times `[F]` in 0..1."""
        pivot = self.pivot or (0.5, 0.5)
        rig = _CameraRig(len(times), self._first_intrinsics(size), size, pivot, pivot_distance)
        for index, stage in enumerate(self.stages):
            for move in sorted(stage, key=_order):
                start, end = self._span_in_clip(index, move)
                progress = EASINGS[move.easing](((times - start) / (end - start)).clamp(0, 1))
                if isinstance(move, Preset) and move.name == "shake":
                    for name, turn in _shake(progress, (start, end), move.seed).items():
                        rig.apply(name, move.amount * turn)
                elif isinstance(move, Preset) and move.name in _LOOPS:
                    sideways, upward = _LOOPS[move.name](math.tau * progress)
                    rig.apply("crane", math.degrees(move.amount / 100) * upward)
                    rig.apply("orbit", math.degrees(move.amount / 100) * sideways)
                elif isinstance(move, Preset):
                    rig.apply(move.name, move.amount * progress)
                else:
                    shared = in_camera_units and move.recording.has_unit
                    unit = 1 if shared else pivot_distance / move.recording.scene_distance
                    rig.replay(move.recording, progress, move.travel * unit)
        return Views(rig.poses.float(), rig.intrinsics.float(), size)

    def _span_in_clip(self, index: int, move: Move) -> Span:
        """When a move of the stage at `index` runs, as shares of the whole clip."""
        joins = move is not self.stages[index][0]
        first = 0 if joins and isinstance(move, Preset) and move.name == "shake" else index
        start, end = ((first + time * (index + 1 - first)) / len(self.stages) for time in move.span)
        return start, end

    def _first_intrinsics(self, size: Size) -> Tensor:
        start = torch.zeros(1, dtype=torch.float64)
        for move in (move for stage in self.stages for move in stage if isinstance(move, Replay)):
            if (intrinsics := move.recording.intrinsics_at(start, size)) is not None:
                return intrinsics[0]
        focal = max(size) / 2 / math.tan(math.radians(self.field_of_view) / 2)
        return start.new_tensor([focal, focal, (size.width - 1) / 2, (size.height - 1) / 2])


def _shake(progress: Tensor, span: Span, seed: int) -> dict[str, Tensor]:
    """Handheld pan, tilt and roll `[F]` in degrees, as 1/f noise over a `span` of the clip."""
    start, end = span
    generator = torch.Generator().manual_seed(seed)
    cycles = progress.new_tensor(SHAKE_CYCLES)
    sizes = SHAKE_DEGREES * math.sqrt(2) / cycles / (1 / cycles).norm()
    angles = math.tau * progress[:, None] * (cycles * (end - start)).round().clamp(min=1)
    phases = math.tau * torch.rand(3, 1, len(cycles), generator=generator, dtype=torch.float64)
    pan, tilt, roll = ((angles + phases).sin() - phases.sin()) @ sizes
    # A shake that starts or ends mid-clip is faded, or it would jolt a steady camera.
    fade = torch.ones_like(progress)
    for inside, elapsed in ((start > 0, progress), (end < 1, 1 - progress)):
        if inside:
            fade *= EASINGS["ease in-out"]((elapsed / SHAKE_FADE).clamp(max=1))
    return {"pan": pan * fade, "tilt": tilt * fade, "roll": roll * fade / 2}


def _order(move: Move) -> int:
    return PRESETS.index(move.name) if isinstance(move, Preset) else -1


class _CameraRig:
    """The poses `[F,4,4]` and intrinsics `[F,4]` of a camera, as each move is applied."""

    def __init__(self, frames: int, intrinsics: Tensor, size: Size, pivot: Point, distance: float):
        self.poses = torch.eye(4, dtype=torch.float64).repeat(frames, 1, 1)
        self.intrinsics = intrinsics.repeat(frames, 1)
        self.size = size
        self.distance = distance
        ray = (size.to_pixels(intrinsics.new_tensor(pivot)) - intrinsics[2:]) / intrinsics[:2]
        self.pivot = torch.cat([ray, ray.new_ones(1)]) * distance

    def apply(self, name: str, amount: Tensor) -> None:
        axes, centres = self.poses[:, :3, :3], self.poses[:, :3, 3]
        if name in _SLIDES:
            before = self._pivot_depth()
            direction = axes @ amount.new_tensor(_SLIDES[name])
            centres += direction * amount[:, None] / 100 * self.distance
            if name == "dolly zoom":
                self._keep_pivot_size(before)
        elif name in _ORBITS:
            turn = _rotations(axes @ amount.new_tensor(_ORBITS[name]), amount)
            centres[:] = (turn @ (centres - self.pivot)[..., None])[..., 0] + self.pivot
            axes[:] = turn @ axes
        elif name in _TURNS:
            axes[:] = axes @ _rotations(amount.new_tensor(_TURNS[name]), amount)
        else:
            self.intrinsics[:, :2] *= 1 + amount[:, None] / 100

    def replay(self, recording: Recording, progress: Tensor, scale: float) -> None:
        poses = recording.poses_at(progress)
        poses[:, :3, 3] *= scale
        self.poses = self.poses @ poses
        if (intrinsics := recording.intrinsics_at(progress, self.size)) is not None:
            self.intrinsics[:, :2] *= intrinsics[:, :2] / intrinsics[0, :2]
            self.intrinsics[:, 2:] += intrinsics[:, 2:] - intrinsics[0, 2:]

    def _pivot_depth(self) -> Tensor:
        return ((self.pivot - self.poses[:, :3, 3]) * self.poses[:, :3, 2]).sum(1)

    def _keep_pivot_size(self, was_ahead: Tensor) -> None:
        ahead = self._pivot_depth()
        if (ahead <= 1e-6 * self.distance).any():
            raise InputError("The dolly zoom reaches its pivot. Keep its amount under 100.")
        self.intrinsics[:, :2] *= (ahead / was_ahead)[:, None]


def _rotations(axis: Tensor, degrees: Tensor) -> Tensor:
    vectors = (axis * degrees[:, None]).numpy()
    return torch.from_numpy(Rotation.from_rotvec(vectors, degrees=True).as_matrix())
