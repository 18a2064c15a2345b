"""Layers that the artist adds to a picture."""

from dataclasses import replace

import pytest
import torch
from support.scenes import (
    BLUE,
    RED,
    arrow,
    at,
    box,
    brush,
    drawing,
    flow_of,
    lawn,
    render_preview,
)

from animateanything_core.errors import InputError
from animateanything_core.motion.notation import parse_moves
from animateanything_core.motion.overlay import Overlay

WORDS = box(20, 40, 36, 56) | box(44, 40, 60, 56)
ON_A_WORD, IN_THE_GAP, PUSH = (28, 48), (40, 48), arrow((28, 48), (108, 48))


def added(shape=WORDS, alpha=1.0, colour=RED, level=0, on=None):
    """A layer that lies on the picture just where `shape` does."""
    rgba = torch.tensor([*colour, alpha]) * shape[..., None]
    (top, left), (bottom, right) = shape.nonzero().amin(0), shape.nonzero().amax(0) + 1
    centre, width = (float(left + right) / 320, float(top + bottom) / 192), (right - left) / 160
    return Overlay.placed(rgba, lawn() if on is None else on, centre, float(width), level)


def frames(overlay, *arrows, picture=None, camera=None, **lists):
    drawn = replace(drawing(*arrows, **lists), overlays=(overlay,))
    picture = overlay.pasted_on(lawn()) if picture is None else picture
    flow = flow_of(3, drawing=drawn, camera=camera and parse_moves(camera))
    return render_preview(picture, flow).picture


def shows(frame, shape, **layer):
    return torch.allclose(frame, added(shape, **layer).pasted_on(lawn()), atol=0.01)


@pytest.mark.parametrize("alpha", [0.45, 0.1])
def test_a_faint_watermark_is_added_and_moves(alpha):
    clip = frames(added(alpha=alpha), PUSH)
    assert clip[0, 48, 28, 0] == pytest.approx(alpha, abs=0.01)
    assert shows(clip[-1], WORDS.roll(80, 1), alpha=alpha)
    faded = frames(added(alpha=alpha), PUSH | {"opacity": 0.5})
    assert shows(faded[-1], WORDS.roll(80, 1), alpha=alpha / 2)


@pytest.mark.parametrize(
    "edit",
    [
        {"click": at(*ON_A_WORD)},
        {"click": at(*IN_THE_GAP)},
        brush((18, 48), (62, 48), radius=12),
    ],
)
def test_a_caption_that_is_held_on_the_screen_stays_over_the_moving_picture(edit):
    last = frames(added(), camera="pan:10", holds=[{"anchor": "screen", "edits": [edit]}])[-1]
    panned = render_preview(lawn(), flow_of(3, camera=parse_moves("pan:10"))).picture[-1]
    assert torch.allclose(last, added().pasted_on(panned), atol=0.01)


def test_a_caption_may_fly_in_to_its_place_on_the_screen():
    hold = {"anchor": "screen", "edits": [{"click": at(*ON_A_WORD)}]}
    flying = arrow((28, 18), ON_A_WORD, arrive=True)
    red = frames(added(), flying, camera="pan:10", holds=[hold])[..., 0] > 0.5
    assert red[0].equal(WORDS.roll(-30, 0)) and red[-1].equal(WORDS)


def test_a_wide_hold_on_the_screen_keeps_the_layers_on_it_in_sight():
    hold = {"anchor": "screen", "edits": [brush((0, 48), (159, 48), radius=12)]}
    assert (frames(added(), camera="tilt:5", holds=[hold])[-1, ..., 0] > 0.5).equal(WORDS)


def test_a_hold_in_the_scene_pins_its_part_of_a_layer():
    hold = {"edits": [brush((56, 48), radius=3)]}
    last = frames(added(), arrow((24, 48), (24, 30)), holds=[hold])[-1]
    assert last[48, 56, 0] > 0.9 and last[30, 24, 0] > 0.9
    with pytest.raises(InputError, match="Arrow 1 starts on a held layer"):
        frames(added(), PUSH, holds=[{"edits": [{"click": at(*IN_THE_GAP)}]}])


def test_an_arrow_in_a_logos_gap_moves_the_logo():
    assert shows(frames(added(), arrow(IN_THE_GAP, (120, 48)))[-1], WORDS.roll(80, 1))


@pytest.mark.parametrize(
    ("shape", "fields"), [(~box(8, 8, 152, 88), {}), (WORDS, {"extent": "part"})]
)
def test_an_arrow_inside_a_frame_or_with_its_own_region_moves_the_picture(shape, fields):
    thing = box(38, 44, 42, 52)
    overlay = added(shape, on=lawn((thing, BLUE)))
    drawn = drawing(arrow(IN_THE_GAP, (40, 68), **fields), mask=thing)
    vectors = flow_of(drawing=replace(drawn, overlays=(overlay,))).vectors[-1]
    assert (vectors.abs().amax(0) > 0.01).equal(thing)


@pytest.mark.parametrize(
    "path",
    [
        arrow(ON_A_WORD, (-60, 48), arrive=True),
        arrow(ON_A_WORD, (108, 48), arrive=True),
        arrow((-60, 48), ON_A_WORD),
    ],
)
def test_a_path_that_would_fly_the_background_in_flies_the_layer_in(path, caplog):
    clip = frames(added(), path)
    assert clip[0][WORDS].allclose(lawn()[WORDS], atol=0.01) and shows(clip[-1], WORDS)
    assert "Arrow 1" in caplog.text


def test_so_does_a_backward_path_on_a_thing_of_the_picture():
    flow = flow_of(drawing=drawing(arrow(ON_A_WORD, (-60, 48), arrive=True), mask=WORDS))
    red = render_preview(lawn((WORDS, RED)), flow).picture[..., 0] > 0.5
    assert not red[0].any() and red[-1].equal(WORDS)


@pytest.mark.parametrize("alpha", [1, 0.45])
@pytest.mark.parametrize("has_layer", [True, False])
@pytest.mark.parametrize(
    "restyle",
    [lambda rgb: 1 - rgb, lambda rgb: rgb.roll(1, 2), lambda rgb: 0.2 + 0.6 * rgb**0.7],
)
def test_a_layer_leaves_a_restyled_picture_in_its_new_colours(restyle, has_layer, alpha):
    overlay = added(alpha=alpha)
    picture = restyle(overlay.pasted_on(lawn()) if has_layer else lawn())
    clip = frames(overlay, PUSH, picture=picture)
    assert (clip[-1] - restyle(lawn()))[:, :80].abs().max() < 0.03
    assert clip[0].allclose(picture if has_layer else overlay.pasted_on(picture), atol=0.01)


def test_a_layer_that_is_added_behind_another_leaves_no_trace_of_it():
    front = added()
    back = added(box(30, 30, 50, 50), colour=BLUE, level=-1, on=front.pasted_on(lawn()))
    back, composite = back.among([front], front.pasted_on(lawn()))
    drawn = replace(drawing(PUSH, arrow((40, 32), (120, 32))), overlays=(front, back))
    clip = render_preview(composite, flow_of(3, drawing=drawn)).picture
    assert clip[0].allclose(composite, atol=0.01) and composite[45, 32].tolist() == list(RED)
    assert clip[-1, :, :80].allclose(lawn()[:, :80], atol=0.01)
