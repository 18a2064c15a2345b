from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from support.scenes import (
    BLUE,
    RED,
    SIZE,
    arrow,
    at,
    box,
    brush,
    drawing,
    flow_of,
    lawn,
    render_preview,
)
from support.toy_scene import segment_by_colour

from animateanything_core.motion.depth import Depth
from animateanything_core.motion.sampling import sample
from animateanything_core.motion.size import Size, resize_nearest
from animateanything_core.perception.analysis import Analyser, Analysis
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


def test_a_raised_arms_elbow_trails_and_its_shoulder_keeps_its_width():
    figure = box(60, 40, 70, 76) | box(70, 30, 100, 96)
    wave = arrow((64, 74), (40, 50), (52, 22), joints=[at(62, 59), at(65, 44)])
    flow = flow_of(33, drawing=drawing(wave, mask=figure))
    hand, elbow = landed(flow, (64, 74)), landed(flow, (62, 59))
    assert hand == pytest.approx(52 + 22j, abs=0.05)
    assert ((elbow - (65 + 44j)) / (hand - (65 + 44j))).imag < -0.2
    assert abs(hand - elbow) == pytest.approx(abs(2 + 15j), abs=0.1)
    upper = torch.view_as_complex((SIZE.grid() + flow.vectors[-1]).permute(1, 2, 0).contiguous())
    along, across = upper[45:53, 61:69].diff(dim=0)[:, :-1], upper[45:53, 61:69].diff(dim=1)[:-1]
    assert (along / across).angle().rad2deg().sub(90).abs().max() < 25
    assert flow.vectors[:, :, 59, 62].diff(dim=0).norm(dim=1).max() < 3  # It never snaps over.


def test_a_raised_legs_knee_leads():
    kick = limb((25, 50), (20, 20), joints=((61, 46), SHOULDER))
    flow = flow_of(drawing=drawing(kick, mask=box(70, 4, 110, 40) | ARM))
    assert landed(flow, (61, 46)).imag < 10


def test_a_posed_elbow_folds_both_ways():
    bends = np.array([0, 1, -1.0])
    hands = 64 + 46j + 30j * np.exp(1j * bends)
    posed = limb(*[(each.real, each.imag) for each in hands[1:]], joints=((64, 46), SHOULDER))
    drawn = drawing(posed | {"times": [0, 0.5, 1], "pace": "points"}, mask=TORSO | ARM)
    flow = flow_of(3, drawing=replace(drawn, arrows=(replace(drawn.arrows[0], bends=(0, 1, -1)),)))
    assert [landed(flow, (64, 46), frame) for frame in (1, 2)] == pytest.approx(
        2 * [64 + 46j], abs=0.1
    )


def test_nothing_is_left_between_a_pair_of_legs():
    figure = box(60, 4, 100, 94)
    legs = [
        arrow((x, 90), (x + way, 85), joints=[at(x, 65), at(x, 40)])
        for x, way in ((66, -20), (93, 20))
    ]
    moved = flow_of(2, drawing=drawing(*legs, mask=figure)).vectors[-1].any(0)
    assert moved[55:94, 60:100].all() and not moved[:30].any()


class Outfit:
    """SAM, for a figure of these pieces: the smallest that holds the points, twice, and then the
    figure. As real SAM may, it takes the first piece, a glove, for a whole."""

    def __init__(self, *pieces):
        self.pieces = torch.stack(pieces)

    def __call__(self, points):
        x, y = SIZE.to_pixels(torch.tensor(points)).round().long().clamp(min=0).T
        asked = self.pieces[:, y.clamp(max=95), x.clamp(max=159)].any(1)
        part = self.pieces[asked].any(0)
        whole = part if not asked[1:].any() else self.pieces.any(0)
        logits = resize_nearest(torch.stack([part, part, whole]), Size(256, 256)) * 20.0 - 10
        return logits + resize_nearest(self.pieces.any(0), Size(256, 256))


GLOVE, SLEEVE = box(60, 52, 70, 62), box(60, 20, 70, 52)


@pytest.fixture
def dressed(monkeypatch):
    outfit = Outfit(GLOVE, SLEEVE, box(70, 6, 104, 94))
    monkeypatch.setattr(Analysis, "_segment", lambda self, points: outfit(points))
    return Analyser()


def test_a_glove_beyond_the_wrist_goes_with_its_arm(dressed):
    raised = arrow((65, 50), (45, 40), joints=[at(65, 37), at(65, 24)])
    moved = flow_of(2, dressed, drawing=drawing(raised)).vectors[-1].any(0)
    assert moved[53:61, 61:69].all() and not moved[40:, 73:].any()


def test_part_on_a_hand_swings_its_arm(dressed):
    flow = flow_of(2, dressed, drawing=drawing(arrow((65, 57), (40, 40), extent="part")))
    assert landed(flow, (65, 57)) == pytest.approx(40 + 40j, abs=0.1)
    assert abs(landed(flow, (65, 57)) - landed(flow, (65, 47))) == pytest.approx(10, abs=0.2)
    assert not flow.vectors[:, :, 35:, 73:].any()


@pytest.mark.parametrize("spot", [(65, 57), (65, 22), (87, 50), (2, 2), (80, 48), (159, 95)])
def test_proposed_joints_can_be_taken_hold_of(dressed, spot):
    joints = propose_joints(tuple(at(*spot)), dressed.of(lawn()), SIZE)
    chain = SIZE.to_pixels(torch.tensor([at(*spot), *joints]))
    assert torch.pdist(chain).min() > 0.05 * max(SIZE)
    assert all(0 <= side <= 1 for joint in joints for side in joint)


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


def polygon(*corners):
    return torch.from_numpy(cv2.fillPoly(np.zeros(SIZE.shape, "u1"), [np.array(corners)], 1)).bool()


def crookedness(flow, start, end):
    """How far a straight line's pixels land from a straight line."""
    line = torch.tensor([start, end]).float().T @ torch.stack(
        [(t := torch.linspace(0, 1, 9)), 1 - t]
    )
    moved = line + sample(flow.vectors[-1], line)
    return float(torch.linalg.svdvals(moved - moved.mean(1, keepdim=True))[1]) / 3


@pytest.mark.parametrize("turn", [{"yaw": -30}, {"yaw": 25}, {"pitch": -15}])
def test_a_box_turns_with_its_straight_lines_straight(turn):
    carton = polygon((55, 20), (75, 10), (110, 18), (110, 78), (90, 90), (55, 80))
    flow = flow_of(2, drawing=drawing(arrow((80, 50), **turn), mask=carton))
    lines = [(86, 34), (86, 86)], [(58, 30), (84, 82)], [(58, 78), (86, 86)], [(94, 34), (108, 74)]
    assert max(crookedness(flow, *line) for line in [*lines, [(68, 18), (96, 20)]]) < 0.1
    assert flow.vectors[-1, :, 50, 88].norm() > 5


def test_a_card_turns_flat():
    flow = flow_of(2, drawing=drawing(arrow((90, 50), yaw=30), mask=TORSO))
    assert crookedness(flow, (72, 12), (107, 87)) < 0.05
    assert abs(landed(flow, (109, 50)) - landed(flow, (70, 50))) == pytest.approx(34, abs=1)


def test_a_bottle_keeps_its_outline_and_its_label_slides_round():
    foot = (torch.hypot((SIZE.grid()[0] - 89.5) / 20, (SIZE.grid()[1] - 86) / 5)) < 1
    bottle = box(70, 30, 110, 86) | box(84, 6, 96, 30) | foot
    flow = flow_of(2, drawing=drawing(arrow((90, 50), yaw=30), mask=bottle))
    left, middle, right = flow.vectors[-1, 0, 60, [70, 90, 109]].tolist()
    assert middle > 8 and abs(left) < 1 and abs(right) < 1
    assert crookedness(flow, (84, 40), (84, 86)) < 0.1


def test_any_other_shape_turns_as_a_dome():
    flow = flow_of(2, drawing=drawing(arrow((90, 50), yaw=30), mask=TORSO | box(20, 40, 70, 60)))
    edge, middle = flow.vectors[-1, 0, 50, [109, 88]].tolist()
    assert middle > edge + 6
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
