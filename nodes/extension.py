"""The list of nodes that ComfyUI registers."""

from comfy_api.latest import ComfyExtension, io

from . import exchange, messages, odd_folder, routes, shots, video
from .action import AnimateSubject
from .add_layer import AddLayer
from .batches import with_batches
from .camera import CameraPathToPlucker
from .drag import DragToSparseFlow
from .layers import SplitLayers, UseLayers
from .plate import CleanPlateMask, UseCleanPlate
from .preview import PreviewFlow
from .save_layers import SaveLayerSequences
from .unify import GenerateUnifiedFlow


class AnimateAnything(ComfyExtension):
    async def on_load(self) -> None:
        messages.register()
        routes.register()
        odd_folder.register()

    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        controls = [DragToSparseFlow, AnimateSubject, CameraPathToPlucker]
        flows = [GenerateUnifiedFlow, PreviewFlow]
        layers = [
            AddLayer,
            CleanPlateMask,
            UseCleanPlate,
            SplitLayers,
            UseLayers,
            SaveLayerSequences,
        ]
        nodes = [*controls, *flows, *layers, *exchange.NODES, *video.NODES, *shots.NODES]
        return [messages.with_messages(with_batches(node)) for node in nodes]
