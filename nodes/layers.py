"""Split Layers and Use Layers, between which inpainting or a paint program goes."""

import torch
from comfy_api.latest import io
from torch import Tensor

from ..animateanything_core.decompose.corrections import sheets, with_corrections
from ..animateanything_core.errors import InputError
from ..animateanything_core.motion.cutouts import AUTO, with_alpha
from ..animateanything_core.motion.flow import Flow
from .masks import layer_alpha, marks_input
from .preview import MEMO
from .sockets import FLOW, Menu, single_picture


class SplitLayers(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AASplitLayers",
            display_name="Split Layers",
            category=Menu.LAYERS,
            description="The picture as this motion takes it apart: a background, and each thing "
            "as an RGBA picture. Correct them, and give them to Use Layers.",
            search_aliases=["export layers", "rgba", "cut out", "fix edges", "decompose"],
            inputs=[
                io.Image.Input("image", tooltip="The first frame."),
                FLOW.Input("flow", tooltip="The motion that decides what the layers are."),
            ],
            outputs=[
                io.Image.Output("background", tooltip="The picture without what moves."),
                io.Image.Output("layers", tooltip="One RGBA picture a layer, from back to front."),
                io.Mask.Output(
                    "background_mask", tooltip="White where the background is invented."
                ),
                io.Mask.Output("layer_masks", tooltip="White where each layer is invented."),
            ],
        )

    @classmethod
    def execute(cls, image: Tensor, flow: Flow) -> io.NodeOutput:
        background, *layers = sheets(single_picture(image), flow, MEMO)
        if not layers:
            raise InputError(
                "This motion has no layers. Add an arrow or a hold, or use Clean Plate Mask to "
                "paint past the picture's edge."
            )
        return io.NodeOutput(
            background.rgba[None, ..., :3].contiguous(),
            torch.stack([each.rgba for each in layers]),
            background.invented[None].float(),
            torch.stack([each.invented for each in layers]).float(),
        )


class UseLayers(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AAUseLayers",
            display_name="Use Layers",
            category=Menu.LAYERS,
            description="Puts your own layers or background in place of the automatic ones, for "
            "every preview, sampler and file after it.",
            search_aliases=["import layers", "replace layer", "layered", "retouch"],
            inputs=[
                io.Image.Input("image", tooltip="The first frame."),
                FLOW.Input("flow", tooltip="The motion whose layers were corrected."),
                io.Image.Input(
                    "background", optional=True, tooltip="Split Layers' background, painted on."
                ),
                io.Image.Input(
                    "layers",
                    optional=True,
                    tooltip="One or more layers, each framed as the picture is. Each replaces the "
                    "layer that it is most like.",
                ),
                io.Mask.Input(
                    "masks",
                    optional=True,
                    tooltip="The layers' MASK from Load Image, or a matte for each. Without alpha "
                    "or a mask, a layer keeps its outline.",
                ),
                marks_input("masks"),
            ],
            outputs=[
                FLOW.Output("corrected", "flow", tooltip="The same motion, with your layers.")
            ],
        )

    @classmethod
    def execute(
        cls,
        image: Tensor,
        flow: Flow,
        background: Tensor | None = None,
        layers: Tensor | None = None,
        masks: Tensor | None = None,
        masks_marks: str = AUTO,
    ) -> io.NodeOutput:
        if layers is None and (background is None or masks is not None):
            raise InputError("Wire the corrected pictures: layers, with any masks, or background.")
        images = [] if layers is None else list(layers.float().cpu())
        alphas = [None] * len(images) if masks is None else layer_alpha("masks", masks, masks_marks)
        if len(alphas) != len(images):
            raise InputError(
                f"There are {len(images)} layers and {len(alphas)} masks. Give one for each."
            )
        rgba = [with_alpha(*pair) for pair in zip(images, alphas, strict=True)]
        behind = None if background is None else single_picture(background, "background")
        return io.NodeOutput(with_corrections(flow, single_picture(image), rgba, behind, MEMO))
