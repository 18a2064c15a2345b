"""Prompts for ComfyUI's HTTP API."""

import json

from PIL import Image
from skimage import data


def save_picture(comfy, name="astronaut.png", size=(257, 255)):
    Image.fromarray(data.astronaut()).resize(size).save(comfy.base / "input" / name)
    return name


def node(kind, **inputs):
    return {"class_type": kind, "inputs": inputs}


def camera_node(**changes):
    inputs = {"move": "pan", "amount": 5, "easing": "linear", "field_of_view": 55}
    inputs |= {"timing": "after previous", "pose_file": "none", "pivot": ""}
    return node("AACameraPathToPlucker", **inputs | changes)


def preview_prompt(picture, arrows=(), frames=5, **camera):
    """Load Image, the arrows and a camera move, into Preview Flow."""
    image = ["picture", 0]
    motion = json.dumps({"version": 1, "arrows": arrows})
    controls = {"arrows": ["drag", 0], "camera": ["camera", 0]}
    return {
        "picture": node("LoadImage", image=picture),
        "drag": node("AADragToSparseFlow", image=image, motion=motion),
        "camera": camera_node(**camera),
        "flow": node(
            "AAGenerateUnifiedFlow",
            image=image,
            frames=frames,
            width=0,
            height=0,
            parallax=1,
            **controls,
        ),
        "preview": node("AAPreviewFlow", image=image, flow=["flow", 0], fps=16, overlay="none"),
    }
