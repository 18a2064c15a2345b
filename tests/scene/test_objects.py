import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.scenes import SIZE, NoModels, arrow, box, brush, drawing, flow_of, lawn

from animateanything_core.errors import InputError
from animateanything_core.motion.depth import Depth
from animateanything_core.motion.flow import Flow
from animateanything_core.motion.notation import parse_moves
from animateanything_core.motion.size import Size
from animateanything_core.scene.build import Controls, unify

BAR = box(30, 40, 130, 56)
LEFT, RIGHT = box(10, 30, 40, 60), box(110, 36, 140, 70)


def last(*arrows, **options):
    return flow_of(drawing=drawing(*arrows, **options)).vectors[-1].permute(1, 2, 0)


def test_objects_move_apart_and_all_else_is_exactly_still():
    flow = flow_of(
        drawing=drawing(arrow((20, 40), (30.5, 40)), arrow((120, 50), (120, 20)), mask=LEFT | RIGHT)
    )
    vectors = flow.vectors[-1].permute(1, 2, 0)
    assert torch.allclose(vectors[LEFT], torch.tensor([10.5, 0]), atol=1e-3)
    assert torch.allclose(vectors[RIGHT], torch.tensor([0, -30.0]), atol=1e-3)
    assert not flow.vectors[:, :, ~(LEFT | RIGHT)].any()
    assert not flow.vectors[0].any()
    assert flow.subject.equal(LEFT | RIGHT)
    assert not flow.scene_moves()


def test_a_piece_of_the_mask_with_no_arrow_follows_the_nearest():
    crumb = box(44, 30, 50, 36)
    vectors = last(arrow((20, 40), (20, 50)), arrow((120, 50)), mask=LEFT | RIGHT | crumb)
    assert torch.allclose(vectors[crumb], torch.tensor([0, 10.0]), atol=1e-3)


def test_a_pin_and_an_arrow_that_allow_it_turn_the_object_rigidly():
    vectors = last(arrow((40, 48)), arrow((120, 48), (104, 96)), mask=BAR)
    before = SIZE.grid().permute(1, 2, 0)[BAR][::37]
    after = before + vectors[BAR][::37]
    assert (torch.pdist(before) - torch.pdist(after)).abs().max() < 0.01


offsets = st.tuples(st.integers(-15, 15), st.integers(-15, 15))


@given(st.lists(offsets, min_size=2, max_size=4))
def test_every_tip_is_met_and_the_object_does_not_tear(moves):
    starts = [(35 + 30 * index, 48) for index in range(len(moves))]
    arrows = [
        arrow((x, y), (x + dx / 2, y + dy)) for (x, y), (dx, dy) in zip(starts, moves, strict=True)
    ]
    vectors = last(*arrows, mask=BAR)
    for (x, y), (dx, dy) in zip(starts, moves, strict=True):
        assert vectors[y, x].tolist() == pytest.approx([dx / 2, dy], abs=0.01)
    inside = vectors[40:56, 30:130]
    assert max(inside.diff(dim=0).abs().max(), inside.diff(dim=1).abs().max()) < 3


def test_one_leg_does_not_drag_the_other():
    legs = box(60, 10, 72, 90) | box(80, 10, 92, 90) | box(60, 10, 92, 22)
    vectors = last(arrow((66, 16)), arrow((66, 60)), arrow((86, 85), (106, 80)), mask=legs)
    assert vectors[85, 66].norm() < 4


def test_turn_and_grow_act_about_the_arrow():
    vectors = last(arrow((80, 48), turn=90, grow=2), mask=BAR)
    assert vectors[48, 90].tolist() == pytest.approx([-10, 20], abs=1e-3)


def test_a_painted_region_needs_no_model():
    strokes = [brush((50, 50), (90, 50), radius=10), brush((90, 50), radius=5, subtract=True)]
    vectors = last(arrow((50, 50), (50, 60), extent="painted", edits=strokes))
    assert [round(float(vectors[50, x, 1])) for x in (35, 45, 80, 90)] == [0, 10, 10, 0]


def test_a_hold_on_an_object_anchors_it_smoothly():
    holds = [{"edits": [brush((38, 48), radius=9)]}]
    vectors = last(arrow((120, 48), (118, 28)), mask=BAR, holds=holds)
    assert not vectors[48, 38].any()
    assert vectors[48, 120].tolist() == pytest.approx([-2, -20], abs=0.01)
    assert vectors[48, 30:130].diff(dim=0).abs().max() < 1.5


def test_a_held_object_swings_as_one_piece_and_a_pin_at_the_hold_makes_it_bend():
    """The pin gives the motion that release 0.1.1 gave the hold alone."""
    holds, near = [{"edits": [brush((38, 48), radius=9)]}], arrow((62, 48), (62, 36))
    swung = last(near, mask=BAR, holds=holds)
    bent = last(near, arrow((48, 48)), mask=BAR, holds=holds)
    assert swung[48, 129].norm() < 0.7 * bent[48, 129].norm()


def test_holds_stay_in_the_world_or_on_the_screen():
    holds = [
        {"edits": [brush((20, 20), radius=8)], "anchor": "screen"},
        {"edits": [brush((100, 60), radius=8)], "anchor": "world"},
    ]
    camera = parse_moves("orbit:20")
    reference = Flow.of(torch.arange(5.0).view(5, 1, 1, 1).expand(5, 2, *SIZE.shape))
    flow = flow_of(drawing=drawing(holds=holds), camera=camera, reference=reference, parallax=0)
    assert not flow.vectors[:, :, 20, 20].any()
    assert flow.depth[-1, 20, 20] == flow.depth[-1].min()
    alone = flow_of(camera=camera, parallax=0)
    assert torch.allclose(flow.vectors[:, :, 60, 100], alone.vectors[:, :, 60, 100], atol=1e-4)


def test_the_camera_sees_the_object_where_it_has_moved_to():
    moved = drawing(arrow((20, 40), (60, 40)), mask=LEFT)
    depth = Depth(torch.where(LEFT, 2.0, 8.0))
    both = flow_of(drawing=moved, camera=parse_moves("dolly:10"), depth=depth).vectors[-1]
    # The pivot is on the background, so the camera comes 0.8 nearer to an object 2 away.
    expected = (60 - 79.5) * 2 / 1.2 + 79.5 - 20
    assert both[0, 40, 20] == pytest.approx(expected, abs=0.01)


def test_arrows_add_to_a_reference_of_another_length_and_size():
    reference = Flow.of(torch.tensor([0.0, 3]).view(2, 1, 1, 1).expand(2, 2, 48, 80))
    flow = flow_of(drawing=drawing(arrow((20, 40), (30, 40)), mask=LEFT), reference=reference)
    assert flow.vectors[-1, :, 40, 20].tolist() == pytest.approx([16, 6], abs=1e-3)
    assert flow.vectors[2, :, 5, 100].tolist() == pytest.approx([3, 3])


def test_a_size_of_another_shape_takes_the_middle():
    controls = Controls(drawing(arrow((80, 48), (90, 48)), mask=BAR))
    flow = unify(lawn(), controls, 2, Size(96, 96), NoModels())
    assert flow.subject.equal(BAR[:, 32:128])
    assert flow.vectors[1, 0, 48, 48] == pytest.approx(10, abs=1e-3)


@pytest.mark.parametrize(
    ("controls", "names"),
    [
        ({}, "Nothing moves"),
        ({"drawing": drawing(arrow((5, 5), (9, 9)), mask=box(0, 0, 0, 0))}, "mask is empty"),
        ({"drawing": drawing(arrow((5, 5), (9, 9), extent="painted"))}, "Arrow 1 has nothing"),
        (
            {
                "drawing": drawing(
                    arrow((5, 5), (9, 9)), holds=[{"edits": [brush((5, 5), radius=3)]}]
                )
            },
            "Arrow 1 starts in a held region",
        ),
    ],
)
def test_no_control_is_ignored_silently(controls, names):
    with pytest.raises(InputError, match=names):
        flow_of(**controls)


def test_an_arrow_wholly_off_the_picture_is_not_moved_to_its_corner():
    with pytest.raises(InputError, match="Arrow 1 lies wholly off the picture"):
        last({"points": [[1.5, 1.5], [1.8, 1.5]]})
