"""Flow From Video: a clip's motion, ready to move another picture."""

from typing import Any

from comfy import model_management
from comfy_api.latest import io
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from ...animateanything_core.errors import InputError
from ...animateanything_core.footage import (
    MATCHES,
    MOTIONS,
    QUALITIES,
    Memo,
    Take,
    Target,
    camera_from_footage,
    deferred_path,
    flow_from_footage,
)
from ...animateanything_core.footage.crop import Crop
from ...animateanything_core.footage.pipeline import first_frame
from ...animateanything_core.formats.keypoints import read_keypoints
from ...animateanything_core.limits import MAX_FRAMES
from ...animateanything_core.motion.cutouts import AUTO
from ...animateanything_core.motion.flow import DEFAULT_FPS, DEFAULT_FRAMES
from ...animateanything_core.motion.keypoints import Keypoints
from ...animateanything_core.motion.size import Size
from ..analyser import ANALYSER
from ..masks import marks_input
from ..progress import progress
from ..sockets import CAMERA, FLOW, Menu, single_picture
from .shared import footage_of, one_region

CROP, STRETCH = "crop", "stretch"
MAX_SECONDS = 86_400.0
# Keyed weakly by the clip. ComfyUI passes the same object for as long as a clip is unchanged.
_MEMOS = WeakIdKeyDictionary()


class FlowFromVideo(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AAFlowFromVideo",
            display_name="Flow From Video",
            category=Menu.MOTION,
            description="Takes a clip's motion, or its camera, to move another picture.",
            search_aliases=["motion transfer", "optical flow", "reference video", "track"],
            inputs=[
                io.MultiType.Input(
                    "video", [io.Video, io.Image], tooltip="The reference clip, or its frames."
                ),
                io.Int.Input(
                    "frames",
                    default=DEFAULT_FRAMES,
                    min=2,
                    max=MAX_FRAMES,
                    tooltip="The flow's length. The stretch taken is retimed to fill it.",
                ),
                io.Float.Input(
                    "start",
                    default=0,
                    min=0,
                    max=MAX_SECONDS,
                    step=0.01,
                    tooltip="Where in the clip to begin, in seconds.",
                ),
                io.Float.Input(
                    "duration",
                    default=0,
                    min=0,
                    max=MAX_SECONDS,
                    step=0.01,
                    tooltip="Seconds to take. 0 takes as much of a VIDEO as plays at its real "
                    "speed at 16 fps (3 s for 49 frames), and all of an IMAGE batch.",
                ),
                io.Combo.Input(
                    "motion",
                    list(MOTIONS),
                    tooltip="Everything, the camera's move alone, or the subject's alone, as a "
                    "still camera would see it.",
                ),
                io.Combo.Input(
                    "quality",
                    list(QUALITIES),
                    tooltip="standard keeps the subject in one piece, with two small models. draft "
                    "needs no download and is far faster, but limbs may tear.",
                ),
                io.Combo.Input(
                    "fit",
                    [CROP, STRETCH],
                    tooltip="For an image of another shape: take the clip's middle, or all of it.",
                ),
                io.Float.Input(
                    "frame_rate",
                    default=DEFAULT_FPS,
                    min=0.1,
                    max=1000,
                    step=0.01,
                    tooltip="Turns start and duration into frames of an IMAGE batch. "
                    "A VIDEO brings its own times.",
                ),
                io.Image.Input(
                    "image", optional=True, tooltip="The picture to move. The flow gets its shape."
                ),
                io.Mask.Input(
                    "video_subject",
                    optional=True,
                    tooltip="White on the subject in the first frame taken. Without it, the "
                    "subject is what moves apart from the camera.",
                ),
                io.Mask.Input(
                    "image_subject",
                    optional=True,
                    tooltip="White on the image's subject. Without it, the subject is what is most "
                    "like the clip's.",
                ),
                io.Custom("OPTICAL_FLOW").Input(
                    "flow_model",
                    display_name="RAFT model",
                    optional=True,
                    tooltip="From Load Optical Flow Model. It measures the motion between frames "
                    "in place of the built-in method.",
                ),
                io.Combo.Input(
                    "match",
                    list(MATCHES),
                    optional=True,
                    tooltip="parts finds the image's own subject, and moves its head as the clip's "
                    "head moves, and so on. position moves each pixel as the one at its place in "
                    "the clip.",
                ),
                *(
                    io.MultiType.Input(
                        f"{source}_keypoints",
                        [io.Custom("FACE_LANDMARKS"), io.Custom("POSE_KEYPOINT")],
                        optional=True,
                        tooltip=f"Face landmarks or pose keypoints, detected on {frames}. With "
                        "both wired, the image blinks and speaks, or dances, as the clip does.",
                    )
                    for source, frames in (
                        ("video", "every frame of the clip"),
                        ("image", "the image"),
                    )
                ),
                marks_input("video_subject"),
                marks_input("image_subject"),
            ],
            outputs=[
                FLOW.Output("flow", tooltip="For Generate Unified Flow's reference, or a preview."),
                io.Image.Output("first_frame", tooltip="Where the flow starts, to restyle."),
                io.Mask.Output("subject", tooltip="White on what was taken to be the subject."),
                io.Mask.Output(
                    "hidden",
                    tooltip="For each frame, white on the pixels of the first frame that are then "
                    "covered or out of view.",
                ),
                CAMERA.Output(
                    "camera",
                    tooltip="The clip's camera path and lens. Chain other moves to it, or give it "
                    "to Generate Unified Flow or Export Camera.",
                ),
            ],
        )

    @classmethod
    def execute(
        cls,
        video: Any,
        frames: int,
        start: float,
        duration: float,
        motion: str,
        quality: str,
        fit: str,
        frame_rate: float,
        image: Tensor | None = None,
        video_subject: Tensor | None = None,
        image_subject: Tensor | None = None,
        flow_model: Any = None,
        match: str = MATCHES[0],
        video_keypoints: Any = None,
        image_keypoints: Any = None,
        video_subject_marks: str = AUTO,
        image_subject_marks: str = AUTO,
    ) -> io.NodeOutput:
        footage = footage_of(video, frame_rate)
        size = (footage.size if image is None else Size.of(single_picture(image))).within()
        subject = one_region("video_subject", video_subject, video_subject_marks)
        marked = one_region("image_subject", image_subject, image_subject_marks)
        keypoints = _keypoints(video_keypoints, image_keypoints)
        if image is None and (fit == STRETCH or marked is not None or keypoints):
            raise InputError("To fit the clip to a picture, wire that picture to the image input.")
        if subject is not None and not subject.any():
            raise InputError("video_subject is empty. Paint the subject white, or unplug it.")
        crop = Crop() if fit == STRETCH else None
        target = None if image is None else Target(single_picture(image), marked, match, keypoints)
        raft = _raft(flow_model)
        take = Take(start, duration, motion, quality, crop, subject, raft, target, ANALYSER)
        memo = _MEMOS.setdefault(video, Memo())
        flow = flow_from_footage(footage, frames, size, take, progress(), memo)
        camera = deferred_path(
            lambda: camera_from_footage(
                footage,
                frames,
                take,
                model_management.throw_exception_if_processing_interrupted,
                memo,
            )
        )
        hidden = None if flow.hidden is None else flow.hidden.float()
        picture = first_frame(footage, size, take)
        return io.NodeOutput(flow, picture[None], flow.subject[None].float(), hidden, camera)


def _keypoints(video: Any, image: Any) -> tuple[Keypoints, Keypoints] | None:
    if (video is None) != (image is None):
        raise InputError(
            "video_keypoints and image_keypoints work as a pair. Run the same detector on the "
            "clip's frames and on the image, and wire both."
        )
    if video is None:
        return None
    return read_keypoints(video, "video_keypoints"), read_keypoints(image, "image_keypoints")


def _raft(patcher: Any) -> nn.Module | None:
    if patcher is None:
        return None
    if not isinstance(getattr(patcher, "model", None), nn.Module):
        raise InputError(
            "The RAFT model input takes the model from Load Optical Flow Model. This is another "
            "pack's finished flow: wire it to Import Flow."
        )
    model_management.load_models_gpu([patcher], force_full_load=True)
    return patcher.model
