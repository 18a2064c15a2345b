"""Import Tracks: other packs' splines and point tracks, as arrows."""

from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ...animateanything_core.formats.tracks import drawing_from_tracks
from ...animateanything_core.motion.size import Size
from ..sockets import SPARSE_FLOW, Menu, single_picture

MAX_CANVAS_SIDE = 16384


class ImportTracks(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AAImportTracks",
            display_name="Import Tracks",
            category=Menu.FILES,
            description="Turns spline coordinates or TRACKS into arrows that keep their timing.",
            search_aliases=["spline", "coordinates", "kjnodes", "path animator"],
            inputs=[
                io.Image.Input("image", tooltip="The picture that the tracks move."),
                io.MultiType.Input(
                    io.String.Input(
                        "tracks",
                        multiline=True,
                        tooltip="A coordinate string in pixels, pasted or wired, or TRACKS.",
                    ),
                    [io.Tracks],
                ),
                *(
                    io.Int.Input(
                        f"canvas_{side}",
                        default=0,
                        min=0,
                        max=MAX_CANVAS_SIDE,
                        tooltip=f"The {side} of the canvas that the tracks were drawn on. 0 takes "
                        "the picture's.",
                    )
                    for side in ("width", "height")
                ),
            ],
            outputs=[
                SPARSE_FLOW.Output(
                    "arrows", tooltip="For Generate Unified Flow, or Drag-to-Sparse-Flow to add to."
                )
            ],
        )

    @classmethod
    def execute(
        cls, image: Tensor, tracks: Any, canvas_width: int, canvas_height: int
    ) -> io.NodeOutput:
        canvas = Size.of(single_picture(image))
        if canvas_width or canvas_height:
            canvas = canvas.chosen(canvas_width, canvas_height)
        return io.NodeOutput(drawing_from_tracks(tracks, canvas))
