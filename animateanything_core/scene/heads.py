"""Which arrows turn a head, and which pixels are that head."""

import numpy as np
import torch
from torch import Tensor

from ..motion.arrows import Arrow
from ..motion.masks import grow, islands, shrink
from ..motion.size import Size
from ..perception.analysis import Analysis
from ..perception.faces import Face

MAX_TURN_WIDTH = 0.4  # Of the picture's width. No face is looked for under a longer arrow.
# A head with its hair and neck, in face boxes: its half axes, and how far its centre is raised.
HEAD_AXES, HEAD_RAISED = (0.95, 1.0), 0.08


def face_turned_by(arrow: Arrow, seen: Face | Analysis) -> Face | None:
    """The face under an arrow that swivels, or that is drawn sideways and stays by the face.

    `seen` is the face there, where landmarks give it, or else the picture to look for one in.
    """
    if arrow.swivel is False or arrow.joints or arrow.extent not in ("whole", "part"):
        return None
    across, down = np.ptp(np.array(arrow.points), axis=0)
    explicit = arrow.swivel or (
        arrow.extent == "part" and any(map(arrow.changes, ("yaw", "pitch")))
    )
    if not explicit and not (2 * down < across < MAX_TURN_WIDTH and not arrow.arrive):
        return None
    face = seen if isinstance(seen, Face) else _detected(arrow, seen)
    return face if face and (explicit or all(face.contains(p, 1.6) for p in arrow.points)) else None


def _detected(arrow: Arrow, analysis: Analysis) -> Face | None:
    figure = analysis.thing_at(arrow.spot, "whole", Size(128, 128))
    faces = [
        face for face in analysis.faces if face.contains(arrow.spot) and _is_head_of(face, figure)
    ]
    return sorted(faces, key=lambda face: face.sides)[len(faces) // 2] if faces else None


def _from_face(face: Face, shape: Tensor) -> tuple[Tensor, ...]:
    """The x and the y `[H,W]` of each pixel, from a face's centre and in sides of its box."""
    size = Size(*shape.shape[::-1])
    fractions = size.to_fractions(size.grid().permute(1, 2, 0))
    return ((fractions - torch.tensor(face.centre)) / torch.tensor(face.sides)).float().unbind(2)


def _is_head_of(face: Face, figure: Tensor) -> bool:
    """Whether a face is where a figure `[H,W]` has its head.

    A head has background above and beside it, and a body below. Zones outside the picture are
    ignored.
    """
    x, y = _from_face(face, figure)
    inside, below, above, beside = (
        figure[zone].float().mean()
        for zone in (
            torch.hypot(x, y) < 0.4,
            (x.abs() < 0.5) & ((y - 1.1).abs() < 0.3),
            (x.abs() < 0.7) & ((y + 1.6).abs() < 0.2),
            ((x.abs() - 1.3).abs() < 0.2) & ((y + 0.2).abs() < 0.3),
        )
    )
    return bool(inside > 0.9) and not (below < 0.6 or above > 0.2 or beside > 0.25)


def head_region(face: Face, figure: Tensor, sam_figure: Tensor) -> tuple[Tensor, Tensor]:
    """`[H,W]`: the head round a face, and the pixels that touch it but are not joined to it.

    Those include anything held up to the chin, which is in `figure` but not in `sam_figure`.
    """
    x, y = _from_face(face, figure)
    radius = max(1, round(0.05 * face.sides[0] * figure.shape[1]))
    held = figure & ~sam_figure & (y > 0) & (torch.hypot(x, y) > 0.5)
    held = grow(shrink(held, radius), 2 * radius) & held
    x, y = x / HEAD_AXES[0], (y + HEAD_RAISED) / HEAD_AXES[1]
    # Above the ears, all that is near is hair or a hat.
    around = torch.hypot(x, y) < 1 - 0.5 * y.clamp(-1, 0) - 0.12 * y.clamp(0, 1)
    labels, areas = islands(head := figure & around & ~held)
    if head.any():
        head &= (labels == areas[1:].argmax() + 1) | (y < 0)
    return head, grow(figure & around & ~head, 2)
