"""Import Flow and Save Flow."""

import logging
from pathlib import Path
from typing import Any

import folder_paths
from comfy_api.latest import io, ui

from ...animateanything_core.errors import InputError
from ...animateanything_core.formats import flow_file
from ...animateanything_core.formats.files import natural_order
from ...animateanything_core.formats.flow_fields import flow_from_socket
from ...animateanything_core.motion.flow import Flow
from ..input_files import input_file, list_input_files
from ..sockets import FLOW, Menu

NO_FILE = "none"
SAVED_MARK = " [output]"
STEPS, SWAPPED, ANCHORED = "frame to frame", "frame to frame, x and y swapped", "from first frame"
SAFETENSORS, FLO, SCENE = "safetensors", ".flo sequence", "scene"

log = logging.getLogger("animateanything")


class ImportFlow(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AAImportFlow",
            display_name="Import Flow",
            category=Menu.FILES,
            description="Reads a saved scene or flow, .flo files, or another pack's optical flow.",
            search_aliases=["load flow", "load scene", "flo", "unimatch"],
            inputs=[
                io.Combo.Input(
                    "file",
                    [NO_FILE, *_list_files()],
                    tooltip="A flow in ComfyUI's input folder, or one that Save Flow wrote.",
                ),
                io.Combo.Input(
                    "format",
                    [STEPS, SWAPPED, ANCHORED],
                    tooltip="How the wired fields are measured. Unimatch swaps x and y on upright "
                    "clips, and Motion-I2V measures from the first frame.",
                ),
                io.MultiType.Input(
                    "fields",
                    [io.Custom(name) for name in ("OPTICAL_FLOW", "FLOW", "RAFT_FLOW")],
                    optional=True,
                    tooltip="Another pack's forward flow, in pixels, in place of a file.",
                ),
            ],
            outputs=[FLOW.Output("flow", tooltip="The motion, measured from the first frame.")],
        )

    @classmethod
    def validate_inputs(cls, file: str | None = None) -> bool | str:
        try:
            return file in (None, NO_FILE) or bool(_locate(str(file)))
        except InputError as error:
            return str(error)

    @classmethod
    def fingerprint_inputs(cls, file: str = NO_FILE, **_: Any) -> Any:
        files = [] if file == NO_FILE else flow_file.flow_files(_locate(file))
        return [path.stat().st_mtime_ns for path in files]

    @classmethod
    def execute(cls, file: str, format: str, fields: Any = None) -> io.NodeOutput:
        if (file == NO_FILE) == (fields is None):
            raise InputError("Import Flow needs one source: choose a file or wire fields.")
        if fields is not None:
            return io.NodeOutput(flow_from_socket(fields, format == ANCHORED, format == SWAPPED))
        if format != STEPS:
            raise InputError(f"A file says itself how it is measured. Set format to '{STEPS}'.")
        return io.NodeOutput(flow_file.read_flow(_locate(file)))


def _list_files() -> list[str]:
    output = folder_paths.get_output_directory()
    # Other nodes save checkpoints and LoRAs in the output folder, under names like ours.
    saved = [
        name + SAVED_MARK
        for name in _one_per_flow(list_input_files(flow_file.FLOW_SUFFIXES, output))
        if _is_flo(name) or flow_file.holds_flow(Path(output, name))
    ]
    return _one_per_flow(list_input_files(flow_file.FLOW_SUFFIXES)) + saved


def _one_per_flow(names: list[str]) -> list[str]:
    """A .flo sequence is listed by its first file."""
    firsts: dict[str, str] = {}
    for name in sorted(names, key=natural_order):
        firsts.setdefault(flow_file.sequence_name(name) if _is_flo(name) else name, name)
    return list(firsts.values())


def _is_flo(name: str) -> bool:
    return name.lower().endswith(".flo")


def _locate(name: str) -> Path:
    folder = folder_paths.get_output_directory() if name.endswith(SAVED_MARK) else None
    return input_file(name.removesuffix(SAVED_MARK), folder)


class SaveFlow(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AASaveFlow",
            display_name="Save Flow",
            category=Menu.FILES,
            description="Writes a flow to ComfyUI's output folder.",
            search_aliases=["save scene"],
            is_output_node=True,
            inputs=[
                FLOW.Input("flow", tooltip="The motion to keep."),
                io.String.Input(
                    "filename_prefix",
                    default="flows/flow",
                    tooltip="A folder and the start of a name, inside the output folder.",
                ),
                io.Combo.Input(
                    "format",
                    [SAFETENSORS, FLO, SCENE],
                    default=SCENE,
                    tooltip="A scene is small, and plays again as the same video. Safetensors adds "
                    "every pixel's vectors, for other programs. A .flo sequence is those alone.",
                ),
            ],
        )

    @classmethod
    def execute(cls, flow: Flow, filename_prefix: str, format: str) -> io.NodeOutput:
        folder, stem, counter, subfolder, _ = folder_paths.get_save_image_path(
            filename_prefix, folder_paths.get_output_directory(), *flow.size
        )
        name = f"{stem}_{counter:05d}_"
        if format == FLO:
            flow_file.write_flo_steps(flow, Path(folder, name))
            saved = ui.SavedResult(
                "00000.flo", Path(subfolder, name).as_posix(), io.FolderType.output
            )
        else:
            saved = ui.SavedResult(f"{name}.safetensors", subfolder, io.FolderType.output)
            write = flow_file.write_scene if format == SCENE else flow_file.write_flow
            write(flow, Path(folder, saved.filename))
        log.info("Saved %s", Path(folder, name if format == FLO else saved.filename))
        return io.NodeOutput(ui={"files": [saved]})
