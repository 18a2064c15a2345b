import shutil

import pytest
from PIL import ImageOps
from playwright.sync_api import expect
from support.studio import CAMERA, DRAG, UNIFY, Editor, near
from support.toy_scene import BLUE, BODY, BOX, DARK_RED, GREEN, HEAD, LOGO, RED, YELLOW, toy_picture

from animateanything_core.motion.document import parse_document

pytestmark = pytest.mark.browser

ON_BODY, ON_HEAD, ON_BOX = (0.12, 0.74), (0.15, 0.25), (0.82, 0.75)  # Clear of the arrows.


def test_the_picture_moves_as_soon_as_an_arrow_is_drawn(editor):
    editor.wait_for_colour(BODY, RED)
    editor.drag(BODY, (0.45, 0.6), release=False)
    editor.wait_for_colour(ON_BODY, RED, tinted=True)
    editor.page.mouse.up()
    editor.wait_for_colour((0.4, 0.72), RED)  # It plays unasked,
    expect(editor.control("Play")).to_be_visible()  # and comes to rest.

    editor.slide("Time", 0, 1)
    editor.wait_for_colour((0.52, 0.72), RED)
    editor.wait_for_colour((0.28, 0.72), BLUE)
    editor.press("Play")
    editor.wait_for_colour((0.28, 0.72), RED)
    editor.press("Pause")


def test_a_preview_that_fails_says_so_and_play_tries_again(editor):
    editor.drag(BODY, (0.45, 0.6))
    editor.slide("Time", 0, 0)
    editor.wait_for_preview()
    editor.page.route("**/animateanything/preview", lambda route: route.abort())
    editor.press("Bring forward")
    expect(editor.root).to_contain_text("The preview failed")
    expect(editor.control("Play")).to_be_visible()
    editor.page.unroute_all(behavior="wait")
    editor.press("Play")
    editor.wait_for_colour((0.4, 0.72), RED)


def test_a_region_is_narrowed_added_to_and_erased(editor):
    editor.drag(HEAD, (0.45, 0.3))
    editor.slide("Time", 0, 0)
    editor.wait_for_colour(ON_BODY, RED, tinted=True)
    editor.press("Part")
    editor.press("Add")
    editor.wait_for_colour(ON_BODY, RED)
    editor.wait_for_colour(ON_HEAD, DARK_RED, tinted=True)

    editor.click(BOX)
    editor.wait_for_colour(ON_BOX, GREEN, tinted=True)
    editor.press("Remove")
    editor.drag((0.6, 0.75), (0.9, 0.75))
    editor.wait_for_preview()
    editor.wait_for_colour(ON_BOX, GREEN)
    click, brush = parse_document(editor.text).arrows[0].edits
    assert [click.point] == near(BOX) and not click.subtract
    assert brush.points == near((0.6, 0.75), (0.9, 0.75)) and brush.subtract


def test_every_setting_reaches_the_document(editor):
    editor.drag(BODY, BOX)
    editor.slide("End", 1, 0.8)
    editor.slide("Start", 0, 0.95)  # It stops short of the end.
    assert 0.75 < editor.arrows[0]["start"] < editor.arrows[0]["end"]
    editor.slide("Start", editor.arrows[0]["start"] - 0.005, 0.2)
    editor.control("Easing").select_option("ease out")
    for label in ("Loop", "Return", "Face the path", "Bring forward"):
        editor.press(label)
    editor.slide("Turn slider", 0.5, 0.75)
    editor.control("Grow").fill("150")
    editor.page.keyboard.press("Enter")
    (arrow,) = parse_document(editor.text).arrows
    assert (arrow.start, arrow.end) == pytest.approx((0.2, 0.8), abs=0.02)
    assert (arrow.easing, arrow.repeat, arrow.steer, arrow.layer) == ("ease out", "return", True, 1)
    assert (arrow.turn, arrow.grow) == (90, 1.5)


def test_a_logo_is_held_on_the_screen_under_the_wired_camera(editor):
    studio = editor.studio
    nodes = [(CAMERA, (1500, 130), {"move": "truck", "amount": 25}), (UNIFY, (1000, 330), {})]
    _, unify = studio.build(nodes, [(0, 0, 1, "camera")])
    studio.connect(editor.id, 0, unify, "arrows")
    editor.press("Hold")
    editor.click(LOGO)
    expect(editor.root).to_contain_text("Shown flat")
    editor.slide("Time", 0, 1)
    editor.wait_for_colour((0.64, 0.12), YELLOW)

    editor.press("On the screen")
    editor.wait_for_preview()
    editor.slide("Time", 0, 1)
    editor.wait_for_colour((0.5, 0.65), GREEN)
    editor.wait_for_colour(LOGO, YELLOW)
    assert parse_document(editor.text).holds[0].anchor == "screen"


def test_a_wired_mask_is_what_the_preview_moves(editor):
    editor.studio.set("1", "image", "masked.png")
    editor.studio.connect("1", 1, editor.id, "mask")
    expect(editor.root).to_contain_text("mask says what moves")
    editor.drag((0.43, 0.35), (0.43, 0.7))
    editor.slide("Time", 0, 0)
    editor.wait_for_colour((0.5, 0.25), BLUE, tinted=True)
    editor.wait_for_colour(ON_BODY, RED)
    expect(editor.control("Part")).to_be_disabled()


def behind_another_node(studio, picture):
    load = ("LoadImage", (80, 130), {"image": picture})
    nodes = [load, ("ImageInvert", (80, 600), {}), (DRAG, (400, 130), {})]
    return Editor(studio, studio.build(nodes, [(0, 0, 1, "image"), (1, 0, 2, "image")])[2])


def test_a_runs_picture_shows_only_where_the_graph_would_make_it_again(studio, base):
    editor, inverted = behind_another_node(studio, "toy.png"), [255 - level for level in RED]
    expect(editor.root).to_contain_text("Run the workflow once")
    studio.queue()
    editor.wait_for_colour(BODY, inverted)
    studio.set("1", "image", "masked.png")
    expect(editor.root).to_contain_text("Run the workflow once")
    other = studio.saved()
    studio.set("1", "image", "toy.png")
    editor.wait_for_colour(BODY, inverted)

    studio.open(other)  # Another tab, with the same workflow id and node ids.
    expect(editor.root).to_contain_text("Run the workflow once")
    studio.set("1", "image", "toy.png")
    editor.wait_for_colour(BODY, inverted)

    shutil.rmtree(base / "temp")  # As when ComfyUI restarts.
    studio.page.evaluate("app.api.dispatchCustomEvent('reconnected')")
    expect(editor.root).to_contain_text("Run the workflow once")


def test_a_picture_that_is_overwritten_shows_anew_or_asks_for_a_run(studio, base):
    toy_picture().save(file := base / "input/overwritten.png")
    editor = behind_another_node(studio, "overwritten.png")
    studio.queue()
    editor.wait_for_colour(BODY, [255 - level for level in RED])
    ImageOps.mirror(toy_picture()).save(file)
    expect(editor.root).to_contain_text("Run the workflow once")
    studio.connect("1", 0, editor.id, "image")
    editor.wait_for_colour(BODY, GREEN)
    toy_picture().save(file)
    editor.wait_for_colour(BODY, RED)
