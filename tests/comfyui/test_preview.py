"""Preview Flow's shutter and last frame, and Save Layer Sequences."""

import numpy as np
import pytest
from PIL import Image
from support.prompts import node, preview_prompt, save_picture

pytestmark = pytest.mark.comfyui

PAINTED = {"extent": "painted", "edits": [{"brush": [[0.4, 0.4]], "radius": 0.1}]}


def pictures(comfy, output):
    return np.stack([Image.open(comfy.path(each)) for each in output["images"]]).astype(int)


def test_saved_layers_stack_to_the_blurred_preview(comfy):
    arrow = {"points": [[0.4, 0.4], [0.8, 0.7]]} | PAINTED
    prompt = preview_prompt(save_picture(comfy, "even.png", (256, 192)), [arrow], amount=0)
    given = {"image": ["picture", 0], "flow": ["flow", 0], "shutter": 180}
    prompt["save"] = node("AASaveLayerSequences", **given, filename_prefix="layers/shot")
    prompt["mask picture"] = node("MaskToImage", mask=["preview", 1])
    shown = {"frames": ["preview", 0], "last": ["preview", 4], "mask": ["mask picture", 0]}
    prompt |= {name: node("PreviewImage", images=link) for name, link in shown.items()}
    sharp = comfy.run(prompt)
    prompt["preview"]["inputs"]["shutter"] = 180
    prompt["save"]["inputs"]["filename_prefix"] = "layers/again"
    blurred = comfy.run(prompt)

    frames = pictures(comfy, blurred["frames"])
    layers, stacked = pictures(comfy, blurred["save"]), 0
    for rgba in layers:
        stacked = stacked + rgba[..., 3:] / 255 * (rgba[..., :3] - stacked)
    assert np.abs(stacked - frames[2]).max() < 3
    assert np.abs(frames - pictures(comfy, sharp["frames"]))[2].max() > 50
    assert np.array_equal(pictures(comfy, blurred["mask"]), pictures(comfy, sharp["mask"]))
    assert np.array_equal(pictures(comfy, blurred["last"])[0], frames[-1])
    saved = list((comfy.base / "output/layers/again_00001_").rglob("*.png"))
    assert len(layers) > 1 and len(saved) == 5 * len(layers)
