"""Animate Subject: an action that fits any picture."""

import logging
from dataclasses import replace
from typing import Any

from comfy_api.latest import io, ui
from torch import Tensor

from ..animateanything_core.actions import ACTIONS, LIMITS, SIDES, Action, perform
from ..animateanything_core.formats.keypoints import read_faces
from ..animateanything_core.motion.arrows import Drawing
from ..animateanything_core.motion.cutouts import AUTO, to_alpha
from ..animateanything_core.motion.size import Size, resize_picture
from .analyser import ANALYSER
from .masks import marks_input, wired_mask
from .sockets import SPARSE_FLOW, Menu, single_picture

SHOWN_SIDE = 512
DIMMED = 0.3  # The brightness of all but the subject, in the node's picture.


def _number(kind: Any, name: str, limits: tuple[float, float], tooltip: str, **more: Any) -> Any:
    default, (least, most) = getattr(Action, name), limits
    return kind.Input(name, default=default, min=least, max=most, tooltip=tooltip, **more)


class AnimateSubject(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AAAction",
            display_name="Animate Subject",
            category=Menu.MOTION,
            description="Finds the picture's subject or face and gives it an action, such as "
            "float, hop or idle. Walking, speech and teeth are a video model's work: see the help.",
            search_aliases=[*ACTIONS, "action", "product", "portrait", "walk", "talk"],
            inputs=[
                io.Image.Input("image", tooltip="The picture, or a batch or list of them."),
                io.Combo.Input(
                    "action",
                    list(ACTIONS),
                    tooltip="From idle on, they need face_landmarks. To walk, draw the path and "
                    "let a video model make the strides. To speak, use the Talking portrait "
                    "template; a video model paints the teeth.",
                ),
                _number(
                    io.Float,
                    "amount",
                    LIMITS["amount"],
                    "1 is a natural size for the subject.",
                    step=0.05,
                ),
                _number(
                    io.Float,
                    "start",
                    (0, 1),
                    "When it begins, from 0 to 1 over the clip.",
                    step=0.01,
                ),
                _number(
                    io.Float,
                    "end",
                    (0, 1),
                    "When it is over, from 0 to 1 over the clip.",
                    step=0.01,
                ),
                _number(io.Int, "repeats", LIMITS["repeats"], "How often it happens in that time."),
                io.Combo.Input(
                    "side",
                    list(SIDES),
                    tooltip="Where it enters, leaves or looks, or which way it first shakes, "
                    "rocks or turns.",
                ),
                _number(
                    io.Int,
                    "seed",
                    LIMITS["seed"],
                    "Another seed idles another way.",
                    control_after_generate=False,
                ),
                _number(
                    io.Float,
                    "seconds",
                    LIMITS["seconds"],
                    "How long the clip plays. A face blinks and idles at its natural pace in that.",
                    step=0.1,
                ),
                io.Mask.Input(
                    "mask",
                    optional=True,
                    tooltip="White marks the subject; a cut-out's MASK works too. Without it, the "
                    "subject is found.",
                ),
                io.Custom("FACE_LANDMARKS").Input(
                    "face_landmarks",
                    optional=True,
                    tooltip="From Detect Face Landmarks (MediaPipe), run on this picture.",
                ),
                SPARSE_FLOW.Input(
                    "arrows", optional=True, tooltip="Other actions or drawn arrows to add to."
                ),
                marks_input(),
            ],
            outputs=[
                SPARSE_FLOW.Output(
                    "arrows",
                    tooltip="For Generate Unified Flow, another action, or Drag-to-Sparse-Flow, "
                    "which can take them over as keys.",
                ),
                io.Mask.Output("subject", tooltip="White on what acts."),
            ],
        )

    @classmethod
    def execute(
        cls,
        image: Tensor,
        action: str,
        mask: Tensor | None = None,
        face_landmarks: Any = None,
        arrows: Drawing | None = None,
        mask_marks: str = AUTO,
        **settings: Any,
    ) -> io.NodeOutput:
        picture, earlier = single_picture(image), arrows or Drawing()
        if mask is not None and not mask.any():  # As Load Image's is, for a file with no alpha.
            logging.getLogger("animateanything").info("The mask is empty, so it is not used.")
        elif mask is not None:
            masks = wired_mask("mask", mask, mask_marks).reshape(-1, *mask.shape[-2:])
            earlier = replace(earlier, mask=to_alpha(masks.amax(0)))
        if face_landmarks is not None:
            earlier = replace(earlier, faces=read_faces(face_landmarks, "face_landmarks"))
        result = perform(picture, Action(action, **settings), earlier, ANALYSER)
        region, size = result.subject.float()[..., None], Size.of(picture)
        small = size.within(SHOWN_SIDE)
        shown = resize_picture(picture.cpu(), small) * resize_picture(region, small).clamp(
            min=DIMMED
        )
        subject = resize_picture(region, size)[None, ..., 0]
        return io.NodeOutput(result.drawing, subject, ui=ui.PreviewImage(shown[None], cls=cls))
