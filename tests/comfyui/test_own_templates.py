"""The steps of docs/video-models.md, followed in ComfyUI's own Wan 2.2 template."""

import av
import pytest
from PIL import Image
from playwright.sync_api import expect
from skimage import data
from support.comfy_server import run_in_comfyui, serve
from support.studio import CAMERA, DRAG, UNIFY, Editor, Studio, chromium

pytestmark = [pytest.mark.comfyui, pytest.mark.native, pytest.mark.weights]

PICTURE, SAVE, SUBGRAPH = "97", "108", "129"
# In the subgraph: between the high-noise ModelSamplingSD3 and its sampler, with a new socket out.
STEER_INSIDE = """(id) => {
  const graph = app.graph.getNodeById(id).subgraph;
  const steer = graph.add(LiteGraph.createNode("AASteerModel"));
  steer.pos = [2020, -620];
  const [shift, sampler, vae] = [104, 86, 90].map((each) => graph.getNodeById(each));
  const socket = (name) => steer.inputs[steer.findInputSlot(name)];
  shift.connect(0, steer, "model");
  steer.connect(0, sampler, "model");
  vae.connect(0, steer, "vae");
  graph.inputs[0].connect(socket("image"), steer);
  graph.inputNode.emptySlot.connect(socket("flow"), steer);
}"""


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    base = tmp_path_factory.mktemp("own-templates")
    run_in_comfyui("-m", "tests.support.tiny_native", base / "models")
    with serve(base) as comfy, chromium() as browser:
        Image.fromarray(data.chelsea()).save(base / "input/cat.png")
        studio = Studio(browser, comfy.url, viewport={"width": 1600, "height": 900})
        studio.comfy, studio.screenshots = comfy, base
        yield studio


@pytest.mark.parametrize("lora", [False, True])
def test_a_photograph_an_arrow_and_a_camera_move_become_a_video(studio, lora):
    studio.start_afresh()
    studio.open(studio.comfy.get("/templates/video_wan2_2_14B_i2v.json"))
    studio.set(PICTURE, "image", "cat.png")
    for name, value in {"width": 192, "height": 128, "value_1": 0.5, "value": lora}.items():
        studio.set(SUBGRAPH, name, value)
    studio.page.evaluate(STEER_INSIDE, SUBGRAPH)
    drag, camera, unify = studio.build(
        [(DRAG, (-40, 700), {}), (CAMERA, (560, 700), {"move": "pan"}), (UNIFY, (1040, 700), {})],
        [(0, 0, 2, "arrows"), (1, 0, 2, "camera")],
    )
    for node_id in (drag, camera, unify):
        studio.connect(PICTURE, 0, node_id, "image")
    studio.connect(unify, 0, SUBGRAPH, "flow")
    studio.look(0.9, (200, -560))
    editor = Editor(studio, drag)
    editor.drag((0.57, 0.8), (0.7, 0.75))
    assert len(editor.arrows) == 1

    outputs = studio.comfy.wait(studio.press_run()["prompt_id"])
    with av.open(studio.comfy.path(outputs[SAVE]["images"][0])) as video:
        assert [(frame.width, frame.height) for frame in video.decode(video=0)] == [(192, 128)] * 9
    studio.on_node(SUBGRAPH, "void app.canvas.openSubgraph(node.subgraph, node)")
    expect(studio.page.locator(".aa-node-note-list")).to_contain_text(["Steering 9 frames"])
    studio.screenshot(f"lora {lora}")
    assert studio.errors == []
