"""Convert between our flow, which is measured from frame 0, and frame-to-frame flow."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional

from ..errors import InputError
from ..limits import check_clip
from ..motion.flow import Flow
from ..motion.masks import nearest_in
from ..motion.rect import Rect
from ..motion.sampling import TEAR_PIXELS, edge_preserving
from ..motion.size import Size, blank_clip
from .splat import invert, z_buffer

UNKNOWN = 1e9  # Middlebury marks a vector that was not measured with anything above this.


def chain_steps(steps: Iterable[Tensor], count: int) -> Flow:
    """Follow each pixel of frame 0 through `count` fields `[H,W,2]`.

    A field holds only what is visible. Where two pixels collide, the one whose velocity the field
    continues is in front, and the occluded one keeps its last velocity.
    """
    vectors = velocity = covered = torch.empty(0)
    for index, step in enumerate(steps):
        size = Size.of(step)
        if index == 0:
            check_clip(count + 1, size)
            vectors, covered = blank_clip(count + 1, 2, *size.shape), torch.zeros(size.shape)
        if size.shape != vectors.shape[2:]:
            raise InputError(f"Flow step {index + 1} is {size}, unlike the first. Use one size.")
        field, whole = _unknown_filled(step, index).flatten(0, 1).T.contiguous(), Rect.of(size)
        positions = (size.grid() + vectors[index]).flatten(1)
        found = edge_preserving(positions, whole.flat_index)(field, TEAR_PIXELS)
        if index:
            hidden = _is_occluded(positions, (found - velocity).abs().amax(0), whole)
            found = torch.where(hidden, velocity, found)
            covered += hidden.view(size.shape)
        velocity = found
        vectors[index + 1] = vectors[index] + velocity.view(2, *size.shape)
    if not covered.any():
        return Flow.of(vectors)
    # Occluded pixels are background, so the more a pixel moves apart from them, the nearer it is.
    relative = torch.zeros_like(covered)
    for frame in vectors:
        far = frame[:, covered > 0].median(1).values[:, None, None]
        relative = torch.maximum(relative, torch.hypot(*(frame - far)))
    return Flow.of(vectors, depth=1 / (1 + relative[None]))


def _is_occluded(positions: Tensor, acceleration: Tensor, frame: Rect) -> Tensor:
    """`[N]` bool: another pixel lands beside this one, with a much smaller change of velocity."""
    pixels = frame.flat_index(positions)
    steadiest = z_buffer(pixels, 1 / (1 + acceleration), frame.size.pixels).view(
        1, *frame.size.shape
    )
    least = 1 / functional.max_pool2d(steadiest, 3, 1, 1).flatten()[pixels] - 1
    return (acceleration > 2 * least + 1) & frame.contains(positions)


def _unknown_filled(step: Tensor, index: int) -> Tensor:
    """Each unmeasured vector takes the value of the nearest measured one."""
    known = (step.abs() < UNKNOWN).all(2)
    if known.all():
        return step
    if not known.any():
        raise InputError(f"Flow step {index + 1} has no measured vector. Make it again.")
    return step.flatten(0, 1)[nearest_in(known)[0]]


def split_steps(flow: Flow) -> Iterator[Tensor]:
    """Frame-to-frame flow `[H,W,2]`, each on its own frame's grid. Disocclusions are unknown."""
    for (vectors, depth), (following, _) in pairwise(flow.dense_frames()):
        inverse = invert(vectors, depth)
        step = (following - vectors).flatten(1).T[inverse.index]
        yield step.masked_fill_(~inverse.covered[..., None], 10 * UNKNOWN)
