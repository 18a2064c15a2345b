"""Each example workflow, given its files, is run in Chromium with the Run button."""

import os
import shutil
import urllib.request
from pathlib import Path
from urllib.parse import quote

import av
import pytest
from PIL import Image
from playwright.sync_api import expect
from skimage import data
from support.comfy_server import PACK_FOLDER, PromptError, run_in_comfyui, serve
from support.studio import Editor, Studio, chromium
from support.templates import TEMPLATES, skip_if_host_is_too_old, template
from support.tiny_cogvideox import save_tiny_cogvideox
from support.tiny_depth import save_tiny_depth

from animateanything_core.demo import write_demo

pytestmark = [pytest.mark.comfyui, pytest.mark.weights]

# These need a model that ComfyUI builds only at full size.
UNRUN = (
    "15 Clean plate with Flux Fill",
    "13 Follow tracks with Wan-Move",
    "05 Idle portraits with MediaPipe",
    "10 Steer LTX-2.3",
    "11 Steer MiniMax H3",
    "07 Talking portrait from a clip",
)
ON_TINY_WAN = "14 Paint the gaps with Wan VACE", "08 Steer Wan 2.2"
IN_PARTS = "09 Long shot on Wan 2.2"  # test_shots.py runs it.
WITH_LOADERS = (*UNRUN, *ON_TINY_WAN, IN_PARTS)


def model_files(name):
    """What a template's loaders offer to download, by path in the models folder."""
    workflow = template(name)
    models = (model for node in workflow["nodes"] for model in node["properties"].get("models", ()))
    return {f"{model['directory']}/{model['name']}": model["url"] for model in models}


@pytest.fixture(scope="module")
def comfy(tmp_path_factory):
    """A server of its own, in which "auto" can find only the tiny model."""
    base = tmp_path_factory.mktemp("examples")
    save_tiny_cogvideox(base / "models/CogVideo/tiny")
    save_tiny_depth(base / "models/animateanything")
    run_in_comfyui("-m", "tests.support.tiny_native", base / "models")
    for file in (base / "models" / path for name in UNRUN for path in model_files(name)):
        file.parent.mkdir(exist_ok=True)
        file.touch()
    write_demo(base / "input/reference.mp4")
    shutil.copy(Path(os.environ["COMFYUI_DIR"], "input/example.png"), base / "input")
    with serve(base) as server:
        yield server


@pytest.fixture(scope="module")
def studio(comfy):
    with chromium() as browser:
        yield Studio(browser, comfy.url)


def open_example(comfy, studio, name):
    skip_if_host_is_too_old(studio, name)
    address = f"{comfy.url}/api/workflow_templates/{quote(PACK_FOLDER)}/{quote(name)}"
    with urllib.request.urlopen(f"{address}.jpg") as thumbnail:
        assert thumbnail.read(2) == b"\xff\xd8"
    studio.start_afresh()
    load = "async (url) => app.loadGraphData(await (await fetch(url)).json())"
    studio.page.evaluate(load, f"{address}.json")
    for node in studio.saved()["nodes"]:
        if node["type"] == "LoadVideo":
            studio.set(node["id"], "file", "reference.mp4")


def queue(studio):
    with studio.page.expect_response("**/api/prompt") as answer:
        studio.page.get_by_test_id("queue-button").click()
    accepted = answer.value.json()
    assert accepted["node_errors"] == {}
    assert studio.errors == []
    return accepted["prompt_id"]


@pytest.mark.parametrize("name", [name for name in TEMPLATES if name not in WITH_LOADERS])
def test_an_example_saves_a_moving_video_and_plays_its_preview(comfy, studio, name):
    open_example(comfy, studio, name)
    outputs = comfy.wait(queue(studio))
    files = [file for output in outputs.values() for file in output.get("images", ())]
    files = [file for file in files if not file["filename"].endswith(".png")]  # A found subject.
    for webp in [file for file in files if file["filename"].endswith(".webp")]:
        with Image.open(comfy.path(webp)) as animation:
            assert animation.n_frames > 1
        files.remove(webp)
    assert sorted(file["type"] for file in files) == ["output", "temp"]
    for file in files:
        with av.open(comfy.path(file)) as video:
            frames = [
                frame.to_ndarray(format="gray").astype(int) for frame in video.decode(video=0)
            ]
        assert abs(frames[len(frames) // 2] - frames[0]).max() > 30
    studio.until("[...document.querySelectorAll('video')].some((video) => video.currentTime > 0)")
    studio.page.screenshot(path=comfy.base / f"{name}.png")  # To look at, under --basetemp.


@pytest.mark.parametrize("name", UNRUN)
def test_a_template_is_accepted_and_lacks_only_its_weights(comfy, studio, name):
    open_example(comfy, studio, name)
    prompt_id = queue(studio)
    with pytest.raises(PromptError):
        comfy.wait(prompt_id)
    messages = dict(comfy.get(f"/history/{prompt_id}")[prompt_id]["status"]["messages"])
    failed = messages["execution_error"]["node_type"]
    assert "Loader" in failed or failed == "LoadMediaPipeFaceLandmarker"


@pytest.mark.parametrize("name", WITH_LOADERS)
def test_every_loader_links_to_its_download(studio, name):
    skip_if_host_is_too_old(studio, name)
    studio.open(template(name))
    values = (value for node in studio.prompt().values() for value in node["inputs"].values())
    named = {value for value in values if str(value).endswith(".safetensors")}
    assert named == {url.rsplit("/", 1)[1] for url in model_files(name).values()}


@pytest.mark.native
@pytest.mark.parametrize("name", ON_TINY_WAN)
def test_a_photograph_an_arrow_and_a_camera_move_become_a_video(comfy, studio, name):
    Image.fromarray(data.coffee()).save(comfy.base / "input/coffee.png")
    open_example(comfy, studio, name)
    ids = {node["type"]: str(node["id"]) for node in studio.saved()["nodes"]}
    studio.set(ids["LoadImage"], "image", "coffee.png")
    studio.set(ids["ImageScaleToTotalPixels"], "megapixels", 0.03)
    studio.set(ids.get("WanImageToVideo") or ids["AAExportFlow"], "length", 9)
    editor = Editor(studio, ids["AADragToSparseFlow"])
    expect(editor.control("Arrow 1")).to_have_count(0)
    editor.drag((0.48, 0.3), (0.3, 0.35))
    assert len(editor.arrows) == 1
    outputs = comfy.wait(queue(studio))
    (saved,) = outputs[ids["SaveVideo"]]["images"]
    with av.open(comfy.path(saved)) as video:
        assert [(frame.width, frame.height) for frame in video.decode(video=0)] == [(224, 144)] * 9
    if "AASteerModel" in ids:
        expect(studio.page.locator(".aa-node-note-list")).to_contain_text(["Steering 9 frames"])
