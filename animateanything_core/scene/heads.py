"""Yaw and pitch: a thing turns in depth, as a relief on its own outline."""

import math

import cv2
import numpy as np
import torch
from scipy.sparse import diags, identity, kron
from scipy.sparse.linalg import spsolve
from torch import Tensor

from ..motion.arrows import Arrow
from ..motion.camera import DEFAULT_FIELD_OF_VIEW
from ..motion.masks import distance_to, grow, islands, nearest_in, shrink
from ..motion.sampling import sample
from ..motion.size import Size, resize_picture
from ..motion.warp import to_complex
from ..perception.analysis import Analysis
from ..perception.faces import Face

MOST_SWIVEL = math.radians(30)
LONGEST_GLANCE = 0.4  # Of the width. No face is looked for under a longer arrow.
GRID_CELLS = 64
ROUNDNESS = 0.9  # A relief's height, as a share of half its width.
# A head with its hair and neck, in face boxes: its half axes, and how far its centre is raised.
HEAD_AXES, HEAD_RAISED = (0.95, 1.0), 0.08


def face_turned_by(arrow: Arrow, seen: Face | Analysis) -> Face | None:
    """The face under an arrow that swivels, or that is drawn sideways and stays by the face.

    `seen` is the face there, where landmarks give it, or else the picture to look for one in.
    """
    if arrow.swivel is False or arrow.joints or arrow.extent not in ("whole", "part"):
        return None
    across, down = np.ptp(np.array(arrow.points), axis=0)
    told = arrow.swivel or (arrow.extent == "part" and any(map(arrow.changes, ("yaw", "pitch"))))
    if not told and not (2 * down < across < LONGEST_GLANCE and not arrow.arrive):
        return None
    face = seen if isinstance(seen, Face) else _detected(arrow, seen)
    return face if face and (told or all(face.contains(p, 1.6) for p in arrow.points)) else None


def _detected(arrow: Arrow, analysis: Analysis) -> Face | None:
    figure = analysis.thing_at(arrow.spot, "whole", Size(128, 128))
    faces = [face for face in analysis.faces if face.contains(arrow.spot) and _tops(face, figure)]
    return sorted(faces, key=lambda face: face.sides)[len(faces) // 2] if faces else None


def _from_face(face: Face, shape: Tensor) -> tuple[Tensor, ...]:
    """The x and the y `[H,W]` of each pixel, from a face's centre and in sides of its box."""
    size = Size(*shape.shape[::-1])
    fractions = size.to_fractions(size.grid().permute(1, 2, 0))
    return ((fractions - torch.tensor(face.centre)) / torch.tensor(face.sides)).float().unbind(2)


def _tops(face: Face, figure: Tensor) -> bool:
    """Whether a face lies where a figure `[H,W]` has its head: with air above and beside it, and
    a body below. What the picture does not show counts neither way."""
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


def head_region(face: Face, figure: Tensor, bare: Tensor) -> tuple[Tensor, Tensor]:
    """`[H,W]`: the figure's part round a face, and what lies against that without being joined.

    That is whatever is held up to the chin, which the `bare` figure lacks.
    """
    x, y = _from_face(face, figure)
    radius = max(1, round(0.05 * face.sides[0] * figure.shape[1]))
    held = figure & ~bare & (y > 0) & (torch.hypot(x, y) > 0.5)
    held = grow(shrink(held, radius), 2 * radius) & held
    x, y = x / HEAD_AXES[0], (y + HEAD_RAISED) / HEAD_AXES[1]
    # Above the ears, all that is near is hair or a hat.
    around = torch.hypot(x, y) < 1 - 0.5 * y.clamp(-1, 0) - 0.12 * y.clamp(0, 1)
    labels, areas = islands(head := figure & around & ~held)
    if head.any():
        head &= (labels == areas[1:].argmax() + 1) | (y < 0)
    return head, grow(figure & around & ~head, 2)


class Relief:
    """How far each pixel of a `shape` `[h,w]` stands out toward the camera, in pixels.

    It comes from inverse depth `[h,w]` where that shows a form, and otherwise from inflating the
    outline. `long_side` is the picture's.
    """

    def __init__(self, shape: Tensor, inverse: Tensor | None, long_side: int):
        heights = _inflated(shape)
        if inverse is not None and (top := float(heights.max())) > 0:
            focal = long_side / 2 / math.tan(math.radians(DEFAULT_FIELD_OF_VIEW) / 2)
            core = shrink(shape, max(1, round(0.1 * top)))
            own = inverse.flatten()[nearest_in(core if core.any() else shape)[0]]
            rim = own[shape & (_depth_inside(shape) < 2)].median()
            measured = (focal * (1 - rim / own)).clamp(-top, 1.5 * top)
            measured = torch.from_numpy(cv2.GaussianBlur(measured.numpy(), (0, 0), 0.08 * top))
            form = float(measured[shape].max() - measured[shape].min())
            heights = measured + heights * max(0, 1 - form / top)
        self._heights = heights[None]
        self._centre = complex(to_complex(shape.nonzero().flip(1).T.float()).mean())

    def arms(self, points: Tensor) -> Tensor:
        """Complex points `[N]` from the relief's centre, and their heights: `[3,N]`."""
        heights = sample(self._heights.to(points.device), torch.view_as_real(points).T)
        return torch.cat([torch.view_as_real(points - self._centre).T, heights])


def turned(arms: Tensor, yaw: float, pitch: float) -> Tensor:
    """The displacements `[N]` of `Relief.arms` in a turn to the right and up, by radians.

    The picture has no far side to bring into view, so the outline narrows by only half as much as
    that of a flat card would.
    """
    x, y, height = arms
    across = height * math.sin(yaw) + x * (math.cos(yaw) - 1) / 2
    return torch.complex(across, y * (math.cos(pitch) - 1) / 2 - height * math.sin(pitch))


def swivel_for(move: complex, height: float) -> tuple[float, float]:
    """The yaw and pitch that carry a spot of this height most of the way along `move`."""
    most = math.sin(MOST_SWIVEL)
    across, down = (
        math.asin(most * math.tanh(0.95 * side / max(height, 1) / most))
        for side in (move.real, move.imag)
    )
    return across, -down


def _depth_inside(shape: Tensor) -> Tensor:
    """Each pixel's distance `[h,w]` from the outline, of which the border is a part."""
    return distance_to(~torch.nn.functional.pad(shape, (1, 1, 1, 1)))[1:-1, 1:-1]


def _inflated(shape: Tensor) -> Tensor:
    """A rounded height `[h,w]` that is zero on the outline: the solution of Poisson's equation."""
    size = Size(*shape.shape[::-1])
    coarse = size.within(GRID_CELLS)
    inside = (resize_picture(shape[..., None].float(), coarse)[..., 0] > 0.5).flatten().numpy()
    if not inside.any():
        return torch.zeros(size.shape)
    down, across = (diags([-1.0, 2.0, -1.0], [-1, 0, 1], (n, n)) for n in coarse.shape)
    laplacian = kron(down, identity(coarse.width)) + kron(identity(coarse.height), across)
    solution = np.zeros(coarse.pixels, np.float32)
    solution[inside] = spsolve(laplacian.tocsr()[inside][:, inside], np.ones(inside.sum()))
    # A sphere would be its square root, whose upright rim folds over at the slightest turn.
    dome = solution.reshape(coarse.shape) / solution.max()
    dome = cv2.resize(dome, size, interpolation=cv2.INTER_CUBIC)
    radius = float(_depth_inside(shape).max())
    return ROUNDNESS * radius * torch.from_numpy(dome).clamp(min=0)
