"""Export Flow: one motion, as the tracks or the clip that another video model follows."""

import logging
from typing import Any

from comfy import model_management
from comfy_api.latest import io
from torch import Tensor

from ...animateanything_core.errors import InputError
from ...animateanything_core.guidance import tracks as flow_tracks
from ...animateanything_core.guidance.control_clips import grey_holes, ltx_track_clip
from ...animateanything_core.guidance.reference import Reference, fitted_to_video
from ...animateanything_core.motion.arrows import Drawing
from ...animateanything_core.motion.flow import Flow
from ...animateanything_core.motion.size import Size
from ..progress import ticker
from ..sockets import FLOW, SPARSE_FLOW, Menu, single_picture
from ..video.widgets import hold_background_input
from .shared import not_made, video_inputs, video_outputs

WAN_MOVE, WAN_TRACK, TORA, TIME_TO_MOVE = "Wan-Move", "WanTrackToVideo", "Tora", "Time-to-Move"
LTX_TRACKS, VACE, UNI3C = "LTX motion tracks", "VACE", "Uni3C"
TRACK_FORMATS, CLIP_FORMATS = (WAN_MOVE, WAN_TRACK, TORA, LTX_TRACKS), (TIME_TO_MOVE, VACE, UNI3C)

log = logging.getLogger("animateanything")


class ExportFlow(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AAExportFlow",
            display_name="Export Flow",
            category=Menu.FILES,
            description="Turns the motion into the tracks or the clip that a control model reads.",
            search_aliases=[
                "wan move",
                "ati",
                "tora",
                "ttm",
                "vace",
                "uni3c",
                "ltx",
                "export tracks",
            ],
            inputs=[
                FLOW.Input("flow", tooltip="The motion. It is retimed and fitted to the video."),
                io.Combo.Input(
                    "format",
                    [*TRACK_FORMATS, *CLIP_FORMATS],
                    tooltip="The model or node that is to follow the motion. It decides which "
                    "outputs are made.",
                ),
                *video_inputs(),
                io.Int.Input(
                    "track_count",
                    default=32,
                    min=1,
                    max=1000,
                    tooltip="How many tracks, half of them on the subject. Tora takes at most 9. "
                    "With arrows wired there is one for each arrow instead.",
                ),
                io.Image.Input(
                    "image",
                    optional=True,
                    tooltip="The first frame, for Time-to-Move, VACE and Uni3C.",
                ),
                SPARSE_FLOW.Input(
                    "arrows",
                    optional=True,
                    tooltip="Gives one track for each of these arrows and pins, in place of tracks "
                    "spread over the picture.",
                ),
                hold_background_input(optional=True),
            ],
            outputs=[
                io.Tracks.Output("tracks", tooltip="For WanMoveTrackToVideo."),
                io.String.Output(
                    "coordinates", tooltip="The tracks as text, for nodes that take coordinates."
                ),
                io.Image.Output(
                    "reference", tooltip="The control clip: the moved picture, or LTX's tracks."
                ),
                io.Mask.Output(
                    "mask",
                    tooltip="Time-to-Move: white where the video must follow. VACE and Uni3C: "
                    "white where the model must paint.",
                ),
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
        arrows: Drawing | None = None,
        hold_background: bool = False,
    ) -> io.NodeOutput:
        size = Size(width, height)
        outputs: dict[str, Any] = {
            "tracks": not_made("tracks", WAN_MOVE),
            "coordinates": not_made("coordinates", *TRACK_FORMATS),
            "reference": not_made("reference", LTX_TRACKS, *CLIP_FORMATS),
            "mask": not_made("mask", *CLIP_FORMATS),
        }
        if hold_background and format != TIME_TO_MOVE:
            log.warning(f"hold_background is for {TIME_TO_MOVE}, and {format} leaves it out.")
        if format in TRACK_FORMATS:
            points = flow_tracks.arrow_starts(arrows, flow) if arrows else track_count
            outputs |= _tracks(format, flow, length, size, points)
        elif image is None:
            raise InputError(f"{format} moves the picture itself. Wire it to the image input.")
        else:
            if arrows:
                log.warning(f"{format} has no tracks, so it takes all of the motion.")
            first = single_picture(image).to(model_management.get_torch_device())
            flow = fitted_to_video(flow, length, size)
            outputs |= _clips(format, Reference.of(first, flow, hold_background, ticker(length)))
        return io.NodeOutput(*outputs.values(), width, height, length)


def _tracks(
    format: str, flow: Flow, length: int, size: Size, points: int | Tensor
) -> dict[str, Any]:
    if format == WAN_TRACK:
        return {"coordinates": flow_tracks.wan_track_string(flow, size, points)}
    if format == TORA:
        return {"coordinates": flow_tracks.tora_strings(flow, length, size, points)}
    tracks = flow_tracks.point_tracks(flow, length, size, points)
    if format == WAN_MOVE:
        return {"tracks": tracks.as_socket(), "coordinates": tracks.as_json()}
    clip = ltx_track_clip(tracks, size, ticker(length))
    return {"coordinates": tracks.as_json(), "reference": clip}


def _clips(format: str, reference: Reference) -> dict[str, Tensor]:
    if format == TIME_TO_MOVE:
        return {"reference": reference.clip, "mask": reference.held.float()}
    clip, holes = grey_holes(reference, cut_edges=format == VACE)
    return {"reference": clip, "mask": holes.float()}
