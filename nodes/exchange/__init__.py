"""Nodes that bring motion in from footage, files and other packs, and send it out again."""

from comfy_api.latest import io

from .edit import EditFlow
from .export_camera import ExportCamera
from .export_flow import ExportFlow
from .flow_files import ImportFlow, SaveFlow
from .footage import FlowFromVideo
from .import_tracks import ImportTracks
from .score import ScoreVideo

NODES: list[type[io.ComfyNode]] = [
    FlowFromVideo,
    ImportTracks,
    ImportFlow,
    EditFlow,
    ExportFlow,
    ExportCamera,
    SaveFlow,
    ScoreVideo,
]
