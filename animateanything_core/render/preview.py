"""The picture, moved by a flow."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from ..motion.flow import Flow
from ..motion.masks import grow
from ..motion.size import fit_picture
from .backdrop import Backdrop
from .sample import sample
from .splat import Inverse, invert


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame, or a whole clip with a leading F axis on each attribute.

    Attributes:
        picture: `[H,W,3]` float32.
        uncovered: `[H,W]` bool, where the picture has nothing to show and the colour is invented.
        subject: `[H,W]` bool, where the flow's subject is now.
    """

    picture: Tensor
    uncovered: Tensor
    subject: Tensor


def render_frames(picture: Tensor, flow: Flow) -> Iterator[Frame]:
    """Each frame in turn, at the flow's size and on the picture's device."""
    picture = fit_picture(picture, flow.size)
    device = picture.device
    colours = picture.permute(2, 0, 1).contiguous()
    backdrop = Backdrop(picture, flow)
    subject = flow.subject.to(device)
    coverage = backdrop.front[None].float()
    # One lookup a frame tells all three.
    kinds = (backdrop.front + 2 * backdrop.rim.byte() + 4 * subject.byte()).flatten()

    for frame, vectors in enumerate(flow.vectors):
        inverse = invert(vectors.to(device), flow.depth_at(frame).to(device))
        planes = sample(colours, inverse.source)
        kind = kinds.index_select(0, inverse.index.flatten()).view_as(subject) * inverse.covered
        in_front, on_rim, on_subject = ((kind & bit).bool() for bit in (1, 2, 4))
        uncovered = ~inverse.covered
        uncovered |= on_rim & grow(uncovered, backdrop.rim_pixels + 1)
        holes = uncovered.flatten().nonzero()[:, 0]
        if len(holes):
            pixels = torch.stack([holes % flow.size.width, holes // flow.size.width]).float()
            planes.flatten(1)[:, holes] = backdrop.colours(inverse, in_front, pixels)
        _soften_outlines(planes, inverse, in_front, coverage)
        yield Frame(planes.permute(1, 2, 0), uncovered, on_subject)


def _soften_outlines(planes: Tensor, inverse: Inverse, in_front: Tensor, coverage: Tensor) -> None:
    """Blend the edge pixels of front things with what is now behind them, in place.

    The blend follows the edge's sub-pixel position, so a slow object glides instead of stepping.
    """
    width = in_front.shape[1]
    colours, source, front = planes.flatten(1), inverse.source.flatten(1), in_front.flatten()
    for stride in (1, width):
        first = (front[:-stride] != front[stride:]).nonzero()[:, 0]
        first = first[first % width + stride % width < width]
        inner = torch.where(front[first], first, first + stride)
        outer = 2 * first + stride - inner
        # Pixels that were neighbours in the picture too are blended there already.
        apart = (source[:, inner] - source[:, outer]).abs().amax(0) > 2
        torn = apart | ~inverse.covered.flatten()[outer]
        inner, outer = inner[torn], outer[torn]
        # Half a pixel outward, coverage falls from 1 to 0 as the edge crosses this pixel.
        outward = torch.zeros_like(source[:, inner])
        outward[int(stride > 1)] = (outer - inner).sign() * 0.5
        opacity = sample(coverage, source[:, inner] + outward)
        colours[:, inner] = torch.lerp(colours[:, outer], colours[:, inner], opacity)


def render_preview(
    picture: Tensor, flow: Flow, on_frame: Callable[[], object] = lambda: None
) -> Frame:
    """The whole clip, in RAM."""
    shape = (flow.frames, *flow.size.shape)
    masks = torch.empty(2, *shape, dtype=torch.bool)
    clip = Frame(torch.empty(*shape, 3), *masks)
    for index, frame in enumerate(render_frames(picture, flow)):
        clip.picture[index] = frame.picture
        clip.uncovered[index] = frame.uncovered
        clip.subject[index] = frame.subject
        on_frame()
    return clip
