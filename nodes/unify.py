"""Generate Unified Flow: every control becomes one flow."""

import logging
from typing import TYPE_CHECKING, Any

from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker
from torch import Tensor

from ..animateanything_core.formats.depth import depth_from_socket
from ..animateanything_core.limits import MAX_FRAMES, MAX_SIDE
from ..animateanything_core.motion.arrows import Drawing
from ..animateanything_core.motion.camera import CameraPath
from ..animateanything_core.motion.cutouts import AUTO
from ..animateanything_core.motion.flow import DEFAULT_FRAMES, Flow
from ..animateanything_core.motion.size import Size
from ..animateanything_core.motion.window import MIDDLE
from ..animateanything_core.render.preview import first_frame
from ..animateanything_core.scene.build import Controls, NothingMovesError
from ..animateanything_core.scene.learned import make_flow
from .analyser import ANALYSER
from .drag import is_first_run
from .editor_images import editor_images
from .masks import marks_input, wired_mask
from .progress import ticker
from .sockets import CAMERA, FLOW, MODELS, SPARSE_FLOW, Menu, single_picture

if TYPE_CHECKING:
    from .video.models import Models

SIDE_TOOLTIP = (
    "0 follows the picture, up to 1280 on its long side. "
    "Setting both sides to another shape makes a window on the picture."
)


class GenerateUnifiedFlow(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AAGenerateUnifiedFlow",
            display_name="Generate Unified Flow",
            category=Menu.MOTION,
            description="Merges arrows, a camera move and reference motion into one flow.",
            has_intermediate_output=True,
            inputs=[
                io.Image.Input("image", tooltip="The first frame."),
                io.Int.Input(
                    "frames",
                    default=DEFAULT_FRAMES,
                    min=2,
                    max=MAX_FRAMES,
                    tooltip="The clip's length. Every control is stretched to fill it.",
                ),
                io.Int.Input("width", default=0, min=0, max=MAX_SIDE, tooltip=SIDE_TOOLTIP),
                io.Int.Input("height", default=0, min=0, max=MAX_SIDE, tooltip=SIDE_TOOLTIP),
                io.Float.Input(
                    "parallax",
                    default=1.0,
                    min=0,
                    max=4,
                    step=0.05,
                    tooltip="How strongly depth shows when the camera travels. "
                    "0 treats the picture as a flat card and needs no depth.",
                ),
                SPARSE_FLOW.Input(
                    "arrows", optional=True, tooltip="From Drag-to-Sparse-Flow or Animate Subject."
                ),
                CAMERA.Input("camera", optional=True, tooltip="From Camera Path to Plücker."),
                FLOW.Input(
                    "reference", optional=True, tooltip="From Flow From Video, or a flow file."
                ),
                io.MultiType.Input(
                    "depth",
                    [io.Image, io.Mask, io.Custom("DA3_GEOMETRY"), io.Custom("MOGE_GEOMETRY")],
                    optional=True,
                    tooltip="A depth picture with white near, or geometry. Without it, Depth "
                    "Anything V2 Small estimates depth when the camera travels.",
                ),
                MODELS.Input(
                    "models",
                    optional=True,
                    tooltip="Only for a flow generator that you have trained and picked in Load AA "
                    "Models. It then makes the flow in place of the built-in method.",
                ),
                io.Boolean.Input(
                    "loop",
                    default=False,
                    optional=True,
                    tooltip="Makes the shot repeat with no jump. An arrow or camera move that "
                    "ends elsewhere goes there and back.",
                ),
                io.Float.Input(
                    "window",
                    default=MIDDLE,
                    min=0,
                    max=1,
                    step=0.01,
                    optional=True,
                    tooltip="Where a video of another shape lies on the picture: 0 is the left or "
                    "top, 1 the right or bottom. The editor shows it, and you can drag it there.",
                ),
                io.Boolean.Input(
                    "hide_borders",
                    default=False,
                    optional=True,
                    tooltip="Zooms in just enough that the camera never sees past the picture.",
                ),
                marks_input("depth"),
            ],
            outputs=[
                FLOW.Output("flow", tooltip="Where every pixel is in every frame."),
                io.Image.Output(
                    "first_frame",
                    tooltip="The video's start image: the window, with any added or arriving "
                    "things where they begin. This pack's own nodes take the whole picture.",
                ),
            ],
        )

    @classmethod
    def execute(
        cls,
        image: Tensor,
        frames: int,
        width: int,
        height: int,
        parallax: float,
        arrows: Drawing | None = None,
        camera: CameraPath | None = None,
        reference: Flow | None = None,
        depth: Any = None,
        models: "Models | None" = None,
        loop: bool = False,
        window: float = MIDDLE,
        hide_borders: bool = False,
        depth_marks: str = AUTO,
    ) -> io.NodeOutput:
        picture = single_picture(image)
        if isinstance(depth, Tensor):
            depth = wired_mask("depth", depth, depth_marks)
        scene = None if depth is None else depth_from_socket(depth)
        controls = Controls(arrows, camera, reference, scene, parallax, window, loop, hide_borders)
        size = Size.of(picture).chosen(width, height)
        if reference and not (width or height):  # A shot that was saved in a window keeps it.
            size = reference.size_on(Size.of(picture))
        network = models.load_flow_model() if models else None
        tick = ticker(network.config["steps"] if network else 1)
        shown = editor_images(image=image, depth=scene.as_picture()[None] if scene else None)
        try:
            flow = make_flow(picture, controls, frames, size, ANALYSER, network, tick)
        except NothingMovesError as error:
            if not is_first_run(arrows):
                raise
            # The later nodes are skipped, so that no video model renders a still.
            logging.getLogger("animateanything").warning(error)
            return io.NodeOutput(ExecutionBlocker(None), ExecutionBlocker(None), ui=shown)
        return io.NodeOutput(flow, first_frame(picture, flow)[None], ui=shown)
