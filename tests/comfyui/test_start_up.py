import json
import re

import pytest
from support.comfy_server import PACK_FOLDER, REPOSITORY, serve
from support.prompts import preview_prompt, save_picture

pytestmark = pytest.mark.comfyui


def our_nodes(comfy):
    nodes = comfy.get("/object_info")
    return {name: node for name, node in nodes.items() if PACK_FOLDER in node["python_module"]}


def test_every_node_has_tooltips_and_a_help_page(comfy):
    nodes = our_nodes(comfy)
    assert {page.stem for page in (REPOSITORY / "js/docs").iterdir()} == set(nodes)
    for name, node in nodes.items():
        inputs = {**node["input"]["required"], **node["input"].get("optional", {})}
        assert all(options.get("tooltip") for _, options in inputs.values()), name
        assert all(node["output_tooltips"]), name


def test_saved_workflows_can_rely_on_names_and_their_order(comfy):
    """Inputs and outputs may be added at the end. Anything else breaks a saved workflow."""
    promised = json.loads((REPOSITORY / "tests/comfyui/public_names.json").read_text())
    nodes = our_nodes(comfy)
    assert set(promised) == set(nodes)
    for name, node in nodes.items():
        order = node["input_order"]
        inputs = order["required"] + order.get("optional", [])
        assert inputs[: len(promised[name]["inputs"])] == promised[name]["inputs"]
        assert node["output"][: len(promised[name]["outputs"])] == promised[name]["outputs"]


def test_without_diffusers_all_but_the_video_model_works(comfy, tmp_path):
    (tmp_path / "diffusers.py").write_text("raise ImportError('diffusers is broken here')")
    with serve(tmp_path / "base", {"PYTHONPATH": str(tmp_path)}) as crippled:
        assert re.search(rf"seconds: .*{PACK_FOLDER}", crippled.log)
        assert our_nodes(crippled).keys() == our_nodes(comfy).keys()
        assert crippled.run(preview_prompt(save_picture(crippled)))["preview"]["images"]
