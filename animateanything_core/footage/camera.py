"""A clip's camera as a path and a lens."""

import logging
import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch

from ..formats.cameras.recording import USUAL_DISTANCE
from ..formats.video_in import Footage
from ..motion.camera import DEFAULT_FIELD_OF_VIEW, CameraPath, Replay
from ..motion.masks import as_bytes
from ..motion.views import Recording
from .bundle import Cameras
from .corners import track_corners
from .fields import Still, scale_picture, size_of, working_size
from .finish import places_in
from .layers import has_scenery
from .poses import solve_cameras
from .screening import ScreenedShot, screen
from .take import QUALITIES, Memo, Take
from .tripod import frames_at_rest

SOLVED_PIXELS = 640 * 480
DEFAULT_FOCAL = 0.5 / math.tan(math.radians(DEFAULT_FIELD_OF_VIEW) / 2)  # In long sides.
BLANK_BACKGROUND = (
    "The background is blank at %.2f s and cannot show a camera move, so the camera is taken to "
    "stand still and all motion to be the subject's."
)


def camera_from_footage(
    footage: Footage,
    frames: int,
    take: Take,
    on_step: Callable[[], object] = lambda: None,
    memo: Memo | None = None,
    focal: float = DEFAULT_FOCAL,
) -> Recording:
    """Solve the camera at `frames` even steps through the take, for the uncropped frame.

    `focal` is the prior on the focal length, in long sides. It decides where the move does not.
    """
    subject = None if take.subject is None else as_bytes(take.subject)
    recording, warning = (memo or Memo()).get(
        "camera",
        (take.stretch(footage, frames), take.subject_key, focal),
        lambda: _solved(footage, frames, take, subject, focal, on_step),
    )
    if warning:
        logging.getLogger("animateanything").warning("%s", warning)
    return recording


def deferred_path(solve: Callable[[], Recording]) -> CameraPath:
    """A path that is solved when it is first read, so that one that is not used costs nothing."""
    return CameraPath().then(Replay(DeferredRecording(solve)))


class DeferredRecording(Recording):
    """A recording that calls `solve` when one of its fields is first read."""

    def __init__(self, solve: Callable[[], Recording]):
        object.__setattr__(self, "_solve", cache(solve))

    def __getattribute__(self, name: str) -> Any:
        if name in Recording.__dataclass_fields__:
            return getattr(vars(self)["_solve"](), name)
        return super().__getattribute__(name)

    def __repr__(self) -> str:
        return "Recording(from footage)"


def _solved(
    footage: Footage,
    frames: int,
    take: Take,
    subject: np.ndarray | None,
    focal: float,
    on_step: Callable[[], object],
) -> tuple[Recording, str | None]:
    size = working_size(footage.size, SOLVED_PIXELS)

    def shrink(picture: np.ndarray) -> np.ndarray:
        on_step()
        return scale_picture(picture, size)

    excerpt = take.excerpt(footage, frames, shrink)
    shot = screen(excerpt) if take.screened else ScreenedShot.unscreened(excerpt)
    inner = size_of(shot.pictures[0])
    if subject is not None:
        subject = shot.crop.mask(subject, inner)
    cameras, warning = Cameras.at_rest(len(shot.pictures), focal * max(size)), shot.warning
    coarse = Still.of(shot.pictures[0], working_size(inner, QUALITIES["standard"].pixels))
    if take.screened and not has_scenery(coarse.textured):
        warning = warning or BLANK_BACKGROUND % excerpt.times[0]
    elif not frames_at_rest(shot.pictures).all():
        sightings = []
        for frame in track_corners((Still.of(p, inner) for p in shot.pictures), subject):
            sightings.append(frame)
            on_step()
        cameras = solve_cameras(sightings, excerpt.times, inner, focal * max(size), on_step)

    poses = np.tile(np.eye(4), (len(cameras), 1, 1))
    poses[:, :3, :3], poses[:, :3, 3] = cameras.turns.transpose(0, 2, 1), cameras.centres
    intrinsics = np.c_[cameras.focals[:, None] / size, np.full((len(cameras), 2), 0.5)]
    uneven = Recording(
        torch.from_numpy(poses), torch.from_numpy(intrinsics), USUAL_DISTANCE, has_unit=False
    )
    progress = torch.from_numpy(places_in(excerpt, frames) / (len(cameras) - 1)).clamp(max=1)
    return uneven.resampled(progress), warning
