"""A shot saved in ComfyUI plays again as the same video."""

import json
import uuid

import numpy as np
import pytest
from PIL import Image
from skimage import data
from support.prompts import camera_node, node

pytestmark = pytest.mark.comfyui

IMAGE = ["picture", 0]


def painted(*points, radius, **fields):
    edits = [{"brush": [points[0]], "radius": radius}]
    return {"points": points, "extent": "painted", "edits": edits, **fields}


MOTION = {
    "version": 2,
    "arrows": [
        painted((0.45, 0.25), (0.6, 0.3), radius=0.12, turn=25, opacity=0.3),
        painted((0.35, 0.7), (0.5, 0.8), radius=0.08),
    ],
    "streams": [painted((0.7, 0.5), (0.7, 0.2), radius=0.08)],
}


def frames(comfy, prompt):
    preview = node("AAPreviewFlow", image=IMAGE, flow=["flow", 0], fps=16, overlay="none")
    shown = node("PreviewImage", images=["preview", 0])
    picture = node("LoadImage", image="saving.png")
    outputs = comfy.run(prompt | {"picture": picture, "preview": preview, "shown": shown})
    clip = [np.array(Image.open(comfy.path(file)), int) for file in outputs["shown"]["images"]]
    return np.stack(clip), outputs


def unified(**inputs):
    defaults = {"image": IMAGE, "frames": 6, "width": 0, "height": 0, "parallax": 0}
    return node("AAGenerateUnifiedFlow", **defaults | inputs)


@pytest.mark.parametrize("format", ["scene", "safetensors"])
def test_a_mixed_shot_in_a_window_plays_again(comfy, format):
    Image.fromarray(data.astronaut()).resize((256, 256)).save(comfy.base / "input/saving.png")
    controls = {"arrows": ["drag", 0], "camera": ["camera", 0], "window": 0.6, "loop": True}
    made, outputs = frames(
        comfy,
        {
            "drag": node("AADragToSparseFlow", image=IMAGE, motion=json.dumps(MOTION)),
            "camera": camera_node(),
            "flow": unified(width=144, height=256, **controls),
            "save": node(
                "AASaveFlow", flow=["flow", 0], filename_prefix=uuid.uuid4().hex, format=format
            ),
        },
    )
    file = outputs["save"]["files"][0]["filename"]
    source = node("AAImportFlow", file=f"{file} [output]", format="frame to frame")
    for prompt in ({"flow": source}, {"file": source, "flow": unified(reference=["file", 0])}):
        again = frames(comfy, prompt)[0]
        assert again.shape == (6, 256, 144, 3)
        assert (np.abs(again - made).max(-1) > 12).mean() < 0.0005
