"""Measured motion as a scene, at the resolution that it was measured at.

`places` `[F]` are the flow's frames, as fractional indices of the shot's.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor

from ..motion.dense import scene_from_vectors
from ..motion.flow import Flow
from ..motion.layer import Layer
from ..motion.masks import bounds
from ..motion.rect import Rect
from ..motion.region import Region
from ..motion.sampled import Poses
from ..motion.scene import Scene
from ..motion.size import blank_clip
from .discovery import split_subjects
from .fields import TEAR_PIXELS, size_of, working_size
from .finish import Moment, Motion
from .foreground import Foreground
from .steady import RigidCamera

# Depths that give the order, front to back: subject, scenery, hidden subject, hidden scenery.
# `HIDDEN_DEPTH` is added to the others.
SUBJECT_DEPTH, SCENERY_DEPTH, HIDDEN_DEPTH = 1.0, 2.0, 2.0
HIDDEN_PIXELS = 120_000  # The resolution of the out-of-frame mask.


def measured_scene(
    motion: Motion, places: np.ndarray, on_progress: Callable[[float], object]
) -> Scene:
    """The scenery as it was tracked, with each subject as a layer in front of it."""
    (vectors, hidden), *parts = _retimed(motion.moments, places, on_progress)
    rough = torch.from_numpy(motion.subject)
    depth = torch.where(rough, SUBJECT_DEPTH, SCENERY_DEPTH).add(hidden, alpha=HIDDEN_DEPTH)
    things = map(torch.from_numpy, split_subjects(motion.subject))
    back_to_front = sorted(things, key=lambda thing: bounds(thing)[0].stop)
    scene = scene_from_vectors(vectors, depth, back_to_front, tear=TEAR_PIXELS / 2)
    layers = []
    for part, (moves, lost) in zip(motion.parts, parts, strict=True):
        approach, corner = None, part.rect[:2]
        if lost.any():
            factors = lost * (SUBJECT_DEPTH / (SUBJECT_DEPTH + HIDDEN_DEPTH) - 1)
            approach = Poses(factors[:, None], corner)
        layers.append(part.layer(Poses(moves, corner), places, approach))
        for own, frame in zip(lost.numpy(), hidden.numpy(), strict=True):
            part.lay(own, frame)
    return replace(scene, layers=(*scene.layers, *layers), hidden=hidden)


def filmed_scene(foreground: Foreground, camera: RigidCamera, places: np.ndarray) -> Scene:
    """Subjects in their own motion and still scenery, all seen by a camera of the same size."""
    size, projection = size_of(foreground.mask), camera.projection(places)
    layers = []
    for part in foreground.parts:
        fields = map(part.subject.field, range(len(camera.shifts)))
        ((moves, _),) = _retimed((Moment(f, np.zeros(f.shape[:2], bool)) for f in fields), places)
        layers.append(replace(part.layer(part.on_nodes(moves), places), camera=projection))
    background = Layer(Region(torch.ones(size.shape), Rect.of(size)), camera=projection)
    scene = Scene(size, background, tuple(layers))
    return replace(scene, hidden=_out_of_frame(Flow.whole(scene, len(places))))


def _out_of_frame(flow: Flow) -> Tensor:
    """`[F,h,w]` bool, at a lower resolution."""
    flow = flow.resized(working_size(flow.size, HIDDEN_PIXELS))
    frame, pixels = Rect.of(flow.size), flow.size.grid()
    return torch.stack([~frame.contains(pixels + vectors) for vectors, _ in flow.dense_frames()])


def _retimed(
    moments: Iterable[Moment],
    places: np.ndarray,
    on_progress: Callable[[float], object] = lambda share: None,
) -> list[tuple[Tensor, Tensor]]:
    """The vectors `[F,2,h,w]` and hidden pixels `[F,h,w]` of the scenery, and then of each part.

    If the moments end too soon, the last is held, and all of it is hidden.
    """
    stream: Iterator[tuple[Moment, ...]] = ((each, *each.parts) for each in moments)
    before, after, index = next(stream), next(stream), 0
    shapes = [each.hidden.shape for each in before]
    clips = [
        (blank_clip(len(places), 2, *shape), blank_clip(len(places), *shape, dtype=bool))
        for shape in shapes
    ]
    for frame, place in enumerate(places):
        while place > index + 1:
            held = tuple(Moment(each.vectors, np.ones((1, 1), bool)) for each in after)
            index, before, after = index + 1, after, next(stream, held)
        share = float(place - index)
        for (vectors, hidden), one, other in zip(clips, before, after, strict=True):
            field = cv2.addWeighted(one.vectors, 1 - share, other.vectors, share, 0)
            cv2.split(field, list(vectors[frame].numpy()))
            hidden[frame].numpy()[:] = (other if share > 0.5 else one).hidden
        on_progress((frame + 1) / len(places))
    return clips
