import numpy as np
import pytest
import torch
from support.scenes import SIZE, arrow, box, drawing, flow_of

from animateanything_core.errors import InputError
from animateanything_core.motion.notation import parse_moves
from animateanything_core.motion.tracks import Paths, sample_tracks

START, LEFT, DOWN = (80, 20), (40, 20), (40, 60)


def positions(*arrows, frames=5):
    return sample_tracks(drawing(*arrows).arrows, frames, SIZE).positions[:, 0].numpy()


def near(*points):
    return pytest.approx(np.array(points), abs=1e-3)


def test_a_repeated_point_is_a_wait_and_a_corner():
    keyed = arrow(START, LEFT, LEFT, DOWN, times=[0, 0.25, 0.75, 1])
    assert positions(keyed, frames=9) == near(START, (60, 20), *[LEFT] * 5, (40, 40), DOWN)


def test_two_timed_arrows_from_one_spot_follow_each_other():
    both = arrow(START, LEFT, end=0.25), arrow(START, (80, 60), start=0.75)
    assert positions(*both) == near(START, LEFT, LEFT, LEFT, DOWN)


def test_each_leg_has_its_own_easing_and_values():
    keys = [{}, {"easing": "ease in", "turn": 90, "opacity": 0}, {}]
    (keyed,) = drawing(arrow(START, LEFT, (0, 20), times=[0, 0.5, 1], keys=keys, grow=4)).arrows
    paths = Paths([keyed], SIZE)
    tracks = paths.at(np.linspace(0, 1, 5))
    assert tracks.positions[:, 0, 0].numpy() == near(80, 70, 40, 20, 0)
    assert torch.rad2deg(tracks.spin[:, 0].angle()).numpy() == near(0, 22.5, 90, 45, 0)
    assert tracks.spin[[0, 2, 4], 0].abs().numpy() == near(1, 2, 4)
    assert [paths.opacity(time) for time in (0, 0.5, 0.75, 1)] == near(1, 0, 0.5, 1)


def test_repeats_share_the_arrows_time():
    assert positions(arrow(START, LEFT, repeat="return", repeats=2)) == near(
        *[START, LEFT] * 2, START
    )


def test_a_keyed_loop_closes():
    loop = arrow(START, LEFT, DOWN, times=[0, 0.5, 1], repeat="loop")
    assert positions(loop, frames=4) == near(START, LEFT, DOWN, START)


def test_an_overshoot_passes_the_goal_and_a_bounce_comes_back_from_it():
    over, bounce = (
        positions(arrow(START, LEFT, easing=name), frames=201)[:, 0]
        for name in ("overshoot", "bounce")
    )
    assert (over.min(), over[-1]) == pytest.approx((36, 40), abs=0.1)
    landing = np.argmax(bounce < 40.5)
    assert bounce.min() >= 39.99 and bounce[landing:].max() > 47
    assert bounce[-1] == pytest.approx(40, abs=1e-3)


@pytest.mark.parametrize(
    ("fields", "names"),
    [
        ({"times": [0]}, "each of its 2 points"),
        ({"times": [1, 0]}, "in order"),
        ({"keys": [{}]}, "keys"),
    ],
)
def test_times_must_fit_the_points(fields, names):
    with pytest.raises(InputError, match=names):
        drawing(arrow(START, LEFT, **fields))


def poses(moves):
    return parse_moves(moves).views(9, SIZE).poses


def test_a_camera_move_runs_between_its_start_and_its_end():
    assert torch.allclose(poses("pan:20@25-75"), poses("pan:20")[[0, 0, 0, 2, 4, 6, 8, 8, 8]])
    with pytest.raises(InputError, match="start before its end"):
        poses("pan@80-20")


def test_a_shake_is_seeded_small_and_ends_where_it_began():
    shaken = poses("shake#3")
    assert shaken.equal(poses("shake:15#3")) and not shaken.equal(poses("shake#4"))
    assert torch.allclose(shaken[[0, -1]], torch.eye(4), atol=1e-6)
    assert 0.002 < (shaken - torch.eye(4)).abs().max() < 0.04


@pytest.mark.parametrize("times", [[1, 1], [0, 0], [0.5, 0.5]])
def test_a_leg_that_takes_no_time_is_a_jump(times):
    assert positions(arrow(START, LEFT, times=times))[[0, -1]] == near(START, LEFT)
    assert positions(arrow(DOWN, START, LEFT, times=[0, *times]))[[0, -1]] == near(DOWN, LEFT)


def test_a_jump_that_no_frame_shows_is_warned_of(caplog):
    there_and_back = arrow(START, LEFT, times=[1, 1], repeat="return")
    flow_of(4, drawing=drawing(there_and_back, mask=box(70, 10, 90, 30)))
    assert "Arrow 1 is back at its start in every frame" in caplog.text


def shake_of(moves, steady):
    """The angle `[F]` by which a shake turns the camera from its steady path."""
    shaken, plain = (parse_moves(each).views(241, SIZE).poses for each in (moves, steady))
    return (shaken - plain).abs().amax((1, 2))


def test_a_shake_that_joins_the_last_move_shakes_the_whole_chain():
    shake = shake_of("pan:5,tilt:5,zoom:5+shake", "pan:5,tilt:5,zoom:5")
    assert min(third.max() for third in shake.chunk(3)) > 0.3 * shake.max()


@pytest.mark.parametrize("seed", range(3))
def test_a_shake_that_starts_within_the_clip_builds_up(seed):
    for moves, steady in [("pan:5,shake", "pan:5,pan:0"), ("pan:5+shake@50-100", "pan:5")]:
        shake = shake_of(f"{moves}#{seed}", steady)
        assert shake[:121].max() < 1e-6 and shake[122] < 0.01 * shake.max()
