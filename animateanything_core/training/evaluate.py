"""What `animateanything evaluate` does with its options."""

import math
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..footage import Take, camera_from_footage
from ..footage.score import rotation_error, translation_error
from ..formats.cameras import read_camera
from ..formats.flow_file import read_flow
from ..formats.video_in import open_footage
from ..limits import check_clip
from ..motion.flow import Flow
from ..motion.size import Size
from ..motion.views import Recording
from . import metrics
from .motion_of import motion_of

DEFAULT_SCENES = 60
# Each option, and those of which it needs one.
NEEDS = {
    "true_video": ("video",),
    "flow": ("true_flow",),
    "true_flow": ("flow", "video"),
    "camera": ("true_camera",),
    "true_camera": ("camera", "video"),
    "scenes": ("folder",),
    "pictures": ("folder",),
}


def evaluate(options: Namespace) -> dict[str, Any]:
    """Every figure that the given files allow."""
    _refuse_unused_options(options)
    figures: dict[str, Any] = {}
    flow = read_flow(options.flow) if options.flow else None
    if options.video:
        video = _read_video(options.video)
        if options.true_video:
            figures |= _fidelity(video, _read_video(options.true_video))
        motion = motion_of(video)
        figures["flicker"] = metrics.flicker(video, motion)
        flow = flow or motion
    if flow and options.true_flow:
        figures["end_point_error"] = _flow_error(flow, read_flow(options.true_flow))
    if options.true_camera:
        true = read_camera(options.true_camera).poses
        times = torch.linspace(0, 1, len(true), dtype=torch.float64)
        poses = _camera(options, len(true)).poses_at(times)
        figures["rotation_error"] = rotation_error(poses, true)
        figures["translation_error"] = translation_error(poses, true)
    if options.folder:
        from .evaluate_run import evaluate_run

        figures |= evaluate_run(options.folder, options.scenes or DEFAULT_SCENES, options.pictures)
    if not figures:
        raise InputError("There is nothing to score. Give --video, --flow, --camera or --run.")
    return figures


def _refuse_unused_options(options: Namespace) -> None:
    def flag(name: str) -> str:
        return "--run" if name == "folder" else "--" + name.replace("_", "-")

    for name, needed in NEEDS.items():
        if getattr(options, name) is not None and not any(getattr(options, n) for n in needed):
            raise InputError(f"{flag(name)} needs {' or '.join(map(flag, needed))}. Add it.")
    if options.scenes is not None and options.scenes < 2:
        raise InputError("Scenes swap their flows, so --scenes must be 2 or more.")


def _camera(options: Namespace, frames: int) -> Recording:
    """The camera to score: a file's, or else the video's own."""
    if options.camera:
        return read_camera(options.camera)
    footage = open_footage(options.video)
    return camera_from_footage(footage, frames, Take(duration=footage.length, screened=False))


def _read_video(path: Path) -> Tensor:
    footage = open_footage(path)
    count = footage.frames
    check_clip(count, footage.size)
    excerpt = footage.excerpt(0, footage.length, count + 1, lambda picture: picture)
    return torch.from_numpy(np.stack(excerpt.pictures)) / 255


def _fidelity(video: Tensor, true: Tensor) -> dict[str, float | None]:
    if video.shape != true.shape:
        raise InputError(
            f"The video has {len(video)} frames of {Size.of(video)} and the true one {len(true)} "
            f"of {Size.of(true)}. Give two of one size and length."
        )
    psnr = metrics.psnr(video, true)  # JSON has no infinity.
    return {"psnr": psnr if math.isfinite(psnr) else None, "ssim": metrics.ssim(video, true)}


def _flow_error(flow: Flow, true: Flow) -> float:
    """The mean end-point error in the true flow's pixels, over those that stay visible."""
    vectors = flow.retimed(true.frames).fitted(true.size).vectors
    seen = metrics.in_sight(true)
    if not seen.any():
        raise InputError("The true flow carries every pixel out of sight. Give a gentler one.")
    return float(metrics.end_point_errors(vectors, true.vectors)[seen].mean())
