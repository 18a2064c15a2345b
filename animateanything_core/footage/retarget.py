"""Deformation transfer (Sumner and Popović 2004), from a clip's subject to a picture's.

Each part turns and stretches as its counterpart does, so the picture keeps its proportions.
"""

from collections.abc import Callable

import numpy as np
import torch

from ..motion.masks import grow
from ..motion.rect import Rect
from .faces import FaceMotion
from .fields import size_of
from .lattice import Lattice, Targets, as_pairs, points_in
from .registration import POINTS
from .subjects import MARGIN, Subject

STIFFNESS = 2.0  # The weight of local shape against each point's following its counterpart's path.
HEAD_WEIGHT = 100.0
MAX_STRAIN = 0.2
TURN_REACH = 8
FIELD_PIXELS = 120_000


def retargeted(
    subject: Subject,
    mask: np.ndarray,
    to_clip: Callable[[np.ndarray], np.ndarray],
    scale: float,
    mirrored: bool = False,
    face: FaceMotion | None = None,
) -> Subject:
    """The clip's `subject`, as the motion of `mask` `[H,W]` on the picture.

    `to_clip` takes the picture's points to the clip's, where lengths are `scale` times as great.
    """
    lattice, whole = Lattice(mask), Rect.of(size_of(mask))
    box = whole.around_mask(grow(torch.from_numpy(mask), MARGIN))
    step = 1 if face else max(1, round((box.size.pixels / FIELD_PIXELS) ** 0.5))
    nodes = box.grid(step=step).permute(1, 2, 0).numpy() @ [1, 1j]
    points, pixels = points_in(mask, POINTS), nodes.ravel()
    at_points, at_pixels = lattice.basis(points), lattice.basis(pixels)
    sources = to_clip(lattice.rest)
    node_sources = as_pairs(sources).astype("f4")[None]
    pixel_sources = as_pairs(to_clip(pixels)).astype("f4").reshape(*nodes.shape, 2)
    spans = lattice.edges(-sources.conj() if mirrored else sources)
    edges = lattice.edges(lattice.rest)
    # Regularised, since an edge that maps to a single spot in the clip has no defined rotation.
    inverse = spans.conj() / (np.abs(spans) ** 2 + (0.1 * scale * lattice.step) ** 2)
    on_face = face.on(pixels) if face else None

    def moves(frame: int, spots: np.ndarray) -> np.ndarray:
        return subject.moves(frame, spots).reshape(-1, 2) @ [-1 if mirrored else 1, 1j]

    def field(frame: int) -> np.ndarray:
        coarse = moves(frame, node_sources)
        targets = [Targets.evenly(at_points, points + at_points @ coarse / scale)]
        if face:
            targets.append(Targets.evenly(lattice.basis(face.rest), face.head(frame), HEAD_WEIGHT))
        copied = edges * (1 + lattice.edges(coarse) * inverse)
        pose = lattice.solve(lattice.rest, copied, STIFFNESS, targets)
        trust = 1 - subject.doubts[frame]
        growth = max(lattice.area(pose) ** 0.5 / lattice.radius, 1e-3)
        rigid = growth * lattice.edges_like(lattice.rest, pose, TURN_REACH)
        # Limit the strain softly. A large one mostly comes from the clip's subject rotating out of
        # plane, which a flat picture cannot do.
        strain = copied / rigid - 1
        wanted = rigid * (1 + trust * strain / np.hypot(1, np.abs(strain) / MAX_STRAIN))
        shift = lattice.solve(lattice.rest, wanted, STIFFNESS, targets) - lattice.rest
        vectors = at_pixels @ shift
        if face and on_face:
            vectors += on_face(frame, lattice.basis(face.rest) @ shift)
        else:  # Add motion that is finer than the lattice, such as the lips'.
            detail = (moves(frame, pixel_sources) - at_pixels @ coarse) / scale
            vectors += trust * detail / np.hypot(1, np.abs(detail) / (MAX_STRAIN * lattice.step))
        return as_pairs(vectors).astype("f4").reshape(*nodes.shape, 2)

    origin, spacing, never = np.array(box[:2]), np.full(2, step), np.zeros_like(subject.occluded)
    return Subject(mask, field, origin, spacing, never, subject.doubts)
