"""Score Video: how far a finished video is from the flow that was asked for, and where."""

import logging
from typing import Any

from comfy_api.latest import io, ui
from comfy_execution.graph_utils import ExecutionBlocker

from ...animateanything_core.footage.score import captioned, score_camera, score_video
from ...animateanything_core.motion.camera import CameraPath
from ...animateanything_core.motion.flow import DEFAULT_FPS, Flow
from ..analyser import ANALYSER
from ..progress import progress
from ..sockets import CAMERA, FLOW, Menu
from .shared import footage_of


class ScoreVideo(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AAScoreVideo",
            display_name="Score Video",
            category=Menu.VIDEO_MODELS,
            description="Tracks a finished video and compares it with the flow, to pick a seed by.",
            search_aliases=["motion score", "compare", "evaluate"],
            is_output_node=True,
            inputs=[
                io.MultiType.Input(
                    "video", [io.Image, io.Video], tooltip="The finished video, from any model."
                ),
                FLOW.Input("flow", tooltip="The motion that was asked for."),
                CAMERA.Input(
                    "camera",
                    optional=True,
                    tooltip="The camera move that was asked for, to score the video's against.",
                ),
            ],
            outputs=[
                io.Float.Output(
                    "match", tooltip="1 is the motion asked for; 0 is nothing like it."
                ),
                io.Float.Output("pixels_off", tooltip="The mean miss, in the video's pixels."),
                io.Image.Output("map", tooltip="The first frame, red where the video strayed."),
                io.String.Output("report", tooltip="The figures as a line of text."),
                io.Float.Output(
                    "rotation_error",
                    tooltip="With camera wired: how far off the video's camera aims, in radians, "
                    "summed over the frames.",
                ),
                io.Float.Output(
                    "translation_error",
                    tooltip="With camera wired: how far off it stands, as a share of its travel, "
                    "summed over the frames.",
                ),
            ],
        )

    @classmethod
    def execute(cls, video: Any, flow: Flow, camera: CameraPath | None = None) -> io.NodeOutput:
        footage, report = footage_of(video, DEFAULT_FPS), progress()
        score = score_video(footage, flow, report, ANALYSER)
        text = str(score)
        errors: tuple[Any, ...] = (ExecutionBlocker("To score the camera, wire camera."),) * 2
        if camera is not None:
            filmed = score_camera(footage, camera, lambda: report(1))
            text, errors = f"{text}. {filmed}", (filmed.rotation, filmed.translation)
        if score.doubt:
            text = f"{text}. {score.doubt}"
        level = logging.WARNING if score.doubt else logging.INFO
        logging.getLogger("animateanything").log(level, "%s", text)
        shown = ui.PreviewImage(captioned(score)[None], cls=cls)
        return io.NodeOutput(score.match, score.miss, score.picture[None], text, *errors, ui=shown)
