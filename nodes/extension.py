"""The list of nodes that ComfyUI registers."""

from comfy_api.latest import ComfyExtension, io

from . import exchange, odd_folder, routes, video
from .camera import CameraPathToPlucker
from .drag import DragToSparseFlow
from .preview import PreviewFlow
from .unify import GenerateUnifiedFlow


class AnimateAnything(ComfyExtension):
    async def on_load(self) -> None:
        routes.register()
        odd_folder.register()

    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        controls = [DragToSparseFlow, CameraPathToPlucker, GenerateUnifiedFlow, PreviewFlow]
        return [*controls, *exchange.NODES, *video.NODES]
