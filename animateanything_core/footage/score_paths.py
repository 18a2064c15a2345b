"""Score a translating object by the path of its centre, ignoring the motion of its parts."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from ..formats.video_in import Footage
from ..motion.flow import Flow
from ..motion.size import Size
from ..perception.analysis import Analyser
from ..perception.models import SAM_VIDEO_SIDE
from ..perception.propagation import propagate_masks
from ..render.visibility import visible

KEYFRAMES = 17  # SAM's cost is per frame, and a path is nearly straight between this many.
SQUARE = Size(SAM_VIDEO_SIDE, SAM_VIDEO_SIDE)
MAX_AREA_RATIO = 3  # A mask whose area is off by this factor is probably of another object.


class PathScore(NamedTuple):
    """One object's score. `mask` `[H,W]` is its pixels in frame 0, and the other fields `[F]`.

    Attributes:
        miss: pixels from its centre to where that should be.
        unsure: whether the tracker lost it, or followed something of another size.
    """

    mask: Tensor
    miss: Tensor
    unsure: Tensor


def score_paths(
    video: Footage, asked: Flow, analyser: Analyser, on_frame: Callable[[], object]
) -> list[PathScore]:
    """A score for each translating object. The video is taken to span the whole flow."""
    if not (masks := list(_translating_layers(asked))):
        return []
    excerpt = video.excerpt(0, video.length, KEYFRAMES, _squared)
    keys = np.rint(np.array(excerpt.times) / excerpt.times[-1] * (asked.frames - 1)).astype(int)
    firsts = torch.stack([torch.from_numpy(_squared(mask.float().numpy())) > 0.5 for mask in masks])
    clip = torch.from_numpy(np.stack(excerpt.pictures))
    followed = torch.stack(propagate_masks(analyser, clip, firsts, on_frame), 1)

    def score(mask: Tensor, logits: Tensor) -> PathScore:
        found = [cv2.resize(each.numpy(), asked.size) > 0 for each in logits]
        rows = np.array([_compared(asked, mask, *each) for each in zip(keys, found, strict=True)])
        miss, unsure = (np.interp(range(asked.frames), keys, column) for column in rows.T)
        return PathScore(mask, torch.from_numpy(miss).float(), torch.from_numpy(unsure > 0.5))

    return list(map(score, masks, followed))


def _squared(picture: np.ndarray) -> np.ndarray:
    return cv2.resize(picture, SQUARE, interpolation=cv2.INTER_AREA)


def _translating_layers(flow: Flow) -> Iterator[Tensor]:
    """The layers `[H,W]` whose motion against the scenery is mostly that of their centre."""
    free, scenery = flow.subject.clone(), flow.vectors[:, :, ~flow.subject].mean(2, keepdim=True)
    for layer in reversed(flow.scene.layers):
        mask = free & (layer.region.on(flow.window.rect) > 0.5)
        free &= ~mask
        own = flow.vectors[:, :, mask] - scenery.nan_to_num()
        centre = own.mean(2, keepdim=True)
        if centre.norm(dim=1).mean() > (own - centre).norm(dim=1).mean():
            yield mask


def _compared(asked: Flow, mask: Tensor, frame: int, found: np.ndarray) -> tuple[float, bool]:
    """The miss in one frame, and whether it is unsure. Only what should be in sight counts."""
    rows, columns = mask.nonzero().unbind(1)
    seen = visible(asked, frame, rows, columns)
    if not seen.any():
        return 0.0, False
    moves = asked.vectors[frame][:, mask][:, seen]
    if not found.any():  # An object that vanished is scored as if it had not moved.
        return float(moves.mean(1).norm()), True
    before = torch.stack([columns, rows])[:, seen].float()
    after = before + moves
    growth = after.var(1, correction=0).sum() / before.var(1, correction=0).sum().clamp(min=1)
    ratio = found.sum() / max(1.0, float(growth * seen.sum()))
    centre = torch.from_numpy(np.argwhere(found).mean(0)).flip(0)
    return float((centre - after.mean(1)).norm()), not 1 / MAX_AREA_RATIO < ratio < MAX_AREA_RATIO
