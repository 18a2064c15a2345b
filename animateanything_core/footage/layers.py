"""Split a track into the scene, which the camera moves, and the subject, which moves by itself."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch

from ..motion.masks import distance_to, grow
from ..motion.size import Size
from .crop import Crop
from .fields import (
    filled,
    grid,
    leaves_frame,
    length,
    pull,
    size_of,
    where,
    without_smears,
)
from .tracker import Track

# The camera is static if this share of the textured samples moves less than this many pixels. The
# share is low because a large subject may fill the rest.
STILL_SHARE, STILL_PIXELS = 0.25, 0.1
# The frame's outer 7%, and the share of it that must be textured.
RIM_SAMPLES, RIM_DETAIL = 5, 0.15
PARALLAX_PIXELS, PARALLAX_SHARE = 0.3, 0.7
PARALLAX_REACH = 0.25  # Of the long side.
HALO = 7  # Pixels. A blank wall this near a subject seems to move with it.
STILL = np.eye(3)


def camera_step(step: np.ndarray, textured: np.ndarray) -> np.ndarray:
    """The camera's homography `[3,3]` between two frames, fitted robustly to the field `step`.

    Samples are denser near the frame's border, since subjects tend to be in the middle.
    """
    size = size_of(step)
    x, y = _samples(size)
    usable = textured[y, x]
    starts, moves = grid(size)[y, x][usable], step[y, x][usable]
    if not has_scenery(textured) or np.quantile(np.hypot(*moves.T), STILL_SHARE) < STILL_PIXELS:
        return STILL
    homography, _ = cv2.findHomography(starts, starts + moves, cv2.LMEDS)
    if homography is not None:
        # Texture in one corner or along one line leaves the homography ill-conditioned. If it
        # extrapolates far beyond the measured motion, fall back to a translation.
        rim = grid(size)[y, x]
        max_shift = np.abs(cv2.perspectiveTransform(rim, homography) - rim).max()
        if max_shift < 2 + 3 * np.quantile(np.hypot(*moves.T), 0.8):
            return homography
    return np.c_[np.eye(3, 2), [*np.median(moves, 0), 1]]


def _samples(size: Size) -> tuple[np.ndarray, ...]:
    """The x and y `[28,28]` of pixels that lie closer together toward the rim."""
    towards_rim = 0.5 - 0.48 * np.cos(np.linspace(0, np.pi, 28))
    return tuple(np.meshgrid(*((towards_rim * side).astype(int) for side in size)))


def has_scenery(textured: np.ndarray) -> bool:
    """Whether the background has enough texture to show a camera move.

    Texture must reach at least two edges of the frame. In a portrait before a blank wall it reaches
    one, and all motion is the subject's.
    """
    detail = textured[_samples(size_of(textured))[::-1]]
    edges = (side[:RIM_SAMPLES] for side in (detail, detail[::-1], detail.T, detail.T[::-1]))
    return sum(edge.mean() > RIM_DETAIL for edge in edges) >= 2


def camera_motion(homography: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The displacement that a camera step adds at the end points of `vectors`."""
    size = size_of(vectors)
    # Far outside the frame a homography runs off to infinity.
    margin = max(size) / 2
    spots = (grid(size) + vectors).clip(-margin, max(size) + margin)
    return (cv2.perspectiveTransform(spots, homography) - spots).clip(-margin, margin)


@dataclass(frozen=True, eq=False)
class Layered:
    """One frame, on frame 0's grid.

    Attributes:
        vectors: `[H,W,2]`, all motion.
        scene: `[H,W,2]`, the camera's part of it, also behind the subject.
        measured: `[H,W]` bool, where `vectors` come from the pictures and are not inferred.
    """

    vectors: np.ndarray
    scene: np.ndarray
    measured: np.ndarray

    def through(self, crop: Crop, size: Size) -> "Layered":
        """The part in a crop, on a grid of `size`."""
        vectors, scene = (crop.field(field, size) for field in (self.vectors, self.scene))
        measured = crop.pick(self.measured.view("u1"), size).view(bool)
        return Layered(vectors, scene, measured & ~leaves_frame(vectors))


def scene_motion(track: Track, subject: np.ndarray) -> Iterator[np.ndarray]:
    """Each frame's background vectors: the camera's homography plus a smooth residual."""
    clear = track.first.textured & ~grow(torch.from_numpy(subject), 4).numpy()
    scene = track.sightings[0].vectors
    yield scene
    for sighting, camera in zip(track.sightings[1:], track.cameras, strict=True):
        clear &= ~sighting.lost
        scene = scene + camera_motion(camera, scene)
        change = sighting.vectors - scene
        if camera is not STILL and (sampled := clear[::5, ::5]).any():
            # Reject outliers, such as background that the tracker dragged along with the subject.
            off = length(change - np.median(change[::5, ::5][sampled], 0))
            scene += filled(change, clear & (off <= 0.2 + 4 * np.median(off[::5, ::5][sampled])))
        yield scene


def separate(
    track: Track, subject: np.ndarray, cover: Callable[[int], np.ndarray] | None = None
) -> Iterator[Layered]:
    """Each frame's motion, with textureless or lost background inferred from the rest.

    Pixels of `subject` keep their own track, unless `cover` is given. That gives the subject's mask
    `[H,W]` in each frame when it is tracked separately, and any background that it has passed over
    then counts as lost.
    """
    scenery = ~subject | (cover is not None)
    inferred = ~track.first.textured & scenery
    scenes, clear = scene_motion(track, subject), ~grow(torch.from_numpy(subject), HALO).numpy()
    for frame, (sighting, scene) in enumerate(zip(track.sightings, scenes, strict=True)):
        inferred |= sighting.lost & scenery
        guess = scene
        if cover is not None:
            inferred |= pull(cover(frame), scene) > 0
            guess = scene + _parallax(sighting.vectors - scene, ~inferred & clear)
        vectors = without_smears(where(inferred, guess, sighting.vectors))
        yield Layered(vectors, scene, ~(inferred | sighting.lost))


def _parallax(offsets: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The scenery's `offsets` `[H,W,2]` from the camera's plane, spread from the `known` ones.

    They are kept only where most neighbours show parallax, so a moving shadow cannot drag a wall.
    """
    far = distance_to(torch.from_numpy(known)).numpy() > PARALLAX_REACH * max(known.shape)
    values = np.dstack([offsets, length(offsets) > PARALLAX_PIXELS]) * known[..., None]
    spread = filled(values, known | far)
    return spread[..., :2] * (spread[..., 2:] > PARALLAX_SHARE)
