"""Miniature Wans that show whether Steer Video Model steers: their trainer and their scores.

They run on ComfyUI's own classes, so they need the checkout in COMFYUI_DIR and its Python.
"""

import importlib
import os
import sys
import types
from pathlib import Path
from unittest.mock import Mock


def import_comfyui() -> None:
    """Makes ComfyUI importable, on the CPU unless COMFYUI_GPU is set, and this pack as `pack`."""
    sys.path.insert(0, os.environ["COMFYUI_DIR"])
    importlib.import_module("comfy.cli_args").args.cpu = not os.environ.get("COMFYUI_GPU")
    # The server only shows notes on nodes, and would take seconds to import.
    sys.modules["server"] = Mock()
    sys.modules["pack"] = types.ModuleType("pack")
    sys.modules["pack"].__path__ = [str(Path(__file__).parents[2])]


import_comfyui()
