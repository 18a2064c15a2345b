"""The modules of ComfyUI that the pack's nodes import."""

import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import torch
from aiohttp import web
from PIL import Image

RUNNING = SimpleNamespace(node_id=None, dynprompt=None)


class Socket:
    """`io.Image`, `io.Custom(name)` and the like."""

    def __init__(self, name, **defaults):
        self.name, self.defaults = name, defaults

    def Input(self, name, options=None, optional=False, extra_dict=None, **settings):
        listed = {} if options is None else {"options": options}
        settings = {**self.defaults, **listed, **settings, **(extra_dict or {})}
        return SimpleNamespace(name=name, optional=optional, spec=[self.name, settings])

    def Output(self, name, tooltip):
        return SimpleNamespace(name=name, kind=self.name, tooltip=tooltip)


def _any_of(name, sockets, **settings):
    return Socket(",".join(socket.name for socket in sockets)).Input(name, **settings)


def node_info(node):
    schema = node.define_schema()
    inputs = {
        group: {given.name: given.spec for given in schema.inputs if given.optional == optional}
        for group, optional in (("required", False), ("optional", True))
    }
    return {
        "name": schema.node_id,
        "display_name": schema.display_name,
        "description": schema.description,
        "category": schema.category,
        "input": inputs,
        "input_order": {group: list(specs) for group, specs in inputs.items()},
        "output": [output.kind for output in schema.outputs],
        "output_name": [output.name for output in schema.outputs],
        "output_tooltips": [output.tooltip for output in schema.outputs],
        "output_node": getattr(schema, "is_output_node", False),
    }


class LoadImage:
    RETURN_TYPES = ("IMAGE", "MASK")

    def load_image(self, path):
        planes = torch.from_numpy(np.array(Image.open(path).convert("RGBA")))[None] / 255
        return planes[..., :3], 1 - planes[..., 3]


def install(base):
    """Gives the table on which the pack registers its routes."""

    def annotated_filepath(name):
        for folder in ("input", "output", "temp"):
            if name.endswith(f" [{folder}]"):
                return name.removesuffix(f" [{folder}]"), str(base / folder)
        return name, None

    io = MagicMock(
        ComfyNode=object,
        Schema=SimpleNamespace,
        NodeOutput=lambda *values, ui=None: SimpleNamespace(values=values, ui=ui),
        Custom=Socket,
        MultiType=SimpleNamespace(Input=_any_of),
        String=Socket("STRING", multiline=False),
        Combo=Socket("COMBO", multiselect=False),
        **{name: Socket(name.upper()) for name in ("Image", "Mask", "Int", "Float", "Boolean")},
        Video=Socket("VIDEO"),
    )
    routes = web.RouteTableDef()
    contents = {
        "comfy": {"model_management": MagicMock(get_torch_device=lambda: torch.device("cpu"))},
        "comfy.utils": {"ProgressBar": MagicMock()},
        "comfy_api.latest": {"io": io, "ui": MagicMock(), "InputImpl": MagicMock()},
        "comfy_execution.graph_utils": {
            "is_link": lambda value: isinstance(value, list),
            "ExecutionBlocker": MagicMock(),
        },
        "comfy_execution.progress": {"get_progress_state": lambda: RUNNING},
        "comfy_execution.utils": {"get_executing_context": lambda: RUNNING},
        "folder_paths": {
            "base_path": str(base),
            "get_directory_by_type": lambda name: str(base / name),
            "models_dir": str(base / "models"),
            "add_model_folder_path": MagicMock(),
            "get_folder_paths": lambda name: [str(base / "models" / name)],
            "get_input_directory": lambda: str(base / "input"),
            "get_temp_directory": lambda: str(base / "temp"),
            "annotated_filepath": annotated_filepath,
            "exists_annotated_filepath": lambda name: False,
        },
        "nodes": {"LoadImage": LoadImage, "NODE_CLASS_MAPPINGS": {"LoadImage": LoadImage}},
        "server": {"PromptServer": SimpleNamespace(instance=SimpleNamespace(routes=routes))},
        "pack": {"__path__": [str(Path(__file__).parents[3])]},
    }
    for name, attributes in contents.items():
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update(attributes)
    return routes
