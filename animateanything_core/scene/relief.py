"""Yaw and pitch: an object rotates in depth, as a height field over its outline."""

import math

import cv2
import numpy as np
import torch
from scipy.sparse import diags, identity, kron
from scipy.sparse.linalg import spsolve
from torch import Tensor

from ..motion.camera import DEFAULT_FIELD_OF_VIEW
from ..motion.masks import depth_inside, nearest_in, shrink
from ..motion.sampling import sample
from ..motion.size import Size, resize_picture
from ..motion.warp import to_complex
from .solids import Box, Lathed, solid_of

MAX_SWIVEL = math.radians(30)
GRID_CELLS = 64
ROUNDNESS = 0.9  # A relief's height, as a share of half its width.


class Relief:
    """How far each pixel of a `shape` `[h,w]` stands out toward the camera, in pixels.

    A thing that `stands_alone` may be a box or a bottle. Any other form comes from inverse depth
    `[h,w]` where that shows one, and otherwise from inflating the outline. `long_side` is the
    picture's.
    """

    def __init__(self, shape: Tensor, inverse: Tensor | None, long_side: int, stands_alone: bool):
        self._focal = long_side / 2 / math.tan(math.radians(DEFAULT_FIELD_OF_VIEW) / 2)
        self._centre = complex(to_complex(shape.nonzero().flip(1).T.float()).mean())
        self._solid = solid_of(shape) if stands_alone else None
        if isinstance(self._solid, Box) and (inverse is None or self._solid.height):
            self._centre, self._focal = self._solid.centre, max(self._solid.focal, self._focal)
            return
        if isinstance(self._solid, Lathed):
            heights = ROUNDNESS * self._solid.heights(to_complex(Size(*shape.shape[::-1]).grid()))
        else:
            self._solid, heights = None, _inflated(shape)
        if inverse is not None and (top := float(heights.max())) > 0:
            measured = _measured(shape, inverse, self._focal, top)
            form = float(measured[shape].max() - measured[shape].min())
            heights = measured + heights * max(0, 1 - form / top)
        self._heights = heights[None]

    def arms(self, points: Tensor) -> Tensor:
        """Complex points `[N]` from the relief's centre, and their heights: `[3,N]`."""
        if isinstance(self._solid, Box):
            heights = self._solid.heights(points)[None]
        else:
            heights = sample(self._heights.to(points.device), torch.view_as_real(points).T)
        return torch.cat([torch.view_as_real(points - self._centre).T, heights])

    def turned(self, arms: Tensor, yaw: float, pitch: float) -> Tensor:
        """The displacements `[N]` of `arms` in a turn to the right and up, by radians."""
        x, y, height = arms
        across, down = height * math.sin(yaw), -height * math.sin(pitch)
        narrower, shorter = x * (math.cos(yaw) - 1), y * (math.cos(pitch) - 1)
        if isinstance(self._solid, Box):
            # The hidden faces are unknown, so a face that has turned edge-on turns no further.
            closing, most = self._solid.widths[yaw > 0], self._solid.height * abs(math.tan(yaw))
            across = across * (closing / most if most > closing else 1)
            # Each face is a plane, so this is a homography on it, which keeps lines straight.
            nearer = height * (math.cos(yaw) - 1) - x * math.sin(yaw)
            down = down + shorter + self._solid.tilt * nearer
            nearer = nearer + height * (math.cos(pitch) - 1) + y * math.sin(pitch)
            moved = torch.complex(x + across + narrower, y + down)
            return moved / (1 - nearer / self._focal).clamp(min=0.2) - torch.complex(x, y)
        # A solid of revolution keeps its outline under yaw. Any other shape has no far side to
        # bring into view, so it narrows by half as much as a flat card would.
        return torch.complex(across + (0 if self._solid else narrower / 2), down + shorter / 2)


def _measured(shape: Tensor, inverse: Tensor, focal: float, top: float) -> Tensor:
    """Heights `[h,w]` over a shape's rim, from inverse depth. `top` is about the greatest."""
    core = shrink(shape, max(1, round(0.1 * top)))
    own = inverse.flatten()[nearest_in(core if core.any() else shape)[0]]
    rim = own[shape & (depth_inside(shape) < 2)].median()
    heights = (focal * (1 - rim / own)).clamp(-top, 1.5 * top)
    return torch.from_numpy(cv2.GaussianBlur(heights.numpy(), (0, 0), 0.08 * top))


def swivel_for(move: complex, height: float) -> tuple[float, float]:
    """The yaw and pitch that carry a spot of this height most of the way along `move`."""
    most = math.sin(MAX_SWIVEL)
    across, down = (
        math.asin(most * math.tanh(0.95 * side / max(height, 1) / most))
        for side in (move.real, move.imag)
    )
    return across, -down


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
    # Left parabolic. Its square root would be a sphere, whose vertical rim folds over at any turn.
    dome = solution.reshape(coarse.shape) / solution.max()
    dome = cv2.resize(dome, size, interpolation=cv2.INTER_CUBIC)
    radius = float(depth_inside(shape).max())
    return ROUNDNESS * radius * torch.from_numpy(dome).clamp(min=0)
