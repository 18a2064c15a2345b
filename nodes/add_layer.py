"""Add Layer: a cut-out on top of the picture, for arrows to move."""

from dataclasses import replace

import torch
from comfy_api.latest import io, ui
from torch import Tensor

from ..animateanything_core.motion.arrows import Drawing
from ..animateanything_core.motion.cutouts import AUTO, with_alpha
from ..animateanything_core.motion.overlay import Overlay
from ..animateanything_core.motion.size import Size, resize_picture
from .masks import layer_alpha, marks_input
from .sockets import SPARSE_FLOW, Menu, single_picture

SHOWN_SIDE = 768


class AddLayer(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AAAddLayer",
            display_name="Add Layer",
            category=Menu.LAYERS,
            description="Places a cut-out on the picture. An arrow that starts on it moves it, "
            "with the real picture behind it.",
            search_aliases=["sticker", "logo", "overlay", "rgba", "fly in"],
            is_output_node=True,
            inputs=[
                io.Image.Input("image", tooltip="The picture to add to."),
                io.Image.Input("layer", tooltip="The thing to add, with alpha or with a mask."),
                *(
                    io.Float.Input(
                        name,
                        default=0.5,
                        min=-1,
                        max=2,
                        step=0.01,
                        tooltip=f"Where its middle stands: 0 is the {near} edge and 1 the {far}.",
                    )
                    for name, near, far in (("x", "left", "right"), ("y", "top", "bottom"))
                ),
                io.Float.Input(
                    "width",
                    default=0.3,
                    min=0.01,
                    max=3,
                    step=0.01,
                    tooltip="Its size: 1 is as wide as the picture.",
                ),
                io.Int.Input(
                    "stack",
                    default=0,
                    min=-9,
                    max=9,
                    tooltip="Which of several things passes in front: the higher number. Below 0 "
                    "it passes behind anything that you move or hold.",
                ),
                io.Mask.Input(
                    "mask", optional=True, tooltip="The layer's MASK from Load Image, or a matte."
                ),
                SPARSE_FLOW.Input(
                    "arrows",
                    optional=True,
                    tooltip="From an earlier Add Layer, to place several cut-outs.",
                ),
                marks_input(),
            ],
            outputs=[
                io.Image.Output(
                    "composite", "image", tooltip="The picture with the layer, for all later nodes."
                ),
                SPARSE_FLOW.Output(
                    "layers", "arrows", tooltip="The layer, for Drag-to-Sparse-Flow's arrows input."
                ),
            ],
        )

    @classmethod
    def execute(
        cls,
        image: Tensor,
        layer: Tensor,
        x: float,
        y: float,
        width: float,
        stack: int,
        mask: Tensor | None = None,
        arrows: Drawing | None = None,
        mask_marks: str = AUTO,
    ) -> io.NodeOutput:
        picture, colours = single_picture(image).cpu(), single_picture(layer, "layer").cpu()
        if layer.shape[-1] == 4:
            colours = torch.cat([colours, layer[0, ..., 3:].cpu()], dim=2)
        alpha = None if mask is None else layer_alpha("mask", mask, mask_marks)[0]
        rgba = with_alpha(colours, alpha)
        earlier, placed = arrows or Drawing(), Overlay.placed(rgba, picture, (x, y), width, stack)
        overlay, composite = placed.among(earlier.overlays, picture)
        shown = resize_picture(composite, Size.of(composite).within(SHOWN_SIDE))
        drawing = replace(earlier, overlays=(*earlier.overlays, overlay))
        return io.NodeOutput(composite[None], drawing, ui=ui.PreviewImage(shown[None], cls=cls))
