"""Preview Flow: the picture moved by the flow, with no video model."""

import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import folder_paths
from comfy_api.latest import InputImpl, io, ui
from torch import Tensor

from ..animateanything_core.decompose.memo import TensorMemo
from ..animateanything_core.errors import InputError
from ..animateanything_core.formats.video_out import write_clip
from ..animateanything_core.limits import check_memory
from ..animateanything_core.motion.arrows import Drawing
from ..animateanything_core.motion.flow import DEFAULT_FPS, Flow
from ..animateanything_core.motion.size import blank_clip
from ..animateanything_core.render.diagrams import flow_colours, with_arrows, with_tracks
from ..animateanything_core.render.preview import prepare, render_frames, render_pictures
from ..animateanything_core.render.shutter import FULL_TURN
from .progress import counted
from .sockets import FLOW, SPARSE_FLOW, Menu, even_sides, single_picture
from .wired import wired_outputs

FRAMES, UNCOVERED, COLOURS, _, LAST_FRAME = range(5)
OUTPUT_BYTES = (12, 4, 12, 0, 0)  # For each pixel of each frame.
MEMO = TensorMemo()  # A run with a changed arrow need not fill the same holes again.


def shutter_input() -> io.Input:
    return io.Float.Input(
        "shutter",
        default=0,
        min=0,
        max=FULL_TURN,
        step=1,
        optional=True,
        tooltip="Motion blur, as a shutter angle: 0 is none, and 180 is film's. Leave it at 0 for "
        "frames that are to guide a video model.",
    )


class PreviewFlow(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AAPreviewFlow",
            display_name="Preview Flow",
            category=Menu.MOTION,
            description="Moves the picture by the flow and plays it: a 2.5D animation in seconds.",
            is_output_node=True,
            inputs=[
                io.Image.Input("image", tooltip="The first frame."),
                FLOW.Input("flow", tooltip="The motion to show."),
                io.Float.Input(
                    "fps",
                    default=DEFAULT_FPS,
                    min=1,
                    max=120,
                    step=1,
                    tooltip="Frames per second, here and in the video output.",
                ),
                io.Combo.Input(
                    "overlay",
                    ["none", "arrows", "tracks", "arrows and tracks"],
                    tooltip="Draws on the frames: your arrows, or the paths of a grid of pixels.",
                ),
                SPARSE_FLOW.Input("arrows", optional=True, tooltip="The arrows to overlay."),
                shutter_input(),
            ],
            outputs=[
                io.Image.Output("frames", tooltip="The moved picture."),
                io.Mask.Output("uncovered", tooltip="White where the colour had to be invented."),
                io.Image.Output("flow_colours", tooltip="Hue is direction; white is still."),
                io.Video.Output(
                    "video", tooltip="For Save Video. Unlike frames, it needs little memory."
                ),
                io.Image.Output(
                    "last_frame",
                    tooltip="The last frame alone, with no overlay or blur, to repaint and wire to "
                    "Begin Shot's end_frame.",
                ),
            ],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def fingerprint_inputs(cls, **_: Any) -> list[int]:
        return wired_outputs(cls.hidden.unique_id, len(OUTPUT_BYTES))

    @classmethod
    def execute(
        cls,
        image: Tensor,
        flow: Flow,
        fps: float,
        overlay: str,
        arrows: Drawing | None = None,
        shutter: float = 0,
    ) -> io.NodeOutput:
        if "arrows" in overlay and arrows is None:
            raise InputError("To overlay arrows, wire Drag-to-Sparse-Flow to the arrows input.")
        picture = single_picture(image)
        wired = cls.fingerprint_inputs()
        needed = sum(OUTPUT_BYTES[output] for output in wired)
        check_memory(
            flow.frames, flow.size, needed, "Preview Flow", ", or use only its video output"
        )
        shape = flow.frames, *flow.size.shape
        clip = blank_clip(*shape, 3) if FRAMES in wired else None
        uncovered = blank_clip(*shape) if UNCOVERED in wired else None

        frames = counted(_rendered(picture, flow, shutter, uncovered), flow.frames)
        if "tracks" in overlay:
            frames = with_tracks(frames, flow)
        if arrows and "arrows" in overlay:
            frames = with_arrows(frames, arrows.arrows, flow)
        name = f"animateanything_{uuid.uuid4().hex}.mp4"
        path = Path(folder_paths.get_temp_directory(), name)
        write_clip(_collected(frames, clip), path, fps)

        outputs = clip, uncovered, flow_colours(flow) if COLOURS in wired else None
        last = prepare(picture, flow, MEMO).picture(flow.times[-1]) if LAST_FRAME in wired else None
        return io.NodeOutput(
            *(None if output is None else even_sides(output) for output in outputs),
            InputImpl.VideoFromFile(str(path)),
            None if last is None else last[None].contiguous(),
            ui=ui.PreviewVideo([ui.SavedResult(name, "", io.FolderType.temp)]),
        )


def _rendered(
    picture: Tensor, flow: Flow, shutter: float, uncovered: Tensor | None
) -> Iterator[Tensor]:
    """Each frame, filling in the mask batch `uncovered` if there is one. Masks are not blurred."""
    if uncovered is None:
        yield from render_pictures(picture, flow, MEMO, shutter)
        return
    blurred = render_pictures(picture, flow, MEMO, shutter) if shutter else None
    for mask, frame in zip(uncovered, render_frames(picture, flow, MEMO), strict=True):
        mask.copy_(frame.uncovered)
        yield next(blurred) if blurred else frame.picture


def _collected(frames: Iterator[Tensor], clip: Tensor | None) -> Iterator[Tensor]:
    """Each frame cropped to even sides, also stored in the image batch `clip` if there is one."""
    for index, frame in enumerate(frames):
        if clip is not None:
            clip[index] = frame
        yield even_sides(frame[None])[0]
