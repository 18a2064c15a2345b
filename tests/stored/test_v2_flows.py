"""Scene and flow files of version 2 open whole. Never write `v2/` again."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from animateanything_core.formats.flow_file import read_flow

V2 = Path(__file__).with_name("v2")


def test_a_scene_file_keeps_its_motion():
    flow = read_flow(V2 / "scene.safetensors")
    assert flow.frames == 7 and flow.window == ((160, 96), (8, 4, 152, 92))
    ball_overlay_scenery_stream = torch.tensor([[22.0, 40, 92, 127], [56, 10, 5, 46]])
    ends = torch.tensor([[42.461, 59.722, 100.148, 135.395], [26.231, 10.237, 4.568, 46.069]])
    assert flow.track(ball_overlay_scenery_stream)(6)[:2].allclose(ends, atol=0.05)


def test_a_scene_file_keeps_its_layers():
    flow = read_flow(V2 / "scene.safetensors")
    scene, (ball, added) = flow.scene, flow.scene.layers
    assert scene.has_depth and scene.bystanders.area == 3880 and (flow.thumbnail == 0.25).all()
    assert scene.plate.colours.shape == (24, 40, 3) and (scene.plate.colours == 0.5).all()
    assert ball.opacity(1) == pytest.approx(0.25) and ball.shadow.area and not ball.auto_shadow
    assert ball.correction.rect == (15, 48, 45, 72) and ball.correction.alpha[0, -1] == 1
    assert added.colours.max() == 1 and added.under is not None
    assert scene.background.currents[0].wobble is not None


def test_a_flow_files_scene_gives_its_vectors():
    stored, flow = load_file(V2 / "flow.safetensors"), read_flow(V2 / "flow.safetensors")
    assert replace(flow).vectors.allclose(stored["flow"], atol=0.02)
    assert flow.hidden.equal(stored["hidden"]) and flow.unsure.equal(stored["unsure"])
    assert flow.camera.travels()
