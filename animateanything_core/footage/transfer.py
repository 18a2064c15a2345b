"""Motion transfer: a clip's subjects move a picture's, part for part."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..formats.pictures import to_bytes
from ..formats.video_in import Footage
from ..motion.face import face_region
from ..motion.keypoints import Keypoints
from ..motion.masks import as_bytes
from ..motion.size import Size, resize_picture
from ..perception.analysis import Analyser
from .crop import Crop
from .discovery import split_subjects, whole_features
from .faces import FaceMotion
from .lattice import points_in, read_at
from .matching import Likeness, correspond
from .retarget import retargeted
from .subjects import Subject

MATCHES = ("parts", "position")
SMOOTHING = {"face": 0.02, "pose": 0.05}  # Seconds. A blink lasts a tenth of one.
SAME_OUTLINE = 0.85  # Intersection over union.
MISSING_FRAMES = 0.1  # The share by which a container's frame count may be off.

log = logging.getLogger("animateanything")


@dataclass(frozen=True, eq=False)
class Target:
    """The picture that a clip's motion is to move.

    Attributes:
        picture: `[H,W,3]`, of the flow's shape.
        subject: `[H,W]` bool at any resolution. None finds what resembles the clip's subject.
        match: one of `MATCHES`: part for part, or each pixel as the one at its place in the clip.
        keypoints: the clip's, for each of its frames, and the picture's.
    """

    picture: Tensor
    subject: Tensor | None = None
    match: str = MATCHES[0]
    keypoints: tuple[Keypoints, Keypoints] | None = None

    def __post_init__(self) -> None:
        if self.match not in MATCHES:
            raise InputError(f"'{self.match}' is not a choice. Use one of: {', '.join(MATCHES)}.")
        if self.subject is not None and not self.subject.any():
            raise InputError("The image's subject mask is empty. Paint it white, or unplug it.")
        if self.keypoints and self.keypoints[0].kind != self.keypoints[1].kind:
            raise InputError(
                "One set of keypoints is a face and the other a body. Use the same detector on "
                "the clip and on the image."
            )
        if self.keypoints and self.match != "parts":
            raise InputError("Keypoints match part for part. Set match to parts, or unplug them.")

    def check_keypoints(self, footage: Footage) -> None:
        frames = footage.frames
        count = len(self.keypoints[0].frames) if self.keypoints else frames
        if abs(count - frames) > max(1, MISSING_FRAMES * frames):
            raise InputError(
                f"The clip has {frames} frames and its keypoints have {count}. Run the detector "
                "on all of this clip's frames."
            )

    def points(
        self, footage: Footage, times: Sequence[float], clip: Crop, frame: Size, size: Size
    ) -> tuple[np.ndarray, np.ndarray]:
        """The clip's keypoints `[T,L]` at `times`, and the picture's `[L]`, in pixels.

        The clip's are in its crop `clip`, resized to `frame`. The picture's are at `size`.
        """
        assert self.keypoints is not None
        moving, still = self.keypoints
        paths = moving.at(np.multiply(times, footage.fps), SMOOTHING[moving.kind] * footage.fps)
        if np.isnan(paths).all():
            raise InputError(
                "The detector found nobody in this stretch of the clip. Take another stretch, or "
                "lower the detector's threshold."
            )
        return _in_pixels(paths, clip, frame), _in_pixels(still.largest, Crop(), size)


def _in_pixels(fractions: np.ndarray, crop: Crop, size: Size) -> np.ndarray:
    x = (fractions.real - crop.left) / crop.width * size.width
    y = (fractions.imag - crop.top) / crop.height * size.height
    return x + 1j * y - (0.5 + 0.5j)


def transferred(
    subjects: Sequence[Subject],
    frame: np.ndarray,
    crop: Crop,
    target: Target,
    size: Size,
    analyser: Analyser,
) -> list[Subject] | None:
    """Retarget the `subjects` of a clip's first `frame` to the picture's subjects, at `size`.

    None if the picture is laid out as the `crop` on that frame is, or has no subject.
    """
    picture = to_bytes(resize_picture(target.picture, size))
    if target.subject is not None:
        mask = _marked(target.subject, size)
    else:
        if cv2.absdiff(crop.cut(frame, size), picture).mean() < 3:  # The picture is this frame.
            return None
        ours, theirs = (whole_features(torch.from_numpy(x), analyser) for x in (picture, frame))
        moving = np.any([each.mask for each in subjects], 0)
        likeness = Likeness(theirs, moving, ours)
        in_place = mask = crop.mask(moving, size)
        if not likeness.same_layout(crop):
            mask = likeness.counterpart(picture, len(subjects), analyser)
        # A strong restyling changes the features, but not the outline.
        if (mask & in_place).sum() > SAME_OUTLINE * (mask | in_place).sum():
            log.info("The image is laid out like the clip, and takes its motion pixel for pixel.")
            return None
    if not (things := split_subjects(mask)):
        log.warning(
            "No subject was found in the image, so it takes the clip's motion pixel for pixel. "
            "Mark its subject with a mask."
        )
        return None
    # From left to right. If the picture has more things than the clip, the motions repeat.
    movers = sorted(subjects[: len(things)], key=lambda each: points_in(each.mask).real.mean())
    moved = []
    for index, thing in enumerate(sorted(things, key=lambda each: points_in(each).real.mean())):
        mover = movers[index % len(movers)]
        match = correspond(picture, thing, frame, mover.mask, analyser)
        if match.mirrored:
            log.info("The image's subject faces the other way, so its motion is mirrored.")
        moved.append(retargeted(mover, thing, match, match.scale, match.mirrored))
    return moved


def face_transferred(
    subjects: Sequence[Subject], face: FaceMotion, target: Target, size: Size, analyser: Analyser
) -> Subject:
    """The picture's figure: its head moved by the landmarks, and its body as the clip's is."""
    if target.subject is not None:
        mask = _marked(target.subject, size)
    else:
        nose = face.rest.mean() + (0.5 + 0.5j)
        spot = nose.real / size.width, nose.imag / size.height
        mask = analyser.of(target.picture).thing_at(spot, "whole", size).numpy()
    mover = max(subjects, key=lambda each: read_at(each.mask.astype("f4"), face.first).sum())
    mask |= face_region(face.rest, size).numpy()
    return retargeted(mover, mask, face.to_clip, face.scale, face=face)


def _marked(mask: Tensor, size: Size) -> np.ndarray:
    return Crop().mask(as_bytes(mask).view(bool), size)
