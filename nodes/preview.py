"""Preview Flow: the picture moved by the flow, with no video model."""

import uuid
from pathlib import Path

import folder_paths
from comfy import model_management
from comfy_api.latest import io, ui
from torch import Tensor

from ..animateanything_core.errors import InputError
from ..animateanything_core.formats.video_out import write_clip
from ..animateanything_core.motion.arrows import Drawing
from ..animateanything_core.motion.flow import DEFAULT_FPS, Flow
from ..animateanything_core.motion.size import Size, blank_clip
from ..animateanything_core.render.diagrams import draw_arrows, draw_tracks, flow_colours
from ..animateanything_core.render.preview import render_preview
from .progress import ticker
from .sockets import CATEGORY, FLOW, SPARSE_FLOW, even_sides, single_picture


class PreviewFlow(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AAPreviewFlow",
            display_name="Preview Flow",
            category=CATEGORY,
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
                    tooltip="How fast it plays in this node.",
                ),
                io.Combo.Input(
                    "overlay",
                    ["none", "arrows", "tracks", "arrows and tracks"],
                    tooltip="Draws on the frames: your arrows, or the paths of a grid of pixels.",
                ),
                SPARSE_FLOW.Input("arrows", optional=True, tooltip="The arrows to overlay."),
            ],
            outputs=[
                io.Image.Output("frames", tooltip="The moved picture."),
                io.Mask.Output("uncovered", tooltip="White where the colour had to be invented."),
                io.Image.Output("flow_colours", tooltip="Hue is direction; white is still."),
            ],
        )

    @classmethod
    def execute(
        cls, image: Tensor, flow: Flow, fps: float, overlay: str, arrows: Drawing | None = None
    ) -> io.NodeOutput:
        if "arrows" in overlay and arrows is None:
            raise InputError("To overlay arrows, wire Drag-to-Sparse-Flow to the arrows input.")
        picture = single_picture(image).to(model_management.get_torch_device())
        clip = render_preview(picture, flow, ticker(flow.frames))
        if "tracks" in overlay:
            draw_tracks(clip.picture, flow)
        if arrows and "arrows" in overlay:
            draw_arrows(clip.picture, arrows.arrows, Size.of(picture))
        name = f"animateanything_{uuid.uuid4().hex}.mp4"
        write_clip(clip.picture, Path(folder_paths.get_temp_directory(), name), fps)
        player = ui.PreviewVideo([ui.SavedResult(name, "", io.FolderType.temp)])
        outputs = (
            clip.picture,
            blank_clip(*clip.uncovered.shape).copy_(clip.uncovered),
            flow_colours(flow),
        )
        return io.NodeOutput(*map(even_sides, outputs), ui=player)
