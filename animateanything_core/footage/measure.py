"""What is measured on a stretch of footage, whatever picture it is then to move."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise

import numpy as np
import torch

from ..formats.video_in import Footage
from ..motion.arrows import Point
from ..motion.masks import as_bytes
from ..motion.size import Size
from ..threads import map_in_order
from .camera import BLANK_BACKGROUND
from .crop import Crop
from .discovery import find_subjects, split_subjects
from .fields import Still, scale_picture, size_of, working_size
from .layers import STILL, Layered, has_scenery
from .screening import ScreenedShot, screen
from .steps import FlowStep, patch_step, raft_step
from .subjects import Subject, follow_subjects
from .take import QUALITIES, STEPS_PER_FRAME, Take
from .tracker import Track, Tracker
from .tripod import frames_at_rest

FINEST_PIXELS = 1280 * 720
MAX_KEPT_PIXELS = 700_000_000  # Of all frames together: about 2 GB.
FRAMES_PER_KEYFRAME = 4

Progress = Callable[[float], object]

log = logging.getLogger("animateanything")


@dataclass(frozen=True, eq=False)
class Tracked:
    """A shot, and its dense track."""

    shot: ScreenedShot
    track: Track

    def marked(self, take: Take, size: Size) -> np.ndarray | None:
        """The subject that the user marked, `[H,W]` bool at `size`."""
        if take.subject is None:
            return None
        return self.shot.crop.mask(as_bytes(take.subject), size)

    def grid_in(self, crop: Crop) -> Size:
        """The grid on which a crop's part of the track is kept."""
        whole = self.track.first.size
        return whole if crop == Crop() else working_size(crop.size_in(whole), whole.pixels)

    def through(self, crop: Crop, layers: Iterable[Layered]) -> Iterable[Layered]:
        grid = self.grid_in(crop)
        return layers if crop == Crop() else (each.through(crop, grid) for each in layers)

    def fine_size(self, crop: Crop, size: Size) -> Size:
        """`size`, limited to `FINEST_PIXELS` and to the resolution of the cropped pictures."""
        detail = crop.size_in(size_of(self.shot.pictures[0])).pixels
        return working_size(size, min(FINEST_PIXELS, detail))


def track_shot(footage: Footage, frames: int, take: Take, on_progress: Progress) -> Tracked:
    quality = QUALITIES[take.quality]
    finest = FINEST_PIXELS if quality.thorough or take.raft else quality.pixels
    kept = working_size(footage.size, min(finest, MAX_KEPT_PIXELS / (STEPS_PER_FRAME * frames)))

    def shrink(picture: np.ndarray) -> np.ndarray:
        on_progress(0)
        return scale_picture(picture, kept)

    excerpt = take.excerpt(footage, frames, shrink)
    shot = screen(excerpt) if take.screened else ScreenedShot.unscreened(excerpt)
    pictures = shot.pictures
    grid = working_size(size_of(pictures[0]), quality.pixels)
    first = Still.of(pictures[0], grid)
    stills = chain([first], (Still.of(picture, grid) for picture in pictures[1:]))
    tracker = Tracker(first, quality.thorough)
    track = Track(first, [tracker.latest], [])
    for step in _steps(take, stills, frames_at_rest(pictures) if take.screened else None):
        track.cameras.append(step.camera)
        on_tripod = all(camera is STILL for camera in track.cameras)
        track.sightings.append(tracker.advance(step.after, step.field, on_tripod))
        on_progress(len(track.sightings) / len(pictures))
    return Tracked(shot, track)


def _steps(
    take: Take, stills: Iterable[Still], at_rest: np.ndarray | None = None
) -> Iterator[FlowStep]:
    """The flow between consecutive frames. `at_rest` `[T]` marks those with a static camera."""

    def step(numbered: tuple[int, tuple[Still, Still]]) -> FlowStep:
        index, pair = numbered
        rests = at_rest is not None and bool(at_rest[index : index + 2].all())
        if take.raft is not None:
            return raft_step(*pair, take.raft, rests)
        return patch_step(*pair, QUALITIES[take.quality].thorough, rests)

    pairs = enumerate(pairwise(stills))
    return map(step, pairs) if take.raft else map_in_order(step, pairs)


def report(tracked: Tracked, take: Take, length: float) -> None:
    start, end = tracked.shot.excerpt.times[0], tracked.shot.excerpt.end
    log.info("Taking the motion from %.2f s to %.2f s of %.2f s.", start, end, length)
    if tracked.shot.warning:
        log.warning("%s", tracked.shot.warning)
    elif take.screened and not take.raft and not has_scenery(tracked.track.first.textured):
        log.log(
            logging.WARNING if take.motion == "camera" else logging.INFO,
            BLANK_BACKGROUND,
            start,
        )


def track_subjects(
    tracked: Tracked, frames: int, take: Take, spot: Point | None, on_progress: Progress
) -> list[Subject]:
    """Track the subjects that the user marked, else the object at `spot`, else whatever moves."""
    assert take.analyser is not None
    pictures = tracked.shot.pictures
    mask = tracked.marked(take, size_of(pictures[0]))
    if mask is None and spot is not None:
        analysis = take.analyser.of(torch.from_numpy(pictures[0]) / 255)
        mask = analysis.thing_at(spot, "whole", size_of(pictures[0])).numpy()
    elif mask is None:
        mask = find_subjects(pictures[0], tracked.track, take.analyser)
    keyframes = math.ceil((frames - 1) / FRAMES_PER_KEYFRAME) + 1
    steps_of = partial(_steps, take)
    return follow_subjects(
        pictures, split_subjects(mask), keyframes, steps_of, take.analyser, on_progress
    )
