"""From a stretch of footage to a flow of any length and size."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..formats.files import reading
from ..formats.video_in import Footage, open_footage
from ..limits import check_clip
from ..motion.arrows import Drawing, Point
from ..motion.flow import Flow
from ..motion.size import Size
from ..perception.models import DINO, SAM, SAM_VIDEO
from ..scene.build import Controls, unify
from . import finish
from .camera import DeferredRecording, camera_from_footage
from .crop import Crop
from .discovery import moving_pixels
from .faces import FaceMotion
from .fields import size_of, working_size
from .foreground import Foreground
from .layers import Layered, scene_motion, separate
from .measure import FINEST_PIXELS, Progress, Tracked, report, track_shot, track_subjects
from .scenes import filmed_scene, measured_scene
from .skeleton import arrows_from_poses
from .steady import RigidCamera
from .subjects import Subject
from .take import QUALITIES, Memo, Take
from .transfer import face_transferred, transferred

log = logging.getLogger("animateanything")


def flow_from_clip(path: str | Path, frames: int, size: Size, **take: Any) -> Flow:
    """A flow from a video file or a folder of pictures. The keywords are those of `Take`."""
    footage = open_footage(path)
    with reading(Path(path)):
        return flow_from_footage(footage, frames, size, Take(**take))


def first_frame(footage: Footage, size: Size, take: Take) -> Tensor:
    """The picture `[H,W,3]` that the flow starts from."""
    crop = take.crop_of(footage, size)
    excerpt = footage.excerpt(
        take.start, take.start + 1 / footage.fps, 2, lambda p: crop.cut(p, size)
    )
    return torch.from_numpy(excerpt.pictures[0]).float() / 255


def flow_from_footage(
    footage: Footage,
    frames: int,
    size: Size,
    take: Take,
    on_progress: Progress = lambda share: None,
    memo: Memo | None = None,
) -> Flow:
    """Measure a stretch of footage as a flow of `frames` at `size`.

    With the `memo` of an earlier call on this footage, a change of size, crop, picture or choice of
    motion reuses the track.
    """
    check_clip(frames, size)
    memo, take = memo or Memo(), _runnable(take, footage)
    split = 0.2 if take.uses_models else 0.7

    def between(start: float, end: float) -> Progress:
        return lambda share: on_progress(start + share * (end - start))

    key = take.stretch(footage, frames), take.quality, take.raft
    tracked = memo.get("track", key, lambda: track_shot(footage, frames, take, between(0, split)))
    report(tracked, take, footage.length)
    crop = take.crop_of(footage, size).within(tracked.shot.crop)
    job = _Job(footage, tracked, crop, frames, size, take)
    if take.keypoint_kind == "pose":
        return job.posed()
    if take.uses_models:
        spot = job.face_spot()
        subjects = memo.get(
            "subjects",
            (key, take.subject_key, spot),
            lambda: track_subjects(tracked, frames, take, spot, between(split, 0.85)),
        )
        return job.with_subjects(subjects, between(0.85, 1))
    flow = job.assembled(job.dense(), between(split, 1))
    # Attach a solved camera only to a camera-only take at standard quality, since replaying it may
    # download a depth model. Its intrinsics cannot express a stretched or shifted crop.
    if take.motion != "camera" or take.is_reframed or not QUALITIES[take.quality].thorough:
        return flow
    recording = DeferredRecording(
        lambda: camera_from_footage(footage, frames, take, lambda: on_progress(0), memo)
    )
    return replace(flow, source=replace(flow.source, recording=recording))


def _runnable(take: Take, footage: Footage) -> Take:
    """The take, lowered to draft quality if its models cannot be loaded."""
    if take.target:
        take.target.check_keypoints(footage)
    if take.analyser is None or not take.uses_models:
        return take
    try:
        for model in (SAM, SAM_VIDEO, DINO):
            take.analyser.model(model)
    except InputError as error:
        if take.needs_models:
            raise
        log.warning("This is a draft: the subject may tear, and is matched by position. %s", error)
        return replace(take, quality="draft")
    return take


@dataclass(frozen=True, eq=False)
class _Job:
    """A tracked shot, the `crop` on it that fills the flow, and what is wanted of it."""

    footage: Footage
    tracked: Tracked
    crop: Crop
    frames: int
    size: Size
    take: Take

    @property
    def places(self) -> np.ndarray:
        return finish.places_in(self.tracked.shot.excerpt, self.frames)

    def assembled(self, motion: finish.Motion, on_progress: Progress) -> Flow:
        return Flow.whole(measured_scene(motion, self.places, on_progress), self.frames, self.size)

    def filmed(self, foreground: Foreground, camera: RigidCamera) -> Flow:
        return Flow.whole(filmed_scene(foreground, camera, self.places), self.frames, self.size)

    def dense(self) -> finish.Motion:
        """The motion from the dense track alone, without the segmentation models."""
        tracked, crop, grid = self.tracked, self.crop, self.tracked.grid_in(self.crop)
        subject = self._rough_subject()
        layers = tracked.through(crop, separate(tracked.track, subject))
        if self.take.motion == "camera":
            return finish.camera_motion((layered.scene for layered in layers), grid)
        if crop != Crop():
            subject = crop.mask(subject, grid)
        if self.take.motion == "subject":
            _check_subject(subject)
            return finish.subject_motion(list(layers), subject)
        return self._all_motion(layers, subject, [])

    def with_subjects(self, subjects: Sequence[Subject], on_progress: Progress) -> Flow:
        """The flow with a layer for each subject, retargeted if the target's layout differs."""
        tracked, crop, take = self.tracked, self.crop, self.take
        on_grid = Foreground(subjects, Crop(), tracked.track.first.size)
        camera = RigidCamera.of(scene_motion(tracked.track, on_grid.mask), on_grid.mask)
        own, moved, face = list(map(camera.steadied, subjects)), None, None
        size = working_size(self.size, FINEST_PIXELS)
        if take.target and take.analyser and take.target.match == "parts" and own:
            if take.keypoint_kind == "face":
                face = FaceMotion(*self._keypoints(camera, size))
                moved = [face_transferred(own, face, take.target, size, take.analyser)]
            else:
                frame = tracked.shot.pictures[0]
                moved = transferred(own, frame, crop, take.target, size, take.analyser)
        if take.motion == "all" and moved is None:
            layers = tracked.through(crop, separate(tracked.track, on_grid.mask, on_grid.cover))
            none = np.zeros(tracked.grid_in(crop).shape, bool)
            return self.assembled(self._all_motion(layers, none, subjects), on_progress)

        camera = (camera if take.motion == "all" else camera.at_rest()).through(crop, size)
        foreground = (
            Foreground(own, crop, size) if moved is None else Foreground(moved, Crop(), size)
        )
        _check_subject(foreground.mask)
        flow = self.filmed(foreground, camera)
        if face and take.target:
            return face.with_parts(flow, take.target.picture, size, self.places)
        return flow

    def posed(self) -> Flow:
        """The flow of the picture's figure, driven by the clip's body keypoints."""
        take = self.take
        assert take.target is not None and take.analyser is not None
        subject = self._rough_subject()
        camera = RigidCamera.of(scene_motion(self.tracked.track, subject), subject)
        poses, rest = self._keypoints(camera, self.size)
        places, every = self.places, range(len(poses))
        poses = np.stack([np.interp(places, every, joint) for joint in poses.T], 1)
        drawing = Drawing(arrows_from_poses(poses, rest, self.size), mask=take.target.subject)
        controls = Controls(drawing)
        if take.motion == "all":
            nobody = Foreground([], Crop(), self.size)
            filming = self.filmed(nobody, camera.through(self.crop, self.size))
            controls = Controls(drawing, reference=filming)
        return unify(take.target.picture, controls, self.frames, self.size, take.analyser)

    def face_spot(self) -> Point | None:
        """The centre of the clip's face landmarks in the first frame, as fractions of it."""
        if self.take.keypoint_kind != "face" or self.take.target is None:
            return None
        times, part = self.tracked.shot.excerpt.times[:1], self.tracked.shot.crop
        landmarks, _ = self.take.target.points(self.footage, times, part, Size(1, 1), self.size)
        return float(landmarks.real.mean()) + 0.5, float(landmarks.imag.mean()) + 0.5

    def _keypoints(self, camera: RigidCamera, size: Size) -> tuple[np.ndarray, np.ndarray]:
        """The clip's keypoints `[T,L]` with camera motion removed, and the picture's `[L]`."""
        assert self.take.target is not None
        shot = self.tracked.shot
        times, frame = shot.excerpt.times[: len(shot.pictures)], size_of(shot.pictures[0])
        paths, rest = self.take.target.points(self.footage, times, shot.crop, frame, size)
        return camera.through(Crop(), frame).steadied_paths(paths), rest

    def _rough_subject(self) -> np.ndarray:
        marked = self.tracked.marked(self.take, self.tracked.track.first.size)
        return moving_pixels(self.tracked.track) if marked is None else marked

    def _all_motion(
        self, layers: Iterable[Layered], subject: np.ndarray, subjects: Sequence[Subject]
    ) -> finish.Motion:
        pictures, crop = self.tracked.shot.pictures, self.crop
        fine = self.tracked.fine_size(crop, self.size)
        # RAFT's first step is more accurate than DIS, so allow only small corrections to it.
        reach = finish.POLISH_PIXELS if self.take.raft else finish.FIRST_POLISH_PIXELS
        return finish.all_motion(
            layers,
            lambda index: crop.cut(pictures[index], fine),
            subject,
            Foreground(subjects, crop, fine),
            reach * QUALITIES[self.take.quality].thorough,
        )


def _check_subject(mask: np.ndarray) -> None:
    if not mask.any():
        raise InputError(
            "Nothing in this stretch moves apart from the camera. Take all motion, or mark the "
            "subject with a mask."
        )
