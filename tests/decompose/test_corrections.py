"""Layers given out as pictures, and taken back."""

import cv2
import pytest
import torch
from skimage import data
from support.scenes import BLUE, RED, SIZE, arrow, box, drawing, flow_of, lawn, render_preview

from animateanything_core.decompose.corrections import sheets, with_corrections
from animateanything_core.errors import InputError
from animateanything_core.motion.masks import shrink
from animateanything_core.motion.size import Size, resize_picture
from animateanything_core.render.preview import first_frame

ONE, TWO = box(20, 10, 50, 40), box(20, 55, 44, 85)
WHITE = 1.0, 1.0, 1.0
PICTURE = lawn((ONE, RED), (TWO, BLUE))


@pytest.fixture(scope="module")
def flow():
    moves = arrow((30, 20), (120, 20)), arrow((30, 70), (100, 70))
    return flow_of(2, drawing=drawing(*moves, mask=ONE | TWO))


def cut_out(*things):
    rgba = torch.zeros(*SIZE.shape, 4)
    for mask, colour in things:
        rgba[mask] = torch.tensor([*colour, 1.0])
    return rgba


def last_frame(flow, picture=PICTURE):
    return render_preview(picture, flow).picture[-1]


def test_the_sheets_stack_to_the_picture_and_come_back_unchanged(flow):
    background, *layers = sheets(PICTURE, flow)
    stacked = background.rgba[..., :3]
    assert background.invented[ONE | TWO].all() and stacked[..., ::2].max() < 0.02
    for layer in layers:
        stacked = stacked.lerp(layer.rgba[..., :3], layer.rgba[..., 3:])
    assert len(layers) == 2 and (stacked - PICTURE).abs().mean() < 1e-3
    saved = [(each.rgba * 255).round() / 255 for each in (background, *layers)]
    scene = with_corrections(flow, PICTURE, saved[::-1]).scene
    assert not any(layer.correction for layer in (scene.background, *scene.layers))


@pytest.mark.parametrize("size", [SIZE, Size(320, 192)])
def test_a_repainted_layer_moves_as_its_own_did_at_any_size(flow, size):
    hat = box(25, 3, 45, 10)
    painted = resize_picture(cut_out((ONE | hat, WHITE)), size)
    corrected = with_corrections(flow, PICTURE, [painted])
    last = last_frame(corrected)
    assert last[shrink(ONE | hat, 1).roll(90, 1)].min() > 0.95 and last[:, :80, 0].max() < 0.02
    assert last[shrink(TWO, 1).roll(70, 1)][:, 2].min() > 0.95
    assert first_frame(PICTURE, corrected)[shrink(hat, 1)].min() > 0.95
    assert last_frame(corrected.resized(Size(80, 48)))[3:18, 59:66].min() > 0.95


def test_a_layer_that_lost_its_alpha_in_a_vae_keeps_its_outline(flow):
    flow = flow.resized(Size(164, 100))
    (sheet,) = (each for each in sheets(PICTURE, flow)[1:] if each.rgba[70, 30, 3])
    opaque = torch.cat([sheet.rgba[..., :3], torch.ones(100, 164, 1)], 2)
    opaque[60:70, 25:35] = 1
    last = last_frame(with_corrections(flow, PICTURE, [opaque[2:-2, 2:-2]]))
    assert last[61:69, 98:106].min() > 0.95
    assert last[:, :90, 2].max() < 0.1 and last[:, 120:, 2].max() < 0.1


def test_a_piece_that_is_given_to_a_layer_leaves_the_background(flow):
    tail = box(50, 15, 75, 35)
    picture = lawn((ONE | tail, RED), (TWO, BLUE))
    assert last_frame(flow, picture)[shrink(tail, 4)][:, 0].min() > 0.9
    last = last_frame(with_corrections(flow, picture, [cut_out((ONE | tail, RED))]), picture)
    assert last[:, :100, 0].max() < 0.02 and last[20:30, 145:, 0].min() > 0.95


def test_a_background_counts_in_its_hole_and_where_it_was_painted(flow):
    painted, spot = sheets(PICTURE, flow)[0].rgba[..., :3] + 0.01, box(140, 80, 150, 90)
    painted[shrink(ONE, 3) | spot] = 1
    clip = render_preview(PICTURE, with_corrections(flow, PICTURE, background=painted))
    assert clip.picture[-1][shrink(ONE, 3) | spot].min() > 0.95 and not clip.uncovered.any()
    assert clip.picture[-1, :, 60:85].equal(PICTURE[:, 60:85])


def test_a_background_that_a_model_has_cropped_and_blurred_counts_only_in_its_hole():
    picture = resize_picture(torch.from_numpy(data.astronaut()) / 255, Size(165, 101))
    flow = flow_of(2, picture=picture, drawing=drawing(arrow((30, 20), (40, 20)), mask=ONE))
    painted = sheets(picture, flow)[0].rgba[..., :3].clone()
    painted[15:35, 25:30] = 1
    lossy = torch.from_numpy(cv2.GaussianBlur(painted.numpy(), (0, 0), 0.7))[2:98, 2:162]
    last = last_frame(with_corrections(flow, picture, background=lossy), picture)
    assert last[18:32, 27].min() > 0.9 and last[:, 80:].equal(picture[:, 80:])


@pytest.mark.parametrize("graded", [lambda colour: 1 - colour, lambda colour: 0.8 * colour])
def test_a_background_that_was_changed_all_over_counts_all_over(flow, graded):
    painted = graded(sheets(PICTURE, flow)[0].rgba[..., :3])
    last = last_frame(with_corrections(flow, PICTURE, background=painted))
    assert (last - painted)[:, :80].abs().max() < 1e-4


def test_a_layering_models_still_layers_join_its_background(flow):
    stone = box(120, 70, 150, 90)
    picture = lawn((ONE, RED), (TWO, BLUE), (stone, WHITE))
    given = [torch.cat([lawn(), torch.ones(*SIZE.shape, 1)], 2), cut_out((stone, WHITE))]
    last = last_frame(with_corrections(flow, picture, given), picture)
    assert (last - lawn((stone, WHITE)))[ONE | stone].abs().max() < 0.01


def test_one_picture_of_two_layers_does_not_double_the_second(flow):
    both = cut_out((ONE, RED), (TWO, BLUE), (box(25, 15, 30, 20), WHITE))
    last = last_frame(with_corrections(flow, PICTURE, [both]))
    assert last[15:20, 115:120].min() > 0.95 and last[50:, 118:, 2].max() < 0.02


def test_corrections_add_up(flow):
    first = with_corrections(flow, PICTURE, [cut_out((ONE, WHITE))])
    last = last_frame(with_corrections(first, PICTURE, [cut_out((TWO, WHITE))]))
    assert last[shrink(ONE.roll(90, 1) | TWO.roll(70, 1), 1)].min() > 0.95


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([cut_out((ONE, RED))[10:40, 20:50]], "Layer 1 is 30x30.*whole canvas"),
        ([cut_out((ONE, RED)), cut_out((ONE, BLUE))], "Layer 2 shows the same thing"),
    ],
)
def test_a_trimmed_or_repeated_layer_is_refused(flow, layers, message):
    with pytest.raises(InputError, match=message):
        with_corrections(flow, PICTURE, layers)
