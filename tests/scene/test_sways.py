from dataclasses import replace

import pytest
import torch
from support.scenes import RED, arrow, box, brush, drawing, flow_of, lawn, render_preview

from animateanything_core.errors import InputError
from animateanything_core.motion.overlay import Overlay
from animateanything_core.motion.size import Size, resize_nearest

STALK = box(72, 12, 88, 92)
ROOT, MIDDLE, TIP = (80, 88), (80, 52), (80, 16)


def sway_flow(*arrows, mask=STALK, holds=(), **fields):
    sway = arrow(ROOT, TIP, **{"amount": 0.05, **fields})
    return flow_of(32, drawing=drawing(*arrows, sways=[sway], mask=mask, holds=holds), loop=True)


def across(flow, pixel):
    return flow.vectors[:, 0, pixel[1], pixel[0]]


def test_the_root_stays_and_the_wave_travels_to_the_tip():
    flow = sway_flow(cycles=3, gusts=0)
    tip, middle = (torch.fft.rfft(across(flow, pixel)) for pixel in (TIP, MIDDLE))
    assert across(flow, ROOT).abs().max() < 0.05
    assert tip[1:].abs().argmax() + 1 == 3
    assert across(flow, TIP).mean().abs() < 0.6
    assert tip[3].abs() / 16 == pytest.approx(8, rel=0.05)
    assert (middle[3] / tip[3]).angle().rad2deg() == pytest.approx(45, abs=3)


def test_the_clip_starts_on_the_picture_and_the_thing_leaves_its_place():
    picture = lawn((STALK, RED))
    clip = render_preview(picture, sway_flow()).picture
    assert torch.allclose(clip[0], picture, atol=1e-5)
    assert clip[:, 16, 73, 0].min() < 0.1 and clip[:, 16, 92, 0].max() > 0.9


def test_gusts_swell_the_swing_and_a_seed_repeats_it():
    def swings(**fields):
        return across(sway_flow(cycles=4, **fields), TIP).view(4, 8).std(1)

    calm, gusty = swings(gusts=0), swings(gusts=1)
    assert calm.max() / calm.min() < 1.3 < 2 < gusty.max() / gusty.min()
    assert gusty.equal(swings(gusts=1)) and not gusty.equal(swings(gusts=1, seed=1))


def test_neighbours_are_out_of_step():
    flow = sway_flow(mask=box(0, 12, 160, 92), gusts=0)
    phases = torch.fft.rfft(flow.vectors[:, 0, 16], dim=0)[2].angle()
    assert 0.1 < (phases - phases[80]).abs().max() < 1.5


def test_what_is_held_beside_it_ties_it_down():
    face = {"edits": [brush((66, 30), (66, 50), radius=8)]}
    flow = sway_flow(holds=[face], mask=box(72, 12, 120, 92))
    beside, away = (across(flow, (x, 40)).abs().max() for x in (75, 110))
    assert not across(flow, (66, 40)).any()
    assert beside < 0.15 * away


def test_it_rides_on_an_arrow():
    hop = arrow(MIDDLE, (110, 52), repeat="return", easing="ease in-out")
    both, alone = sway_flow(hop), sway_flow()
    assert across(both, ROOT)[16] == pytest.approx(30, abs=0.1)
    assert torch.allclose(across(both, TIP) - across(both, ROOT), across(alone, TIP), atol=0.1)


def test_an_added_layer_sways_as_itself():
    flag = Overlay.placed(torch.tensor([*RED, 1]).expand(80, 16, 4), lawn(), (0.5, 0.54), 0.1)
    drawn = replace(drawing(sways=[arrow(ROOT, TIP, amount=0.05)], mask=STALK), overlays=(flag,))
    flow = flow_of(32, drawing=drawn, loop=True)
    red = render_preview(lawn(), flow).picture[:, 16, :, 0]
    assert len(flow.scene.layers) == 1
    assert red[:, 73].min() < 0.1 and red[:, 92].max() > 0.9


class Candidates:
    """An analyser for which SAM's answers are these masks, whatever the point."""

    def __init__(self, *masks):
        self.logits = resize_nearest(torch.stack(masks), Size(256, 256)) * 20.0 - 10

    def of(self, picture):
        return self

    def candidates(self, points):
        return self.logits


def test_hair_is_tied_to_the_face_beside_it_and_not_to_what_lies_by_its_tip():
    hair, face, shoulder = box(72, 8, 110, 80), box(50, 8, 72, 44), box(72, 80, 110, 96)
    analyser = Candidates(box(98, 40, 104, 50), hair, hair | face | shoulder)
    sways = [arrow((100, 10), (100, 78), amount=0.03)]
    flow = flow_of(16, analyser, drawing=drawing(sways=sways), loop=True)
    swing = flow.vectors.abs().amax((0, 1))
    assert swing[10:42, 52:70].max() == 0 and swing[82:].max() == 0
    assert swing[40, 72] < 0.2 * swing[40, 100]
    assert swing[78, 100] > 4


def swings(analyser, *sways, **lists):
    flow = flow_of(8, analyser, drawing=drawing(sways=sways, **lists), loop=True)
    return flow.vectors.abs().amax((0, 1))


def test_a_sway_on_hair_leaves_the_figures_outline_alone():
    hair, body = box(84, 6, 100, 44), box(60, 6, 84, 96)
    analyser = Candidates(box(90, 20, 94, 24), hair, hair | body | box(50, 70, 60, 72))
    swing = swings(analyser, arrow((92, 8), (92, 42), amount=0.03))
    assert swing[42, 98] > 2 and not swing[50:].any()


def test_hair_that_sam_cannot_tell_from_its_figure_sways_alone():
    speck = box(90, 20, 94, 24)
    swing = swings(Candidates(speck, speck, box(50, 6, 100, 90)), arrow((96, 8), (96, 42)))
    assert swing[38, 99] > 0.5 and not swing[60:].any() and not swing[:, :80].any()


def test_a_slanted_sway_at_the_top_of_a_mask_leaves_its_foot_alone():
    swing = swings(None, arrow((90, 20), (60, 12)), mask=box(30, 10, 130, 90))
    assert swing[12, 60] > 2 and not swing[52:].any()


@pytest.mark.parametrize("beside_the_stalk", ["specks", "backdrop"])
def test_a_flower_sways_with_its_stalk(beside_the_stalk):
    head = box(68, 8, 92, 28)
    other = ~head if beside_the_stalk == "backdrop" else box(20, 80, 23, 83)

    class Meadow(Candidates):
        def candidates(self, points):
            return Candidates(*3 * [head if points[0][1] < 0.25 else other]).logits

    swing = swings(Meadow(head), arrow(ROOT, TIP, amount=0.05))
    assert swing[head].min() > 4 and swing[MIDDLE[::-1]] > 1
    assert not swing[:, :60].any()


def test_many_sways_in_one_region_ask_sam_a_few_times_and_each_has_its_own_swing():
    class Counted(Candidates):
        asked = 0

        def candidates(self, points):
            self.asked += 1
            return self.logits

    analyser = Counted(*3 * [box(0, 40, 160, 96)])
    row = [arrow((x, 90), (x, 60), amount=0.01 + 0.03 * (x > 80)) for x in range(4, 160, 4)]
    swing = swings(analyser, *row)
    assert analyser.asked < 15
    assert swing[60, 140] > 2.5 * swing[60, 20] > 2


@pytest.mark.parametrize("kind", ["streams", "sways"])
def test_a_stroke_under_a_hold_is_refused(kind):
    def played(*held):
        hold = {"edits": [brush(*held, radius=7)]}
        return flow_of(8, drawing=drawing(holds=[hold], mask=STALK, **{kind: [arrow(ROOT, TIP)]}))

    with pytest.raises(InputError, match="1 lies under a hold"):
        played(ROOT, TIP)
    assert played(ROOT).vectors.any()
