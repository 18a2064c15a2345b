"""Depth edges: on the picture's outlines, and anti-aliased under a travelling camera."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from support.scenes import SIZE, arrow, box, drawing, flow_of

from animateanything_core.motion.depth import Depth
from animateanything_core.motion.notation import parse_moves
from animateanything_core.motion.projection import IDENTITY, Projection
from animateanything_core.render.preview import prepare
from animateanything_core.scene.depth import inverse_depth

X, Y = SIZE.grid().numpy()
NEAR, FAR = 1.0, 0.25
GRAIN = cv2.GaussianBlur(np.random.default_rng(0).random(SIZE.shape, "f4"), (0, 0), 1)


def table(shift=0.0):
    """The coverage of a table with slanted sides."""
    sides = np.minimum(X - shift - 50 + 0.37 * (Y - 48), 110 - X + shift + 0.21 * (Y - 48))
    return (np.minimum(sides, 40 - abs(Y - 48)) / 1.4 + 0.5).clip(0, 1)


def picture_of(alpha):
    """A red table before a grainy green and blue wall."""
    return torch.from_numpy(np.dstack([alpha, (1 - alpha) * GRAIN, (1 - alpha) * (X > 80)]))


def estimated(inverse):
    """Coarse, soft and a little off."""
    coarse = cv2.resize(inverse, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    return np.roll(cv2.resize(coarse, SIZE), (1, 1), (0, 1))


EXACT = np.where(table() > 0.5, NEAR, FAR).astype("f4")


def refined(inverse, picture):
    return inverse_depth(Depth(torch.from_numpy(1 / inverse)), SIZE, picture).numpy()


def stepping(inverse, pixels):
    """A renderer whose camera moves the table by `pixels` to the right."""
    picture, depth = picture_of(table()), Depth(torch.from_numpy(1 / inverse))
    flow = flow_of(picture=picture, camera=parse_moves("truck:1"), depth=depth)
    sideways = torch.zeros_like(IDENTITY)
    sideways[0, 3] = pixels / NEAR
    camera = Projection(lambda time: IDENTITY + time * sideways)
    return prepare(picture, replace(flow, source=flow.scene.changed(camera=lambda _: camera)))


def test_a_soft_edge_lands_on_the_pictures_outline():
    clear = abs(table() - 0.5) > 0.4
    wrong = abs(refined(estimated(EXACT), picture_of(table())) - EXACT) > 0.1
    assert wrong[clear].sum() < 0.02 * (abs(estimated(EXACT) - EXACT) > 0.1)[clear].sum()


@pytest.mark.parametrize(
    "inverse",
    [EXACT, 0.1 + Y / 30, 0.1 + (Y - 40).clip(0) / 30, np.where(EXACT == NEAR, 4, 0.1 + Y / 30)],
)
def test_sharp_edges_and_steep_planes_are_left_as_they_are(inverse):
    assert np.allclose(refined(inverse, picture_of(table(2))), inverse, atol=1e-5)


@pytest.mark.parametrize("pixels", [-13.3, 0.4, 2.5, 9.7])
@pytest.mark.parametrize("inverse", [EXACT, estimated(EXACT)], ids=["exact", "estimated"])
def test_a_slanted_edge_stays_straight_to_a_fraction_of_a_pixel(inverse, pixels):
    red, expected = stepping(inverse, pixels).picture(1.0)[16:80, :, 0], table(pixels)[16:80]
    for side in (np.s_[:, :80], np.s_[:, 80:]):
        off = red.numpy()[side].sum(1) - expected[side].sum(1)  # In pixels, row by row.
        assert abs(off).max() < 0.6 and abs(np.diff(off)).max() < 0.3


def test_the_slightest_move_changes_nothing_along_an_outline():
    frame = stepping(estimated(EXACT), 0.01).frame(1.0)
    assert (frame.picture - picture_of(table())).abs().max() < 0.1
    assert not frame.uncovered.any()


def test_a_layer_passes_behind_an_outline_with_no_halo():
    thing = box(4, 40, 24, 60)
    picture = picture_of(table()).masked_fill(thing[..., None], 1)
    depth = Depth(1 / torch.from_numpy(EXACT).masked_fill(thing, 0.5))
    moved = drawing(arrow((14, 50), (54, 50), ground=False), mask=thing)
    flow = flow_of(picture=picture, drawing=moved, depth=depth, camera=parse_moves("truck:1"))
    red, green, _ = prepare(picture, flow).picture(1.0)[44:56, 45:60].unbind(2)
    assert green[:, 0].min() > 0.9 and green[:, -1].max() < 0.1
    assert red.min() > 0.6  # Both are red, and the wall is not.
