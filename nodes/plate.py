"""Clean Plate Mask and Use Clean Plate, between which any inpainting workflow goes."""

from comfy_api.latest import io
from torch import Tensor

from ..animateanything_core.decompose.plate import plate_request, with_plate
from ..animateanything_core.motion.flow import Flow
from .sockets import FLOW, Menu, single_picture


class CleanPlateMask(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AACleanPlateMask",
            display_name="Clean Plate Mask",
            category=Menu.LAYERS,
            description="The picture and mask for an inpainting model to paint what this motion "
            "uncovers: behind the objects, and past the edges.",
            search_aliases=["inpaint background", "outpaint", "remove object"],
            inputs=[
                io.Image.Input("image", tooltip="The first frame."),
                FLOW.Input("flow", tooltip="The motion that needs a background."),
                io.Float.Input(
                    "margin",
                    default=1.5,
                    min=0,
                    max=20,
                    step=0.5,
                    tooltip="How far the mask reaches past each object, in percent of the "
                    "picture's long side.",
                ),
                io.Float.Input(
                    "shadow",
                    default=25,
                    min=0,
                    max=200,
                    step=5,
                    tooltip="How much ground round each object's foot is masked too, so that its "
                    "shadow is painted out. In percent of the object's height.",
                ),
            ],
            outputs=[
                io.Image.Output(
                    "padded", "image", tooltip="The picture to paint on, with room at its edges."
                ),
                io.Mask.Output("mask", tooltip="White where to paint."),
            ],
        )

    @classmethod
    def execute(cls, image: Tensor, flow: Flow, margin: float, shadow: float) -> io.NodeOutput:
        picture, mask = plate_request(single_picture(image), flow, margin / 100, shadow / 100)
        return io.NodeOutput(picture[None], mask[None])


class UseCleanPlate(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AAUseCleanPlate",
            display_name="Use Clean Plate",
            category=Menu.LAYERS,
            description="Shows your own background wherever the motion uncovers one. Objects' "
            "shadows that are missing from it travel with the objects.",
            search_aliases=["background", "inpainted"],
            inputs=[
                io.Image.Input("image", tooltip="The first frame."),
                FLOW.Input("flow", tooltip="The motion that needs a background."),
                io.Image.Input(
                    "plate",
                    tooltip="The picture without what moves: Clean Plate Mask's image once it is "
                    "inpainted, or a retouched copy of the first frame.",
                ),
            ],
            outputs=[
                FLOW.Output("plated", "flow", tooltip="The same motion, with the new background.")
            ],
        )

    @classmethod
    def execute(cls, image: Tensor, flow: Flow, plate: Tensor) -> io.NodeOutput:
        return io.NodeOutput(
            with_plate(flow, single_picture(image), single_picture(plate, "plate"))
        )
