"""Every template and help page as a new user meets it: in a ComfyUI with no model and no clip."""

import itertools
import json
import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect
from support.comfy_server import PACK_FOLDER, REPOSITORY
from support.frontends import NEWEST
from support.studio import DRAG, Editor
from support.templates import TEMPLATES, skip_if_host_is_too_old

pytestmark = [pytest.mark.comfyui, pytest.mark.browser]

MIN_SCALE = 0.8
OPEN = """async ([url, name]) => {
  const workflow = await (await fetch(url)).json();
  await app.loadGraphData(workflow, true, true, name, { openSource: "template" });
}"""
# Each node's left, top, right and bottom in the window, with its title bar.
BOXES = """() => Object.fromEntries(app.graph.nodes.map((node) => {
  const name = `${node.type} ${node.id}`;
  if (LiteGraph.vueNodesMode) {
    const box = document.querySelector(`[data-node-id="${node.id}"]`).getBoundingClientRect();
    return [name, [box.left, box.top, box.right, box.bottom]];
  }
  node.arrange();
  node.updateArea(app.canvas.ctx);
  const [x, y, width, height] = node.boundingRect;
  const corners = [[x, y], [x + width, y + height]];
  return [name, corners.flatMap((corner) => [...app.canvasPosToClientPos(corner)])];
}))"""
TEXT_IS_CUT = """(text) => {
  const note = text.closest(".comfy-markdown, .widget-markdown") ?? text;
  return [text, note].some((it) => it.scrollHeight > it.clientHeight + 2);
}"""


def open_template(studio, name):
    skip_if_host_is_too_old(studio, name)
    url = f"{studio.url}/api/workflow_templates/{quote(PACK_FOLDER)}/{quote(name)}.json"
    studio.page.evaluate(OPEN, [url, name])
    studio.page.wait_for_timeout(1000)  # Pictures load, and nodes grow to hold them.


def overlaps(studio):
    return [
        (one, other)
        for (one, a), (other, b) in itertools.combinations(studio.page.evaluate(BOXES).items(), 2)
        if all(a[axis] < b[axis + 2] and b[axis] < a[axis + 2] for axis in (0, 1))
    ]


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_opens_readable_with_its_note_in_view_and_no_overlap(studio, name):
    open_template(studio, name)
    studio.screenshot(name)
    assert overlaps(studio) == []
    assert studio.page.evaluate("app.canvas.ds.scale") >= MIN_SCALE
    note = studio.page.locator(":is(.comfy-markdown .tiptap, .comfy-markdown-content):visible")
    expect(note.first).to_be_in_viewport(ratio=0.99, timeout=5000)
    assert not any(text.evaluate(TEXT_IS_CUT) for text in note.all())
    assert "aa_template" not in studio.saved()["extra"]


@pytest.mark.weights
@pytest.mark.parametrize("fresh_comfy", [NEWEST], indirect=True)
@pytest.mark.parametrize("window", ["nodes2"], indirect=True)
@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_runs_or_says_what_to_get(studio, name):
    open_template(studio, name)
    for node in studio.saved()["nodes"]:
        if node["type"] == "AAGenerateUnifiedFlow":
            studio.set(node["id"], "frames", 5)  # To be quick.
    notes = [node for node in studio.saved()["nodes"] if node["type"] == "MarkdownNote"]
    advice, prompt = " ".join(node["widgets_values"][0] for node in notes), studio.prompt()
    answer = studio.press_run()
    for node_id, refusal in answer["node_errors"].items():
        for error in refusal["errors"]:
            missing = prompt[node_id]["inputs"][error["extra_info"]["input_name"]]
            assert missing and missing in advice
    if "prompt_id" in answer and (failure := studio.wait_for(answer).get("execution_error")):
        assert failure["exception_type"] == "InputError", failure["exception_message"]
        assert re.search(r"Upload|models/", failure["exception_message"])
        shown = studio.page.locator(".aa-node-note-list .aa-error")
        expect(shown).to_have_text(failure["exception_message"].strip())
    assert "prompt_id" in answer or answer["node_errors"]
    studio.page.wait_for_timeout(1000)
    studio.screenshot(f"{name} after a run")
    assert overlaps(studio) == []


def test_sample_arrows_stay_off_the_artists_own_picture(studio):
    open_template(studio, "01 Move things with arrows")
    editor = Editor(studio, "3")
    sample = editor.arrows
    assert sample
    studio.set("1", "image", "toy.png")
    expect(editor.control("Arrow 1")).to_have_count(0)
    assert json.loads(studio.prompt()["3"]["inputs"]["motion"])["arrows"] == []
    editor.press("Undo")
    studio.set("1", "image", "masked.png")  # From now on the drawing is the artist's.
    studio.page.wait_for_timeout(500)
    assert editor.arrows == sample


def test_a_workflow_saved_by_the_first_release_opens_whole(studio):
    workflow = json.loads((REPOSITORY / "tests/stored/v1/workflow.json").read_text())
    studio.open(workflow)
    studio.set("1", "image", "toy.png")
    studio.page.wait_for_timeout(500)
    prompt = studio.prompt()
    nodes = {str(node["id"]): node for node in workflow["nodes"]}
    for node_id, node in nodes.items():
        if node["type"].startswith("AA"):
            names = [slot["name"] for slot in node["inputs"] if "widget" in slot]
            values = [
                value for value in prompt[node_id]["inputs"].values() if type(value) is not list
            ]
            assert values[: len(node["widgets_values"])] == node["widgets_values"]
            assert set(names) <= set(prompt[node_id]["inputs"])
    for _, source, slot, target, target_slot, _ in workflow["links"]:
        name = nodes[str(target)]["inputs"][target_slot]["name"]
        assert prompt[str(target)]["inputs"][name] == [str(source), slot]
    assert prompt["3"]["class_type"] == DRAG
    expect(Editor(studio, "3").control("Pin 4")).to_be_visible()


def test_no_help_page_is_cut_off_by_the_side_panel(studio):
    cut, panel = (
        [],
        "(open) => app.extensionManager.setting.set('Comfy.RightSidePanel.IsOpen', open)",
    )
    studio.page.evaluate(panel, True)
    for page in sorted((REPOSITORY / "js/docs").glob("*.md")):
        studio.page.evaluate("app.graph.clear()")
        (node_id,) = studio.build([(page.stem, (120, 200), {})])
        studio.on_node(node_id, "app.canvas.selectItems([node])")
        studio.page.get_by_test_id("panel-tab-info").click()
        text = studio.page.locator(".node-help-content > div")
        expect(text.locator("h1")).to_have_text(page.read_text().splitlines()[0].lstrip("# "))
        wide = "(it) => [it, ...it.children].some((box) => box.scrollWidth > box.clientWidth + 1)"
        if text.evaluate(wide):
            cut.append(page.stem)
            studio.screenshot(page.stem)
    studio.page.evaluate(panel, False)
    assert cut == []
