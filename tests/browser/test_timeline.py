"""The timeline's keys and bars, and arrows that follow one another."""

import pytest
from playwright.sync_api import expect
from support.studio import near
from support.toy_scene import BODY, BOX

from animateanything_core.motion.document import parse_document

pytestmark = pytest.mark.browser

IS_ON_TOP = """(grip) => {
  const { left, right, top, bottom } = grip.getBoundingClientRect();
  const y = (top + bottom) / 2;
  return [left + 1, right - 1].every((x) => document.elementFromPoint(x, y) === grip);
}"""


def test_typed_values_and_delete_go_to_the_key_that_was_chosen(editor):
    keyboard = editor.page.keyboard
    editor.drag(BODY, (0.6, 0.6))
    editor.drag((0.4, 0.6), (0.4, 0.3))
    editor.drag(BOX, (0.75, 0.3))
    editor.press("Large view")
    editor.press("Arrow 1 key 2")
    editor.control("Key turn").fill("30")
    queued = editor.studio.queue()["prompt"][editor.id]["inputs"]["motion"]
    assert parse_document(queued).arrows[0].keys[1].turn == 30

    editor.control("Key opacity").fill("20")
    editor.press("Arrow 1 key 3")
    editor.control("Key size").fill("150")
    editor.press("Arrow 2 key 2")
    editor.control("Key turn").fill("77")
    keyboard.press("Escape")
    editor.control("Turn").fill("5")
    editor.press("Arrow 1 key 2")
    first, second = editor.arrows
    assert first["keys"] == [{}, {"turn": 30, "opacity": 0.2}, {"grow": 1.5}]
    assert "turn" not in first and second == {"points": second["points"], "turn": 5}
    editor.studio.screenshot("timeline")

    for end in ("start", "end"):
        assert editor.control(f"Arrow 1 {end}").evaluate(IS_ON_TOP)
    keyboard.press("Delete")
    keyboard.press("Delete")  # The first key is chosen by now, and goes only with its arrow.
    assert len(editor.arrows) == 2 and editor.points() == near(BODY, (0.6, 0.6))
    editor.press("Arrow 1 row")
    keyboard.press("Delete")
    assert len(editor.arrows) == 1
    editor.press("Close the large view")


def test_an_arrow_from_anothers_spot_follows_it_and_alt_moves_the_spot(editor):
    editor.drag(BODY, (0.5, 0.6))
    editor.drag((0.205, 0.6), (0.2, 0.1))
    first, second = editor.arrows
    assert (first["end"], second["start"], second["points"][0]) == (0.5, 0.5, first["points"][0])
    assert editor.points(0) == near(BODY, (0.5, 0.6))
    expect(editor.control("Arrow 2")).to_be_visible()
    editor.studio.screenshot("second arrow")
    editor.page.keyboard.down("Alt")
    editor.drag(BODY, (0.15, 0.7))
    editor.page.keyboard.up("Alt")
    assert len(editor.arrows) == 2 and editor.points(1) == near((0.15, 0.7), (0.2, 0.1))
