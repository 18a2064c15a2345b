"""Export Camera: a camera path for Wan's camera models and for CameraCtrl."""

from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ...animateanything_core.formats.camera_out import cameractrl_poses
from ...animateanything_core.formats.cameras.recording import USUAL_DISTANCE
from ...animateanything_core.guidance.cameras import video_views, wan_embedding
from ...animateanything_core.motion.camera import CameraPath
from ...animateanything_core.motion.size import Size
from ..progress import ticker
from ..sockets import CAMERA, Menu, single_picture
from .shared import not_made, video_inputs, video_outputs

EMBEDDING, POSES = "Wan camera embedding", "CameraCtrl poses"


class ExportCamera(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AAExportCamera",
            display_name="Export Camera",
            category=Menu.FILES,
            description="Gives a camera path to Wan's camera models or to CameraCtrl.",
            search_aliases=["wan camera", "cameractrl", "plucker embedding"],
            inputs=[
                CAMERA.Input("camera", tooltip="From Camera Path to Plücker."),
                io.Combo.Input(
                    "format",
                    [EMBEDDING, POSES],
                    tooltip="The embedding is for WanCameraImageToVideo. The poses are for "
                    "AnimateDiff-Evolved and WanVideoWrapper.",
                ),
                *video_inputs(),
                io.Float.Input(
                    "scene_distance",
                    default=USUAL_DISTANCE,
                    min=0.1,
                    max=100,
                    step=0.1,
                    tooltip="How far away the subject is in the model's units. Raise it if the "
                    "video's camera travels too little.",
                ),
                io.Image.Input(
                    "image",
                    optional=True,
                    tooltip="The first frame. Wire it if the video crops it to another shape, so "
                    "that the camera move is cropped to match.",
                ),
            ],
            outputs=[
                io.WanCameraEmbedding.Output(
                    "camera_embedding", tooltip="For WanCameraImageToVideo."
                ),
                io.Custom("CAMERACTRL_POSES").Output(
                    "poses", tooltip="For CameraCtrl nodes: a pose a frame."
                ),
                *video_outputs(),
            ],
        )

    @classmethod
    def execute(
        cls,
        camera: CameraPath,
        format: str,
        width: int,
        height: int,
        length: int,
        scene_distance: float,
        image: Tensor | None = None,
    ) -> io.NodeOutput:
        size = Size(width, height)
        picture = size if image is None else Size.of(single_picture(image))
        views = video_views(camera, length, size, picture, scene_distance)
        made: tuple[Any, Any]
        if format == EMBEDDING:
            made = wan_embedding(views, ticker(length - 1)), not_made("poses", POSES)
        else:
            made = not_made("camera_embedding", EMBEDDING), cameractrl_poses(views)
        return io.NodeOutput(*made, width, height, length)
