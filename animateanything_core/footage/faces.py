"""A clip's expressions on a picture's face, from MediaPipe's landmarks on both.

Points are complex numbers, x + iy, in pixels.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.ndimage import median_filter
from scipy.spatial import ConvexHull, Delaunay
from torch import Tensor

from ..motion.face import CHIN, EYELIDS, FOREHEAD, LOWER_LIP, UPPER_LIP
from ..motion.flow import Flow
from ..motion.rect import Reframing
from ..motion.size import Size, resize_picture
from ..motion.warp import fit_spin
from ..scene.expressions import layer_with_face
from ..scene.eyelids import Eye, eyelid
from .lattice import as_pairs
from .mouth import Mouth

# The nose's bridge, the eyes' corners, the forehead and the temples, which no expression moves.
SKULL = [6, 168, 197, 195, 5, 33, 133, 362, 263, 10, 151, 109, 338, 127, 356, 234, 454]
FADE = 1.35  # An expression dies out by this multiple of the face's outline.
# The shares of an eye's usual opening that count as shut and as open. MediaPipe's mesh never closes
# an eye fully.
SHUT_AND_OPEN = 0.3, 0.85
LANDMARK_JITTER = 0.005  # In heights of the face: about the landmarks' jitter.
EASE_IN = 2  # Frames in which the picture takes on an expression that the clip starts with.


class FaceMotion:
    """A clip's head motion and expressions, retargeted to a picture's face.

    `clip` `[T,L]` are the landmarks in each frame, and `rest` `[L]` those of the picture.
    """

    def __init__(self, clip: np.ndarray, rest: np.ndarray):
        self.rest = rest
        self.first = first = clip[0]
        self._turn = turn = fit_spin(first, rest)
        self.scale = float(1 / abs(turn))
        middles = clip[:, SKULL].mean(1, keepdims=True)
        self._spins = np.array([[fit_spin(first[SKULL], each[SKULL])] for each in clip])
        self._middles = rest[SKULL].mean() + (middles - middles[0]) / self.scale
        shapes = (clip - middles) / self._spins * turn
        left, right = (_closures(shapes, *lids) for lids in EYELIDS)
        # In a blink the mesh often closes one eye a frame early. A median filter removes that
        # difference and keeps a wink, which lasts longer.
        wink = median_filter(left - right, 5) / 2
        self.closures = ((left + right) / 2 + np.stack([wink, -wink])).clip(0, 1)
        neutral = _neutral(shapes, rest, self.closures.max(0))
        self._expressions = shapes - shapes[neutral]
        # The flow starts from the picture as it is, whatever the clip's first frame shows.
        self.closures[:, 0] = 0
        if neutral:
            self._expressions *= (np.arange(len(clip)) / EASE_IN).clip(max=1)[:, None]
        # The eye moves rigidly, since a blink is drawn by a separate eyelid layer.
        for upper, lower in EYELIDS:
            eye = [*upper, *lower]
            self._expressions[:, eye] = self._expressions[:, lower].mean(1, keepdims=True)
        down = 1j * np.exp(1j * np.angle(rest[UPPER_LIP[-1]] - rest[UPPER_LIP[0]]))
        lips = rest + self._expressions
        overlap = ((lips[:, UPPER_LIP] - lips[:, LOWER_LIP]) / down).real
        overlap -= overlap[0].clip(0)
        self._expressions[:, LOWER_LIP] += overlap.clip(0) * down
        self.mouth = Mouth(rest, self._expressions, self._spins[:, 0])

    def with_parts(self, flow: Flow, picture: Tensor, size: Size, places: np.ndarray) -> Flow:
        """The flow of this face, with invented layers for its lids and the inside of its mouth.

        The landmarks are on a picture of `size`, and the flow's frames at `places` `[F]` in T.
        """
        scene = flow.scene.reframed(Reframing(flow.size, size), size)
        face = layer_with_face(scene, self.rest) or scene.layers[-1]

        def timed(values: np.ndarray) -> Callable[[float], Any]:
            per_frame = np.interp(places, range(len(values)), values)
            return lambda time: np.interp(time, flow.times, per_frame).item()

        scaled = resize_picture(picture, size)
        lids = [
            eyelid(eye, scaled, timed(closures), face)
            for side, closures in enumerate(self.closures)
            if closures.any() and (eye := Eye(self.rest, side)).is_open
        ]
        inside = self.mouth.inside(face, timed(self.mouth.openings))
        return replace(flow, source=replace(scene, layers=(*scene.layers, inside, *lids)))

    def to_clip(self, points: np.ndarray) -> np.ndarray:
        """Map the picture's `points` to the clip's first frame, by the similarity of the faces."""
        return self.first.mean() + (points - self.rest.mean()) / self._turn

    def head(self, frame: int, points: np.ndarray | None = None) -> np.ndarray:
        """`points`, or by default the landmarks, moved by the head's rigid motion alone."""
        arms = (self.rest if points is None else points) - self.rest[SKULL].mean()
        return self._middles[frame] + self._spins[frame] * arms

    def on(self, pixels: np.ndarray) -> Callable[[int, np.ndarray], np.ndarray]:
        """A function that gives the face's residual displacement at `pixels` `[P]`.

        It takes a frame and the displacement `[L]` that the landmarks already have. The remainder
        is interpolated linearly between landmarks, with a steep step where the lips part.
        """
        rest = self.rest
        outline = rest[ConvexHull(as_pairs(rest)).vertices]
        ring = rest.mean() + FADE * (outline - rest.mean())
        weights = _barycentric(np.r_[rest, ring], pixels)[:, : len(rest)]
        jump = self.mouth.jaw(pixels) - weights @ self.mouth.jaw_at_landmarks()

        def moves(frame: int, so_far: np.ndarray) -> np.ndarray:
            wanted = self.head(frame, rest + self._expressions[frame]) - rest
            return weights @ (wanted - so_far) + jump * self.mouth.openings[frame]

        return moves


def _closures(shapes: np.ndarray, upper: list[int], lower: list[int]) -> np.ndarray:
    """`[T]`, 0 to 1: how far an eye is shut, as a share of its usual opening in `shapes` `[T,L]`.

    The measure is relative, so that a blink transfers between eyes of different sizes.
    """
    gaps = np.abs((shapes[:, lower] - shapes[:, upper]).sum(1))
    usual = np.median(gaps[gaps >= gaps.max() / 2])
    return np.interp(gaps, np.multiply(SHUT_AND_OPEN, usual), (1, 0))


def _neutral(shapes: np.ndarray, rest: np.ndarray, closures: np.ndarray) -> int:
    """The index of the clip's frame whose expression is closest to the picture's.

    It has the same gap between the lips, open eyes, and the first frame's head pose. Near ties go
    to the earliest frame.
    """
    height = abs(rest[FOREHEAD] - rest[CHIN])
    gaps, own = (np.abs(x[..., LOWER_LIP] - x[..., UPPER_LIP]).max(-1) for x in (shapes, rest))
    turned = np.abs(shapes[:, SKULL] - shapes[0, SKULL]).mean(1)
    costs = (np.abs(gaps - own) + turned) / height + 2 * LANDMARK_JITTER * closures
    return int(np.argmax(costs <= costs.min() + LANDMARK_JITTER))


def _barycentric(corners: np.ndarray, points: np.ndarray) -> sparse.csr_array:
    """`[P,L]`: linear interpolation on the Delaunay triangles of `corners`, and 0 beyond them."""
    mesh, pairs = Delaunay(as_pairs(corners)), as_pairs(points)
    triangles = mesh.find_simplex(pairs)
    inside = np.flatnonzero(triangles >= 0)
    maps = mesh.transform[triangles[inside]]
    shares = np.einsum("pij,pj->pi", maps[:, :2], pairs[inside] - maps[:, 2])
    shares = np.c_[shares, 1 - shares.sum(1)].ravel()
    index = inside.repeat(3), mesh.simplices[triangles[inside]].ravel()
    return sparse.csr_array((shares, index), (len(points), len(corners)))
