"""Layers go out through Save Image and a VAE's crop, and come back through Load Image."""

import numpy as np
import pytest
from PIL import Image
from support.comfy_server import PromptError
from support.prompts import node, preview_prompt, save_picture

pytestmark = pytest.mark.comfyui

BALL = {"extent": "painted", "edits": [{"brush": [[0.25, 0.5]], "radius": 0.1}]}
GIVEN = {"image": ["picture", 0], "flow": ["flow", 0]}
GREEN = [0, 255, 0]


def split_prompt(comfy):
    arrows = [{"points": [[0.25, 0.5], [0.75, 0.5]]} | BALL]
    prompt = preview_prompt(save_picture(comfy), arrows, frames=2, amount=0)
    prompt["split"] = node("AASplitLayers", **GIVEN)
    prompt["frames"] = node("PreviewImage", images=["preview", 0])
    return prompt


def opened(comfy, output):
    return np.array(Image.open(comfy.path(output["images"][-1])))


def test_a_painted_layer_shows_in_the_preview_and_in_a_saved_scene(comfy):
    prompt = split_prompt(comfy)
    prompt["out"] = node("SaveImage", images=["split", 1], filename_prefix="layer")
    layer = opened(comfy, comfy.run(prompt)["out"])
    assert layer.shape == (255, 257, 4) and layer[127, 64, 3] == 255 and not layer[:, 128:, 3].any()
    layer[80:127, 60:70] = *GREEN, 255
    layer[140:] = 0
    Image.fromarray(layer).save(comfy.base / "input/painted.png")

    prompt["load"] = node("LoadImage", image="painted.png")
    prompt["use"] = node("AAUseLayers", **GIVEN, layers=["load", 0], masks=["load", 1])
    prompt["preview"]["inputs"]["flow"] = ["use", 0]
    prompt["keep"] = node("AASaveFlow", flow=["use", 0], filename_prefix="painted", format="scene")
    last = opened(comfy, comfy.run(prompt)["frames"])
    original = np.array(Image.open(comfy.base / "input/astronaut.png"))
    assert last[90, 193].tolist() == GREEN
    assert np.abs(last[142:, 150:].astype(int) - original[142:-1, 150:-1]).max() <= 1

    (scene,) = (comfy.base / "output").glob("painted_*.safetensors")
    scene.rename(comfy.base / "input/painted.safetensors")
    spec = comfy.get("/object_info/AAImportFlow")["AAImportFlow"]["input"]["required"]["format"]
    prompt["use"] = node("AAImportFlow", file="painted.safetensors", format=spec[1]["options"][0])
    assert np.abs(opened(comfy, comfy.run(prompt)["frames"]).astype(int) - last).max() <= 2


def test_an_inpainted_background_shows_in_the_hole_alone(comfy):
    prompt = split_prompt(comfy)
    prompt["paint"] = node("EmptyImage", width=257, height=255, batch_size=1, color=0x00FF00)
    pasted = {"destination": ["split", 0], "source": ["paint", 0], "mask": ["split", 2]}
    prompt["inpaint"] = node("ImageCompositeMasked", **pasted, x=0, y=0, resize_source=False)
    prompt["vae"] = node("ImageCrop", image=["inpaint", 0], width=256, height=248, x=0, y=3)
    prompt["use"] = node("AAUseLayers", **GIVEN, background=["vae", 0])
    prompt["preview"]["inputs"]["flow"] = ["use", 0]
    last = opened(comfy, comfy.run(prompt)["frames"]).astype(int)
    original = np.array(Image.open(comfy.base / "input/astronaut.png"))
    assert np.abs(last[127, 64] - GREEN).max() < 8
    assert np.abs(last[:80] - original[:80, :-1]).max() <= 1

    del prompt["use"]["inputs"]["background"]
    with pytest.raises(PromptError, match="Wire the corrected pictures"):
        comfy.run(prompt)
