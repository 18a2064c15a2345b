"""From an action and a picture to a drawing."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..errors import InputError
from ..motion.arrows import Drawing
from ..motion.size import Size
from ..perception.analysis import Analyser
from .action import Action
from .faces import FACE_ACTIONS, FaceActor
from .subject import Actor, find_subject
from .things import THING_ACTIONS, SubjectShape


@dataclass(frozen=True, eq=False)
class Performance:
    """An action's strokes, joined to any earlier ones, and the `subject` `[h,w]` that they move."""

    drawing: Drawing
    subject: Tensor


def perform(picture: Tensor, action: Action, earlier: Drawing, analyser: Analyser) -> Performance:
    """An action on a picture `[H,W,3]`. The `earlier` drawing brings any mask and faces."""
    size = Size.of(picture)
    if action.name in FACE_ACTIONS:
        return _on_faces(size, action, earlier)
    if earlier.mask is not None:
        actor = Actor.marked(earlier.mask, size)
    elif earlier.overlays:
        actor = Actor.added(earlier.overlays[-1])
    else:
        actor = find_subject(picture, analyser)
    arrow = THING_ACTIONS[action.name](action, SubjectShape(actor))
    return Performance(Drawing((arrow,)).joined(earlier), actor.region)


def _on_faces(size: Size, action: Action, earlier: Drawing) -> Performance:
    """Apply an action to every face, or to those on the mask. Each gets its own seed."""
    if not earlier.faces:
        raise InputError(
            f"'{action.name}' is an action of a face, and needs its landmarks. Wire Detect Face "
            "Landmarks (MediaPipe), run on this picture, to face_landmarks (--landmarks on the "
            "command line)."
        )
    actors = [FaceActor(face, size) for face in earlier.faces]
    if earlier.mask is not None:
        marked = Actor.marked(earlier.mask, size)
        actors = [each for each in actors if marked.has(each.spot)]
    if not actors:
        raise InputError("No face lies on the mask. Paint the figure white, or unplug the mask.")
    arrows = tuple(
        arrow
        for index, actor in enumerate(actors)
        for arrow in FACE_ACTIONS[action.name](replace(action, seed=action.seed + index), actor)
    )
    faces = torch.stack([actor.face.outline(size.within()) for actor in actors])
    return Performance(Drawing(arrows).joined(earlier), faces.any(0))
