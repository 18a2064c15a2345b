"""From a layered track to a Flow: the motion that was asked for, fine, and evenly timed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch

from ..formats.video_in import Excerpt
from ..motion.flow import Flow
from ..motion.size import Size, blank_clip
from ..threads import map_in_order
from .fields import (
    Still,
    dis,
    enlarge,
    grid,
    leaves_frame,
    length,
    mismatch,
    scale_picture,
    size_of,
    smoother,
    where,
)
from .foreground import Foreground
from .layers import Layered
from .steady import RigidCamera
from .tracker import FOUND_MISMATCH, LOST_MISMATCH

# How far the finest pass may move a vector. It matches frame 0 directly, which is the best guide
# to the next frame, and soon only good for sharpening as shapes turn and grow.
FIRST_POLISH_PIXELS, POLISH_PIXELS = 64.0, 2.0
SUBJECT_POLISH_PIXELS = 1.5


class Moment(NamedTuple):
    """One frame's vectors `[H,W,2]` and hidden pixels `[h,w]`, each at any resolution."""

    vectors: np.ndarray
    hidden: np.ndarray


class Motion(NamedTuple):
    """A shot's moments, its subject `[H,W]` at any resolution, and `Foreground.unsure`."""

    moments: Iterator[Moment]
    subject: np.ndarray
    unsure: np.ndarray | None = None


def all_motion(
    layers: Iterable[Layered],
    picture_at: Callable[[int], np.ndarray],
    subject: np.ndarray,
    foreground: Foreground,
    first_reach: float,
) -> Motion:
    """`subject` is what the layers hold of one, and `foreground` what is laid over them.

    `first_reach` is how far the finest pass may move frame 1's vectors. 0 leaves it out.
    """
    start, solid = picture_at(0), foreground.mask
    first, fine = Still.of(start, size_of(subject)), Still.of(start, size_of(start))

    def finish(numbered: tuple[int, Layered]) -> Moment:
        index, layered = numbered
        vectors, picture = layered.vectors, picture_at(index)
        # Scenery that was lost is in sight again wherever it looks as it did.
        cost = mismatch(first.colour, scale_picture(picture, first.size), vectors, radius=2)
        unlike = (cost > LOST_MISMATCH) | (cost > FOUND_MISMATCH) & first.textured
        hidden = ~layered.measured & (subject | unlike | leaves_frame(vectors))
        if not first_reach:
            return Moment(vectors, hidden)
        vectors, hidden = (
            foreground.over(enlarge(vectors, fine.size), index),
            _scale_mask(hidden, fine.size),
        )
        if (behind := foreground.occluded(index)).any():
            behind &= mismatch(start, picture, vectors, radius=4) > LOST_MISMATCH
        hidden = np.where(solid, behind | leaves_frame(vectors), hidden)
        if not index:
            return Moment(vectors, hidden)
        reach = max(POLISH_PIXELS, first_reach / index**3)
        # Patches take twice as long as refinement alone, and only they reach far.
        search = dis(6, 4, smoothing_passes=5) if reach > POLISH_PIXELS else smoother(3, 10)
        finer = search.calc(fine.grey, Still.of(picture, fine.size).grey, vectors.copy())
        change = length(finer - vectors)
        accepted = _scale_mask(first.textured & ~unlike, fine.size) & (change < reach)
        if index == 1:
            # Faint shading tells a little over one step, but a still camera's wall stays put.
            moving = ~unlike & layered.vectors.any(2)
            accepted |= _scale_mask(moving, fine.size) & (change < POLISH_PIXELS)
        if solid.any():  # A large change fades out there, since a limit would tear it.
            share = 1 / (1 + np.square(np.square(change / SUBJECT_POLISH_PIXELS)))
            finer = where(solid, vectors + (finer - vectors) * share[..., None], finer)
        return Moment(where(accepted | solid, finer, vectors), hidden)

    moments = map_in_order(finish, enumerate(layers))
    return (
        Motion(moments, solid, foreground.unsure)
        if foreground.subjects
        else Motion(moments, subject)
    )


def camera_motion(scenes: Iterable[np.ndarray], size: Size) -> Motion:
    moments = (Moment(scene, leaves_frame(scene)) for scene in scenes)
    return Motion(moments, np.zeros(size.shape, bool))


def subject_motion(layers: Sequence[Layered], subject: np.ndarray) -> Motion:
    """As a camera that stood still would have seen it. All else is exactly still."""
    camera = RigidCamera.of((layered.scene for layered in layers), subject)

    def moment(index: int) -> Moment:
        own = camera.undone(index, grid(camera.size), layers[index].vectors)
        own[~subject] = 0
        return Moment(own, leaves_frame(own))

    return Motion(map(moment, range(len(layers))), subject)


def foreground_motion(foreground: Foreground, camera: RigidCamera) -> Motion:
    """Subjects in front of scenery that only the camera moves."""

    def moment(index: int) -> Moment:
        vectors = foreground.over(camera.field(index), index)
        return Moment(vectors, leaves_frame(vectors))

    moments = map_in_order(moment, range(len(camera.shifts)))
    return Motion(moments, foreground.mask, foreground.unsure)


def places_in(excerpt: Excerpt, frames: int) -> np.ndarray:
    """`[frames]`: even steps in real time, as fractional indices of the excerpt's pictures."""
    times = np.linspace(excerpt.times[0], excerpt.end, frames)
    return np.interp(times, excerpt.times, range(len(excerpt.times))).round(4)


def assemble(
    motion: Motion,
    excerpt: Excerpt,
    frames: int,
    size: Size,
    on_progress: Callable[[float], object],
) -> Flow:
    """Frames evenly spaced in real time, however the shot's were.

    If its moments end before the excerpt does, the last is held, and all of it is hidden.
    """
    places = places_in(excerpt, frames)
    vectors = blank_clip(frames, 2, *size.shape)
    depth = blank_clip(frames, *size.shape)
    hidden = blank_clip(frames, *size.shape, dtype=bool)
    moments, subject = motion.moments, _scale_mask(motion.subject, size)
    layer = 2 - subject.astype("f4")

    def neighbours() -> Iterator[tuple[int, Moment, Moment, float]]:
        index, before, after = 0, next(moments), next(moments)
        for frame, place in enumerate(places):
            while place > index + 1:
                held = Moment(after.vectors, np.ones((1, 1), bool))
                index, before, after = index + 1, after, next(moments, held)
            yield frame, before, after, place - index

    def write(between: tuple[int, Moment, Moment, float]) -> int:
        frame, before, after, share = between
        field = enlarge(after.vectors, size)
        if share < 1:
            field = cv2.addWeighted(enlarge(before.vectors, size), 1 - share, field, share, 0)
        cv2.split(field, list(vectors[frame].numpy()))
        unseen = _scale_mask((after if share > 0.5 else before).hidden, size)
        hidden[frame].numpy()[:] = unseen
        # From the front: the subject, the scene, what is hidden of the subject, then of the scene.
        np.add(layer, unseen * np.float32(2), out=depth[frame].numpy())
        return frame + 1

    for done in map_in_order(write, neighbours()):
        on_progress(done / frames)
    unsure = None
    if motion.unsure is not None:
        unsure = torch.from_numpy(motion.unsure.take(places.round().astype(int), mode="clip"))
    return Flow.of(vectors, depth, torch.from_numpy(subject), hidden, unsure)


def _scale_mask(mask: np.ndarray, size: Size) -> np.ndarray:
    return cv2.resize(mask.view("u1") * np.uint8(255), size) > 127
