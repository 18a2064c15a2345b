"""Edits compose maps. Each is tried on a scene, and on its dense view as a file would hold it."""

import pytest
import torch
from support.scenes import RED, SIZE, NoModels, arrow, box, drawing, flow_of, lawn, render_preview

from animateanything_core.formats.flow_file import read_flow, write_flo_steps, write_flow
from animateanything_core.motion.depth import Depth
from animateanything_core.motion.flow import Flow
from animateanything_core.motion.notation import parse_moves
from animateanything_core.motion.size import Size
from animateanything_core.scene import edit
from animateanything_core.scene.build import Controls, unify

THING = box(60, 30, 100, 66)


@pytest.fixture(params=["scene", "dense"])
def made(request):
    def make(moves=None, **controls):
        flow = flow_of(camera=moves and parse_moves(moves), **controls)
        dense = request.param == "dense"
        return Flow.of(flow.vectors, flow.depth, flow.subject) if dense else flow

    return make


def scale(flow, row=48, left=65, right=95):
    return 1 + float(flow.vectors[-1, 0, row, right] - flow.vectors[-1, 0, row, left]) / (
        right - left
    )


def test_a_reversed_zoom_in_zooms_out(made):
    reverse = edit.replayed(made("zoom:100"), 5, direction="reverse")
    assert torch.allclose(reverse.vectors[-1], made("zoom:-50").vectors[-1], atol=0.02)


def test_a_reversed_dolly_backs_away_from_its_subject(made):
    dolly = made("dolly:15", depth=Depth(torch.where(box(62, 40, 98, 56), 2.0, 8.0)))
    assert scale(dolly) == pytest.approx(2.5, abs=0.01)
    assert 0.35 < scale(edit.replayed(dolly, 5, direction="reverse")) < 0.65


@pytest.mark.parametrize("moves", [("roll:45", "roll:-45"), ("zoom:100", "zoom:-50")])
@pytest.mark.parametrize("combine", [edit.followed, edit.added])
def test_a_move_and_its_opposite_return(made, moves, combine):
    assert combine(*map(made, moves)).vectors[-1].abs().max() < 0.05


def test_an_object_turns_back_and_goes_on_from_where_it_is():
    def turned(degrees, to):
        return flow_of(drawing=drawing(arrow((70, 40), to, turn=degrees), mask=THING))

    both = edit.followed(turned(45, (90, 40)), turned(-45, (70, 50)))
    assert torch.allclose(both.vectors[-1][:, THING].T, torch.tensor([20.0, 10]), atol=0.01)
    reverse = edit.replayed(turned(90, (90, 40)), 5, direction="reverse")
    assert torch.allclose(reverse.vectors[-1], turned(-90, (50, 40)).vectors[-1], atol=0.01)


@pytest.mark.parametrize(("strength", "same"), [(0.5, "roll:135"), (-1, "roll:-270")])
def test_strength_scales_a_turn_and_not_its_chord(strength, same):
    scaled = edit.scaled(flow_of(camera=parse_moves("roll:270")), strength)
    assert torch.allclose(scaled.vectors, flow_of(camera=parse_moves(same)).vectors, atol=0.01)
    turned, expected = (
        flow_of(drawing=drawing(arrow((70, 40), turn=270 * share), mask=THING))
        for share in (1, strength)
    )
    assert torch.allclose(edit.scaled(turned, strength).vectors, expected.vectors, atol=0.01)


def test_a_followed_car_stays_in_front_of_the_street_after_a_flo_round_trip(tmp_path):
    vectors = torch.zeros(7, 2, *SIZE.shape)
    vectors[:, 0] = -5.0 * torch.arange(7)[:, None, None] * ~THING
    write_flo_steps(Flow.of(vectors, 2 - THING[None].float(), THING), tmp_path)
    flow = read_flow(tmp_path)
    assert (flow.vectors[-1, 0, 48, 110:] + 30).abs().max() < 0.1
    last = render_preview(lawn((THING, RED)), flow).picture[-1]
    assert last[box(62, 32, 98, 64)][:, 0].min() > 0.95


def test_a_flow_file_keeps_its_window(tmp_path):
    picture, controls = lawn((THING, RED)), Controls(camera=parse_moves("pan:8"), place=0.1)
    flow = unify(picture, controls, 3, Size(54, 96), NoModels())
    write_flow(flow, tmp_path / "flow.safetensors")
    read = read_flow(tmp_path / "flow.safetensors")
    assert read.window == flow.window and torch.allclose(read.vectors, flow.vectors, atol=1e-4)
    before, after = (render_preview(picture, each).picture[-1, ..., 0] for each in (flow, read))
    assert before.max() > 0.9 and (before - after).abs().mean() < 0.02
