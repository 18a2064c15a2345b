"""Split a track into the scene, which the camera moves, and the subject, which moves by itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch

from ...motion.masks import grow
from ...render.fill import fill_smoothly
from .fields import grid, scale_field, size_of, where, without_smears, working_size
from .tracker import Sighting

JUMP_PIXELS = 12  # A pixel that is found this far from where it last was had stuck somewhere.
SMOOTH_PIXELS = 1500  # The scene's departure from a plane is worked out on a grid this small.


def camera_step(step: np.ndarray) -> np.ndarray:
    """The homography `[3,3]` that most of a field agrees with. The rim counts most, since
    subjects keep to the middle."""
    size = size_of(step)
    towards_rim = 0.5 - 0.48 * np.cos(np.linspace(0, np.pi, 24))
    x, y = np.meshgrid(*((towards_rim * side).astype(int) for side in size))
    starts = grid(size)[y, x].reshape(-1, 2)
    homography, _ = cv2.findHomography(starts, starts + step[y, x].reshape(-1, 2), cv2.LMEDS)
    return np.eye(3) if homography is None else homography


def camera_motion(homography: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """What a camera step adds to the spots where `vectors` end."""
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


def scene_motion(
    track: Sequence[Sighting], cameras: Sequence[np.ndarray], subject: np.ndarray
) -> Iterator[np.ndarray]:
    """Each frame's vectors for the scene: the camera's plane, bent to fit what is still in sight."""
    size = size_of(subject)
    small = working_size(size, SMOOTH_PIXELS)
    clear = ~grow(torch.from_numpy(subject), 4).numpy()
    plane = np.zeros_like(track[0].vectors)
    relief = scale_field(plane, small)
    yield plane
    for sighting, camera in zip(track[1:], cameras, strict=True):
        clear &= ~sighting.lost
        plane = plane + camera_motion(camera, plane)
        known = cv2.resize(clear.astype("f4"), small, interpolation=cv2.INTER_AREA) > 0.99
        change = cv2.medianBlur(scale_field(sighting.vectors - plane, small) - relief, 3)
        planes = torch.from_numpy(change).permute(2, 0, 1)
        filled = fill_smoothly(planes, torch.from_numpy(known), relaxations=1)
        relief = relief + filled.permute(1, 2, 0).contiguous().numpy()
        yield plane + scale_field(relief, size)


def separate(
    track: Sequence[Sighting], cameras: Sequence[np.ndarray], subject: np.ndarray
) -> Iterator[Layered]:
    """Each frame, with what was lost of the scene put where the rest of the scene says it is."""
    inferred = np.zeros_like(subject)
    scenes = scene_motion(track, cameras, subject)
    for sighting, bridged, scene in zip(track, _bridge(track, subject), scenes, strict=True):
        inferred |= sighting.lost & ~subject
        vectors = without_smears(where(inferred, scene, bridged))
        yield Layered(vectors, scene, ~(inferred | sighting.lost))


def _bridge(track: Sequence[Sighting], subject: np.ndarray) -> Iterator[np.ndarray]:
    """Subject pixels that stuck to an occluder and were found again beyond it
    go there in a straight line."""
    pixels = np.flatnonzero(subject)
    paths = np.stack([sighting.vectors.reshape(-1, 2)[pixels] for sighting in track])
    lost = np.stack([sighting.lost.ravel()[pixels] for sighting in track])
    frames = np.arange(len(track), dtype="i2")[:, None]
    last_seen = np.maximum.accumulate(np.where(lost, 0, frames))
    next_seen = np.minimum.accumulate(np.where(lost, len(track), frames)[::-1])[::-1]
    for frame in range(len(track)):
        gap = np.flatnonzero(lost[frame] & (next_seen[frame] < len(track)))
        since, until = last_seen[frame, gap], next_seen[frame, gap]
        share = ((frame - since) / (until - since))[:, None]
        jumps = np.abs(paths[until, gap] - paths[until - 1, gap]).max(1, initial=0) > JUMP_PIXELS
        gap, since, until, share = gap[jumps], since[jumps], until[jumps], share[jumps]
        vectors = track[frame].vectors.copy()
        vectors.reshape(-1, 2)[pixels[gap]] = (1 - share) * paths[since, gap] + share * paths[
            until, gap
        ]
        yield vectors
