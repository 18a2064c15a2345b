"""A training run's configuration: the data, the networks and the phases that train them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..formats.files import read_text, reading
from ..formats.values import parse_json
from ..limits import check_clip
from ..motion.size import Size

SHIPPED = {file.stem: file for file in sorted(Path(__file__).with_name("configs").glob("*.json"))}
STAGE_OF_TASK = {
    "image_vae": "flow",
    "flow_vae": "flow",
    "flow_model": "flow",
    "video_vae": "video",
    "video_model": "video",
    "adapter": "video",
}
PRECISIONS = ("no", "bf16")


@dataclass(frozen=True)
class Stage:
    """The clips that one stage is trained on.

    Attributes:
        scenes: how many to generate, if no folder of videos is given.
        seconds: how much of each video is taken, from its start; a shorter one is taken whole.
    """

    width: int
    height: int
    frames: int
    scenes: int = 0
    seconds: float = 6.0

    def __post_init__(self) -> None:
        check_clip(self.frames, self.size)

    @property
    def size(self) -> Size:
        return Size(self.width, self.height)


@dataclass(frozen=True)
class Phase:
    """One task, trained for a number of steps.

    Attributes:
        task: a key of `STAGE_OF_TASK`.
        batch: clips in each step of each process.
        after: the phase whose weights this one starts from.
        optimiser: "adamw", or "muon", which trains small networks in fewer steps.
        options: the task's own.
    """

    task: str
    steps: int
    batch: int
    learning_rate: float
    after: str | None = None
    optimiser: str = "adamw"
    seed: int = 0
    options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _one_of("task", self.task, tuple(STAGE_OF_TASK))
        _one_of("optimiser", self.optimiser, ("adamw", "muon"))
        _counts(self, "steps", "batch")
        if not self.learning_rate > 0:
            raise InputError(f"learning_rate is {self.learning_rate}. Make it positive.")


@dataclass(frozen=True)
class Recipe:
    """All that decides a training run.

    Attributes:
        stages: "flow" is the paper's stage 1 and "video" its stage 2.
        networks: each network's constructor arguments.
        phases: run in this order.
        workers: processes that read the cache for each training process.
        save_every: steps between checkpoints, each with a loss curve and a sample picture.
    """

    stages: dict[str, Stage]
    networks: dict[str, dict[str, Any]]
    phases: dict[str, Phase]
    precision: str = "bf16"
    gradient_checkpointing: bool = False
    workers: int = 0
    save_every: int = 500

    def __post_init__(self) -> None:
        _one_of("precision", self.precision, PRECISIONS)
        _counts(self, "save_every")
        earlier: dict[str, str] = {}
        for name, phase in self.phases.items():
            if not name.isidentifier():
                raise InputError(f"'{name}' names a folder. Use letters, digits and _ in it.")
            if STAGE_OF_TASK[phase.task] not in self.stages:
                raise InputError(f"{name} needs stages.{STAGE_OF_TASK[phase.task]}. Add it.")
            if phase.after and earlier.get(phase.after) != phase.task:
                raise InputError(
                    f"{name} comes after '{phase.after}', which is no earlier {phase.task} phase. "
                    "Name one that is."
                )
            earlier[name] = phase.task

    @classmethod
    def read(cls, name: str) -> "Recipe":
        """A JSON file, or the name of a shipped one."""
        path = _find(name)
        with reading(path):
            try:
                values = _settings(path)
                stages = {key: Stage(**value) for key, value in values["stages"].items()}
                phases = {key: Phase(**value) for key, value in values["phases"].items()}
                return cls(**values | {"stages": stages, "phases": phases})
            except (AttributeError, KeyError, TypeError) as error:
                raise InputError(
                    f"A setting is missing, unknown or of the wrong type ({error}). "
                    f"Compare it with {SHIPPED['full']}."
                ) from error

    def network(self, name: str) -> dict[str, Any]:
        if name not in self.networks:
            raise InputError(f"The configuration has no networks.{name}. Add it.")
        return self.networks[name]


def _find(name: str) -> Path:
    path = SHIPPED.get(name, Path(name))
    if not path.is_file():
        raise InputError(f"{name} is no file. Give one, or one of: {', '.join(SHIPPED)}.")
    return path


def _settings(path: Path) -> Any:
    """A file's settings, merged over those of the shipped recipe that it `extends`."""
    values = parse_json(read_text(path))
    if "extends" not in values:
        return values
    _one_of("shipped recipe", base := values.pop("extends"), tuple(SHIPPED))
    return _merged(_settings(SHIPPED[base]), values)


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}


def _one_of(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"'{value}' is no {name}. Use one of: {', '.join(choices)}.")


def _counts(settings: object, *names: str) -> None:
    for name in names:
        value = getattr(settings, name)
        if not isinstance(value, int) or value < 1:
            raise InputError(f"{name} is {value}. Make it a whole number from 1 up.")
