"""A scene from the paper's dense flow, as other tools and the flow generator give it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from .layer import Layer
from .masks import flat_indices, nearest_in, shrink
from .rect import Rect
from .region import Region
from .sampled import Poses, SampledWarp
from .sampling import TEAR_PIXELS
from .scene import Scene
from .size import Size
from .warp import fit_affine

EDGE = 0.006  # In long sides. Vectors this near an outline often belong to the other side.
TREND_POINTS = 500
# Measured depth is exact, so the depth test needs only enough bias to break ties.
CLEARANCE = 1.001


def scene_from_vectors(
    vectors: Tensor,
    depth: Tensor,
    subjects: Sequence[Tensor],
    unsure: Tensor | None = None,
    tear: float = TEAR_PIXELS,
) -> Scene:
    """Each of `subjects` `[H,W]` as a layer, back to front, and the rest as their background.

    The tensors are those of `Flow.of`, and `tear` is that of `SampledWarp`.
    """
    size = Size(*vectors.shape[:1:-1])
    edge = round(EDGE * max(size)) * (unsure is None)  # A smooth warp is right up to its outline.
    layers, rest = [], torch.ones(size.shape, dtype=torch.bool)
    for subject in filter(torch.any, subjects):
        layer = _layer(vectors, depth, subject, Region.of(subject), edge, tear)
        layers.append(layer if unsure is None else replace(layer, unsure=flags(unsure)))
        rest &= ~subject
    everywhere = Region(torch.ones(size.shape), Rect.of(size))
    background = _layer(vectors, depth, rest if rest.any() else ~rest, everywhere, edge, tear)
    return Scene(size, background, tuple(layers))


def guessed_layers(vectors: Tensor) -> tuple[Tensor, Tensor]:
    """Guess a depth `[1,H,W]`, in which larger motion is nearer, and a subject mask `[H,W]`."""
    travel = torch.zeros_like(vectors[0, 0])
    for frame in vectors:
        travel = torch.maximum(travel, torch.hypot(frame[0], frame[1]))
    moving = travel > 0
    # If most of the picture moves, that is background motion and there is no subject.
    return 1 / (1 + travel[None]), moving & (moving.float().mean() < 0.5)


def flags(each_frame: Tensor | np.ndarray) -> Callable[[float], bool]:
    """A flag for each of F even frames, as a function of time."""
    return lambda time: bool(each_frame[round(min(max(time, 0), 1) * (len(each_frame) - 1))])


def _layer(
    vectors: Tensor, depth: Tensor, own: Tensor, region: Region, edge: int, tear: float
) -> Layer:
    """A layer that has the vectors within `own` `[H,W]`, and their trend everywhere else.

    The trend starts from `edge` pixels inside the outline.
    """
    size = Size(*vectors.shape[:1:-1])
    whole = Rect.of(size)
    box = region.rect.grown(max(size) // 32) & whole
    others = flat_indices(~box.cut(own, whole))
    donors = others
    if len(others):
        core = shrink(own, edge)
        donors = box.cut(nearest_in(core if core.any() else own)[0], whole).flatten()[others]

    def continued(planes: Tensor) -> Tensor:
        """Planes `[...,H,W]` cut to the box. Pixels outside `own` copy their donors."""
        inside = box.cut(planes, whole)
        if not len(others):
            return inside.contiguous()
        inside = inside.clone(memory_format=torch.contiguous_format)
        inside.flatten(-2)[..., others] = planes.flatten(-2)[..., donors]
        return inside

    first = continued(depth[0])
    layer = Layer(region, inverse_depth=1 / region.rect.cut(first, box), clearance=CLEARANCE)
    if region.rect == whole and not any((frame.any(0) & own).any() for frame in vectors):
        return layer
    moves, slopes = continued(vectors), fit_slopes(vectors, own)
    if len(others):
        offsets = box.grid().flatten(1)[:, others] - whole.grid().flatten(1)[:, donors]
        for pose, slope in zip(moves, slopes, strict=True):
            pose.flatten(1).index_add_(1, others, slope @ offsets)
    approach = None
    if len(depth) > 1:
        factors = (first / continued(depth)).nan_to_num_(0).sub_(1)
        approach = Poses(factors[:, None], box[:2])
    warp = SampledWarp.of_frames(Poses(moves, box[:2]), slopes, approach, tear)
    return replace(layer, warp=warp)


def fit_slopes(vectors: Tensor, own: Tensor) -> Tensor:
    """The mean Jacobians `[F,2,2]` of the vectors within a mask, as from a zoom or a roll."""
    points = Region.of(own).points(TREND_POINTS)
    x, y = points.long()
    limit = 4 * max(own.shape)  # Points behind the camera project to arbitrary positions.
    moves = vectors[:, :, y, x].clamp(-limit, limit)
    return torch.stack([fit_affine(points, points + m)[:, :2] - torch.eye(2) for m in moves])
