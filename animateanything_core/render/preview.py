"""The picture, moved by a flow: `decompose` and then the renderer, in one call.

`picture` `[H,W,3]` is always the whole picture, at any resolution, whatever the flow's window is.
Frames come at the flow's size, on the CPU. A `memo` caches the slowest work between calls.
"""

from collections.abc import Iterator
from functools import partial

from torch import Tensor

from ..decompose.memo import TensorMemo
from ..decompose.picture import decompose
from ..decompose.source import SourcePicture
from ..motion.flow import Flow
from ..motion.size import Size
from ..threads import map_in_order, on_one_core
from .renderer import Frame, Renderer
from .shutter import Shutter

ONE_CORE_PIXELS = 400_000  # Up to here, more cores hardly speed up `decompose`.


def render_frames(picture: Tensor, flow: Flow, memo: TensorMemo | None = None) -> Iterator[Frame]:
    """Each frame in turn, sharp and with its masks."""
    return map_in_order(prepare(picture, flow, memo).frame, flow.times)


def render_pictures(
    picture: Tensor, flow: Flow, memo: TensorMemo | None = None, shutter: float = 0
) -> Iterator[Tensor]:
    """Each frame's picture `[H,W,3]` in turn, with the motion blur of a `shutter` in degrees."""
    exposed = partial(Shutter(flow, shutter).exposed, prepare(picture, flow, memo).picture)
    return map_in_order(exposed, range(flow.frames))


def first_frame(picture: Tensor, flow: Flow, memo: TensorMemo | None = None) -> Tensor:
    """`[H,W,3]`: the picture through the window, with everything where it starts."""
    layers = flow.scene.background, *flow.scene.layers
    if flow.times[0] == 0 and all(each.starts_as_pictured() for each in layers):
        return (
            SourcePicture.of(picture, flow, memo).on(flow.window.rect).permute(1, 2, 0).contiguous()
        )
    return prepare(picture, flow, memo).picture(flow.times[0]).contiguous()


def prepare(picture: Tensor, flow: Flow, memo: TensorMemo | None = None) -> Renderer:
    """A renderer of the picture's layers."""

    def prepared() -> Renderer:
        return Renderer(decompose(picture, flow, memo), flow)

    is_large = max(Size.of(picture).pixels, flow.window.whole.pixels) > ONE_CORE_PIXELS
    return prepared() if is_large else on_one_core(prepared)
