"""The editor on a real server, and whether the browser tests' stand-in is true to one."""

import json
import urllib.request

import numpy as np
import pytest
from playwright.sync_api import expect
from support import stand_in
from support.live import ORBIT, motion, post, preview
from support.studio import DRAG, UNIFY, Editor, Studio, chromium
from support.toy_scene import BODY, BOX, RED, save_toy_pictures

pytestmark = pytest.mark.comfyui

# A painted region needs no model.
PAINTED = {"points": [BODY, BOX], "extent": "painted", "edits": [{"brush": [BODY], "radius": 0.2}]}


@pytest.fixture(scope="module")
def twin(comfy):
    save_toy_pictures(comfy.base / "input")
    with stand_in.serve(comfy.base) as (url,):
        yield url


def test_the_stand_in_describes_our_nodes_as_comfyui_does(comfy, twin):
    with urllib.request.urlopen(f"{twin}/api/object_info") as response:
        ours = {name: node for name, node in json.load(response).items() if name.startswith("AA")}
    assert len(ours) == 4
    for name, node in ours.items():
        real = comfy.get(f"/object_info/{name}")[name]
        for listing in ("input", "input_order"):
            real[listing].pop("hidden", None)
        del node["python_module"]
        assert node == {key: real[key] for key in node}


def test_the_stand_ins_routes_answer_as_comfyuis_do(comfy, twin):
    for route, body in [
        ("check", {"motion": "{"}),
        ("curves", {"motion": motion(PAINTED), "size": [192, 128]}),
        ("camera", {"camera": [ORBIT], "size": [192, 128]}),
        ("picture", {"file": "masked.png [input]"}),
        ("picture", {"file": "../server.log"}),
    ]:
        assert post(comfy.url, route, body) == post(twin, route, body)
    mask = {"file": "masked.png", "alpha": True}
    real, copy = (
        preview(url, "toy.png", motion=motion(PAINTED), mask=mask) for url in (comfy.url, twin)
    )
    assert real["regions"] == copy["regions"]
    assert np.abs(np.subtract(real["frame"], copy["frame"])).mean() < 0.5


@pytest.mark.browser
def test_a_real_run_brings_the_picture_and_takes_the_drawing(comfy, twin):
    nodes = [
        ("LoadImage", (80, 130), {"image": "toy.png"}),
        ("ImageInvert", (80, 600), {}),
        (DRAG, (400, 130), {"motion": motion(PAINTED)}),
        (UNIFY, (1000, 200), {"frames": 3}),
        ("AAPreviewFlow", (1000, 500), {}),
    ]
    links = [(0, 0, 1, "image"), *((1, 0, node, "image") for node in (2, 3, 4))]
    with chromium() as browser:
        studio = Studio(browser, comfy.url)
        studio.start_afresh()
        ids = studio.build(nodes, [*links, (2, 0, 3, "arrows"), (3, 0, 4, "flow")])
        editor = Editor(studio, ids[2])
        expect(editor.root).to_contain_text("Run the workflow once")
        queued = studio.queue()["prompt"]
        editor.wait_for_colour((0.12, 0.74), [255 - level for level in RED], tinted=True)
        assert studio.errors == []
    queued[ids[3]]["inputs"]["frames"] = 4  # So that nothing comes from the cache.
    assert comfy.run(queued)[ids[4]]["images"]  # The same document runs with no browser.
