"""Arrows that key a face's expression become a warp of that face, and lids over its eyes.

Points are complex numbers, x + iy, in pixels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from scipy.spatial import ConvexHull
from torch import Tensor

from ..errors import InputError
from ..motion.arrows import EXPRESSIONS, Drawing
from ..motion.face import CHIN, EYE_CORNERS, FOREHEAD, NOSE, Landmarks, face_region
from ..motion.layer import Layer
from ..motion.region import Region
from ..motion.scene import Scene
from ..motion.size import resize_picture
from ..motion.tracks import Path
from ..motion.warp import Clock, Trajectory, Warp, to_complex, to_points
from .eyelids import Eye, eyelid
from .loop import there_and_back

# Blend shapes, as sums of Gaussians. Each row has a landmark on the left and its twin on the
# right, how far they move outward and upward, and the Gaussian's width, in heights of the face.
MUSCLES = {
    "smile": (
        ((61, 291), 0.022, 0.04, 0.058),  # The corners of the mouth,
        ((205, 425), 0.008, 0.016, 0.09),  # and the cheeks.
    ),
    "brows": (((107, 336), 0, 0.018, 0.07), ((105, 334), 0, 0.026, 0.07)),
}
GAZE = 0.17, 0.07  # How far an iris moves across and up, in widths of its eye.
# An expression dies out over this share of the face's height, inside its outline.
FADE_WIDTH = 0.06
SHAPES = tuple(name for name in EXPRESSIONS if name != "blink")


def with_expressions(scene: Scene, drawing: Drawing, picture: Tensor, loop: bool) -> Scene:
    """The scene with each face's keyed expressions, which ride on whatever else moves it."""
    paths: dict[Landmarks, list[Path]] = {}
    for arrow in (arrow for arrow in drawing.arrows if any(map(arrow.changes, EXPRESSIONS))):
        if (face := drawing.face_at(arrow.spot)) is None:
            raise InputError(
                f"Arrow {arrow.number} keys an expression, but starts on no known face. Start it "
                "on a face, and wire that picture's face landmarks."
            )
        paths.setdefault(face, []).append(Path(arrow, scene.size))
    for face, own in paths.items():
        scene = _with_face(scene, face.pixels(scene.size), own, picture, loop)
    return scene


def layer_with_face(scene: Scene, landmarks: np.ndarray) -> Layer | None:
    """The foremost layer that has the nose of a face mesh `[L]`."""
    nose = torch.tensor([[landmarks[NOSE].real], [landmarks[NOSE].imag]]).float()
    return next((layer for layer in scene.layers[::-1] if layer.region.contains(nose)), None)


def _with_face(
    scene: Scene, landmarks: np.ndarray, paths: list[Path], picture: Tensor, loop: bool
) -> Scene:
    keyed = {name for name in EXPRESSIONS if any(path.arrow.changes(name) for path in paths)}
    levels = {name: _level(paths, name, loop) for name in keyed}
    layers, under = list(scene.layers), layer_with_face(scene, landmarks)
    carrier, place = (under, layers.index(under) + 1) if under else (scene.background, 0)
    if shapes := {name: levels[name] for name in SHAPES if name in keyed}:
        warp = Expression(landmarks, shapes).then(carrier.warp)
        if under:
            layers[place - 1] = carrier = replace(carrier, warp=warp)
        else:
            carrier = Layer(Region.of(face_region(landmarks, scene.size)), warp, carrier.camera)
            layers.insert(0, carrier)
            place = 1
    if "blink" in keyed:
        scaled = resize_picture(picture, scene.size)
        eyes = (eye for side in (0, 1) if (eye := Eye(landmarks, side)).is_open)
        layers[place:place] = [eyelid(eye, scaled, levels["blink"], carrier) for eye in eyes]
    return replace(scene, layers=tuple(layers))


def _level(paths: Sequence[Path], channel: str, loop: bool) -> Clock:
    """The sum of the arrows' keys. In a loop, one that ends elsewhere goes there and back."""

    def level(time: float) -> float:
        total = sum(float(path.channel(channel, np.array([time]))[0]) for path in paths)
        return min(max(total, 0.0 if channel == "blink" else -1.0), 1.0)

    if loop and level(0.0) != level(1.0):
        return lambda time: level(there_and_back(time))
    return level


@dataclass(frozen=True, eq=False)
class Expression(Warp):
    """Moves a face's skin and irises by blend shapes, and leaves its outline where it is.

    Attributes:
        landmarks: `[L]`, the face mesh.
        levels: how much of each of `SHAPES` there is at any time.
    """

    landmarks: np.ndarray
    levels: dict[str, Clock]

    def track(self, points: Tensor) -> Trajectory:
        start = to_complex(points)
        pixels, mesh = start.cpu().numpy(), self.landmarks
        sides = ConvexHull(np.c_[mesh.real, mesh.imag]).equations.astype("f4")
        outside = (np.c_[pixels.real, pixels.imag] @ sides[:, :2].T + sides[:, 2]).max(1)
        inside = np.flatnonzero(outside < 0)
        fade = (-outside[inside] / (FADE_WIDTH * abs(mesh[FOREHEAD] - mesh[CHIN]))).clip(max=1)
        shapes = np.zeros((len(self.levels), len(pixels)), "c8")
        for shape, name in zip(shapes, self.levels, strict=True):
            move = partial(_skin, MUSCLES[name]) if name in MUSCLES else partial(_gaze, name)
            shape[inside] = move(mesh, pixels[inside]) * fade * (2 - fade)
        basis = torch.from_numpy(shapes).to(points.device)

        def at(time: float) -> Tensor:
            weights = basis.new_tensor([level(time) for level in self.levels.values()])
            return to_points(start + weights @ basis, points[2])

        return at


def _skin(muscles: Sequence[tuple], mesh: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The displacements `[P]` by one of `MUSCLES`. The eyes keep their shape."""
    up = mesh[FOREHEAD] - mesh[CHIN]
    moves = np.zeros(len(pixels), complex)
    for pair, outward, upward, width in muscles:
        for index, way in zip(pair, (-1j, 1j), strict=True):
            weights = np.exp(-0.5 * np.abs((pixels - mesh[index]) / (width * up)) ** 2)
            moves += weights * (upward + way * outward) * up
    for corners in EYE_CORNERS:
        local = (pixels - mesh[list(corners)].mean()) / up
        moves *= 1 - 0.85 * np.exp(-0.5 * ((local.real / 0.04) ** 2 + (local.imag / 0.1) ** 2))
    return moves


def _gaze(channel: str, mesh: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The displacements `[P]` of a gaze shift. The sclera stretches, and the iris stays round."""
    moves = np.zeros(len(pixels), complex)
    for eye in (eye for side in (0, 1) if (eye := Eye(mesh, side)).is_open):
        local = eye.local(pixels)
        upper, lower = eye.lids(local.real)
        beyond = np.maximum(upper - local.imag, local.imag - lower).clip(0)
        taper = np.sin(np.pi * local.real.clip(0, 1))
        if channel == "gaze_x":
            moves += GAZE[0] * eye.axis * taper * np.exp(-((beyond / 0.1) ** 2))
        else:  # The lids follow a look up or down.
            moves -= 1j * GAZE[1] * eye.axis * taper * np.exp(-((beyond / 0.2) ** 2))
    return moves
