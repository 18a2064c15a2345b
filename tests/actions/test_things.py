"""Actions of a whole thing, on a box that a mask marks."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from skimage import data

from animateanything_core.actions import ACTIONS, SIDES, Action, perform
from animateanything_core.actions.faces import FACE_ACTIONS
from animateanything_core.actions.things import THING_ACTIONS
from animateanything_core.errors import InputError
from animateanything_core.motion.arrows import Arrow, Drawing
from animateanything_core.motion.document import parse_document
from animateanything_core.motion.document_out import write_document
from animateanything_core.motion.overlay import Overlay
from animateanything_core.motion.size import Size
from animateanything_core.perception.analysis import Analyser
from animateanything_core.scene.build import Controls, unify

SIZE = Size(240, 200)
PICTURE = torch.full((*SIZE.shape, 3), 0.5)
MASK = torch.zeros(SIZE.shape)
MASK[80:161, 60:121] = 1
CORNERS = torch.tensor([[60.0, 120, 120, 60], [80, 80, 160, 160]])
AT_REST = CORNERS[0].numpy() + 1j * CORNERS[1].numpy()
IN_PLACE = [name for name in THING_ACTIONS if name not in ("enter", "leave")]


def drawing_of(*actions, arrows=()):
    drawing = Drawing(arrows, mask=MASK)
    for action in actions:
        drawing = perform(PICTURE, action, drawing, Analyser()).drawing
    return drawing


def corners(drawing, times=None, loop=False):
    """`[F,4]` x + iy, clockwise from the box's top left."""
    (layer,) = unify(PICTURE, Controls(drawing, loop=loop), 8, SIZE, Analyser()).scene.layers
    path = layer.place(layer.lift(CORNERS))
    times = np.linspace(0, 1, 101) if times is None else times
    return np.array([torch.complex(*path(float(time))[:2]).numpy() for time in times])


def test_every_listed_action_is_made():
    assert (*THING_ACTIONS, *FACE_ACTIONS) == ACTIONS


@pytest.mark.parametrize("name", IN_PLACE)
def test_an_action_loops_from_the_picture_with_no_jolt(name, caplog):
    drawing = drawing_of(Action(name))
    path = corners(drawing, [0, 0.001, 0.999, 1], loop=True)
    assert np.abs(path[[0, -1]] - AT_REST).max() < 0.01 and not caplog.records
    assert np.abs((path[1] - path[0]) - (path[3] - path[2])).max() < 0.01
    assert np.abs(corners(drawing) - AT_REST).max() > 0.5


@pytest.mark.parametrize("name", IN_PLACE)
def test_an_action_keeps_to_its_span_and_repeats_and_grows_with_its_amount(name):
    action = Action(name, start=0.2, end=0.8, repeats=3)
    moves = corners(drawing_of(action)) - AT_REST
    assert np.abs(moves[[*range(21), *range(80, 101)]]).max() < 0.01
    assert moves[25:35] == pytest.approx(moves[65:75], abs=0.05)
    larger = corners(drawing_of(replace(action, amount=2))) - AT_REST
    assert np.abs(larger).max() > 1.6 * np.abs(moves).max()


def test_a_hop_crouches_on_its_ground_flies_and_settles():
    path = corners(drawing_of(Action("hop"))).imag
    feet, heights = path[:, 3], path[:, 3] - path[:, 0]
    airborne = np.flatnonzero(feet < 159)
    assert feet.max() < 160.3 and feet.min() < 145
    assert heights[: airborne[0]].min() < 76 > heights[airborne[-1] :].min()


def test_a_rock_tips_over_each_corner_and_a_pulse_keeps_its_centre():
    feet = corners(drawing_of(Action("rock"))).imag[:, 2:]
    assert feet.max(1) == pytest.approx(160, abs=0.5) and (feet.min(0) < 156).all()
    assert corners(drawing_of(Action("pulse"))).mean(1) == pytest.approx(90 + 120j, abs=0.2)


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("repeats", [1, 2])
def test_it_enters_and_leaves_by_a_side(side, repeats):
    actions = Action("enter", 1, 0, 0.4, repeats, side), Action("leave", 1, 0.6, 1, repeats, side)
    first, middle, last = corners(drawing_of(*actions), [0, 0.5, 1])
    edge = max(0, (complex(*SIZE) / SIDES[side]).real)
    assert middle == pytest.approx(AT_REST, abs=0.01) and first == pytest.approx(last, abs=0.01)
    assert 0 < (first / SIDES[side]).real.min() - edge < 15


def test_actions_add_to_each_other_and_to_a_drawn_arrow():
    shake, hop = (corners(drawing_of(Action(name))) - AT_REST for name in ("shake", "hop"))
    drawn = Arrow(((0.3, 0.45), (0.55, 0.45)))
    both = corners(drawing_of(Action("shake"), Action("hop"), arrows=(drawn,))) - AT_REST
    travel = np.linspace(0, 60, 101)[:, None]
    assert both == pytest.approx(shake + hop + travel, abs=0.1)


def test_an_action_adds_to_arrows_that_bend_a_thing():
    drawn = Arrow(((0.3, 0.45), (0.35, 0.45))), Arrow(((0.45, 0.75),))
    bent, both = (corners(drawing_of(*more, arrows=drawn)) for more in ([], [Action("shake")]))
    assert both - bent == pytest.approx(corners(drawing_of(Action("shake"))) - AT_REST, abs=0.05)


@pytest.mark.parametrize("name", THING_ACTIONS)
def test_an_action_is_a_motion_document(name):
    drawing = drawing_of(Action(name, amount=4, repeats=24))
    taken_over = replace(parse_document(write_document(drawing)), mask=MASK)
    assert corners(taken_over) == pytest.approx(corners(drawing), abs=0.5)


def test_an_added_layer_is_the_subject():
    logo = Overlay.placed(torch.ones(20, 20, 4), PICTURE, (0.75, 0.5), 0.1)
    drawing = perform(PICTURE, Action("float"), Drawing(overlays=(logo,)), Analyser()).drawing
    flow = unify(logo.pasted_on(PICTURE), Controls(drawing), 3, SIZE, Analyser())
    assert flow.vectors[1, 1, 100, 180] < -3 and not flow.vectors[1, :, 100, 100].any()


def test_the_command_lines_form():
    wanted = Action("shake head", amount=2, repeats=3, seconds=5)
    assert Action.parse("shake-head:amount=2,repeats=3", seconds=5) == wanted


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("walk", "video model's work"),
        ("hop:height=2", "wrong setting"),
        ("hop:start=0.5,end=0.5", "later end"),
        ("hop:amount=nan", "amount must be"),
        ("leave:side=up", "not a side"),
        ("blink", "needs its landmarks"),
    ],
)
def test_a_wrong_action_is_explained(text, message):
    with pytest.raises(InputError, match=message):
        drawing_of(Action.parse(text))


@pytest.mark.weights
def test_the_subject_is_found_and_a_plain_sky_has_none():
    analyser, horse = Analyser(), torch.from_numpy(~data.horse())
    sky = torch.linspace(0.5, 0.9, 500)[:, None, None].expand(-1, 600, 3).clone()
    with pytest.raises(InputError, match="no clear subject"):
        perform(sky, Action("float"), Drawing(), analyser)
    truth = torch.nn.functional.pad(horse, (170, 30, 120, 52))
    picture = torch.where(truth[..., None], torch.tensor([0.4, 0.2, 0.1]), sky)
    drawing = perform(picture, Action("float"), Drawing(), analyser).drawing
    moved = unify(picture, Controls(drawing), 3, Size(600, 500), analyser).vectors[1].any(0)
    assert drawing.mask is None and (moved & truth).sum() > 0.9 * (moved | truth).sum()
