"""The editor together with ComfyUI's own nodes and templates, in both renderers."""

import pytest
from playwright.sync_api import expect
from support.studio import DRAG, UNIFY, Editor
from support.templates import template
from support.toy_scene import GREEN

pytestmark = [pytest.mark.comfyui, pytest.mark.browser]


def test_what_the_artist_drew_in_a_template_stays_when_the_picture_changes(studio):
    studio.open(template("01 Move things with arrows"))
    editor = Editor(studio, "3")
    editor.press("Clear all")
    editor.drag((0.4, 0.4), (0.6, 0.4))
    drawn = editor.text
    studio.set("1", "image", "toy.png")
    editor.wait_for_colour((0.8, 0.75), GREEN)
    assert editor.text == drawn and len(editor.arrows) == 1


def test_an_actions_motion_is_taken_over_as_keys_with_its_mask(studio):
    nodes = [
        ("LoadImage", (80, 130), {"image": "masked.png"}),
        ("AAAction", (80, 540), {}),
        (DRAG, (440, 130), {}),
        (UNIFY, (1050, 130), {"frames": 3}),
        ("AAPreviewFlow", (1050, 560), {}),
    ]
    links = [*((0, 0, node, "image") for node in range(1, 5)), (0, 1, 1, "mask")]
    links += [(1, 0, 2, "arrows"), (2, 0, 3, "arrows"), (3, 0, 4, "flow")]
    load, action, drag, *_ = studio.build(nodes, links)
    studio.set(action, "mask_marks", "white")
    editor = Editor(studio, drag)
    expect(editor.root).to_contain_text("run once and press Take over")
    assert "execution_success" in studio.run()
    editor.press("Take over")
    expect(editor.control("Take over")).to_have_count(0)
    prompt = studio.prompt()
    inputs = prompt[drag]["inputs"]
    assert action not in prompt and (inputs["mask"], inputs["mask_marks"]) == ([load, 1], "white")
    assert len(editor.arrows[0]["times"]) > 2
    editor.wait_for_preview()
    studio.screenshot("taken over")
    assert "execution_success" in studio.run()
