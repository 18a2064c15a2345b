"""From an action and a picture to a drawing."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..errors import InputError
from ..motion.arrows import Drawing, Point
from ..motion.size import Size
from ..perception.analysis import Analyser
from .action import Action
from .faces import FACE_ACTIONS, Sitter
from .subject import LONG_SIDE, Actor, find_subject
from .things import THING_ACTIONS, Stage


@dataclass(frozen=True, eq=False)
class Performance:
    """An action's strokes, joined to any earlier ones, and the `subject` `[h,w]` that they move."""

    drawing: Drawing
    subject: Tensor


def perform(picture: Tensor, action: Action, earlier: Drawing, analyser: Analyser) -> Performance:
    """An action on a picture `[H,W,3]`. The `earlier` drawing brings any mask and faces."""
    size = Size.of(picture)
    if action.name in FACE_ACTIONS:
        return _on_faces(picture, action, earlier, analyser)
    if earlier.mask is not None:
        actor = Actor.marked(earlier.mask, size)
    elif earlier.overlays:
        actor = Actor.added(earlier.overlays[-1])
    else:
        actor = find_subject(picture, analyser)
    arrow = THING_ACTIONS[action.name](action, Stage(actor))
    return Performance(Drawing((arrow,)).joined(earlier), actor.region)


def _on_faces(picture: Tensor, action: Action, earlier: Drawing, analyser: Analyser) -> Performance:
    """Every face acts, or with a mask, every face on that. Each has a seed of its own."""
    if not earlier.faces:
        raise InputError(
            f"'{action.name}' is an action of a face, and needs its landmarks. Wire Detect Face "
            "Landmarks (MediaPipe), run on this picture, to face_landmarks (--landmarks on the "
            "command line)."
        )
    size = Size.of(picture).within(LONG_SIDE)
    marked = None if earlier.mask is None else Actor.marked(earlier.mask, size)

    def figure(spot: Point) -> Actor:
        if marked:
            return replace(marked, spot=spot)
        return Actor(analyser.of(picture).thing_at(spot, "whole", size), spot)

    sitters = [Sitter(face, size, figure) for face in earlier.faces]
    if not (sitters := [each for each in sitters if not marked or marked.has(each.spot)]):
        raise InputError("No face lies on the mask. Paint the figure white, or unplug the mask.")
    arrows = tuple(
        arrow
        for index, sitter in enumerate(sitters)
        for arrow in FACE_ACTIONS[action.name](replace(action, seed=action.seed + index), sitter)
    )
    faces = torch.stack([sitter.face.outline(Size.of(picture).within()) for sitter in sitters])
    return Performance(Drawing(arrows).joined(earlier), faces.any(0))
