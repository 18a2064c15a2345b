import numpy as np
import pytest
import torch
from support.scenes import RED, NoModels, arrow, at, box, drawing, lawn

from animateanything_core.live import preview
from animateanything_core.live.pictures import Picture
from animateanything_core.scene.build import Controls, unify


def test_an_unfinished_arrow_is_prepared_for_as_a_move_of_the_whole_and_as_drawn(monkeypatch):
    swivels = []

    def recording(picture, controls, *rest):
        swivels.append(controls.drawing.arrows[-1].swivel)
        return unify(picture, controls, *rest)

    monkeypatch.setattr(preview, "unify", recording)
    controls = Controls(drawing(arrow((30, 40), (33, 40)), mask=box(20, 30, 50, 60)))
    picture = Picture(lawn(), torch.zeros(1, 1))
    messages = preview.Previewer(NoModels()).messages(picture, controls, regions_only=True)
    assert list(next(messages)) == ["regions"] and swivels == []
    assert next(messages) == {} and swivels == [False]
    assert list(messages) == [{}] and swivels == [False, None]


def test_a_shadow_that_is_found_is_outlined_unless_it_is_switched_off():
    thing = box(20, 30, 50, 60)
    pixels = lawn((thing, RED))
    pixels[box(18, 60, 52, 65)] *= 0.3

    def shadows(**fields):
        controls = Controls(drawing(arrow((30, 40), (120, 40), **fields), mask=thing))
        messages = preview.Previewer(NoModels()).messages(Picture(pixels, thing), controls)
        return next(each for each in messages if {"shadows", "frames"} & set(each)).get("shadows")

    assert np.vstack(shadows()).mean(0) == pytest.approx(at(35, 62), abs=0.04)
    assert shadows(auto_shadow=False) is None
