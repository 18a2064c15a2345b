import json

import av
import numpy as np
import pytest
from PIL import Image
from support.comfy_server import PromptError
from support.prompts import node, preview_prompt, save_picture

pytestmark = pytest.mark.comfyui

PAINTED = {"extent": "painted", "edits": [{"brush": [[0.4, 0.4]], "radius": 0.1}]}


def pictures(comfy, output):
    files = (comfy.base / each["type"] / each["filename"] for each in output["images"])
    return np.stack([np.array(Image.open(file).convert("RGB")) for file in files]).astype(int)


def test_the_video_is_saved_without_frames_and_a_newly_wired_output_is_made(comfy):
    prompt = preview_prompt(save_picture(comfy), frames=7)
    saving = {"filename_prefix": "direct", "format": "auto", "codec": "auto"}
    prompt["save"] = node("SaveVideo", video=["preview", 3], **saving)
    with av.open(
        comfy.base / "output" / comfy.run(prompt)["save"]["images"][0]["filename"]
    ) as clip:
        assert [(frame.width, frame.height) for frame in clip.decode(video=0)] == [(256, 254)] * 7
    for output in (0, 2):
        prompt["shown"] = node("PreviewImage", images=["preview", output])
        assert pictures(comfy, comfy.run(prompt)["shown"]).shape == (7, 254, 256, 3)


def test_an_added_layer_flies_in_and_the_first_frame_lacks_it(comfy):
    sticker = np.zeros((64, 64, 4), "u1")
    sticker[16:48, 16:48] = 0, 255, 0, 255
    Image.fromarray(sticker).save(comfy.base / "input/sticker.png")
    prompt = preview_prompt(save_picture(comfy), amount=0)
    placing = {"x": 0.5, "y": 0.5, "width": 0.2, "stack": 0}
    layer = {"layer": ["sticker", 0], "mask": ["sticker", 1]}
    prompt["sticker"] = node("LoadImage", image="sticker.png")
    prompt["add"] = node("AAAddLayer", image=["picture", 0], **layer, **placing)
    for name in ("drag", "flow", "preview"):
        prompt[name]["inputs"]["image"] = ["add", 0]
    flying = {"version": 2, "arrows": [{"points": [[-0.3, 0.5], [0.5, 0.5]], "arrive": True}]}
    prompt["drag"]["inputs"] |= {"motion": json.dumps(flying), "arrows": ["add", 1]}
    prompt["first"] = node("PreviewImage", images=["flow", 1])
    prompt["frames"] = node("PreviewImage", images=["preview", 0])
    outputs = comfy.run(prompt)
    original = np.array(Image.open(comfy.base / "input/astronaut.png"))
    assert np.abs(pictures(comfy, outputs["first"])[0] - original).max() <= 1
    assert pictures(comfy, outputs["frames"])[-1, 127, 128].tolist() == [0, 255, 0]


def test_a_plate_goes_out_to_be_painted_and_comes_back(comfy):
    prompt = preview_prompt(save_picture(comfy), [{"points": [[0.4, 0.4], [0.8, 0.8]]} | PAINTED])
    given = {"image": ["picture", 0], "flow": ["flow", 0]}
    prompt["ask"] = node("AACleanPlateMask", **given, margin=1.5, shadow=0)
    prompt["use"] = node("AAUseCleanPlate", **given, plate=["ask", 0])
    prompt["preview"]["inputs"]["flow"] = ["use", 0]
    for name, mask in (("asked", ["ask", 1]), ("invented", ["preview", 1])):
        prompt[f"{name} picture"] = node("MaskToImage", mask=mask)
        prompt[name] = node("PreviewImage", images=[f"{name} picture", 0])
    outputs = comfy.run(prompt)
    asked = pictures(comfy, outputs["asked"])[0, ..., 0]
    assert asked.shape[1] > 257 and asked[:, -1].all() and 0.05 < asked.mean() / 255 < 0.4
    assert not pictures(comfy, outputs["invented"]).any()


def with_layer(comfy):
    """A layer is added, and the later nodes are wired, but nothing is drawn."""
    prompt = preview_prompt(save_picture(comfy))
    del prompt["flow"]["inputs"]["camera"]
    placing = {"x": 0.5, "y": 0.5, "width": 0.2, "stack": 0}
    prompt["add"] = node("AAAddLayer", image=["picture", 0], layer=["picture", 0], **placing)
    for name in ("drag", "flow", "preview"):
        prompt[name]["inputs"]["image"] = ["add", 0]
    prompt["drag"]["inputs"]["arrows"] = ["add", 1]
    return prompt


def test_the_run_that_brings_the_editor_its_picture_stops_with_a_note(comfy):
    outputs = comfy.run(with_layer(comfy))
    assert outputs["drag"]["aa_editor_images"][0]["image"] and "preview" not in outputs
    assert "Nothing moves yet" in outputs["flow"]["aa_notes"][0]


def test_a_batch_of_layers_for_one_picture_is_blamed_on_that_input(comfy):
    prompt = with_layer(comfy)
    prompt["two"] = node("RepeatImageBatch", image=["picture", 0], amount=2)
    prompt["add"]["inputs"]["layer"] = ["two", 0]
    with pytest.raises(PromptError, match="The layer input holds 2"):
        comfy.run(prompt)
