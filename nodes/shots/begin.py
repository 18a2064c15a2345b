"""Begin Shot."""

import logging

from comfy_api.latest import io
from torch import Tensor

from ...animateanything_core.guidance.shots.job import first_part
from ...animateanything_core.guidance.shots.part import PartFlow
from ...animateanything_core.guidance.shots.plan import DEFAULT_OVERLAP, Shot
from ...animateanything_core.guidance.summary import MotionSummary
from ...animateanything_core.limits import MAX_FRAMES
from ...animateanything_core.motion.flow import Flow
from ...animateanything_core.render.preview import first_frame
from ..sockets import FLOW, Menu, single_picture

SHOT = io.Custom("AA_SHOT")  # Shot
PART_FLOW, START_FRAMES, END_FRAME = 1, 2, 3  # Indices of outputs.

log = logging.getLogger("animateanything")


class BeginShot(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AABeginShot",
            display_name="Begin Shot",
            category=Menu.VIDEO_MODELS,
            description="Has a video model make a shot of any length, an end frame or a loop. "
            "The nodes between this and End Shot run once for each part.",
            search_aliases=["long video", "extend video", "last frame", "seamless loop"],
            inputs=[
                io.Image.Input("image", tooltip="The picture that the flow was made from."),
                FLOW.Input("flow", tooltip="The whole shot's motion. Its frames are the shot's."),
                io.Int.Input(
                    "length",
                    default=81,
                    min=2,
                    max=MAX_FRAMES,
                    tooltip="The frames that the model makes in one pass, such as 81 for Wan or "
                    "49 for CogVideoX.",
                ),
                io.Int.Input(
                    "overlap",
                    default=DEFAULT_OVERLAP,
                    min=1,
                    max=MAX_FRAMES,
                    optional=True,
                    tooltip="How many frames a part takes over from the one before: 5 for Wan, "
                    "and 9 for LTX.",
                ),
                io.Image.Input(
                    "end_frame",
                    optional=True,
                    tooltip="The picture that the shot ends on, such as Preview Flow's last_frame "
                    "repainted.",
                ),
            ],
            outputs=[
                SHOT.Output("shot", tooltip="For End Shot."),
                FLOW.Output("part_flow", "flow", tooltip="This part's motion, for steering."),
                io.Image.Output("start_frames", tooltip="For the model's start image."),
                io.Image.Output(
                    "part_end_frame",
                    "end_frame",
                    tooltip="For the model's end image. Only the last part of a loop, or of a shot "
                    "with an end frame, has one.",
                ),
                io.Int.Output("part_length", "length", tooltip="For the model's length."),
                io.Int.Output("part", tooltip="Which part this is, from 1, to pick a prompt by."),
            ],
        )

    @classmethod
    def execute(
        cls,
        image: Tensor,
        flow: Flow,
        length: int,
        overlap: int = DEFAULT_OVERLAP,
        end_frame: Tensor | None = None,
    ) -> io.NodeOutput:
        if end_frame is not None:
            if len(end_frame) > 1:
                log.info(f"The end frame is the last of those {len(end_frame)} pictures.")
            end_frame = single_picture(end_frame[-1:]).cpu()
        shot = Shot.of(single_picture(image).cpu(), flow, length, overlap, end_frame)
        summary = MotionSummary.of(shot.flow)
        if not (summary.moving.any() or summary.subject.any()):
            log.warning("Nothing in the flow moves. Draw an arrow or add a camera move.")
        log.info(shot.description)
        return part_outputs(shot, first_part(shot), 0)


def part_outputs(shot: Shot, part: PartFlow, index: int) -> io.NodeOutput:
    """What Begin Shot gives in one part."""
    start, end = part.start_frames, part.end_frames
    return io.NodeOutput(
        shot,
        part,
        first_frame(shot.picture, shot.flow)[None] if start is None else start,
        None if end is None else end[-1:],
        shot.length,
        index + 1,
    )
