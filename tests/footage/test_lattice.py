import numpy as np
import pytest

from animateanything_core.footage.discovery import split_subjects
from animateanything_core.footage.lattice import Lattice, Targets, points_in
from animateanything_core.footage.registration import Silhouette, Template
from animateanything_core.footage.retarget import retargeted
from animateanything_core.footage.subjects import Subject

Y, X = np.mgrid[:120, :160]
PIXELS = X + 1j * Y


def box(left, top, right, bottom):
    return (left <= X) & (right > X) & (top <= Y) & (bottom > Y)


def fitted(lattice, points, goals):
    pose, handles = lattice.rest, [Targets.evenly(lattice.basis(points), goals)]
    for _ in range(30):
        pose = lattice.solve(pose, lattice.edges_like(lattice.rest, pose), 0.01, handles)
    return lambda spots: lattice.basis(np.array(spots)) @ pose


def test_two_handles_turn_a_bar_rigidly():
    turn, ends = np.exp(0.7j), np.array([45 + 60j, 115 + 60j])
    warp = fitted(Lattice(box(40, 50, 120, 70)), ends, 80 + 60j + (ends - 80 - 60j) * turn)
    assert warp([80 + 50j]) == pytest.approx(80 + 60j - 10j * turn, abs=0.5)


def test_one_leg_moves_without_the_other():
    legs = box(50, 10, 110, 40) | box(50, 40, 72, 110) | box(88, 40, 110, 110)
    handles = np.array([60 + 20j, 100 + 20j, 100 + 105j])
    warp = fitted(Lattice(legs), handles, handles + np.array([0, 0, 20]))
    left, right = warp([60 + 105j, 100 + 100j]) - [60 + 105j, 100 + 100j]
    assert right.real > 15 and abs(left) < right.real / 3


def test_features_turn_a_disc_that_its_outline_cannot():
    def disc(centre, turn):
        def describe(points):
            anchors = points_in(abs(PIXELS - 50 - 60j) < 36, 60) - 50 - 60j
            bumps = np.exp(-(abs((points[:, None] - centre) / turn - anchors) ** 2) / 400)
            return bumps / np.linalg.norm(bumps, axis=1, keepdims=True)

        return Silhouette(abs(PIXELS - centre) < 30, describe)

    template, turn = Template(disc(50 + 60j, 1)), np.exp(0.6j)
    pose = template.register(template.lattice.rest, disc(100 + 55j, turn))
    true = 100 + 55j + (template.points - 50 - 60j) * turn
    assert abs(template.basis @ pose - true).mean() < 1.5


def test_things_apart_are_separate_subjects_and_a_speck_joins_the_nearest():
    large, small, speck = box(10, 10, 60, 90), box(100, 20, 130, 60), box(140, 20, 143, 23)
    first, second = split_subjects(large | small | speck)
    assert (first == large).all() and (second == small | speck).all()


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_transfer_keeps_the_pictures_proportions(mirrored):
    """The clip's square turns, and the picture's bar, which is three times as tall, turns whole."""
    turn, side = np.exp(0.5j), -1 if mirrored else 1
    moves = (PIXELS - 40 - 40j) * (turn - 1) + 10
    field = np.dstack([moves.real, moves.imag]).astype("f4")
    never = np.zeros(1, bool)
    square = Subject(
        box(30, 30, 51, 51), lambda _: field, np.zeros(2), np.ones(2), never, 0 * never
    )

    def to_clip(points):
        return 40 + 40j + side * (points.real - 100) + 1j * (points.imag - 60) / 3

    bar = retargeted(square, box(90, 30, 111, 91), to_clip, 1, mirrored)
    top, bottom = bar.moves(0, np.array([[[100, 32], [100, 88]]]))[0] @ [1, 1j] + [32j, 88j]
    assert bottom - top == pytest.approx(56j * turn**side, abs=5)
    assert (top + bottom) / 2 == pytest.approx(60j + 10 * side, abs=0.5)
