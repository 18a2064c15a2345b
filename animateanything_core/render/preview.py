"""The picture, moved by a flow."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ..motion.flow import Flow
from ..motion.masks import flat_indices, grow
from ..motion.size import blank_clip, fit_picture
from ..threads import map_in_order, working_device
from .backdrop import Backdrop, trace_behind
from .sample import sample
from .splat import Inverse, invert

# Resampling moves a still pixel's colour by less than this. Such a pixel keeps its exact value.
ROUNDING = 3e-4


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
    """Each frame in turn, at the flow's size: on the picture's CUDA device, or else the CPU."""
    picture = picture.to(working_device(picture.device))
    renderer = _Renderer(fit_picture(picture, flow.size), flow)
    return map_in_order(renderer.frame, range(flow.frames), picture.device)


class _Renderer:
    """Works only within the window where anything moves; the rest of a frame is the picture."""

    def __init__(self, picture: Tensor, flow: Flow):
        self._colours = picture.permute(2, 0, 1).contiguous()
        self._subject = flow.subject.to(picture.device)
        self._backdrop = Backdrop(self._colours, flow)
        self._flow = flow
        self._window = _moving_window(flow, margin=self._backdrop.rim_pixels + 4)
        self._corner = picture.new_tensor([self._window[1].start, self._window[0].start])[:, None]
        front, rim, subject = (
            mask[self._window] for mask in (self._backdrop.front, self._backdrop.rim, self._subject)
        )
        self._coverage = front[None].float()
        self._kinds = (front + 2 * rim.byte() + 4 * subject.byte()).flatten()  # One lookup for all.

    def frame(self, index: int) -> Frame:
        window, device = (..., *self._window), self._colours.device
        inverse = invert(
            self._flow.vectors[index][window].to(device),
            self._flow.depth_at(index)[window].to(device),
        )
        colours = self._colours[window]
        planes = functional.hardshrink(sample(colours, inverse.source).sub_(colours), ROUNDING)
        planes += colours
        kind = self._kinds.index_select(0, inverse.index.flatten()).view_as(inverse.covered)
        kind *= inverse.covered
        in_front, on_rim, on_subject = ((kind & bit).bool() for bit in (1, 2, 4))
        uncovered = ~inverse.covered
        uncovered |= on_rim & grow(uncovered, self._backdrop.rim_pixels + 1)
        if len(holes := flat_indices(uncovered)):
            width = uncovered.shape[1]
            pixels = torch.stack([holes % width, holes // width]).float()
            source = trace_behind(inverse, in_front, pixels) + self._corner
            planes.flatten(1).index_copy_(1, holes, self._backdrop.colours(source))
        _soften_outlines(planes, inverse, in_front, self._coverage)
        return Frame(
            self._pasted(planes, self._colours).permute(1, 2, 0),
            self._pasted(uncovered, torch.zeros_like(self._subject)),
            self._pasted(on_subject, self._subject),
        )

    def _pasted(self, part: Tensor, still: Tensor) -> Tensor:
        if part.shape == still.shape:
            return part
        whole = still.clone()
        whole[(..., *self._window)] = part
        return whole


def _moving_window(flow: Flow, margin: int) -> tuple[slice, slice]:
    """The rows and columns that hold every moving pixel, at its start and all the way."""
    low, high = torch.zeros_like(flow.vectors[0]), torch.zeros_like(flow.vectors[0])
    for frame in flow.vectors:
        torch.minimum(low, frame, out=low)
        torch.maximum(high, frame, out=high)
    moving = (high - low).amax(0) > 0
    moving[0, 0] |= not moving.any()
    grid = flow.size.grid(low.device)
    first = torch.where(moving, grid + low, torch.inf).amin((1, 2)).tolist()
    last = torch.where(moving, grid + high, -torch.inf).amax((1, 2)).tolist()
    columns, rows = (
        slice(max(0, int(start) - margin), min(side, int(stop) + margin + 1))
        for start, stop, side in zip(first, last, flow.size, strict=True)
    )
    return rows, columns


def _soften_outlines(planes: Tensor, inverse: Inverse, in_front: Tensor, coverage: Tensor) -> None:
    """Blend the edge pixels of front things with what is now behind them, in place.

    The blend follows the edge's sub-pixel position, so a slow object glides instead of stepping.
    """
    width = in_front.shape[1]
    colours, source, front = planes.flatten(1), inverse.source.flatten(1), in_front.flatten()
    for axis, stride in enumerate((1, width)):
        first = flat_indices(front[:-stride] ^ front[stride:])
        first = first[first % width + stride % width < width]
        outward = torch.where(front[first], 1, -1)
        inner = first + stride * (outward < 0)
        outer = inner + stride * outward
        origin = source.index_select(1, inner)
        # Pixels that were neighbours in the picture too are blended there already.
        apart = (origin - source.index_select(1, outer)).abs().amax(0) > 2
        torn = apart | ~inverse.covered.flatten()[outer]
        # Half a pixel outward, coverage falls from 1 to 0 as the edge crosses this pixel.
        origin[axis] += outward / 2
        showing = (1 - sample(coverage, origin)) * torn
        blended = colours.index_select(1, inner).lerp_(colours.index_select(1, outer), showing)
        colours.index_copy_(1, inner, blended)


def render_preview(
    picture: Tensor, flow: Flow, on_frame: Callable[[], object] = lambda: None
) -> Frame:
    """The whole clip, in RAM."""
    shape = (flow.frames, *flow.size.shape)
    clip = Frame(blank_clip(*shape, 3), *blank_clip(2, *shape, dtype=bool))
    for index, frame in enumerate(render_frames(picture, flow)):
        clip.picture[index] = frame.picture
        clip.uncovered[index] = frame.uncovered
        clip.subject[index] = frame.subject
        on_frame()
    return clip
