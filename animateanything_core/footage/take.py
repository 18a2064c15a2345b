"""What to take from footage, and what has been measured on it already."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from torch import Tensor, nn

from ..errors import InputError
from ..formats.video_in import Excerpt, Footage, Shrink
from ..motion.flow import DEFAULT_FPS
from ..motion.masks import as_bytes
from ..motion.size import Size
from ..perception.analysis import Analyser
from .crop import Crop
from .transfer import Target

MOTIONS = ("all", "camera", "subject")
STEPS_PER_FRAME = 2  # A longer stretch is sampled, so the work follows the output, not the clip.

T = TypeVar("T")


class Quality(NamedTuple):
    pixels: int  # Of the grid that is tracked.
    thorough: bool  # Whether to refit to frame 0 by DIS, use the models, and refine at full size.


QUALITIES = {"standard": Quality(85_000, True), "draft": Quality(28_000, False)}


@dataclass(frozen=True, eq=False)
class Take:
    """What to take from the footage, and how.

    Attributes:
        start, duration: in seconds. With a duration of 0, loose pictures are used to their end,
            and a video for as long as the output lasts.
        motion: one of `MOTIONS`.
        crop: the part of the clip that fills the flow. None is its middle.
        subject: `[H,W]` bool at any resolution, on the first frame taken. None finds it by motion.
        raft: torchvision's RAFT, to measure the steps from frame to frame.
        target: the picture to move, if its subject may lie elsewhere than the clip's.
        analyser: runs the models that find and follow subjects. Without one, dense flow does.
        screened: whether to look for cuts, fades and borders. A video that is being scored is
            measured as it is, since they are then faults of the video.
    """

    start: float = 0.0
    duration: float = 0.0
    motion: str = "all"
    quality: str = "standard"
    crop: Crop | None = None
    subject: Tensor | None = None
    raft: nn.Module | None = None
    target: Target | None = None
    analyser: Analyser | None = None
    screened: bool = True

    def __post_init__(self) -> None:
        for value, choices in ((self.motion, MOTIONS), (self.quality, QUALITIES)):
            if value not in choices:
                raise InputError(f"'{value}' is not a choice. Use one of: {', '.join(choices)}.")
        if not self.duration >= 0:
            raise InputError("The duration cannot be negative. Give seconds, or 0 for automatic.")
        if self.keypoint_kind and self.motion == "camera":
            raise InputError(
                "Keypoints move a subject. Set motion to all or subject, or unplug them."
            )
        by_parts = self.uses_models and self.target and self.target.match == "parts"
        if self.needs_models and not by_parts:
            raise InputError(
                "Face landmarks, and an image_subject without a video_subject, work only at "
                "standard quality, with match set to parts and a motion other than camera. Set "
                "those, or unplug them."
            )

    @property
    def uses_models(self) -> bool:
        thorough = QUALITIES[self.quality].thorough
        follows = self.motion != "camera" and self.keypoint_kind != "pose"
        return self.analyser is not None and thorough and follows

    @property
    def needs_models(self) -> bool:
        """Whether the take is impossible without the models, so cannot fall back to a draft."""
        unpaired = self.target and self.target.subject is not None and self.subject is None
        return self.keypoint_kind == "face" or bool(unpaired and not self.keypoint_kind)

    @property
    def keypoint_kind(self) -> str | None:
        return self.target.keypoints[0].kind if self.target and self.target.keypoints else None

    @property
    def is_reframed(self) -> bool:
        """Whether the clip is stretched, or shifted to lay one subject on another."""
        return bool(self.crop or (self.target and self.target.subject is not None))

    @property
    def subject_key(self) -> Hashable:
        """A cache key for the marked subject's contents."""
        subject = self.subject
        return None if subject is None else (subject.shape, as_bytes(subject).tobytes())

    def end(self, footage: Footage, frames: int) -> float:
        natural = (frames - 1) / min(DEFAULT_FPS, footage.fps) if footage.timed else footage.length
        return self.start + (self.duration or natural)

    def crop_of(self, footage: Footage, size: Size) -> Crop:
        if self.subject is not None and self.target and self.target.subject is not None:
            return Crop.matching(footage.size, self.subject, size, self.target.subject)
        return self.crop or Crop.middle(footage.size, size)

    def excerpt(self, footage: Footage, frames: int, shrink: Shrink) -> Excerpt:
        """The frames to measure for an output of `frames`."""
        end = self.end(footage, frames)
        return footage.excerpt(self.start, end, STEPS_PER_FRAME * frames, shrink)

    def stretch(self, footage: Footage, frames: int) -> Hashable:
        """A cache key of everything that `excerpt` depends on, except the footage itself."""
        return self.start, self.end(footage, frames), frames, footage.fps, self.screened


class Memo:
    """The latest measurement of each kind on one clip. It holds no reference to the clip."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[Hashable, Any]] = {}

    def get(self, kind: str, key: Hashable, measure: Callable[[], T]) -> T:
        """The last result of this kind if it had this key, or else a new one."""
        if kind not in self._latest or self._latest[kind][0] != key:
            self._latest.pop(kind, None)  # Free the old result before computing the new one.
            self._latest[kind] = key, measure()
        return self._latest[kind][1]
