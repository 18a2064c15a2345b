"""Backward maps of a layer's warp, and drawing them in strips."""

import pytest
import torch
from support.scenes import RED, arrow, box, drawing, flow_of, lawn, render_preview

from animateanything_core.motion.layer import Layer
from animateanything_core.motion.notation import parse_moves
from animateanything_core.motion.rect import Rect
from animateanything_core.motion.region import Region
from animateanything_core.motion.warp import Warp
from animateanything_core.render import mesh, raster

BOX, WINDOW = Rect(40, 40, 240, 200), Rect(0, 0, 300, 240)


class Mapped(Warp):
    def __init__(self, function):
        self.function = function

    def track(self, points):
        return lambda time: torch.stack([*self.function(points[0], points[1]), points[2]])


def mesh_of(function):
    support = torch.ones(BOX.size.shape, dtype=torch.bool)
    return mesh.Mesh(Layer(Region.of(support, BOX), Mapped(function)), BOX, support)


@pytest.mark.parametrize(
    ("function", "steps"),
    [
        (lambda x, y: ((x + 0.2 * y) / (1 + x / 2000), y / (1 + x / 2000)), []),
        (lambda x, y: (x, y + 6 * (x / 50).sin()), [10]),
        (lambda x, y: (x + 30 * (x > 140), y), [10, 1]),
    ],
    ids=["homography", "smooth", "torn"],
)
def test_a_warp_is_inverted_by_the_cheapest_means_that_fits(function, steps, monkeypatch):
    tried, inverted = [], mesh._inverted
    monkeypatch.setattr(mesh, "_inverted", lambda *it: tried.append(it[0].step) or inverted(*it))
    found = mesh_of(function).raster(1, WINDOW).dense()
    shown = BOX.contains(found.source) & (True if found.covered is None else found.covered)
    error = (torch.stack(function(*found.source)) - found.rect.grid())[:, shown].abs()
    assert tried == steps and shown.sum() > 0.75 * BOX.size.pixels and error.max() < 0.1


@pytest.mark.parametrize("function", [lambda x, y: (0 * x + 9, 0 * y + 9), lambda x, y: (x, 0 * y)])
def test_a_layer_that_has_collapsed_reads_only_finite_places(function):
    assert mesh_of(function).raster(1, WINDOW).dense().source.isfinite().all()


def test_a_layer_with_nothing_to_show_has_no_raster():
    thing = box(20, 30, 50, 60)
    bent = drawing(arrow((25, 40), (70, 40)), arrow((45, 55), (85, 70)), mask=thing)
    (layer,) = flow_of(drawing=bent).scene.layers
    nothing = torch.zeros_like(layer.region.solid)
    assert mesh.Mesh(layer, layer.region.rect, nothing).raster(1, WINDOW) is None


@pytest.mark.parametrize(
    "arrows",
    [
        [arrow((35, 45), (90, 50), turn=40)],
        [arrow((35, 45), (90, 50), turn=40, grow=0.4)],
        [arrow((25, 35), (70, 20)), arrow((45, 55), (95, 80))],
    ],
    ids=["rigid", "minified", "bent"],
)
def test_strips_leave_no_seams_and_cut_nothing_off(arrows, monkeypatch):
    thing = box(20, 30, 50, 60)
    flow = flow_of(drawing=drawing(*arrows, mask=thing), camera=parse_moves("pan:5"))
    whole = render_preview(lawn((thing, RED)), flow)
    monkeypatch.setattr(raster, "STRIP_PIXELS", 150)
    strips = render_preview(lawn((thing, RED)), flow)
    assert torch.allclose(strips.picture, whole.picture, atol=1e-4)
    assert strips.subject.equal(whole.subject) and strips.uncovered.equal(whole.uncovered)
