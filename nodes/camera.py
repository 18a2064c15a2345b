"""Camera Path to Plücker: one camera move, chained to the moves before it."""

from dataclasses import replace
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..animateanything_core.errors import InputError
from ..animateanything_core.formats.cameras import CAMERA_SUFFIXES, camera_from_socket, read_camera
from ..animateanything_core.motion import camera
from ..animateanything_core.motion.camera import CameraPath, Move, Preset, Replay
from ..animateanything_core.motion.easing import EASINGS
from ..animateanything_core.motion.notation import parse_pivot
from .editor_images import editor_images
from .input_files import input_file, list_input_files
from .sockets import CAMERA, Menu

RECORDED = "recorded"
NO_FILE = "none"
MAX_SEED = 2**31 - 1
AFTER, WITH = "after previous", "with previous"
MOVES = [
    *("orbit", "crane", "dolly", "truck", "pedestal", "pan", "tilt", "roll", "zoom", "dolly zoom"),
    RECORDED,
    *("circle", "figure eight", "swing", "shake"),
]


class CameraPathToPlucker(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AACameraPathToPlucker",
            display_name="Camera Path to Plücker",
            category=Menu.MOTION,
            description="A camera move, from a preset or from recorded poses. Chain several.",
            search_aliases=["camera", "plucker", "orbit", "dolly", "pan", "zoom"],
            has_intermediate_output=True,
            inputs=[
                io.Combo.Input(
                    "move",
                    MOVES,
                    tooltip="Orbit and crane circle the pivot. Dolly, truck and pedestal slide. "
                    "Pan, tilt and roll turn on the spot. Circle, figure eight and swing end where "
                    "they began. Shake is a hand-held camera. 'recorded' plays pose_file or poses.",
                ),
                io.Float.Input(
                    "amount",
                    default=camera.DEFAULT_AMOUNT,
                    min=-camera.MAX_AMOUNT,
                    max=camera.MAX_AMOUNT,
                    step=0.5,
                    tooltip="Degrees for turns and orbits; percent of the way to the pivot for "
                    "slides, and across a circle, figure eight or swing; percent for zoom. "
                    "Positive goes right, up, in or clockwise. "
                    "A recorded move travels its own distance at 15, and twice that at 30.",
                ),
                io.Combo.Input(
                    "easing",
                    list(EASINGS),
                    default="linear",
                    tooltip="How the move gathers and loses speed.",
                ),
                io.Float.Input(
                    "field_of_view",
                    default=camera.DEFAULT_FIELD_OF_VIEW,
                    min=5,
                    max=150,
                    step=1,
                    tooltip="How wide the lens is, in degrees across the picture's long side. "
                    "Chained moves share it, so set it on one. Recorded poses bring their own.",
                ),
                io.Combo.Input(
                    "timing",
                    [AFTER, WITH],
                    tooltip="Whether this move follows the previous one or runs at the same time.",
                ),
                io.Combo.Input(
                    "pose_file",
                    [NO_FILE, *list_input_files(CAMERA_SUFFIXES)],
                    tooltip="For 'recorded': a camera file in ComfyUI's input folder.",
                ),
                io.String.Input(
                    "pivot",
                    default="",
                    extra_dict={"widgetType": "AA_CAMERA_VIEW"},
                    tooltip="The spot that the camera circles. Click it on the picture, or leave "
                    "it blank for the subject in the middle.",
                ),
                CAMERA.Input("previous", optional=True, tooltip="The moves before this one."),
                io.Image.Input("image", optional=True, tooltip="A picture to pick the pivot on."),
                io.MultiType.Input(
                    "poses",
                    [io.Custom("CAMERACTRL_POSES"), io.Custom("DA3_GEOMETRY"), io.String],
                    optional=True,
                    tooltip="For 'recorded': another pack's poses, or the text of a camera file.",
                ),
                *(
                    io.Float.Input(
                        name,
                        default=default,
                        min=0,
                        max=1,
                        step=0.01,
                        optional=True,
                        advanced=True,
                        tooltip=f"When this move {name}s. 0 to 1 spans the clip or, if moves "
                        "follow each other, this move's part of it.",
                    )
                    for name, default in zip(("start", "end"), camera.WHOLE_STAGE, strict=True)
                ),
                io.Int.Input(
                    "shake_seed",
                    default=0,
                    min=0,
                    max=MAX_SEED,
                    optional=True,
                    advanced=True,
                    tooltip="For 'shake': each number gives a different shake.",
                ),
            ],
            outputs=[
                CAMERA.Output(
                    "camera", tooltip="This move and those before it, for Generate Unified Flow."
                )
            ],
        )

    @classmethod
    def validate_inputs(cls, pose_file: str | None = None) -> bool | str:
        """Takes an upload of any name, though the menu lists only the usual suffixes."""
        try:
            return pose_file in (None, NO_FILE) or bool(input_file(str(pose_file)))
        except InputError as error:
            return str(error)

    @classmethod
    def fingerprint_inputs(cls, pose_file: str = NO_FILE, **_: Any) -> Any:
        if pose_file == NO_FILE:
            return None
        path = input_file(pose_file)
        # A COLMAP model is two files.
        files = (path, path.with_name("images.txt"), path.with_name("cameras.txt"))
        return [file.stat().st_mtime_ns for file in files if file.is_file()]

    @classmethod
    def build(
        cls,
        move: str,
        amount: float,
        easing: str,
        field_of_view: float,
        timing: str,
        pose_file: str,
        pivot: str,
        previous: CameraPath | None = None,
        poses: Any = None,
        start: float = 0.0,
        end: float = 1.0,
        shake_seed: int = 0,
    ) -> CameraPath:
        path = previous or CameraPath()
        own = replace(_move(move, amount, easing, pose_file, poses), span=(start, end))
        if isinstance(own, Preset):
            own = replace(own, seed=shake_seed % (MAX_SEED + 1))
        path = path.together_with(own) if timing == WITH else path.then(own)
        default = camera.DEFAULT_FIELD_OF_VIEW
        view_angle = _shared("field of view", path.field_of_view, field_of_view, default)
        spot = _shared("pivot", path.pivot, parse_pivot(pivot), None)
        return replace(path, field_of_view=view_angle, pivot=spot)

    @classmethod
    def execute(cls, image: Tensor | None = None, **inputs: Any) -> io.NodeOutput:
        return io.NodeOutput(cls.build(**inputs), ui=editor_images(image=image))


def _move(name: str, amount: float, easing: str, pose_file: str, poses: Any) -> Move:
    sources = (pose_file != NO_FILE) + (poses is not None)
    if name != RECORDED:
        if sources:
            raise InputError(
                f"The move is '{name}', so the poses would go unused. "
                f"Set move to '{RECORDED}', or take the poses away."
            )
        return Preset(name, amount, easing)
    if sources != 1:
        raise InputError("A recorded move needs one source: choose a pose_file or wire poses.")
    recording = read_camera(input_file(pose_file)) if poses is None else camera_from_socket(poses)
    if amount != camera.DEFAULT_AMOUNT and not recording.poses[:, :3, 3].any():
        raise InputError(
            "This recording only turns, and amount scales how far one travels. "
            f"Set amount back to {camera.DEFAULT_AMOUNT:g}."
        )
    return Replay(recording, amount / camera.DEFAULT_AMOUNT, easing)


def _shared(name: str, earlier: Any, own: Any, default: Any) -> Any:
    """A setting that a whole chain shares, and that any one of its nodes may set."""
    if default not in (earlier, own) and earlier != own:
        raise InputError(
            f"This camera node and an earlier one each set another {name}, but a chain has one. "
            "Set it on one node only."
        )
    return earlier if own == default else own
