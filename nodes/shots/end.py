"""End Shot."""

import logging
from pathlib import Path
from typing import Any

import folder_paths
from comfy_api.latest import io
from comfy_execution.utils import get_executing_context

from ...animateanything_core.errors import InputError
from ...animateanything_core.guidance.shots.job import ShotJob
from ...animateanything_core.guidance.shots.plan import Shot
from ...animateanything_core.motion.flow import DEFAULT_FPS
from ..sockets import Menu
from ..wired import wired_outputs
from .begin import END_FRAME, PART_FLOW, SHOT, START_FRAMES
from .body import ShotBody
from .run import FRAMES, OUTPUTS, ShotRun

log = logging.getLogger("animateanything")


class EndShot(io.ComfyNode):
    """Runs the shot. It never requests the lazy frames, so a part on disk is not sampled again."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AAEndShot",
            display_name="End Shot",
            category=Menu.VIDEO_MODELS,
            description="Runs the nodes after Begin Shot once for each part, and joins the parts.",
            search_aliases=["long video", "join video parts"],
            enable_expand=True,
            inputs=[
                SHOT.Input("shot", tooltip="From Begin Shot."),
                io.Image.Input("frames", lazy=True, tooltip="This part, decoded."),
                io.Float.Input(
                    "fps",
                    default=DEFAULT_FPS,
                    min=1,
                    max=120,
                    step=1,
                    optional=True,
                    lazy=True,
                    tooltip="The model's frames per second, for the video and its sound.",
                ),
                io.Boolean.Input(
                    "hold_colour",
                    default=True,
                    optional=True,
                    tooltip="Matches every frame's colours to the picture's, so that they do not "
                    "drift. Turn it off if the light should change.",
                ),
                io.Audio.Input(
                    "audio",
                    optional=True,
                    lazy=True,
                    tooltip="This part's sound, if the model makes any. Each part's is new, and "
                    "they are cross-faded.",
                ),
            ],
            outputs=[
                io.Image.Output("shot_frames", "frames", tooltip="The whole shot."),
                io.Video.Output(
                    "video", tooltip="For Save Video. Unlike frames, it needs little memory."
                ),
                io.Audio.Output("shot_audio", "audio", tooltip="The whole shot's sound."),
            ],
            hidden=[io.Hidden.unique_id, io.Hidden.dynprompt],
        )

    @classmethod
    def fingerprint_inputs(cls, **_: Any) -> list[int]:
        return wired_outputs(cls.hidden.unique_id, OUTPUTS)

    @classmethod
    def check_lazy_status(cls, **_: Any) -> list[str]:
        body = ShotBody.of(cls.hidden.dynprompt, cls.hidden.unique_id)
        return [] if body.makes("fps") or "fps" not in body.results else ["fps"]

    @classmethod
    def execute(
        cls, shot: Shot, fps: float | None = DEFAULT_FPS, hold_colour: bool = True, **_: Any
    ) -> io.NodeOutput:
        if get_executing_context().list_index:
            raise InputError(
                "A shot has one picture, and this has a batch or a list. Pick one with an "
                "ImageFromBatch node, and queue each in turn."
            )
        body = ShotBody.of(cls.hidden.dynprompt, cls.hidden.unique_id)
        _check_wiring(body, shot)
        folder = Path(folder_paths.get_temp_directory(), "animateanything_parts")
        job = ShotJob(shot, folder, body.recipe(), hold_colour)
        wants_frames = FRAMES in cls.fingerprint_inputs()
        return ShotRun(job, body, cls.hidden.unique_id, fps, wants_frames).next_part()


def _check_wiring(body: ShotBody, shot: Shot) -> None:
    """Refuse or warn of a miswired shot, before anything is sampled."""
    if body.prompt.get_node(body.begin)["class_type"] != "AABeginShot":
        raise InputError("Wire Begin Shot's shot output straight to End Shot.")
    cogvideox = body.inputs_of("AAFlowGuidedSampler")  # It finds its frames in the part's flow.
    whole_flow = body.prompt.get_node(body.begin)["inputs"]["flow"]
    for inputs in (*cogvideox, *body.inputs_of("AASteerModel")):
        if inputs["flow"] == whole_flow:
            raise InputError(
                "Every part would be steered by the whole motion. Steer by Begin Shot's flow "
                "output, in place of the flow that goes into it."
            )
        if inputs["image"] == [body.begin, START_FRAMES]:
            raise InputError(
                "Steering takes your own picture as its image in every part, and not Begin Shot's "
                "start_frames. Those go only to the model's start image."
            )
    if not (body.makes("frames") and (body.reads(START_FRAMES) or cogvideox)):
        raise InputError(
            "The parts would not join, since the frames here do not come from Begin Shot's "
            "start_frames. Wire those to the model's start image, and its decoded video here."
        )
    if "audio" in body.results and not body.makes("audio"):
        raise InputError(
            "The audio input takes the sound that the model makes with each part. To add a sound "
            "track of your own, use Create Video after End Shot."
        )
    if not body.reads(PART_FLOW):
        log.warning("No part follows its own motion. Wire Begin Shot's flow to Steer Video Model.")
    if (shot.seam or shot.end_frame is not None) and not (body.reads(END_FRAME) or cogvideox):
        log.warning(
            "The model is only steered toward the last frame, and may miss it. Wire Begin Shot's "
            "end_frame to a first-and-last-frame node, such as WanFirstLastFrameToVideo."
        )
