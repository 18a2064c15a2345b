"""From a layered track to each frame's requested motion, refined at full resolution."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..formats.video_in import Excerpt
from ..motion.size import Size
from ..threads import map_in_order
from .crop import Crop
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
from .foreground import Foreground, Part
from .layers import Layered
from .steady import RigidCamera
from .tracker import FOUND_MISMATCH, LOST_MISMATCH

# How far the full-resolution pass may move a vector, in frame 1 and in late frames. It matches
# against frame 0 directly, which is accurate at first but fails as objects rotate and scale.
FIRST_POLISH_PIXELS, POLISH_PIXELS = 64.0, 2.0
SUBJECT_POLISH_PIXELS = 1.5


class Moment(NamedTuple):
    """One frame's vectors `[H,W,2]` and hidden pixels `[H,W]`.

    `parts` holds the same for each `Part` of the foreground, over that part's box.
    """

    vectors: np.ndarray
    hidden: np.ndarray
    parts: tuple["Moment", ...] = ()


class Motion(NamedTuple):
    """A shot's motion, as one `Moment` for each frame.

    `parts` are the subjects with their own layer. `subject` `[H,W]` marks any subject that only the
    dense track follows.
    """

    moments: Iterator[Moment]
    subject: np.ndarray
    parts: Sequence[Part] = ()


def all_motion(
    layers: Iterable[Layered],
    picture_at: Callable[[int], np.ndarray],
    subject: np.ndarray,
    foreground: Foreground,
    first_reach: float,
) -> Motion:
    """The camera's and the subjects' motion together.

    `subject` marks a subject that is tracked within `layers`, and `foreground` holds those that are
    composited over them. `first_reach` is how far the full-resolution pass may move frame 1's
    vectors, in pixels. 0 skips that pass.
    """
    start, solid, parts = picture_at(0), foreground.mask, foreground.parts
    first, fine = Still.of(start, size_of(subject)), Still.of(start, size_of(start))

    def finish(numbered: tuple[int, Layered]) -> Moment:
        index, layered = numbered
        vectors, picture = layered.vectors, picture_at(index)
        # Lost background counts as visible again wherever it matches frame 0.
        cost = mismatch(first.colour, scale_picture(picture, first.size), vectors, radius=2)
        unlike = (cost > LOST_MISMATCH) | (cost > FOUND_MISMATCH) & first.textured
        hidden = ~layered.measured & (subject | unlike | leaves_frame(vectors))
        if not first_reach:
            return Moment(vectors, hidden)
        scenery, hidden = enlarge(vectors, fine.size), Crop().mask(hidden, fine.size)
        vectors, moves = scenery.copy(), [part.moves(index) for part in parts]
        for part, own in zip(parts, moves, strict=True):
            part.lay(own, vectors)
        lost = leaves_frame(vectors)
        if occluded := [part.mask for part in parts if part.subject.occluded[index]]:
            lost |= np.any(occluded, 0) & (mismatch(start, picture, vectors, 4) > LOST_MISMATCH)
        if index:
            change = polish(index, vectors, picture, layered, unlike) - vectors
            scenery = where(solid, scenery, scenery + change)
            moves = [own + part.continued(change) for part, own in zip(parts, moves, strict=True)]
        pairs = zip(parts, moves, strict=True)
        return Moment(scenery, hidden, tuple(Moment(own, p.continued(lost)) for p, own in pairs))

    def polish(
        index: int, vectors: np.ndarray, picture: np.ndarray, layered: Layered, unlike: np.ndarray
    ) -> np.ndarray:
        reach = max(POLISH_PIXELS, first_reach / index**3)
        # DIS takes twice as long as variational refinement, so it is used only for large
        # corrections, which refinement cannot find.
        search = dis(6, 4, smoothing_passes=5) if reach > POLISH_PIXELS else smoother(3, 10)
        finer = search.calc(fine.grey, Still.of(picture, fine.size).grey, vectors.copy())
        change = length(finer - vectors)
        accepted = Crop().mask(first.textured & ~unlike, fine.size) & (change < reach)
        if index == 1:
            # Over one step even faint shading is informative, so accept small corrections without
            # texture too. Pixels at rest are left out, to keep a static background still.
            moving = ~unlike & layered.vectors.any(2)
            accepted |= Crop().mask(moving, fine.size) & (change < POLISH_PIXELS)
        # On a subject, large corrections are faded out, since a hard threshold would tear it.
        if solid.any():
            share = 1 / (1 + np.square(np.square(change / SUBJECT_POLISH_PIXELS)))
            finer = where(solid, vectors + (finer - vectors) * share[..., None], finer)
        return where(accepted | solid, finer, vectors)

    moments = map_in_order(finish, enumerate(layers))
    return Motion(moments, Crop().mask(subject, fine.size) if first_reach else subject, parts)


def camera_motion(scenes: Iterable[np.ndarray], size: Size) -> Motion:
    moments = (Moment(scene, leaves_frame(scene)) for scene in scenes)
    return Motion(moments, np.zeros(size.shape, bool))


def subject_motion(layers: Sequence[Layered], subject: np.ndarray) -> Motion:
    """The subject's motion with the camera's removed. All other vectors are zero."""
    camera = RigidCamera.of((layered.scene for layered in layers), subject)

    def moment(index: int) -> Moment:
        own = camera.undone(index, grid(camera.size), layers[index].vectors)
        own[~subject] = 0
        return Moment(own, leaves_frame(own))

    return Motion(map(moment, range(len(layers))), subject)


def places_in(excerpt: Excerpt, frames: int) -> np.ndarray:
    """`[frames]`: even steps in real time, as fractional indices of the excerpt's pictures."""
    times = np.linspace(excerpt.times[0], excerpt.end, frames)
    return np.interp(times, excerpt.times, range(len(excerpt.times))).round(4)
