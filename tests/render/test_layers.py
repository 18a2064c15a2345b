"""What is behind and beyond things: windows, completion, mattes, plates and added layers."""

import json
from dataclasses import replace

import pytest
import torch
from support.scenes import (
    BLUE,
    RED,
    SIZE,
    NoModels,
    arrow,
    box,
    brush,
    drawing,
    flow_of,
    lawn,
    render_preview,
)
from torch.nn.functional import avg_pool2d

from animateanything_core.decompose.plate import plate_request, with_plate
from animateanything_core.errors import InputError
from animateanything_core.motion.document import parse_document
from animateanything_core.motion.masks import grow, shrink
from animateanything_core.motion.notation import parse_moves
from animateanything_core.motion.overlay import Overlay
from animateanything_core.motion.size import Size, blank_clip
from animateanything_core.render.preview import first_frame
from animateanything_core.scene.build import Controls, unify

THING = box(20, 30, 50, 60)
AWAY = arrow((30, 40), (120, 40))
TALL = Size(54, 96)


def windowed(size, picture=None, **controls):
    return unify(lawn() if picture is None else picture, Controls(**controls), 3, size, NoModels())


def test_a_narrow_window_pans_over_real_pixels():
    picture, pan = lawn((box(110, 30, 125, 60), RED)), parse_moves("pan:10")
    wide = render_preview(picture, windowed(SIZE, camera=pan))
    for flow in (windowed(TALL, camera=pan), windowed(SIZE, camera=pan).fitted(TALL)):
        tall = render_preview(picture, flow)
        assert not tall.uncovered[:, 6:-6].any()
        assert torch.allclose(tall.picture[:, 6:-6], wide.picture[:, 6:-6, 53:107], atol=0.02)


def test_the_window_can_be_placed_and_must_show_what_moves():
    picture, moved = lawn((THING, RED)), drawing(arrow((30, 40), (34, 40)), mask=THING)
    assert first_frame(picture, windowed(TALL, drawing=moved, place=0)).equal(picture[:, :54])
    with pytest.raises(InputError, match="outside the 54x96 window"):
        windowed(TALL, drawing=moved, place=1)


@pytest.mark.parametrize("moves", ["pan:8", "roll:10", "zoom:-20", "tilt:4,pan:-6"])
def test_hiding_borders_zooms_just_enough(moves):
    flow = windowed(SIZE, camera=parse_moves(moves), hide_borders=True)
    assert flow.size == SIZE and not render_preview(lawn(), flow).uncovered.any()
    wider = flow.cropped(-8, -5, Size(176, 106))
    assert render_preview(lawn(), wider).uncovered.any()


def test_a_move_with_no_border_is_not_zoomed_and_one_with_no_picture_is_refused():
    assert windowed(SIZE, camera=parse_moves("zoom:20"), hide_borders=True).window.whole == SIZE
    with pytest.raises(InputError, match="even a 4x zoom"):
        windowed(SIZE, camera=parse_moves("pan:70"), hide_borders=True)


def test_limits_apply_to_the_output():
    panorama = torch.rand(400, 3000, 3, generator=torch.Generator().manual_seed(0))
    flow = unify(panorama, Controls(camera=parse_moves("pan:2")), 999, Size(720, 720), NoModels())
    assert first_frame(panorama, flow).shape == (720, 720, 3)


def test_a_clip_that_cannot_fit_is_refused_with_the_memory_it_needs():
    huge = windowed(SIZE, camera=parse_moves("pan")).resized(Size(40_000, 24_000)).retimed(1000)
    with pytest.raises(InputError, match=r"needs \d+\.\d GB"):
        _ = huge.vectors
    with pytest.raises(InputError, match=r"needs another \d+\.\d GB"):
        blank_clip(2**20, 2**20, 2**20)  # As under a cap that the free memory does not show.


@pytest.mark.parametrize("moves", ["pan:70", "pan:120", "tilt:90"])
def test_a_camera_that_has_turned_away_does_not_snap_back(moves):
    clip = render_preview(lawn((THING, RED)), flow_of(camera=parse_moves(moves)))
    assert clip.uncovered[-1].all() and clip.picture[-1, ..., 0].max() < 0.5


def test_a_thing_at_the_edge_is_not_copied_into_the_border():
    wheel = box(140, 50, 156, 66)
    clip = render_preview(lawn((wheel, RED)), flow_of(camera=parse_moves("pan:20")))
    assert clip.picture[-1][shrink(clip.uncovered[-1], 4)][:, 0].max() < 0.5


@pytest.mark.parametrize("badge", [box(50, 40, 64, 54), box(84, 40, 104, 54)], ids=["on", "across"])
def test_a_hole_in_an_object_shows_that_object(badge):
    board = box(20, 15, 95, 80)
    strokes = [brush((22, y), (93, y), radius=2) for y in range(17, 79, 3)]
    row, column = badge.nonzero().float().mean(0).tolist()
    paint = [brush((column - 3, row), (column + 3, row), radius=11)]
    moves = drawing(
        arrow(
            (25, 20), (27, 20), extent="painted", edits=[*strokes, paint[0] | {"subtract": True}]
        ),
        arrow((column, row), (140, row), extent="painted", edits=paint, layer=1),
    )
    clip = render_preview(lawn((board, BLUE), (badge, RED)), flow_of(drawing=moves))
    was = badge & shrink(board, 4)
    assert clip.picture[-1][was][:, 2].min() > 0.8 and clip.uncovered[-1][was].all()


@pytest.mark.parametrize(
    ("figure", "path", "edge"),
    [
        (box(60, 40, 100, 96), [(80, 60), (80, 45)], box(65, 88, 95, 96)),
        (box(60, 0, 100, 50), [(80, 20), (80, 35)], box(65, 0, 95, 8)),
        (box(0, 30, 60, 70), [(30, 50), (45, 50)], box(0, 35, 8, 65)),
        (box(100, 30, 160, 96), [(130, 50), (118, 40)], box(110, 89, 160, 96)),
    ],
)
def test_a_cropped_figure_is_continued_and_marked_as_invented(figure, path, edge):
    clip = render_preview(lawn((figure, RED)), flow_of(drawing=drawing(arrow(*path), mask=figure)))
    assert clip.picture[-1][edge][:, 0].min() > 0.9
    assert clip.uncovered[-1][edge].all() and clip.subject[-1][edge].all()
    assert not clip.uncovered[0].any()


def test_a_soft_mask_is_alpha():
    alpha = avg_pool2d(THING[None].float(), 9, 1, 4)[0]
    wall = torch.zeros(*SIZE.shape, 3)
    wall[:, :80, 1], wall[:, 80:, 2] = 1, 1
    picture = torch.lerp(wall, torch.tensor(RED), alpha[..., None])
    last = render_preview(picture, flow_of(drawing=drawing(AWAY, mask=alpha))).picture[-1]
    expected = torch.lerp(wall, torch.tensor(RED), alpha.roll(90, 1)[..., None])
    assert (last - expected).abs().max() < 0.03


def test_a_hard_mask_on_a_soft_edge_carries_no_halo():
    alpha = avg_pool2d(THING[None].float(), 3, 1, 1)[0]
    wall = torch.zeros(*SIZE.shape, 3)
    wall[:, :80, 1], wall[:, 80:, 2] = 1, 1
    picture = torch.lerp(wall, torch.tensor(RED), alpha[..., None])
    last = render_preview(picture, flow_of(drawing=drawing(AWAY, mask=THING))).picture[-1]
    assert last[:, 80:, 1].max() < 0.1 and last[:, :80, 0].max() < 0.02
    assert last[45, 109, 0] == pytest.approx(1 / 3, abs=0.05)


SHADOW = box(24, 60, 60, 68)


def in_shadow():
    picture = lawn((THING, RED))
    picture[SHADOW] *= 0.4
    return picture


def test_with_a_plate_the_hole_is_exact_and_the_shadow_travels():
    flow = with_plate(flow_of(drawing=drawing(AWAY, mask=THING)), in_shadow(), lawn())
    clip = render_preview(in_shadow(), flow)
    assert torch.allclose(clip.picture[0], in_shadow(), atol=1e-3)
    assert torch.allclose(clip.picture[-1, :, :80], lawn()[:, :80], atol=1e-3)
    cast = shrink(SHADOW, 2).roll(90, 1)
    assert torch.allclose(clip.picture[-1][cast], 0.4 * lawn()[cast], atol=0.02)
    assert not clip.uncovered.any()


def test_a_painted_shadow_travels_without_a_plate():
    painted = AWAY | {"shadow": [brush((24, 64), (60, 64), radius=6)]}
    flow = flow_of(drawing=drawing(painted, mask=THING))
    green = render_preview(in_shadow(), flow).picture[-1, ..., 1]
    assert green[SHADOW].mean() == pytest.approx(0.55, abs=0.05)
    assert green[shrink(SHADOW, 2).roll(90, 1)].mean() == pytest.approx(0.22, abs=0.05)


def test_a_plate_is_asked_for_and_taken_back_with_its_border():
    picture = lawn((THING, RED))
    flow = flow_of(drawing=drawing(AWAY, mask=THING), camera=parse_moves("pan:-8"))
    padded, mask = plate_request(picture, flow)
    assert padded.shape[:2] == mask.shape and not any(side % 16 for side in mask.shape)
    assert mask[:, :20].all() and padded[..., 0].max() < 0.05
    painted = padded.clone()
    painted[:, :20] = torch.tensor(BLUE)
    clip = render_preview(picture, with_plate(flow, picture, painted))
    assert torch.allclose(clip.picture[0], picture, atol=1e-3)
    assert clip.picture[-1, :, :10, 2].min() > 0.9 and not clip.uncovered.any()
    with pytest.raises(InputError, match="does not line up"):
        with_plate(flow, picture, painted[:40])


def sticker(colour, x, level=0, on=None):
    rgba = torch.zeros(40, 40, 4)
    rgba[10:30, 10:30] = torch.tensor([*colour, 1])
    return Overlay.placed(rgba, lawn() if on is None else on, (x / 160, 0.5), 20 / 160, level)


@pytest.mark.parametrize("composite", [True, False])
def test_an_added_layer_moves_over_the_real_picture(composite):
    added = sticker(RED, 40)
    picture = added.pasted_on(lawn()) if composite else lawn()
    flow = flow_of(drawing=replace(drawing(arrow((40, 48), (100, 48))), overlays=(added,)))
    clip = render_preview(picture, flow)
    assert torch.allclose(clip.picture[0], added.pasted_on(lawn()), atol=1e-3)
    assert torch.allclose(clip.picture[-1], sticker(RED, 100).pasted_on(lawn()), atol=1e-2)
    assert not clip.uncovered.any() and flow.vectors[-1, 0, 48, 40] == pytest.approx(60, abs=1e-3)


@pytest.mark.parametrize(("level", "colour"), [(0, BLUE), (1, RED)])
def test_added_layers_stack(level, colour):
    overlays = sticker(RED, 40, level), sticker(BLUE, 100)
    flow = flow_of(drawing=replace(drawing(arrow((40, 48), (100, 48))), overlays=overlays))
    assert render_preview(lawn(), flow).picture[-1, 48, 100].tolist() == pytest.approx(colour)


@pytest.mark.parametrize("added", [True, False])
def test_an_arrow_that_arrives_flies_its_thing_in(added):
    thing = box(90, 38, 110, 58)
    picture, flying = lawn((thing, RED)), arrow((30, 20), (100, 48), arrive=True, grow=2)
    drawn = parse_document(json.dumps({"version": 2, "arrows": [flying]}))
    drawn = replace(drawn, overlays=(sticker(RED, 100),)) if added else replace(drawn, mask=thing)
    flow = flow_of(drawing=drawn)
    first = first_frame(picture, flow)
    assert first[grow(thing, 1)][:, 0].max() < 0.02 and first[20, 30, 0] > 0.99
    assert torch.allclose(render_preview(picture, flow).picture[-1], picture, atol=1e-2)
    assert not flow.vectors[0].abs().max() > 1e-2 and flow.subject.sum() == pytest.approx(100, 0.25)
    assert flow.vectors[-1, :, 20, 30].tolist() == pytest.approx([70, 28], abs=0.01)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (arrow((30, 80), (60, 80)), "Arrow 2 starts in a held region"),
        (arrow((70, 10), (90, 10)), "Arrow 2 starts off the mask"),
        (arrow((-30, 10), (-20, 10)), "Arrow 2 lies wholly off the picture"),
    ],
)
def test_an_error_counts_the_arrows_on_added_layers_too(wrong, message):
    hold = {"edits": [brush((30, 80), radius=5)]}
    drawn = drawing(arrow((100, 48), (120, 48)), wrong, holds=[hold], mask=THING)
    with pytest.raises(InputError, match=message):
        flow_of(drawing=replace(drawn, overlays=(sticker(RED, 100),)))


@pytest.mark.parametrize(("end", "stays"), [((120, 40), False), ((30, 10), True)])
def test_the_pool_of_shadow_under_a_thing_goes_along_unless_it_jumps(end, stays):
    picture, pool = lawn((THING, RED)), box(18, 60, 52, 65)
    picture[pool] *= 0.3
    last = render_preview(picture, flow_of(drawing=drawing(arrow((30, 40), end), mask=THING)))
    green = last.picture[-1, ..., 1]
    assert (green[shrink(pool, 1)].mean() < 0.3) == stays
    assert (green[shrink(pool, 1).roll(90, 1)].mean() < 0.3) != stays


def test_two_things_that_bite_into_each_other_are_both_whole():
    hand, knee = box(76, 30, 84, 38), box(70, 55, 100, 80)
    one = (box(40, 15, 84, 85) | knee) & ~hand
    two = box(84, 15, 120, 85) & ~knee | hand
    flow = flow_of(drawing=drawing(arrow((50, 50), (30, 50)), mask=one))
    other = flow_of(drawing=drawing(arrow((110, 30), (130, 30)), mask=two))
    layers = other.scene.layers + flow.scene.layers
    flow = replace(flow, source=replace(flow.scene, layers=layers))
    last = render_preview(lawn((one, RED), (two, BLUE)), flow).picture[-1]
    assert last[shrink(hand, 2).roll(-20, 1)][:, 0].min() > 0.8
    assert last[box(88, 58, 98, 77).roll(20, 1)][:, 2].min() > 0.8


def test_a_shrinking_thing_does_not_alias():
    picture = lawn((THING, RED))
    picture[:, ::2, 0] *= 0
    shrunk = drawing(arrow((35, 45), (100.3, 45), grow=0.5), mask=THING)
    red = render_preview(picture, flow_of(drawing=shrunk)).picture[-1, 40:50, 96:104, 0]
    assert (red - 0.5).abs().max() < 0.15


def test_a_dark_thing_that_runs_on_under_an_object_is_no_shadow():
    picture, railing = lawn((THING, RED)), box(0, 60, 100, 65)
    picture[railing] *= 0.3
    last = render_preview(picture, flow_of(drawing=drawing(AWAY, mask=THING))).picture[-1]
    assert last[61:70, :100].equal(picture[61:70, :100])


def test_a_limb_of_an_added_layer_bends_and_leaves_the_rest():
    rgba = torch.zeros(60, 60, 4)
    rgba[:, 40:], rgba[:6] = torch.tensor([*RED, 1]), torch.tensor([*RED, 1])
    added = Overlay.placed(rgba, lawn(), (0.5, 0.5), 60 / 160, 0)
    swing = arrow((53, 21), (70, 53), joints=[[90 / 160, 21 / 96]])
    clip = render_preview(lawn(), flow_of(2, drawing=replace(drawing(swing), overlays=(added,))))
    reds = clip.picture[-1, [21, 47, 60], [55, 74, 100], 0]
    assert reds.tolist() == pytest.approx([0, 1, 1], abs=0.05)
