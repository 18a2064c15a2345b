import math

import pytest
import torch

from animateanything_core.live.shapes import camera_diagram, outline
from animateanything_core.motion.camera import CameraPath, Preset
from animateanything_core.motion.size import Size


def test_an_outline_follows_a_regions_edge_and_its_hole():
    region = torch.zeros(100, 200, dtype=torch.bool)
    region[20:80, 0:100] = True
    region[40:60, 40:60] = False
    rings = [torch.tensor(ring) for ring in outline(region)]
    boxes = sorted([*ring.amin(0).tolist(), *ring.amax(0).tolist()] for ring in rings)
    assert boxes[0] == pytest.approx([0, 0.2, 0.5, 0.8], abs=0.004)
    assert boxes[1] == pytest.approx([0.2, 0.4, 0.3, 0.6], abs=0.008)


def test_an_orbits_cone_circles_the_pivot_and_keeps_facing_it():
    path = CameraPath(field_of_view=90).then(Preset("orbit", 90))
    diagram = camera_diagram(path, Size(200, 100))
    assert diagram["card"][2] == pytest.approx([1, 0.5, 1])
    cones = torch.tensor(diagram["cones"])
    centres, to_pivot = cones[:, 0], torch.tensor(diagram["pivot"]) - cones[:, 0]
    assert centres[-1].tolist() == pytest.approx([1, 0, 1], abs=1e-4)
    assert torch.cosine_similarity(cones[:, 1:].mean(1) - centres, to_pivot).min() > 0.9999


def test_a_zoom_narrows_the_cone():
    path = CameraPath(field_of_view=90).then(Preset("zoom", 100))
    x, _, z = camera_diagram(path, Size(200, 100))["cones"][-1][2]
    assert math.atan2(x, z) == pytest.approx(math.atan(0.5), abs=1e-3)
