"""A clip's body poses as arrows with joints, which move a picture's figure by its own bones.

Points are complex numbers, x + iy, in pixels. Each bone turns as the clip's does and keeps the
length that it has in the picture.
"""

from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..motion.arrows import Arrow, Key, Point
from ..motion.size import Size
from .lattice import as_pairs

# OpenPose's COCO indices. A limb runs from its root to its tip.
NECK, SHOULDERS, HIPS = 1, [2, 5], [8, 11]
LEGS, ARMS = ([8, 9, 10], [11, 12, 13]), ([2, 3, 4], [5, 6, 7])
MIN_SWING = np.radians(4)  # A limb that turns less than this stays part of the body.
# Of a bone's usual length. Any shorter, it points at the camera and its angle is unreliable.
MIN_BONE_SHARE = 0.3


def arrows_from_poses(clip: np.ndarray, rest: np.ndarray, size: Size) -> tuple[Arrow, ...]:
    """An arrow for the trunk and one for each limb that swings.

    `clip` `[F,18]` are poses at even times, and `rest` `[18]` is the picture's, in pixels of
    `size`.
    """
    known = np.isfinite(clip[0]) & np.isfinite(rest)
    trunk = [joint for joint in (NECK, *SHOULDERS, *HIPS) if known[joint]]
    if len(trunk) < 3:
        raise InputError(
            "The pose keypoints must show at least three of the neck, shoulders and hips, in both "
            "the clip and the picture. Use a wider shot, or unplug them."
        )
    times = tuple(np.linspace(0, 1, len(clip)).tolist())

    def fractions(points: np.ndarray) -> tuple[Point, ...]:
        return tuple((x, y) for x, y in ((as_pairs(points) + 0.5) / size).tolist())

    # The spine shows a lean best, since shoulders cross over as a dancer turns round.
    hips = [joint for joint in HIPS if known[joint]]
    start, end = ([NECK], hips) if known[NECK] and hips else (trunk[-2:-1], trunk[-1:])
    axis, own_axis = (pose[..., end].mean(-1) - pose[..., start].mean(-1) for pose in (clip, rest))
    lean, middles = _turns(axis), clip[:, trunk].mean(1)
    scale = abs(own_axis) / max(abs(axis[0]), 1)
    path = rest[trunk].mean() + (middles - middles[0]) * scale

    limbs, feet, own_feet = [], [], []
    for limb in (*LEGS, *ARMS):
        if len(joints := limb[: np.argmin([*known[limb], False])]) < 2:
            continue
        swings = np.stack([_turns(bone) - lean for bone in np.diff(clip[:, joints]).T], 1)
        chain = rest[joints]
        bones = np.diff(chain) * np.exp(1j * swings)
        tips = chain[0] + bones.sum(1)
        if joints in LEGS:
            feet.append(clip[:, joints[-1]].imag * scale)
            own_feet.append((path + (tips - path[0]) * np.exp(1j * lean)).imag)
        bends = np.unwrap(np.angle(bones[:, 1:] / bones[:, :-1]).ravel())
        if np.abs(swings).max() > MIN_SWING:
            inner = fractions(chain[-2::-1])
            limb_arrow = Arrow(fractions(tips), pace="points", times=times, joints=inner)
            limbs.append(replace(limb_arrow, bends=tuple(bends.tolist())))
    # Shift the body vertically so that its lowest foot follows the clip's, whatever its legs'
    # length or stance.
    if feet:
        gaps = np.max(feet, 0) - np.max(own_feet, 0)
        path += 1j * (gaps - gaps[0])
    keys = tuple(Key(turn=angle) for angle in np.degrees(lean).tolist())
    return Arrow(fractions(path), pace="points", times=times, keys=keys, swivel=False), *limbs


def _turns(bone: np.ndarray) -> np.ndarray:
    """`[F]` radians: how far a bone `[F]` has turned since the first frame."""
    frames, lengths = np.arange(len(bone)), np.abs(bone)
    clear = lengths >= MIN_BONE_SHARE * np.quantile(lengths, 0.9)
    angles = np.interp(frames, frames[clear], np.unwrap(np.angle(bone[clear])))
    return angles - angles[0]
