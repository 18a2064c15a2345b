"""Bystanders, pins and held lettering, beside what moves."""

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
    box,
    brush,
    drawing,
    flow_of,
    lawn,
    render_preview,
)

from animateanything_core.decompose import background
from animateanything_core.decompose.inpaint import inpaint
from animateanything_core.decompose.memo import TensorMemo
from animateanything_core.decompose.picture import decompose
from animateanything_core.motion.layer import Layer
from animateanything_core.motion.masks import grow, shrink
from animateanything_core.motion.notation import parse_moves
from animateanything_core.motion.region import Region
from animateanything_core.perception.bystanders import things_like
from animateanything_core.render.passes import Passes
from animateanything_core.render.preview import prepare

FRIEND, MOVER = box(20, 20, 70, 96), box(70, 20, 100, 96)
STEP = arrow((85, 50), (135, 50))


def stepping(**changes):
    flow = flow_of(drawing=drawing(STEP, mask=MOVER))
    return replace(flow, source=replace(flow.scene, **changes))


@pytest.mark.parametrize("pinned", [False, True])
def test_a_gap_beside_a_bystander_shows_the_backdrop_and_no_seam(pinned):
    friend = Region.of(FRIEND)
    layers = Layer(friend), *stepping().scene.layers
    flow = stepping(layers=layers) if pinned else stepping(bystanders=friend)
    picture = lawn((FRIEND, BLUE), (MOVER, RED))
    clip = render_preview(picture, flow)
    assert (clip.picture[0] - picture).abs().max() < 0.004
    last = clip.picture[-1]
    assert last[:, 74:115, ::2].max() < 0.1
    assert last[:, :115, 0].max() < 0.1 and last[:, :115].sum(2).min() > 0.3


def test_a_hole_within_a_bystander_shows_that_bystander():
    badge = box(40, 45, 52, 57)
    flow = flow_of(drawing=drawing(arrow((45, 50), (135, 50)), mask=badge))
    flow = replace(flow, source=replace(flow.scene, bystanders=Region.of(FRIEND & ~badge)))
    last = render_preview(lawn((FRIEND, BLUE), (badge, RED)), flow).picture[-1]
    assert last[badge][:, 2].min() > 0.9


def test_what_resembles_a_thing_is_a_bystander_and_its_own_halo_is_not():
    features = lawn((FRIEND, (1.0, 0.0, 0.5)), (grow(MOVER, 1), RED)).permute(2, 0, 1)
    found = things_like(torch.nn.functional.avg_pool2d(features, 2), [MOVER])
    assert found[shrink(FRIEND, 3)].all() and not found[:, 100:].any() and not found[:14].any()


def captioned():
    ink = np.zeros(SIZE.shape, np.uint8)
    cv2.circle(ink, (45, 48), 13, 1, 4), cv2.rectangle(ink, (68, 35), (88, 61), 1, 4)
    picture = lawn((box(120, 0, 160, 96), BLUE), (torch.from_numpy(ink) > 0, (1.0,) * 3))
    return picture, torch.from_numpy(ink) > 0


def held_under_a_pan(picture):
    hold = {"anchor": "screen", "edits": [brush((45, 48), (82, 48), radius=22)]}
    flow = flow_of(drawing=drawing(holds=[hold]), camera=parse_moves("pan:24"))
    clip = render_preview(picture, flow)
    assert (clip.picture[0] - picture).abs().max() < 0.004
    return clip.picture[-1]


def test_the_scene_shows_through_the_counters_of_held_lettering():
    picture, ink = captioned()
    last = held_under_a_pan(picture)
    assert last[ink].min() > 0.95 and last[~grow(ink, 1)][:, 0].max() < 0.1
    assert last[42:55, 74:83, 2].min() > 0.9


def test_a_held_sign_keeps_its_board():
    picture, ink = captioned()
    board = box(30, 32, 96, 65) & ~ink
    picture[board] = torch.tensor(RED)
    assert held_under_a_pan(picture)[shrink(board, 1)][:, 0].min() > 0.95


def test_a_memo_fills_a_hole_once_whatever_the_arrow(monkeypatch):
    picture, memo, calls = lawn((MOVER, RED)), TensorMemo(), []
    monkeypatch.setattr(background, "inpaint", lambda *given: calls.append(1) or inpaint(*given))
    first, second = (
        decompose(picture, flow_of(drawing=drawing(move, mask=MOVER)), memo).background.colour
        for move in (STEP, arrow((85, 50), (25, 50)))
    )
    assert len(calls) == 1 and first.equal(second)
    assert first.equal(decompose(picture, stepping()).background.colour) and len(calls) == 2


def test_a_lifted_things_shadow_spreads_and_is_in_its_own_pass():
    thing, pool = box(50, 20, 110, 70), box(48, 70, 112, 73)
    picture = lawn((box(0, 0, *SIZE), (0.8,) * 3), (pool, (0.2,) * 3), (thing, RED))
    flow = flow_of(2, drawing=drawing(arrow((80, 50), (80, 38)), mask=thing))
    first, last = render_preview(picture, flow).picture
    assert (first - picture).abs().max() < 0.004
    assert last[60:85, 80, 1].diff().abs().max() < 0.15
    passes = Passes(prepare(picture, flow))
    assert next(passes.frames())[passes.names.index("fringe-1")][71, 80, 3] > 100
