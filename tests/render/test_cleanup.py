"""What a moved thing leaves behind and takes along, and what is invented for it."""

from dataclasses import replace

import pytest
import torch
from skimage import data
from support.scenes import BLUE, RED, SIZE, arrow, box, drawing, flow_of, lawn, render_preview

from animateanything_core.decompose.inpaint import inpaint
from animateanything_core.decompose.matting import find_strands
from animateanything_core.decompose.shadows import ground_shadow
from animateanything_core.motion.layer import Layer
from animateanything_core.motion.region import Region
from animateanything_core.motion.tracks import Paths
from animateanything_core.scene.deform import Deformation

THING, AWAY = box(20, 30, 50, 60), arrow((30, 40), (120, 40))
WHITE, GREY = (1.0, 1.0, 1.0), (0.5, 0.5, 0.5)
EVERYWHERE = box(0, 0, *SIZE)


def moved(picture, mask, move=AWAY):
    clip = render_preview(picture, flow_of(drawing=drawing(move, mask=mask)))
    assert (clip.picture[0] - picture).abs().max() < 0.004 and not clip.uncovered[0].any()
    return clip.picture[-1]


def on_grey(*shapes):
    return lawn((EVERYWHERE, GREY), *shapes)


def test_a_flame_that_the_mask_missed_goes_with_its_candle():
    figure, flame = THING | box(34, 15, 37, 30), box(34, 11, 37, 15)
    last = moved(on_grey((figure, RED), (flame, WHITE)), figure)
    assert (last[:, :80] - 0.5).abs().max() < 0.02
    assert last[flame.roll(90, 1)].min() > 0.9


def test_what_lies_against_an_outline_is_neither_a_ghost_nor_a_halo():
    last = moved(on_grey((THING, RED), (box(50, 38, 53, 50), BLUE)), THING)
    assert (last[:, :80] - 0.5).abs().max() < 0.02
    assert (last[:, 142:] - 0.5).abs().max() < 0.02


def test_a_wire_that_runs_on_from_an_outline_stays():
    picture = on_grey((box(0, 44, 100, 46), BLUE), (THING, RED))
    assert moved(picture, THING)[:, 53:100].equal(picture[:, 53:100])


def test_a_stroke_over_a_string_takes_the_string_and_not_the_sky_round_it():
    string, stroke = box(35, 60, 36, 92), box(32, 60, 39, 93)
    picture = on_grey((box(80, 0, 160, 96), BLUE), (THING, RED), (string, WHITE))
    last = moved(picture, THING | stroke)
    assert (last[:, :78] - 0.5).abs().max() < 0.02
    assert last[66:90, 125].min() > 0.9 and last[66:90, [122, 123, 127, 128], :2].max() < 0.1


def test_a_loose_stroke_over_a_slender_thing_keeps_it_opaque():
    picture = torch.from_numpy(data.rocket()) / 255
    stroke, hull = torch.zeros(2, *picture.shape[:2], dtype=torch.bool)
    stroke[130:400, 308:337], hull[200:380, 318:327] = True, True
    strokes, _ = find_strands(picture.permute(2, 0, 1), stroke, 16)
    assert not strokes[hull].any()


def test_no_line_shows_where_a_moving_part_joins_its_body():
    head, body = box(70, 10, 90, 50), box(70, 50, 90, 90)
    picture = on_grey((head | body, RED))
    picture[:, 70:90, 2] = torch.rand(96, 20, generator=torch.Generator().manual_seed(0))
    flow = flow_of(drawing=drawing(arrow((80, 15), (100, 15)), mask=head))
    (layer,) = flow.scene.layers
    nods = Deformation(head, Paths(drawing(arrow((80, 15), (100, 15))).arrows, SIZE), body)
    # A body whose own warp never moves it, as under any part.
    rests = Deformation(body, Paths(drawing(arrow((80, 70))).arrows, SIZE), ~EVERYWHERE)
    layers = Layer(Region.of(body), rests), replace(layer, warp=nods)
    flow = replace(flow, source=replace(flow.scene, layers=layers))
    neck = box(74, 50, 86, 56)
    assert (render_preview(picture, flow).picture[-1] - picture)[neck].abs().max() < 0.05


def test_a_rail_is_carried_through_a_hole():
    planes = on_grey((box(0, 50, 160, 53), WHITE), (box(0, 80, 160, 96), BLUE)).permute(2, 0, 1)
    known = ~box(55, 20, 105, 70)
    filled = inpaint(planes * known, known)
    assert (filled - planes).abs().mean(0)[~known].quantile(0.97) < 0.1
    assert filled[:, 51].min() > 0.8


def test_a_cropped_figure_is_continued_with_its_own_weave():
    figure = box(50, 20, 110, 96)
    picture = on_grey((figure, RED))
    picture[::2, 50:110, 2] = 1
    added = moved(picture, figure, arrow((80, 60), (80, 35)))[80:, 58:102, 2]
    assert added.diff(dim=0).abs().mean() > 0.5


def test_a_shoulder_that_narrows_toward_the_side_ends_there():
    x, y = SIZE.grid()
    shoulder = (x < 50) & (y > 45 - x) & (y > 20) & (y < 90)
    last = moved(on_grey((shoulder, RED)), shoulder, arrow((30, 60), (65, 60)))
    assert last[60:75, 30:35, 0].min() > 0.9 and (last[:, :20] - 0.5).abs().max() < 0.02


@pytest.mark.parametrize(
    ("dark", "is_shadow"),
    [
        (box(55, 63, 95, 67), True),
        (box(0, 61, 85, 66), False),
        (box(45, 50, 100, 57), False),
        (box(50, 60, 100, 72) & (torch.arange(SIZE.width) % 10 > 2), False),
    ],
    ids=[
        "a shadow apart from a leaping thing",
        "a verge",
        "a wall behind its legs",
        "the gaps in a railing",
    ],
)
def test_only_a_basin_of_darkness_at_the_foot_is_a_shadow(dark, is_shadow):
    thing = box(60, 20, 90, 45) | box(73, 45, 77, 60)
    picture = on_grey((box(0, 0, 160, 55), WHITE), (thing, RED))
    picture[dark & ~thing] *= 0.3
    found = ground_shadow(picture.permute(2, 0, 1), thing, ~EVERYWHERE)
    assert (found is not None and bool(found[dark].all())) if is_shadow else found is None
