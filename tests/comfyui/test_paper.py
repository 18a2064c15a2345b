"""The trained miniature in a real ComfyUI: arrow, flow model, adapter, video."""

import json
import shutil

import pytest
import torch
from PIL import Image
from support.comfy_server import PromptError, serve
from support.paper import MINIATURE, centre_of_colour, one_disc
from support.prompts import node

from animateanything_core.formats.pictures import read_picture, to_bytes

pytestmark = [pytest.mark.comfyui, pytest.mark.miniature]

SCENE = one_disc()
MOVE = torch.tensor([5.0, -5.0])


@pytest.fixture(scope="module", autouse=True)
def _installed(comfy):
    model = comfy.base / "models/CogVideo/miniature"
    shutil.copytree(MINIATURE / "cogvideox", model)
    (comfy.base / "models/animateanything").mkdir(exist_ok=True)
    for file in MINIATURE.glob("*.safetensors"):
        shutil.copy(file, comfy.base / "models/animateanything")
    Image.fromarray(to_bytes(SCENE.video[0])).save(comfy.base / "input/disc.png")
    Image.fromarray(SCENE.flow.subject.numpy()).save(comfy.base / "input/disc-mask.png")
    yield
    shutil.rmtree(model)


def prompt(parallax=1.0, **checkpoints):
    start = SCENE.cards[1].centre + 0.5
    arrow = {"points": [start.tolist(), (start + MOVE / 32).tolist()]}
    picture, models = {"image": ["picture", 0]}, {"models": ["models", 0]}
    nodes = {
        "picture": ("LoadImage", {"image": "disc.png"}),
        "mask": ("LoadImageMask", {"image": "disc-mask.png", "channel": "red"}),
        "models": (
            "AALoadModels",
            {"model": "CogVideo/miniature", "vae": "auto", "precision": "auto"}
            | {"fp8_weights": False, "lora": "none", "lora_strength": 1.0, "noise_lora": "none"}
            | {"flow_model": "flow_model.safetensors", "adapter": "adapter.safetensors"}
            | checkpoints,
        ),
        "drag": (
            "AADragToSparseFlow",
            picture
            | {"motion": json.dumps({"version": 1, "arrows": [arrow]}), "mask": ["mask", 0]},
        ),
        "flow": (
            "AAGenerateUnifiedFlow",
            {"arrows": ["drag", 0], "frames": 9, "width": 0, "height": 0, "parallax": parallax}
            | picture
            | models,
        ),
        "sampler": (
            "AAFlowGuidedSampler",
            {"flow": ["flow", 0], "prompt": "", "negative": "", "seed": 0, "steps": 20, "cfg": 1.0}
            | {"guidance": "auto", "strength": 0.5, "hold_background": False, "fit": "pad"}
            | {"scheduler": "ddim", "frames": 0, "short_side": 0, "image_scale": 1.0}
            | picture
            | models,
        ),
        "decode": ("AADecode", models | {"latent": ["sampler", 0]}),
        "frames": ("PreviewImage", {"images": ["decode", 0]}),
    }
    return {name: {"class_type": kind, "inputs": inputs} for name, (kind, inputs) in nodes.items()}


def test_picking_checkpoints_is_all_it_takes(comfy):
    videos = []
    for left_out in ({}, {"flow_model": "none"}, {"adapter": "none"}):
        saved = comfy.run(prompt(**left_out))["frames"]["images"]
        videos.append(torch.stack([read_picture(comfy.path(frame)) for frame in saved]))
        path = centre_of_colour(videos[-1], SCENE.cards[1].colour)
        assert (path[-1] - path[0] - MOVE).norm() < MOVE.norm() / 3
    assert not videos[0].equal(videos[1])
    assert not videos[0].equal(videos[2])


def test_a_flow_model_needs_no_cogvideox(comfy, tmp_path):
    nodes = prompt(model="auto", adapter="none")
    preview = {name: nodes[name] for name in ("picture", "mask", "models", "drag", "flow")}
    inputs = {"image": ["picture", 0], "flow": ["flow", 0], "fps": 8, "overlay": "none"}
    preview["preview"] = node("AAPreviewFlow", **inputs)
    with serve(tmp_path) as bare:
        for folder in ("input", "models/animateanything"):
            shutil.copytree(comfy.base / folder, bare.base / folder, dirs_exist_ok=True)
        assert bare.run(preview)["preview"]["images"]
        with pytest.raises(PromptError, match="No CogVideoX"):
            bare.run(nodes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"adapter": "flow_model.safetensors"}, "holds a run's flow_model"),
        ({"parallax": 0}, "parallax"),
    ],
)
def test_mistakes_are_named(comfy, change, message):
    with pytest.raises(PromptError, match=message):
        comfy.run(prompt(**change))
