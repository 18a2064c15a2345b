"""Inputs, outputs and conversions that the exchange nodes share."""

from pathlib import Path
from typing import Any

from comfy_api.latest import InputImpl, io
from comfy_execution.graph_utils import ExecutionBlocker
from torch import Tensor

from ...animateanything_core.errors import InputError
from ...animateanything_core.formats.video_in import Footage, Pictures, open_video
from ...animateanything_core.limits import MAX_FRAMES, MAX_SIDE
from ..masks import first_mask, wired_mask
from ..sockets import single_picture

WAN_SIZE = 832, 480
WAN_FRAMES = 81


def footage_of(video: Any, frame_rate: float) -> Footage:
    """An IMAGE batch, or a VIDEO, which is streamed from its file if it has one."""
    if isinstance(video, Tensor):
        return Pictures(lambda index: single_picture(video[index, None]), len(video), frame_rate)
    if isinstance(video, InputImpl.VideoFromFile):
        source = video.get_stream_source()
        # With no file chosen, Load Video names the input folder itself.
        if isinstance(source, str) and Path(source).is_dir():
            raise InputError("Load Video has no clip yet. Upload one there.")
        return open_video(source, *video.get_active_trim_window())
    parts = video.get_components()
    footage = footage_of(parts.images, float(parts.frame_rate))
    footage.timed = True
    return footage


def one_region(name: str, mask: Tensor | None, marks: str) -> Tensor | None:
    """`[H,W]` bool from the MASK that came to the input `name`."""
    return None if mask is None else first_mask(wired_mask(name, mask, marks)) > 0.5


def video_inputs() -> list[io.Input]:
    """The size and length of the video that another model is to make."""
    tooltip = "The video's {}. Wire this node's output of the same name to the node that follows."
    width, height = (
        io.Int.Input(
            name, default=side, min=16, max=MAX_SIDE, step=16, tooltip=tooltip.format(name)
        )
        for name, side in zip(("width", "height"), WAN_SIZE, strict=True)
    )
    length = io.Int.Input(
        "length",
        default=WAN_FRAMES,
        min=5,
        max=MAX_FRAMES,
        step=4,
        tooltip=tooltip.format("frame count"),
    )
    return [width, height, length]


def video_outputs() -> list[io.Output]:
    return [
        io.Int.Output(f"video_{name}", name, tooltip=f"The {name} that the motion was made for.")
        for name in ("width", "height", "length")
    ]


def not_made(output: str, *formats: str) -> ExecutionBlocker:
    """A placeholder for an output of another format. A node wired to it fails with the remedy."""
    return ExecutionBlocker(f"To use the {output} output, set format to {' or '.join(formats)}.")
