"""The one analyser that nodes and the editor share, so that no picture is analysed twice."""

from pathlib import Path

import folder_paths
from comfy import model_management
from comfy_execution.utils import get_executing_context
from server import PromptServer

from ..animateanything_core.perception.analysis import Analyser

FOLDER = "animateanything"

folder_paths.add_model_folder_path(FOLDER, str(Path(folder_paths.models_dir, FOLDER)))


def _reserve(size: int) -> bool:
    """Whether the GPU has `size` bytes for SAM or the depth model."""
    device = model_management.get_torch_device()
    size += model_management.extra_reserved_memory()
    if get_executing_context():
        model_management.free_memory(size, device)
    # Editor requests run on their own thread. They must not unload models, or take memory that a
    # queued run needs.
    elif PromptServer.instance.prompt_queue.get_tasks_remaining():
        return False
    return model_management.get_free_memory(device) >= size


ANALYSER = Analyser(
    model_management.get_torch_device(),
    folders=lambda: [Path(folder) for folder in folder_paths.get_folder_paths(FOLDER)],
    reserve=_reserve,
)
