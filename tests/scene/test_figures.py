import pytest
import torch
from support.scenes import BLUE, RED, SIZE, arrow, at, box, brush, drawing, flow_of, lawn
from support.toy_scene import segment_by_colour

from animateanything_core.motion.depth import Depth
from animateanything_core.perception.analysis import Analyser, Analysis
from animateanything_core.render.preview import render_preview
from animateanything_core.scene.joints import propose_joints
from animateanything_core.scene.regions import find_bodies

TORSO, ARM = box(70, 10, 110, 90), box(60, 12, 70, 80)  # They touch all the way down.
HAND, ELBOW, SHOULDER = (64, 76), (63, 46), (64, 18)
HEAD, BODY = box(70, 10, 94, 34), box(55, 34, 110, 90)


def limb(*path, joints=(ELBOW, SHOULDER), **fields):
    return arrow(HAND, *path, joints=[at(*joint) for joint in joints], **fields)


def landed(flow, pixel, frame=-1):
    return complex(*pixel) + complex(*flow.vectors[frame, :, pixel[1], pixel[0]].tolist())


@pytest.fixture
def by_colour(monkeypatch):
    monkeypatch.setattr(Analysis, "_segment", lambda self, at: segment_by_colour(self._square, at))
    return Analyser()


def test_bones_keep_their_length_and_bend_the_way_they_lean():
    flow = flow_of(drawing=drawing(limb((64, 56)), mask=TORSO | ARM))
    hand, elbow = landed(flow, HAND), landed(flow, ELBOW)
    assert hand == pytest.approx(64 + 56j, abs=0.05)
    assert (abs(hand - elbow), abs(elbow - (64 + 18j))) == pytest.approx((30, 28), abs=0.1)
    assert elbow.real < 50
    assert not flow.vectors[0].any()
    assert not flow.vectors[:, :, 30:, 77:].any()


def test_a_goal_out_of_reach_pulls_the_limb_straight():
    flow = flow_of(drawing=drawing(limb((-40, 18)), mask=TORSO | ARM))
    assert [landed(flow, HAND), landed(flow, ELBOW)] == pytest.approx([6 + 18j, 36 + 18j], abs=0.1)


def test_a_tail_of_many_bones_meets_its_goal():
    joints = (62, 60), (61, 46), (62, 32), SHOULDER
    flow = flow_of(drawing=drawing(limb((40, 50), joints=joints), mask=TORSO | ARM))
    assert landed(flow, HAND) == pytest.approx(40 + 50j, abs=0.1)


def test_a_limb_rides_on_a_body_that_moves():
    alone = flow_of(drawing=drawing(limb((30, 50)), mask=TORSO | ARM))
    both = flow_of(drawing=drawing(limb((30, 50)), arrow((90, 50), (110, 45)), mask=TORSO | ARM))
    assert landed(both, HAND) - landed(alone, HAND) == pytest.approx(20 - 5j, abs=0.01)


@pytest.mark.parametrize(("layer", "colour"), [(0, BLUE), (-1, RED)])
def test_a_limb_passes_in_front_or_behind_and_stays_on_its_root(layer, colour):
    picture = lawn((TORSO, RED), (ARM, BLUE))
    flow = flow_of(2, drawing=drawing(limb((100, 64), layer=layer), mask=TORSO | ARM))
    frame = render_preview(picture, flow).picture[-1]
    assert frame[62, 98].tolist() == pytest.approx(colour, abs=0.1)
    assert frame[70, 62, 1] > 0.3  # The lawn shows where the hand was.
    assert frame[18, 62:75, 1].max() < 0.1


def test_a_cut_says_where_a_limb_ends():
    def moves(*edits):
        flow = flow_of(2, drawing=drawing(limb((30, 60), edits=edits), mask=TORSO | ARM))
        return [bool(flow.vectors[-1, :, 60, x].any()) for x in (62, 68, 76, 80)]

    assert moves() == [True, True, False, False]
    assert moves({"cut": [at(78, 40), at(78, 85)]}) == [True, True, True, False]
    assert moves({"cut": [at(66, 40), at(66, 85)]}) == [True, False, False, False]


def test_a_cut_keeps_the_arrows_side_of_a_region():
    cut = {"cut": [at(85, 0), at(85, 95)]}
    stroke = brush((40, 50), (130, 50), radius=8)
    moved = arrow((120, 50), (120, 60), extent="painted", edits=[stroke, cut])
    assert flow_of(2, drawing=drawing(moved)).subject[50, [60, 100]].tolist() == [False, True]


def test_joints_are_proposed_along_what_sticks_out(by_colour):
    picture = lawn((TORSO | box(20, 20, 70, 28) | box(20, 20, 28, 70), RED))
    found = propose_joints(tuple(at(24, 66)), by_colour.of(picture), SIZE)
    elbow, shoulder = SIZE.to_pixels(torch.tensor(found)).tolist()
    assert elbow == pytest.approx([25, 25], abs=5)
    assert shoulder == pytest.approx([68, 24], abs=7)


@pytest.mark.parametrize("pins", [(), [arrow((100, 80))]])
def test_only_what_is_tinted_moves_and_a_pin_adds_nothing_to_it(by_colour, pins):
    picture = lawn((BODY, RED), (HEAD, (0.75, 0, 0)))
    nod = drawing(arrow((82, 20), (92, 22), extent="part"), *pins)
    tint = find_bodies(nod, picture, SIZE, by_colour)[0].region
    flow = flow_of(2, by_colour, picture, drawing=nod)
    assert tint[HEAD].all() and not tint[55:].any()
    assert not flow.vectors[:, :, ~tint].any()
    assert landed(flow, (82, 20)) == pytest.approx(92 + 22j, abs=0.01)
    assert abs(landed(flow, (72, 12)) - landed(flow, (92, 12))) == pytest.approx(20, abs=0.05)


def test_a_part_that_the_frame_cuts_is_anchored_there(by_colour):
    picture = lawn((box(60, 50, 100, 96), (0.75, 0, 0)), (box(100, 85, 150, 96), RED))
    flow = flow_of(2, by_colour, picture, drawing=drawing(arrow((80, 55), (80, 45), extent="part")))
    assert not flow.vectors[-1, :, -1].any()


def test_yaw_carries_the_middle_farther_than_the_outline():
    flow = flow_of(2, drawing=drawing(arrow((90, 50), yaw=30), mask=TORSO))
    left, middle, right = flow.vectors[-1, 0, 50, [70, 90, 109]].tolist()
    assert middle > 8 and 0 < left < 3 and abs(right) < 2
    assert flow.vectors[-1, 1].abs().max() < 1e-4


def test_pitch_follows_the_depth_where_there_is_some():
    distance = torch.where(TORSO, 2.0, 8.0) - 0.3 * box(76, 20, 88, 36)
    turn = drawing(arrow((90, 50), pitch=20), mask=TORSO)
    down = flow_of(2, drawing=turn, depth=Depth(distance)).vectors[-1, 1]
    assert down[28, 82] < down[28, 98] - 3


def test_a_swivel_meets_its_path_mostly_by_turning():
    flow = flow_of(2, drawing=drawing(arrow((90, 50), (97, 50), yaw=0), mask=TORSO))
    painted = {"extent": "painted", "edits": [brush((90, 50), radius=25)], "swivel": True}
    turned = flow_of(2, drawing=drawing(arrow((90, 50), (97, 50), **painted)))
    assert landed(turned, (90, 50)) == pytest.approx(landed(flow, (90, 50)), abs=0.01)
    assert abs(turned.vectors[-1, 0, 50, 113]) < 3


def test_a_fade_takes_the_limbs_with_it():
    fading = drawing(limb((30, 50)), arrow((90, 50), opacity=0), mask=TORSO | ARM)
    clip = render_preview(lawn((TORSO | ARM, RED)), flow_of(3, drawing=fading)).picture
    assert clip[:, 50, 90, 0].tolist() == pytest.approx([1, 0.5, 0], abs=0.02)
    assert clip[-1, ..., 0].max() < 0.05


def test_a_soft_thing_stretches_as_it_falls_and_squashes_as_it_lands():
    fall = arrow((80, 20), (80, 70), end=0.5, easing="ease in", squash=1)
    flow = flow_of(41, drawing=drawing(fall, mask=box(70, 10, 91, 31)))
    tall = 1 + (flow.vectors[:, 1, 30, 80] - flow.vectors[:, 1, 10, 80]) / 20
    wide = 1 + (flow.vectors[:, 0, 20, 90] - flow.vectors[:, 0, 20, 70]) / 20
    assert tall[0] == 1 and tall[18] > 1.1 and tall[20:26].min() < 0.9
    assert tall[-1] == pytest.approx(1, abs=0.01)
    assert (tall * wide - 1).abs().max() < 1e-3
