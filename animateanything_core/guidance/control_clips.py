"""A flow as the clips that trained control models read."""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..motion.size import Size, blank_clip
from .reference import Reference
from .tracks import PointTracks

GREY = 0.5
# The drawing that LTX-2.3's motion-track IC-LoRA was trained on. Lengths are in pixels at its own
# size, and run from the oldest disc of a trail to the newest.
LTX_SHORT_SIDE, LTX_TRAIL, LTX_RADII = 1080, 50, (2, 8)
LTX_COLOURS = np.array([[255, 0, 0], [0, 255, 0], [0, 255, 255], [0, 0, 255]])
LTX_TEMPORAL_STRIDE = 8


def grey_holes(reference: Reference, cut_edges: bool) -> tuple[Tensor, Tensor]:
    """The clip `[F,H,W,3]`, grey where a model is to paint, and those places `[F,H,W]` bool."""
    holes = ~(reference.inside | reference.outside) if cut_edges else reference.invented
    return reference.clip.masked_fill(holes[..., None], GREY), holes


def ltx_track_clip(
    tracks: PointTracks, size: Size, on_frame: Callable[[], object] = lambda: None
) -> Tensor:
    """`[F,H,W,3]`: each track's last positions as discs on black. It cannot mark hidden points."""
    frames = len(tracks.positions)
    if left_over := (frames - 1) % LTX_TEMPORAL_STRIDE:
        raise InputError(
            f"LTX takes 8n+1 frames, not {frames}. Set length to "
            f"{frames - left_over + LTX_TEMPORAL_STRIDE}, for example."
        )
    large = Size(*(side * LTX_SHORT_SIDE // min(size) for side in size))
    positions = tracks.positions * (torch.tensor(large) / torch.tensor(size))
    centres = positions.nan_to_num().clamp(-max(large), 2 * max(large)).round().long().numpy()
    discs = [_disc(1 - age / LTX_TRAIL) for age in range(LTX_TRAIL + 1)]
    clip = blank_clip(frames, *size.shape, 3)
    for index, frame in enumerate(clip):
        canvas = np.zeros((*large.shape, 3), np.uint8)
        for age in range(min(index, LTX_TRAIL), -1, -1):
            offsets, colour = discs[age]
            x, y = (centres[index - age][:, None] + offsets).reshape(-1, 2).T
            inside = (x >= 0) & (x < large.width) & (y >= 0) & (y < large.height)
            canvas[y[inside], x[inside]] = colour
        torch.div(torch.from_numpy(cv2.resize(canvas, size)), 255, out=frame)
        on_frame()
    return clip


def _disc(newness: float) -> tuple[np.ndarray, np.ndarray]:
    """A trail disc's pixel offsets `[N,2]` and colour. `newness` is 1 at the trail's head."""
    radius, reach = np.interp(newness, (0, 1), LTX_RADII), LTX_RADII[1]
    offsets = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T
    stops = np.linspace(0, 1, len(LTX_COLOURS))
    colour = np.array([np.interp(newness, stops, channel) for channel in LTX_COLOURS.T])
    return offsets[np.square(offsets).sum(1) <= radius**2], colour.round()
