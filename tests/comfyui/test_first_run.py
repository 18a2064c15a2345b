"""Load AA Models in a ComfyUI that has nothing, or only parts of a model. It is offline."""

import shutil

import pytest
from PIL import Image
from support.comfy_server import PromptError, serve
from support.paper import MINIATURE
from support.prompts import cogvideox_prompt
from support.templates import template
from support.tiny_cogvideox import save_tiny_cogvideox

pytestmark = pytest.mark.comfyui


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("first-run"), {"HF_HUB_OFFLINE": "1"}) as comfy:
        Image.effect_noise((96, 64), 50).save(comfy.base / "input/video-portrait.png")
        yield comfy


@pytest.fixture
def comfy(server):
    (server.base / "models/CogVideo").mkdir()
    yield server
    shutil.rmtree(server.base / "models/CogVideo")


def test_a_download_without_t5_is_refused_before_the_network_is_used(comfy):
    with pytest.raises(PromptError, match="no T5 to read the prompt"):
        comfy.run(cogvideox_prompt({"model": "download CogVideoX-5b-I2V (12 GB)"}))
    with pytest.raises(PromptError, match="cannot be reached"):
        comfy.run(cogvideox_prompt({"model": "download CogVideoX-5b-I2V with its T5"}))


def test_with_only_a_gguf_the_flow_is_made_and_the_sampler_names_the_file(comfy):
    (comfy.base / "models/CogVideo/GGUF").mkdir()
    (comfy.base / "models/CogVideo/GGUF/CogVideoX_5b_I2V_GGUF_Q4_0.safetensors").touch()
    prompt = cogvideox_prompt({"model": "auto"})
    prompt["flow"]["inputs"]["models"] = ["models", 0]
    with pytest.raises(PromptError, match=r"Q4_0.safetensors is a GGUF.*pick a download"):
        comfy.run(prompt)
    failure = dict([*comfy.get("/history").values()][-1]["status"]["messages"])["execution_error"]
    assert failure["node_id"] == "sampler"


def test_auto_passes_over_incomplete_folders_and_says_so(comfy):
    root = comfy.base / "models/CogVideo"
    whole = save_tiny_cogvideox(root / "whole")
    for part in ("text_encoder", "tokenizer", "vae"):
        shutil.copytree(whole, root / f"no-{part}", ignore=shutil.ignore_patterns(part))
    (root / "CogVideoX-5b-I2V-Q8_0.gguf").touch()
    assert comfy.run(cogvideox_prompt({"model": "auto"}))["frames"]["images"]
    said = comfy.log.rpartition("Using whole.")[2]
    assert all(name in said for name in ("no-text_encoder", "no-tokenizer", "no-vae", "Q8_0.gguf"))


def test_a_flow_model_that_is_wired_to_nothing_is_pointed_out(comfy):
    (comfy.base / "models/animateanything").mkdir()
    shutil.copy(MINIATURE / "flow_model.safetensors", comfy.base / "models/animateanything")
    with pytest.raises(PromptError, match="No CogVideoX"):
        comfy.run(cogvideox_prompt({"model": "auto", "flow_model": "flow_model.safetensors"}))
    assert "The flow generator is unused" in comfy.log


def test_the_template_offers_load_clip_and_uses_a_picked_flow_model():
    workflow = template("12 Render with CogVideoX")
    nodes = {node["id"]: node for node in workflow["nodes"]}
    links = {(nodes[link[1]]["type"], nodes[link[3]]["type"]) for link in workflow["links"]}
    assert {
        ("CLIPLoader", "AAFlowGuidedSampler"),
        ("AALoadModels", "AAGenerateUnifiedFlow"),
    } < links
    (sampler,) = (node for node in nodes.values() if node["type"] == "AAFlowGuidedSampler")
    assert len(sampler["widgets_values"][0].split()) >= 50
