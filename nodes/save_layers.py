"""Save Layer Sequences: the preview in RGBA passes, for a compositor."""

import logging
from pathlib import Path

import folder_paths
from comfy_api.latest import io, ui
from torch import Tensor

from ..animateanything_core.formats.layer_sequences import write_layers
from ..animateanything_core.motion.flow import Flow
from ..animateanything_core.render.passes import Passes
from ..animateanything_core.render.preview import prepare
from .preview import MEMO, shutter_input
from .progress import counted
from .sockets import FLOW, Menu, single_picture


class SaveLayerSequences(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AASaveLayerSequences",
            display_name="Save Layer Sequences",
            category=Menu.LAYERS,
            description="Writes the background, each shadow and each moving layer as RGBA PNG "
            "sequences. Stacked in a compositor, they are the preview.",
            search_aliases=["save layers", "render passes", "after effects", "nuke", "alpha"],
            is_output_node=True,
            inputs=[
                io.Image.Input("image", tooltip="The first frame."),
                FLOW.Input("flow", tooltip="The motion."),
                io.String.Input(
                    "filename_prefix",
                    default="layers/shot",
                    tooltip="The start of a new folder's name, inside the output folder.",
                ),
                shutter_input(),
            ],
        )

    @classmethod
    def execute(
        cls, image: Tensor, flow: Flow, filename_prefix: str, shutter: float = 0
    ) -> io.NodeOutput:
        parent, stem, counter, subfolder, _ = folder_paths.get_save_image_path(
            filename_prefix, folder_paths.get_output_directory(), *flow.size
        )
        name = f"{stem}_{counter:05d}_"
        passes = Passes(prepare(single_picture(image), flow, MEMO), shutter)
        frames = counted(passes.frames(), flow.frames)
        sequences = write_layers(passes.names, frames, Path(parent, name))
        logging.getLogger("animateanything").info(
            "Saved %d sequences in the output folder, under %s.",
            len(sequences),
            Path(subfolder, name),
        )
        middle = f"{flow.frames // 2:05d}.png"
        folders = (Path(subfolder, name, sequence.name).as_posix() for sequence in sequences)
        shown = [ui.SavedResult(middle, folder, io.FolderType.output) for folder in folders]
        return io.NodeOutput(ui=ui.SavedImages(shown))
