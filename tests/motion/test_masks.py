import json

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from support.scenes import RED, arrow, box, brush, drawing, flow_of, lawn

from animateanything_core.cli import main
from animateanything_core.errors import InputError
from animateanything_core.motion.cutouts import moving_spots, white_on_thing
from animateanything_core.scene import edit

THING = box(20, 30, 50, 60)
PUSH = arrow((30, 40), (70, 40))


def moving(flow):
    return flow.vectors[-1].abs().amax(0) > 0.01


BORDER = ~box(10, 10, 150, 86)


@pytest.mark.parametrize("thing", [THING, BORDER, box(0, 0, 160, 90)])
def test_a_masks_origin_or_its_switch_says_which_side_counts_and_its_shape_does_not(thing):
    for mask, marks, is_cut_out in [
        (thing, "auto", False),
        (~thing, "auto", True),
        (thing, "white", True),
        (~thing, "black", False),
    ]:
        assert white_on_thing(mask, marks, is_cut_out).equal(thing.float())


def test_a_thing_that_was_erased_from_a_picture_is_meant_if_all_strokes_are_on_it():
    across = arrow((10, 45), (60, 45))
    on_it = moving_spots(drawing(PUSH, arrow((99, 9)), sways=[across]))
    assert white_on_thing(THING, "auto", True, on_it).equal(THING.float())
    beside = moving_spots(drawing(PUSH, arrow((99, 9), (90, 9))))
    assert white_on_thing(THING, "auto", True, beside).equal((~THING).float())


def test_an_arrow_on_the_surround_still_moves_the_surround():
    assert moving(flow_of(drawing=drawing(arrow((99, 9), (90, 9)), mask=~THING))).equal(~THING)


def test_an_arrow_snaps_to_its_mask_only_from_close_by():
    assert moving(flow_of(drawing=drawing(arrow((51, 40), (70, 40)), mask=THING))).equal(THING)
    with pytest.raises(InputError, match="Arrow 2 starts off the mask"):
        flow_of(drawing=drawing(PUSH, arrow((120, 40), (130, 40)), mask=THING))


def test_off_the_mask_a_pin_bends_nothing_and_a_painted_arrow_moves_its_paint():
    painted = arrow((120, 40), (120, 50), edits=[brush((120, 40), radius=6)])
    vectors = flow_of(drawing=drawing(PUSH, arrow((80, 90)), painted, mask=THING)).vectors[-1]
    assert torch.allclose(vectors[:, THING].T, torch.tensor([40.0, 0]), atol=1e-3)
    assert vectors[:, 40, 120].tolist() == pytest.approx([0, 10], abs=1e-3)


def test_edit_flow_refuses_a_mask_on_nothing():
    flow = flow_of(drawing=drawing(PUSH, mask=THING))
    assert moving(edit.masked(flow, THING)).equal(THING)
    with pytest.raises(InputError, match="Nothing moves within the mask"):
        edit.masked(flow, box(100, 10, 120, 30))


@pytest.mark.parametrize(
    ("inside", "outside"),
    [
        ((20, 0, 0, 255), (200, 200, 200, 0)),  # A dark cut-out.
        ((0, 0, 0, 255), (0, 0, 0, 0)),  # Black paint on an empty layer.
        ((90, 9, 9, 0), (9, 90, 9, 255)),  # As ComfyUI's mask editor saves it.
        ((255, 255, 255, 255), (0, 0, 0, 255)),
        ((1, 1, 1, 255), (0, 0, 0, 255)),  # A label image.
    ],
)
def test_a_mask_file_may_be_transparent(tmp_path, monkeypatch, inside, outside):
    monkeypatch.chdir(tmp_path)
    Image.fromarray((lawn((THING, RED)) * 255).byte().numpy()).save("lawn.png")
    Image.fromarray(np.where(THING[..., None], inside, outside).astype("u1")).save("mask.png")
    (tmp_path / "m.json").write_text(json.dumps({"version": 1, "arrows": [PUSH]}))
    line = "animate lawn.png --motion m.json --mask mask.png --frames 2 --save-flow f.safetensors"
    assert main(line.split()) == 0
    assert load_file("f.safetensors")["subject"].equal(THING)
