"""Arrows that an artist might have drawn for a clip's motion, and made-up camera moves."""

import numpy as np
import torch
from torch import Tensor

from ...motion.arrows import Arrow, Drawing
from ...motion.camera import CameraPath, Preset
from ...motion.flow import even_times
from ...motion.masks import distance_to, islands
from ...motion.size import Size
from ...motion.views import Views
from ...scene.camera import projection_of

VIRTUAL_MOVES = {"pan": 12.0, "tilt": 8.0, "roll": 8.0, "zoom": 25.0}  # The most either way.


def random_drawing(
    vectors: Tensor, subject: Tensor, count: int, random: np.random.Generator
) -> Drawing | None:
    """Up to `count` arrows that follow `vectors` `[F,2,H,W]`, and the mask of what they are on.

    The connected components of `subject` `[H,W]` get arrows in turn, in order of total motion.
    Start pixels are weighted by motion and by distance from the outline, as artists choose them.
    """
    size = Size(subject.shape[1], subject.shape[0])
    labels, _ = islands(subject)
    weights = vectors.norm(dim=1).amax(0) * distance_to(~subject).clamp(max=max(size)) * subject
    totals = torch.bincount(labels.flatten(), weights.flatten())
    pieces = totals.argsort(descending=True)[: int((totals > 0).sum())][:count]
    if not len(pieces):
        return None
    arrows = []
    for turn in range(count):
        chances = (weights * (labels == pieces[turn % len(pieces)])).flatten().double().numpy()
        row, column = divmod(
            int(random.choice(len(chances), p=chances / chances.sum())), size.width
        )
        track = size.to_fractions(vectors[:, :, row, column] + torch.tensor([column, row]))
        arrows.append(Arrow(tuple((x, y) for x, y in track.tolist()), pace="points"))
    return Drawing(tuple(arrows), mask=torch.isin(labels, pieces))


def through_virtual_camera(vectors: Tensor, random: np.random.Generator) -> tuple[Tensor, Views]:
    """A fixed camera's flow `[F,2,H,W]` as a camera that turns and zooms would have seen it.

    Such moves need no depth, so the result is exact, and shows camera and object both moving.
    """
    frames, _, height, width = vectors.shape
    path = CameraPath()
    for name in random.choice(list(VIRTUAL_MOVES), random.integers(1, 3), replace=False):
        path = path.together_with(Preset(str(name), random.uniform(-1, 1) * VIRTUAL_MOVES[name]))
    size, times = Size(width, height), even_times(frames)
    camera, grid = projection_of(path, size, times), size.grid()
    points = torch.cat([vectors + grid, torch.ones(frames, 1, height, width)], 1).flatten(2)
    seen = torch.stack(list(map(camera.project, points, times)))
    return seen[:, :2].view_as(vectors) - grid, path.views(frames, size)
