import pytest
from support.scenes import NoModels, lawn, render_preview

from animateanything_core.motion.notation import parse_moves
from animateanything_core.motion.size import Size
from animateanything_core.scene import edit
from animateanything_core.scene.build import Controls, unify

BACKWARD = [
    lambda flow: edit.replayed(flow, 5, direction="reverse"),
    lambda flow: edit.scaled(flow, -1),
]


def tall(move, place):
    return unify(
        lawn(), Controls(camera=parse_moves(move), place=place), 5, Size(54, 96), NoModels()
    )


@pytest.mark.parametrize("backward", BACKWARD)
@pytest.mark.parametrize(("move", "place"), [("pan:25", 0), ("pan:-25", 1), ("pan:15", 0.2)])
def test_a_narrow_window_that_pans_back_stays_on_the_picture(backward, move, place):
    flow = backward(tall(move, place))
    assert not render_preview(lawn(), flow).uncovered[:, 10:-10, 1:-1].any()
    assert flow.vectors[-1, 0, 48, 27].sign() == (1 if ":-" not in move else -1)


@pytest.mark.parametrize("backward", BACKWARD)
def test_a_window_with_room_to_pan_back_stays_where_it_is(backward):
    assert backward(flow := tall("pan:10", 0.5)).window == flow.window
