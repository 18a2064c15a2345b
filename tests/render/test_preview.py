import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.card import Card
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

from animateanything_core.motion.depth import Depth
from animateanything_core.motion.flow import Flow
from animateanything_core.motion.masks import grow, shrink
from animateanything_core.motion.notation import parse_moves
from animateanything_core.render.diagrams import flow_colours, with_arrows, with_tracks
from animateanything_core.render.splat import invert

THING, OTHER = box(20, 30, 50, 60), box(110, 34, 140, 64)


def test_what_does_not_move_is_the_picture_itself():
    picture = lawn((THING, RED))
    clip = render_preview(picture, flow_of(drawing=drawing(arrow((30, 40), (70, 40)), mask=THING)))
    assert clip.picture[0].equal(picture)
    assert not clip.uncovered[0].any()
    untouched = ~box(14, 24, 96, 66)
    assert clip.picture[-1][untouched].equal(picture[untouched])
    assert clip.subject[-1].equal(box(60, 30, 90, 60))


@given(st.floats(0.4, 6), st.floats(-3.2, 3.2), st.floats(-0.5, 0.5))
def test_any_zoom_and_roll_is_inverted_exactly_with_no_cracks(scale, angle, shift):
    centre = torch.tensor([79.5 + shift, 47.5]).view(2, 1, 1)
    cos, sin = torch.tensor(angle).cos(), torch.tensor(angle).sin()
    matrix = scale * torch.tensor([[cos, -sin], [sin, cos]])
    offsets = SIZE.grid() - centre
    inverse = invert(torch.einsum("ij,jhw->ihw", matrix, offsets) - offsets, torch.ones(SIZE.shape))
    source = torch.einsum("ij,jhw->ihw", matrix.inverse(), offsets) + centre
    inside = ((source >= 0) & (source <= torch.tensor(SIZE).view(2, 1, 1) - 1)).all(0)
    assert inverse.covered[inside].all()
    assert (inverse.source - source)[:, inside].abs().max() < 0.01


def test_the_background_never_shows_through_a_growing_object():
    grown = drawing(arrow((35, 45), (80, 48), grow=2.7, turn=20), mask=THING)
    clip = render_preview(lawn((THING, RED)), flow_of(drawing=grown))
    for frame, subject in zip(clip.picture, clip.subject, strict=True):
        solid = shrink(grow(subject, 2) & box(1, 1, 159, 95), 5)
        assert frame[solid][:, 0].min() > 0.99


def test_an_object_leaves_no_ghost_and_its_hole_stays_steady():
    picture = lawn()
    blurred = avg_pool2d(THING[None].float(), 3, 1, 1)[0, ..., None]  # As a lens would show it.
    picture = torch.lerp(picture, torch.tensor(RED), blurred)
    clip = render_preview(picture, flow_of(drawing=drawing(arrow((30, 40), (140, 40)), mask=THING)))
    was = grow(THING, 2)
    assert clip.picture[-1][was][:, 0].max() < 0.02
    assert clip.uncovered[-1][THING].all()
    assert not clip.uncovered[-1][~grow(THING, 3)].any()
    assert torch.allclose(clip.picture[-1][was], clip.picture[-2][was], atol=1e-3)
    assert clip.picture[-1][THING][:, 1].std() > 0.5 * lawn()[..., 1].std()


def test_a_hole_travels_with_the_scene():
    pan = torch.zeros(3, 2, *SIZE.shape)
    pan[:, 0] = torch.tensor([0, 4.0, 10]).view(3, 1, 1)
    gone = drawing(arrow((30, 40), (30, 400)), mask=THING)
    frames = render_preview(
        lawn((THING, RED)), flow_of(3, drawing=gone, reference=Flow.of(pan))
    ).picture
    assert torch.allclose(frames[1, :, :-6], frames[2, :, 6:], atol=1e-2)


@pytest.mark.parametrize(("layer", "colour"), [(0, BLUE), (1, RED)])
def test_crossing_objects_pass_by_layer_or_else_by_footing(layer, colour):
    crossing = drawing(
        arrow((35, 45), (80, 45), layer=layer), arrow((125, 45), (80, 45)), mask=THING | OTHER
    )
    clip = render_preview(lawn((THING, RED), (OTHER, BLUE)), flow_of(drawing=crossing))
    assert clip.picture[-1, 45, 80].tolist() == pytest.approx(colour, abs=1e-3)


@pytest.mark.parametrize("depth", [None, Depth.flat()])
def test_pinned_ground_neither_hides_an_object_nor_is_missing_from_its_hole(depth):
    ground = box(0, 20, 160, 96) & ~grow(THING, 1)
    pinned = drawing(arrow((35, 45), (100, 60)), arrow((140, 90)), mask=THING | ground)
    flow = flow_of(drawing=pinned, depth=depth)
    frame = render_preview(lawn((THING, RED), (box(0, 0, 160, 20), BLUE)), flow).picture[-1]
    assert frame[60, 100].tolist() == pytest.approx(RED, abs=1e-3)
    assert frame[45, 35, 2] < 0.05
    assert flow.subject[90, 140]


def test_a_negative_layer_passes_behind_a_hold():
    holds = [{"edits": [brush((125, 48), radius=12)]}]
    behind = drawing(arrow((35, 45), (125, 45), layer=-1), mask=THING, holds=holds)
    clip = render_preview(lawn((THING, RED), (OTHER, BLUE)), flow_of(drawing=behind))
    assert clip.picture[-1, 48, 125].tolist() == pytest.approx(BLUE, abs=1e-3)


def test_with_depth_an_object_passes_behind_a_pillar_but_not_under_the_ground():
    pillar = box(100, 0, 110, 96)
    distance = torch.linspace(20, 2, SIZE.height)[:, None].repeat(1, SIZE.width)
    distance[THING], distance[pillar] = distance[60, 0].item(), 1.0
    moved = drawing(arrow((35, 45), (105, 75)), mask=THING)
    flow = flow_of(drawing=moved, depth=Depth(distance))
    frame = render_preview(lawn((THING, RED), (pillar, BLUE)), flow).picture[-1]
    assert frame[85, 105].tolist() == pytest.approx(BLUE, abs=1e-3)
    assert frame[85, 95].tolist() == pytest.approx(RED, abs=1e-3)


def test_parallax_with_blurred_depth_uncovers_background_and_smears_nothing():
    near = box(60, 25, 100, 70)
    inverse = avg_pool2d(near[None].float(), 3, 1, 1)[0]
    flow = flow_of(camera=parse_moves("truck:15"), depth=Depth.from_inverse(inverse))
    clip = render_preview(lawn((near, RED)), flow)
    assert clip.uncovered[-1, 48, 80:96].all()
    assert clip.picture[-1, :, 80:, 0].max() < 0.05


def test_what_the_camera_has_passed_is_not_drawn():
    near = box(70, 40, 90, 56)
    flow = flow_of(camera=parse_moves("dolly:50"), depth=Depth(torch.where(near, 1.0, 10.0)))
    clip = render_preview(lawn((near, RED)), flow)
    assert flow.depth[-1][near].isinf().all()
    assert clip.picture[-1, ..., 0].max() < 0.05


@pytest.mark.parametrize("moves", ["pan:180", "zoom:720", "zoom:-99", "orbit:360", "dolly:100"])
def test_extreme_cameras_give_finite_frames(moves):
    clip = render_preview(lawn(), flow_of(camera=parse_moves(moves), parallax=0))
    assert 0 <= clip.picture.min() <= clip.picture.max() <= 1.0001


def test_diagrams():
    drawn = drawing(arrow((30, 40), (70, 40)), mask=THING)
    flow = flow_of(drawing=drawn)
    colours = flow_colours(flow)
    assert colours[-1, 40, 30].tolist() == pytest.approx(RED, abs=0.01)
    assert colours[:, ~THING].min() == 1
    black = torch.zeros(5, *SIZE.shape, 3)
    arrows = torch.stack(list(with_arrows(black, drawn.arrows, flow)))
    tracks = torch.stack(list(with_tracks(black, flow)))
    assert arrows[:, 40, 50, 0].min() > 0.5
    assert tracks[-1, 30:60, 60:90].any()
    assert not tracks[:, :25].any()


@pytest.mark.parametrize("kind", ["cuda", "mps"])
def test_a_picture_on_a_pretend_gpu_gives_the_same_frames(kind):
    picture, analyser = lawn((THING, RED)), NoModels()
    controls = {
        "drawing": drawing(arrow((25, 40), (70, 40)), arrow((45, 55), (85, 70)), mask=THING),
        "camera": parse_moves("orbit"),
        "depth": Depth(torch.where(THING | OTHER, 2.0, 8.0)),
    }
    expected = render_preview(picture, flow_of(**controls)).picture
    with Card(kind) as card:
        analyser.device = card.device
        flow = flow_of(analyser=analyser, **controls)
        frames = render_preview(picture.to(card.device), flow).picture
    assert torch.allclose(frames, expected, atol=1e-5)
