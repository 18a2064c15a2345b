"""Motion blur."""

import pytest
import torch
from support.scenes import RED, SIZE, arrow, box, drawing, flow_of, lawn

from animateanything_core.errors import InputError
from animateanything_core.motion.flow import Flow, even_times
from animateanything_core.motion.layer import Layer
from animateanything_core.motion.region import Region
from animateanything_core.motion.scene import Scene
from animateanything_core.motion.warp import Warp, to_complex, to_points
from animateanything_core.motion.window import Window
from animateanything_core.render.preview import render_pictures
from animateanything_core.render.shutter import Shutter

THING = box(20, 30, 50, 60)
PICTURE = lawn((THING, RED))


def sliding():
    """20 pixels a frame."""
    return flow_of(drawing=drawing(arrow((35, 45), (115, 45), easing="linear"), mask=THING))


class Circling(Warp):
    def track(self, points):
        def at(time):
            turn = torch.tensor(2j * torch.pi * time).exp()
            return to_points(to_complex(points) + 20 * (1 - turn), points[2])

        return at


def clip(flow, shutter):
    return torch.stack(list(render_pictures(PICTURE, flow, shutter=shutter)))


@pytest.mark.parametrize("shutter", [90, 180, 360])
def test_the_blur_is_an_even_ramp_as_long_as_the_exposure_and_centred_on_the_frame(shutter):
    red, length = clip(sliding(), shutter)[2, 45, :, 0], 20 * shutter / 360
    x = torch.arange(SIZE.width)
    expected = (torch.minimum(x - 59.5, 89.5 - x) / length + 0.5).clamp(0, 1)
    assert (red - expected).abs().max() < 0.06


def test_a_clips_ends_and_all_that_is_still_stay_sharp():
    sharp, blurred = clip(sliding(), 0), clip(sliding(), 360)
    assert blurred[[0, -1]].equal(sharp[[0, -1]])
    assert torch.allclose(blurred[:, :20], PICTURE[:20], atol=1e-5)


def test_a_loop_is_as_blurred_at_its_seam_as_elsewhere():
    background = Layer(Region.of(torch.ones(SIZE.shape)))
    scene = Scene(SIZE, background, (Layer(Region.of(THING), Circling()),))
    red = clip(Flow(scene, even_times(4, loop=True), Window.of(SIZE, SIZE)), 180)[..., 0]
    blurred = ((red > 0.1) & (red < 0.9)).sum((1, 2))
    assert blurred.min() > 700 and blurred.max() < 1.1 * blurred.min()
    assert float((red[0] * SIZE.grid()[1]).sum() / red[0].sum()) == pytest.approx(44.5, abs=0.1)


def test_a_frame_in_which_nothing_moves_is_drawn_once():
    waiting = drawing(arrow((35, 45), (115, 45), start=0.6), mask=THING)
    shutter = Shutter(flow_of(drawing=waiting), 180)
    assert shutter.times(1) == [0.25] and len(shutter.times(3)) > 10


@pytest.mark.parametrize("degrees", [-1, 361, float("nan")])
def test_an_impossible_shutter_is_refused(degrees):
    with pytest.raises(InputError, match="0 to 360"):
        render_pictures(PICTURE, sliding(), shutter=degrees)
