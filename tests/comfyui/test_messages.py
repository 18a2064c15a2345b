"""Notes and errors as the artist sees them, on both frontends and in both renderers."""

import pytest
from playwright.sync_api import expect
from support.studio import CAMERA, UNIFY

pytestmark = [pytest.mark.comfyui, pytest.mark.browser]

LONG = "Put the model in {models}/CogVideo. " + "This sentence goes on for several lines. " * 5
SHOWN = LONG.format(models="models").strip()
IS_INSIDE_ITS_NODE = """(list, id) => {
  const { ds, canvas, graph } = app.canvas;
  const node = graph.getNodeById(id);
  const bottom = LiteGraph.vueNodesMode
    ? document.querySelector(`[data-node-id="${id}"]`).getBoundingClientRect().bottom
    : (node.pos[1] + node.size[1] + ds.offset[1]) * ds.scale + canvas.getBoundingClientRect().top;
  const spare = bottom - list.getBoundingClientRect().bottom;
  return spare >= 0 && spare < 60 && list.scrollWidth <= list.clientWidth;
}"""


def build(studio, now="", later=""):
    nodes = [("Talk", (120, 160), {"now": now, "later": later}), ("RunPatch", (600, 160), {})]
    return studio.build(nodes, [(0, 0, 1, "patch")])


def notes(studio):
    return studio.page.locator(".aa-node-note-list:visible > *")


def test_notes_show_whole_outlive_the_run_and_never_go_stale(studio):
    script = f"info: Using miniature.\nwarning: {LONG}\nthread: From a worker.\nstatus: Loading"
    talk, sampler = build(studio, script, later="info: Said at each step.")
    first = ["Using miniature.", SHOWN, "From a worker.", "Said at each step."]
    prompt = studio.prompt()
    studio.run()
    expect(notes(studio)).to_contain_text(["Said at each step."])
    assert sorted(text.strip() for text in notes(studio).all_inner_texts()) == sorted(first)
    panel = studio.page.locator(".aa-node-note-list").element_handle()
    studio.until(f"({IS_INSIDE_ITS_NODE})(...argument)", [panel, talk])
    studio.screenshot("notes")
    assert studio.prompt() == prompt
    assert len(studio.saved()["nodes"][0]["widgets_values"]) == 2

    studio.set(sampler, "steps", 0)  # Talk comes from the cache, and its patch is not run.
    studio.run()
    expect(notes(studio)).to_have_text(first[:3])

    workflow = studio.saved()
    studio.command("Comfy.NewBlankWorkflow")
    studio.open(workflow)  # The same ids in another tab.
    expect(notes(studio)).to_have_count(0)
    studio.run()
    expect(notes(studio)).to_have_text(first[:3])

    studio.set(talk, "now", "info: Using another.")
    studio.run()
    expect(notes(studio)).to_have_text(["Using another."])
    studio.set(talk, "now", "")
    studio.run()
    expect(notes(studio)).to_have_count(0)


@pytest.mark.parametrize("when", ["now", "later"])
def test_an_error_can_be_read_on_its_node_until_the_next_run(studio, when):
    talk, _ = build(studio, **{when: f"raise: {LONG}"})
    failure = studio.run()["execution_error"]
    assert failure["exception_type"] == "InputError"
    assert failure["exception_message"].strip() == SHOWN
    expect(notes(studio)).to_have_text([SHOWN])
    expect(studio.page.get_by_text(SHOWN).locator("visible=true").nth(1)).to_be_visible()
    studio.screenshot(f"error {when}")
    studio.set(talk, when, "")
    studio.run()
    expect(notes(studio)).to_have_count(0)
    expect(studio.page.get_by_text("AnimateAnything", exact=True)).to_have_count(0, timeout=8000)


def test_the_packs_own_nodes_speak_with_no_code_of_their_own(studio):
    nodes = [
        ("LoadImage", (80, 620), {"image": "toy.png"}),
        (CAMERA, (80, 130), {"move": "recorded"}),
        (UNIFY, (560, 130), {"frames": 3}),
        ("AASaveFlow", (900, 300), {"filename_prefix": "mine/walk"}),
    ]
    links = [(0, 0, 2, "image"), (1, 0, 2, "camera"), (2, 0, 3, "flow")]
    _, camera, *_ = studio.build(nodes, links)
    studio.run()
    expect(notes(studio)).to_contain_text(["A recorded move needs one source"])
    studio.screenshot("camera error")
    studio.set(camera, "pose_file", "gone.txt")
    studio.queue()
    expect(notes(studio)).to_contain_text(["'gone.txt' is not in ComfyUI's input folder"])
    studio.set(camera, "pose_file", "none")
    studio.set(camera, "move", "pan")
    studio.run()
    expect(notes(studio)).to_contain_text(["Saved output/mine/walk_0000"])
    expect(notes(studio)).to_have_count(1)


def test_steering_that_the_sampler_went_without_is_warned_of_until_it_runs_again(studio):
    steer, sampler = studio.build(
        [("AASteerModel", (120, 160), {}), ("AnySampler", (600, 160), {})]
    )
    studio.set(sampler, "steps", 3 + studio.page.evaluate("Number(LiteGraph.vueNodesMode)"))
    for _ in range(2):  # The second run comes from the cache.
        studio.run()
        expect(notes(studio)).to_contain_text(["No sampler used this steered model"])
    studio.screenshot("unused steering")
    studio.set(steer, "strength", 0)
    studio.set(sampler, "steps", 1)
    studio.run()
    expect(notes(studio)).to_have_count(0)


def test_a_bypassed_steering_node_passes_each_model_on_to_its_own_sampler(studio):
    kinds = "UNETLoader", "UNETLoader", "AASteerModel", "AnySampler", "AnySampler"
    links = [(0, 0, 2, "model"), (1, 0, 2, "second_model"), (2, 0, 3, "model"), (2, 1, 4, "model")]
    high, low, steer, *samplers = studio.build([(kind, (99, 99), {}) for kind in kinds], links)
    studio.on_node(steer, "void (node.mode = 4)")
    prompt = studio.prompt()
    assert [prompt[each]["inputs"]["model"] for each in samplers] == [[high, 0], [low, 0]]
