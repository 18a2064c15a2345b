"""The nodes in a real ComfyUI, from queueing to the finished preview. Needs COMFYUI_DIR."""

import itertools
import os
import tempfile
from functools import partial
from pathlib import Path

from PIL import Image
from skimage import data

from tests.support.comfy_server import Comfy, serve
from tests.support.prompts import preview_prompt

from .rows import Row, median_seconds

_edits = itertools.count(1)


def run() -> list[Row]:
    if "COMFYUI_DIR" not in os.environ:
        print("The nodes are not timed: COMFYUI_DIR names no ComfyUI checkout.")
        return []
    with tempfile.TemporaryDirectory() as folder, serve(Path(folder)) as comfy:
        picture = Image.fromarray(data.astronaut()[:341])
        picture.resize((720, 480)).save(comfy.base / "input/usual.png")
        picture.resize((6000, 4000)).save(comfy.base / "input/large.jpg")
        usual, large = (partial(_queue, comfy, name) for name in ("usual.png", "large.jpg"))
        return [
            Row(
                "ComfyUI: first run, with SAM loading, 720x480, 49 frames", median_seconds(usual, 1)
            ),
            Row("ComfyUI: one arrow changed, to the finished preview", median_seconds(usual)),
            Row(
                "ComfyUI: first run on a 24-megapixel picture, at 1280x853",
                median_seconds(large, 1),
            ),
            Row("ComfyUI: one arrow changed on that picture", median_seconds(large)),
        ]


def _queue(comfy: Comfy, picture: str) -> None:
    """Two arrows, one of them new each time, under a pan."""
    shift = next(_edits) / 1000
    arrows = [
        {"points": [[0.8 + shift, 0.45], [0.7, 0.2]]},
        {"points": [[0.44, 0.33], [0.4, 0.33]]},
    ]
    comfy.run(preview_prompt(picture, arrows, frames=49))
