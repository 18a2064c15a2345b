"""Export Flow: one motion, as the tracks or the clip that another video model follows."""

from typing import Any

from comfy import model_management
from comfy_api.latest import io
from torch import Tensor

from ...animateanything_core.errors import InputError
from ...animateanything_core.formats import flow_out
from ...animateanything_core.motion.flow import Flow
from ...animateanything_core.motion.size import Size
from ..progress import ticker
from ..sockets import CATEGORY, FLOW, single_picture
from .shared import not_made, video_inputs, video_outputs

WAN_MOVE, WAN_TRACK, TORA, TIME_TO_MOVE = "Wan-Move", "WanTrackToVideo", "Tora", "Time-to-Move"


class ExportFlow(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AAExportFlow",
            display_name="Export Flow",
            category=CATEGORY,
            description="Gives camera and object motion together to Wan, Tora or Time-to-Move.",
            search_aliases=["wan move", "ati", "tora", "ttm", "export tracks"],
            inputs=[
                FLOW.Input("flow", tooltip="The motion. It is retimed and fitted to the video."),
                io.Combo.Input(
                    "format",
                    [WAN_MOVE, WAN_TRACK, TORA, TIME_TO_MOVE],
                    tooltip="What is to read it. That decides which outputs are made.",
                ),
                *video_inputs(),
                io.Int.Input(
                    "track_count",
                    default=32,
                    min=1,
                    max=1000,
                    tooltip="How many tracks, half of them on the subject. Tora takes at most 9, "
                    "and Time-to-Move none.",
                ),
                io.Image.Input(
                    "image", optional=True, tooltip="The first frame, for Time-to-Move."
                ),
            ],
            outputs=[
                io.Tracks.Output("tracks", tooltip="Wan-Move: tracks with their visibility."),
                io.String.Output("coordinates", tooltip="The tracks as the format's own string."),
                io.Image.Output("reference", tooltip="Time-to-Move: the moved picture."),
                io.Mask.Output("mask", tooltip="Time-to-Move: white where the video must follow."),
                *video_outputs(),
            ],
        )

    @classmethod
    def execute(
        cls,
        flow: Flow,
        format: str,
        width: int,
        height: int,
        length: int,
        track_count: int,
        image: Tensor | None = None,
    ) -> io.NodeOutput:
        size = Size(width, height)
        tracks: Any = not_made("tracks", WAN_MOVE)
        text: Any = not_made("coordinates", WAN_MOVE, WAN_TRACK, TORA)
        clip: Any = not_made("reference", TIME_TO_MOVE), not_made("mask", TIME_TO_MOVE)
        if format == WAN_MOVE:
            points = flow_out.point_tracks(flow, length, size, track_count)
            tracks, text = points.as_socket(), points.as_json()
        elif format == WAN_TRACK:
            text = flow_out.wan_track_string(flow, size, track_count)
        elif format == TORA:
            text = flow_out.tora_strings(flow, length, size, track_count)
        elif image is None:
            raise InputError("Time-to-Move moves the picture itself. Wire it to the image input.")
        else:
            picture = single_picture(image).to(model_management.get_torch_device())
            clip = flow_out.time_to_move(picture, flow, length, size, ticker(length))
        return io.NodeOutput(tracks, text, *clip, width, height, length)
