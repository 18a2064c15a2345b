"""How closely a finished video follows the flow and the camera that were asked for."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from ..formats.video_in import Footage
from ..limits import MAX_FRAMES
from ..motion.camera import CameraPath
from ..motion.flow import Flow
from ..perception.analysis import Analyser
from ..render.visibility import visible
from .camera import camera_from_footage
from .pipeline import first_frame, flow_from_footage
from .score_paths import score_paths
from .take import Take

LONG_SIDE = 640  # Scoring resolution. Anything finer is below the tracker's own error.
MAX_UNSURE_SHARE = 0.2  # Warn if the subject is lost for at least this share of the clip.
# Of the long side. A floor on the motion that normalises the error, for a static flow.
MIN_TRAVEL = 0.01


@dataclass(frozen=True, eq=False)
class Score:
    """Distances are means over the frames and pixels that should be in sight, in video pixels.

    Attributes:
        match: 1 for the motion that was asked for, 0 for a miss as large as that motion.
        parts: the miss of the subject and of the scene, which count equally whatever their size.
        by_frame: `[F]`, the miss over time.
        picture: `[H,W,3]`, the first frame, coloured by each pixel's miss.
        unsure: the share of the subject's visible pixels, over all frames, that the tracker lost.
    """

    match: float
    parts: dict[str, float]
    by_frame: Tensor
    picture: Tensor
    unsure: float

    @property
    def miss(self) -> float:
        return sum(self.parts.values()) / len(self.parts)

    def __str__(self) -> str:
        parts = ", ".join(f"{name} {miss:.1f} px off" for name, miss in self.parts.items())
        return f"Match {self.match:.0%}: {parts}; worst at frame {int(self.by_frame.argmax())}"

    @property
    def doubt(self) -> str:
        """A warning if the figures are unreliable, and otherwise an empty string."""
        if self.unsure < MAX_UNSURE_SHARE:
            return ""
        return f"Tracking is unsure for {self.unsure:.0%} of the clip, so judge this one by eye."


def score_video(
    video: Footage,
    asked: Flow,
    on_progress: Callable[[float], object] = lambda share: None,
    analyser: Analyser | None = None,
) -> Score:
    """Track a video and compare its motion with the flow that was `asked` for.

    The video is taken to span the whole flow, centre-cropped if their aspect ratios differ. With an
    `analyser`, a translating object is scored by its centre's path. All else is scored by pixel.
    """
    size = video.size.within(LONG_SIDE)
    frames = max(2, min(asked.frames, video.frames))
    take = Take(duration=video.length, screened=False)
    found = flow_from_footage(video, frames, size, take, on_progress)
    asked = asked.retimed(frames).fitted(size)
    to_video = video.size.width / size.width
    paths = score_paths(video, asked, analyser, lambda: on_progress(1)) if analyser else []

    columns, rows = size.grid().long()
    miss, travel, sightings, lost = torch.zeros(4, *size.shape)
    by_frame = torch.zeros(frames)
    for frame in range(1, frames):
        # Visibility comes from the requested flow. Skipping pixels that the tracker lost would
        # reward a subject that dissolves.
        seen = visible(asked, frame, rows, columns)
        off = torch.hypot(*(found.vectors[frame] - asked.vectors[frame]))
        unsure = ~visible(found, frame, rows, columns)
        for path in paths:
            off[path.mask], unsure[path.mask] = path.miss[frame], path.unsure[frame]
        off *= seen * to_video
        lost += unsure & seen
        miss += off
        travel += torch.hypot(*asked.vectors[frame]) * seen * to_video
        sightings += seen
        by_frame[frame] = off.sum() / seen.sum().clamp(min=1)

    regions = {"subject": asked.subject, "scene": ~asked.subject}

    def means(total: Tensor) -> dict[str, float]:
        return {
            name: float(total[region].sum() / sightings[region].sum().clamp(min=1))
            for name, region in regions.items()
            if region.any()
        }

    parts = means(miss)
    wanted = max(sum(means(travel).values()), MIN_TRAVEL * max(video.size))
    heat = miss / sightings.clamp(min=1) / wanted
    picture = _paint(first_frame(video, size, take), heat)
    match = max(0.0, 1 - sum(parts.values()) / wanted)
    return Score(match, parts, by_frame, picture, means(lost).get("subject", 0.0))


def _paint(picture: Tensor, heat: Tensor) -> Tensor:
    """Grey where `heat` `[H,W]` is 0, through yellow, to red at 1."""
    heat = heat.clamp(0, 1)[..., None]
    colour = torch.lerp(torch.tensor([1.0, 0.9, 0.0]), torch.tensor([1.0, 0.0, 0.0]), heat)
    return torch.lerp(0.8 * picture.mean(2, keepdim=True), colour, (3 * heat).clamp(max=0.75))


def captioned(score: Score) -> Tensor:
    """The score's picture above its figures and a graph of the miss over time."""
    width = score.picture.shape[1]
    panel = np.zeros((150, LONG_SIDE, 3), "u1")
    headline, details = str(score).split(": ")
    for text, baseline, scale in ((headline, 64, 2.2), (details, 96, 0.55)):
        font = cv2.FONT_HERSHEY_SIMPLEX
        cv2.putText(panel, text, (8, baseline), font, scale, (255,) * 3, round(scale), cv2.LINE_AA)
    heights = (score.by_frame / score.by_frame.max().clamp(min=2)).numpy()
    line = np.c_[np.linspace(8, LONG_SIDE - 8, len(heights)), 144 - 38 * heights]
    cv2.polylines(panel, [line.astype("i4")], False, (255, 200, 40), 2, cv2.LINE_AA)
    shape = width, max(1, round(len(panel) * width / LONG_SIDE))
    fitted = cv2.resize(panel, shape, interpolation=cv2.INTER_AREA)
    return torch.cat([score.picture, torch.from_numpy(fitted) / 255])


class CameraScore(NamedTuple):
    """The paper's camera errors, each summed over a video's `frames`."""

    rotation: float
    translation: float
    frames: int

    def __str__(self) -> str:
        degrees, share = math.degrees(self.rotation / self.frames), self.translation / self.frames
        return f"Camera: aim {degrees:.1f} degrees off, position {share:.0%} of its travel off"


def score_camera(
    video: Footage, asked: CameraPath, on_step: Callable[[], object] = lambda: None
) -> CameraScore:
    """The video's own camera, solved from its pixels, against the one that was asked for."""
    frames = max(2, min(MAX_FRAMES, video.frames))
    views = asked.views(frames, video.size)
    take = Take(duration=video.length, screened=False)
    focal = float(views.intrinsics[0, 0]) / max(video.size)
    found, true = camera_from_footage(video, frames, take, on_step, focal=focal).poses, views.poses
    return CameraScore(rotation_error(found, true.double()), translation_error(found, true), frames)


def rotation_error(poses: Tensor, true: Tensor) -> float:
    """Radians between two paths' `[F,4,4]` cameras, summed over the frames."""
    turns = poses[:, :3, :3].mT @ true[:, :3, :3]
    return float(Rotation.from_matrix(turns.numpy()).magnitude().sum())


def translation_error(poses: Tensor, true: Tensor) -> float:
    """The summed distance between camera centres, with each path scaled to a reach of 1."""
    one, other = (path[:, :3, 3] for path in (poses, true))
    one, other = (path / path.norm(dim=1).max().clamp(min=1e-12) for path in (one, other))
    return float((one - other).norm(dim=1).sum())
