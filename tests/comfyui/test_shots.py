"""Begin Shot and End Shot, in a real ComfyUI."""

import json
import shutil
from itertools import count

import av
import pytest
from PIL import Image
from playwright.sync_api import expect
from skimage import data
from support.comfy_server import REPOSITORY, PromptError, run_in_comfyui, serve
from support.prompts import MODEL, cogvideox_prompt, node, save_picture
from support.studio import Studio, chromium
from support.tiny_cogvideox import save_tiny_cogvideox

pytestmark = pytest.mark.comfyui

TEMPLATE = REPOSITORY / "example_workflows/09 Long shot on Wan 2.2.json"
SEEDS = count(1)


def serving(base, options=()):
    (base / "custom_nodes").mkdir()
    (base / "input").mkdir()
    shutil.copy(REPOSITORY / "tests/support/shot_nodes.py", base / "custom_nodes")
    Image.fromarray(data.coffee()).resize((96, 64)).save(base / "input/coffee.png")
    return serve(base, options=options)


@pytest.fixture(scope="module")
def comfy(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("shots")) as server:
        yield server


def shot_prompt(seed=None, last_key=0.5, loop=False, **begin):
    """Four parts of 9 frames. `last_key` is the end of a path, which only the last part reaches."""
    image, flow = ["picture", 0], ["flow", 0]
    points = [[0.3 + step / 100, 0.5] for step in range(20)] + [[0.5, last_key]]
    motion = json.dumps({"version": 1, "arrows": [{"points": points, "pace": "points"}]})
    part = {"flow": ["begin", 1], "start": ["begin", 2], "end": ["begin", 3]}
    part |= {"length": ["begin", 4], "part": ["begin", 5]}
    sizes = {"frames": 21, "width": 0, "height": 0, "parallax": 0}
    return {
        "picture": node("LoadImage", image="coffee.png"),
        "blank": node("SolidMask", value=0, width=96, height=64),
        "square": node("SolidMask", value=1, width=16, height=16),
        "mask": node(
            "MaskComposite",
            destination=["blank", 0],
            source=["square", 0],
            operation="add",
            x=21,
            y=24,
        ),
        "drag": node("AADragToSparseFlow", image=image, mask=["mask", 0], motion=motion),
        "flow": node("AAGenerateUnifiedFlow", image=image, arrows=["drag", 0], loop=loop, **sizes),
        "size": node("GetImageSize", image=["flow", 1]),
        "begin": node("AABeginShot", image=image, flow=flow, **{"length": 9} | begin),
        "start": node(
            "ImageScale",
            image=["begin", 2],
            width=["size", 0],
            height=["size", 1],
            upscale_method="area",
            crop="center",
        ),
        "sample": node(
            "Sample",
            **part | {"start": ["start", 0]},
            model="a.safetensors",
            seed=next(SEEDS) if seed is None else seed,
        ),
        "end": node("AAEndShot", shot=["begin", 0], frames=["sample", 0], fps=16),
        "save": node(
            "SaveVideo", video=["end", 1], filename_prefix="shot", format="auto", codec="auto"
        ),
    }


def runs(comfy, key="part"):
    """What the model has done since this was last asked."""
    (file := comfy.base / "input/runs").touch()
    lines = [json.loads(line) for line in file.read_text().splitlines()]
    file.unlink()
    return [line[key] for line in lines] if key else lines


def sampled(comfy, prompt, key="part"):
    runs(comfy)
    comfy.run(prompt)
    return runs(comfy, key)


def video_frames(comfy, output):
    with av.open(comfy.path(output["images"][0])) as video:
        return [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]


def test_one_run_gives_frames_a_video_and_its_sound(comfy):
    prompt = shot_prompt() | {"frames": node("PreviewImage", images=["end", 0])}
    prompt["end"]["inputs"]["audio"] = ["sample", 1]
    outputs = comfy.run(prompt)
    assert runs(comfy, "start") == [1, 5, 5, 5]
    assert len(outputs["frames"]["images"]) == len(video_frames(comfy, outputs["save"])) == 21
    with av.open(comfy.path(outputs["save"]["images"][0])) as video:
        (sound,) = video.streams.audio
        assert float(sound.duration * sound.time_base) == pytest.approx(21 / 16, abs=0.06)


@pytest.mark.parametrize("cache", [[], ["--cache-classic"], ["--cache-none"]], ids=str)
def test_no_earlier_parts_frames_stay_in_memory(tmp_path, cache):
    with serving(tmp_path, cache) as comfy:
        prompt = shot_prompt()
        assert sampled(comfy, prompt, "alive") == [0, 0, 0, 0]
        prompt["end"]["inputs"]["fps"] = 24
        assert sampled(comfy, prompt) == []


@pytest.mark.parametrize("reason", ["cancel", "memory"])
def test_a_stopped_shot_goes_on_where_it_stopped(comfy, reason):
    (comfy.base / "input/stop").write_text(f"3 {reason}")
    with pytest.raises(PromptError, match=r"interrupted|out of memory"):
        sampled(comfy, prompt := shot_prompt())
    assert runs(comfy) == [1, 2]
    assert sampled(comfy, prompt) == [3, 4]


def test_parts_are_kept_only_while_all_that_made_them_is_the_same(comfy):
    (model := comfy.base / "models/loras/a.safetensors").parent.mkdir(exist_ok=True)
    model.write_text("weights")
    seed, every = next(SEEDS), [1, 2, 3, 4]
    assert sampled(comfy, shot_prompt(seed)) == every
    assert sampled(comfy, shot_prompt(seed, last_key=0.6)) == [4]
    model.write_text("other weights")
    prompt = shot_prompt(seed)
    assert sampled(comfy, prompt) == every
    prompt["text"] = node("PrimitiveString", value="a cup")
    prompt["sample"]["inputs"]["guide"] = ["text", 0]
    assert sampled(comfy, prompt) == every
    prompt["text"]["inputs"]["value"] = "a spoon"
    assert sampled(comfy, prompt) == every
    assert sampled(comfy, shot_prompt(seed=0)) == sampled(comfy, shot_prompt(seed=0)) == every


def test_only_the_last_part_has_the_end_frame_and_runs_the_nodes_that_need_it(comfy):
    prompt = shot_prompt(end_frame=["picture", 0]) | {
        "text": node("PrimitiveString", value="a cup"),
        "invert": node("ImageInvert", image=["begin", 3]),
        "guide": node("AddGuide", text=["text", 0], image=["invert", 0]),
    }
    prompt["sample"]["inputs"]["guide"] = ["guide", 0]
    seen = [(run["end"], run["guide"]) for run in sampled(comfy, prompt, None)]
    assert seen == [*3 * [(False, "a cup")], (True, "a cup and 1 picture")]
    assert sampled(comfy, shot_prompt(loop=True, overlap=3), "end") == [False, False, False, True]


@pytest.mark.parametrize(
    ("name", "change", "message", "parts"),
    [
        ("start", {"image": ["picture", 0]}, "would not join", []),
        ("sample", {"length": 13}, "length is 9", [1]),
        ("begin", {"image": ["two", 0]}, "one picture", []),
    ],
)
def test_wiring_that_cannot_work_is_refused_early(comfy, name, change, message, parts):
    prompt = shot_prompt() | {"two": node("RepeatImageBatch", image=["picture", 0], amount=2)}
    prompt[name]["inputs"] |= change
    with pytest.raises(PromptError, match=message):
        sampled(comfy, prompt)
    assert runs(comfy) == parts


def test_the_cogvideox_sampler_makes_the_parts_too(comfy):
    save_tiny_cogvideox(comfy.base / "models" / MODEL)
    save_picture(comfy, "video-portrait.png", (75, 99))
    prompt = cogvideox_prompt(flow=["begin", 1], steps=2, fit="auto")
    prompt["flow"]["inputs"]["frames"] = 16
    prompt["begin"] = node("AABeginShot", image=["picture", 0], flow=["flow", 0], length=9)
    prompt["end"] = node("AAEndShot", shot=["begin", 0], frames=["decode", 0], fps=["decode", 1])
    prompt["save"]["inputs"]["video"] = ["end", 1]
    del prompt["video"], prompt["frames"]
    for name, link in {"flow": ["flow", 0], "image": ["begin", 2]}.items():
        sampler = node("AAFlowGuidedSampler", **prompt["sampler"]["inputs"] | {name: link})
        with pytest.raises(PromptError, match=r"Begin Shot's (flow|start_frames)"):
            comfy.run(prompt | {"sampler": sampler})
    output = comfy.run(prompt)["save"]
    assert [frame.shape for frame in video_frames(comfy, output)] == 16 * [(98, 74, 3)]
    with av.open(comfy.path(output["images"][0])) as video:
        assert video.streams.video[0].average_rate == 8


@pytest.fixture(scope="module")
def studio(comfy):
    run_in_comfyui("-m", "tests.support.tiny_native", comfy.base / "models")
    with chromium() as browser:
        studio = Studio(browser, comfy.url, viewport={"width": 1600, "height": 900})
        studio.screenshots = comfy.base
        yield studio


@pytest.mark.native
@pytest.mark.browser
@pytest.mark.parametrize("kind", ["long", "loop", "end frame", "subgraph"])
def test_the_template_runs_on_tiny_models(comfy, studio, kind):
    studio.start_afresh()
    studio.open(json.loads(TEMPLATE.read_text("utf-8")))
    ids = {each.get("title", each["type"]): str(each["id"]) for each in studio.saved()["nodes"]}
    end_frame = ids["End frame (Ctrl+B turns it on)"]
    for loader in (ids["LoadImage"], end_frame):
        studio.set(loader, "image", "coffee.png")
    studio.set(ids["Video size, in the picture's shape"], "megapixels", 0.01)
    studio.set(ids["AAGenerateUnifiedFlow"], "frames", 20)
    studio.set(ids["AAGenerateUnifiedFlow"], "loop", kind == "loop")
    studio.set(ids["AABeginShot"], "length", 13)
    studio.set(ids["KSamplerAdvanced"], "noise_seed", next(SEEDS))
    studio.on_node(end_frame, "void (node.mode = argument)", 0 if kind == "end frame" else 4)
    studio.until("!JSON.stringify(app.graph.serialize()).includes('0.755')")  # The sample is gone.
    if kind == "subgraph":
        studio.on_node(
            ids["AABeginShot"],
            """void app.graph.convertToSubgraph(new Set(app.graph.nodes.filter((other) =>
              other.pos[0] >= node.pos[0] && !/SaveVideo|LoadImage/.test(other.type))))""",
        )
        assert any(":" in name for name in studio.prompt())
    answer = studio.press_run()
    assert "execution_success" in studio.wait_for(answer)
    frames = video_frames(comfy, comfy.wait(answer["prompt_id"])[ids["SaveVideo"]])
    assert [frame.shape for frame in frames] == 20 * [(80, 128, 3)]
    studio.look(0.8, (-2700, 150))
    if kind != "subgraph":
        notes = studio.page.locator(".aa-node-note-list")
        expect(notes.filter(has_text="of 20 frames, in")).to_be_visible()
    studio.screenshot(kind)
    assert studio.errors == []
