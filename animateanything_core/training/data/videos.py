"""A folder of videos as a source of clips, with captions and camera poses where it has them."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from ...errors import InputError
from ...footage import flow_from_clip
from ...formats.cameras import read_camera
from ...formats.files import read_text, reading
from ...formats.pictures import to_bytes
from ...formats.video_in import Footage, open_footage
from ...motion.camera import CameraPath
from ...motion.size import fit_picture, resize_picture
from ...motion.views import Views
from ..recipe import Stage
from .clip import Clip, Kind, has_fixed_camera

VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".webm", ".avi", ".m4v")
POSE_ROW = re.compile(r"^([-+.\deE]+[ ,\t]+){12}", re.MULTILINE)
POSE_COUNT_TOLERANCE = 0.05


class Videos:
    """Every video under `folder`.

    Beside `a.mp4`, `a.txt` and `a.ANYTHING.txt` each hold its caption or its RealEstate10K poses.
    The content tells which.
    """

    def __init__(self, folder: Path, stage: Stage):
        files = sorted(file for file in folder.rglob("*") if not file.name.startswith("."))
        self._videos = [file for file in files if file.suffix.lower() in VIDEO_SUFFIXES]
        if not self._videos:
            raise InputError(
                f"{folder} holds no video ({', '.join(VIDEO_SUFFIXES)}). Give a folder that does."
            )
        self._stage = stage
        stems = {video.with_suffix("") for video in self._videos}
        self._texts: dict[Path, list[Path]] = defaultdict(list)
        for text in (file for file in files if file.suffix.lower() == ".txt"):
            stem = text.with_suffix("")
            self._texts[stem if stem in stems else stem.with_suffix("")].append(text)

    def __len__(self) -> int:
        return len(self._videos)

    def identity(self, index: int) -> str:
        files = [self._videos[index], *self._sidecar_files(index)]
        stamps = [
            (str(f.resolve()), f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.exists()
        ]
        return f"{stamps} {self._stage}"

    def __getitem__(self, index: int) -> Clip:
        video, stage = self._videos[index], self._stage
        footage = open_footage(video)
        caption, poses = "", None
        for file in self._sidecar_files(index):
            with reading(file):
                text = read_text(file)
            if POSE_ROW.search(text):
                poses = file
            else:
                caption = " ".join(text.split())
        with reading(video):
            seconds = self._seconds(footage)
            views = self._views(poses, footage, seconds)
            excerpt = footage.excerpt(0, seconds, stage.frames, self._fitted)
            if len(excerpt.pictures) != stage.frames:
                raise InputError("Its frames come at an uneven rate. Export it at a constant one.")
        flow = flow_from_clip(video, stage.frames, stage.size, duration=seconds)
        kind: Kind = "posed" if poses else "fixed" if has_fixed_camera(flow.vectors) else "free"
        return Clip(torch.from_numpy(np.stack(excerpt.pictures)) / 255, flow, views, kind, caption)

    def _sidecar_files(self, index: int) -> list[Path]:
        return self._texts[self._videos[index].with_suffix("")]

    def _seconds(self, footage: Footage) -> float:
        """The seconds to take from the start, so that a whole frame stride gives the clip."""
        gaps, count = self._stage.frames - 1, footage.frames
        if count <= gaps:
            raise InputError(
                f"It has {count} frames, and {gaps + 1} are needed. Give a longer one."
            )
        stride = min((count - 1) // gaps, max(1, round(self._stage.seconds * footage.fps / gaps)))
        return stride * gaps / footage.fps

    def _fitted(self, pixels: np.ndarray) -> np.ndarray:
        size = self._stage.size
        return to_bytes(resize_picture(fit_picture(torch.from_numpy(pixels) / 255, size), size))

    def _views(self, poses: Path | None, footage: Footage, seconds: float) -> Views:
        at_rest = CameraPath().views(self._stage.frames, self._stage.size)
        if poses is None:
            return at_rest
        recording, count = read_camera(poses), footage.frames
        if abs(len(recording.poses) - count) > max(1, POSE_COUNT_TOLERANCE * count):
            raise InputError(
                f"It has {count} frames and {poses.name} has {len(recording.poses)} poses. "
                "Cut the video to the stretch that the poses cover."
            )
        end = min(1.0, seconds / footage.length)
        progress = torch.linspace(0, end, self._stage.frames, dtype=torch.float64)
        path, intrinsics = (
            recording.poses_at(progress),
            recording.intrinsics_at(progress, at_rest.size),
        )
        path[:, :3, 3] /= recording.scene_distance
        return Views(
            path.float(),
            at_rest.intrinsics if intrinsics is None else intrinsics.float(),
            at_rest.size,
        )
