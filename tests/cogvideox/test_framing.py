import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file
from support.tiny_cogvideox import tiny_transformer
from support.video import block_flow, open_models, smooth_picture

from animateanything_core.cogvideox.clip_inputs import ClipInputs
from animateanything_core.cogvideox.framing import Framing
from animateanything_core.cogvideox.generate import generate_video
from animateanything_core.cogvideox.guidance.encoded import on_canvas
from animateanything_core.cogvideox.sampler import sample_video
from animateanything_core.cogvideox.settings import Settings
from animateanything_core.errors import InputError
from animateanything_core.guidance.summary import MotionSummary
from animateanything_core.motion.flow import Flow
from animateanything_core.motion.rect import Rect
from animateanything_core.motion.size import Size

CANVAS = Size(720, 480)
STILL = MotionSummary.of(block_flow(box=(0, 0, 0, 0)))


def in_box(framing, picture, flow):
    whole, fitted = framing.in_box(picture, flow)
    return whole[fitted.window.rect.within(Rect.of(fitted.window.whole))], fitted


def inputs_of(models, size, flow_frames=2, **settings):
    return ClipInputs.of(
        smooth_picture(size), block_flow(size, flow_frames), models, Settings(**settings)
    )


@pytest.mark.parametrize("version", ["1.0", "1.5"])
@pytest.mark.parametrize("size", [Size(48, 72), Size(67, 67), Size(151, 47)], ids=str)
def test_any_picture_comes_back_in_its_own_shape(folders, version, size):
    flow = block_flow(size, frames=6)
    frames, fps = generate_video(
        smooth_picture(size), flow, folders[version], "a cat", 1, 0, fit="pad"
    )
    assert frames.shape == (9, *size.shape, 3)
    assert fps == {"1.0": 8, "1.5": 16}[version]
    assert frames.min() >= 0 and frames.max() <= 1 and frames.std() > 0


@given(width=st.integers(200, 4096), height=st.integers(200, 4096))
def test_padding_cuts_nothing_and_cropping_pads_nothing(width, height):
    source = Size(width, height)
    padded, cropped = (Framing.of(source, CANVAS, 8, fit, STILL) for fit in ("pad", "crop"))
    left, top, box = *padded.box[:2], padded.box.size
    assert padded.window == Rect.of(source)
    assert box.width == 720 or box.height == 480
    assert left + box.width <= 720 and top + box.height <= 480
    assert not any(n % 8 for n in (left, top, *box))
    assert cropped.box == Rect.of(CANVAS)
    assert cropped.window.size.width / cropped.window.size.height == pytest.approx(1.5, abs=0.025)


@pytest.mark.parametrize("fit", ["pad", "crop"])
def test_the_flow_moves_along_with_the_picture(fit):
    source = Size(480, 720)
    flow = block_flow(source, 16, box=(120, 300, 240, 420), travel=(600, -30))  # Off the frame.
    picture = flow.subject[..., None].expand(-1, -1, 3).float()
    framing = Framing.of(source, CANVAS, 8, fit, MotionSummary.of(flow))
    boxed, fitted = in_box(framing, picture, flow.retimed(49))
    scale = {"pad": 2 / 3, "crop": 1.5}[fit]
    assert fitted.frames == 49
    assert ((boxed[..., 0] > 0.5) != fitted.subject).sum() <= 4  # Its corners are rounded.
    torch.testing.assert_close(
        fitted.vectors[48][:, fitted.subject].mean(1), torch.tensor([600, -30]) * scale
    )


@pytest.mark.parametrize("fit", ["pad", "crop"])
def test_restoring_undoes_the_framing(fit):
    picture = smooth_picture(Size(333, 501))
    framing = Framing.of(Size.of(picture), CANVAS, 8, fit, STILL)
    boxed, _ = in_box(framing, picture, block_flow(Size.of(picture), 2))
    canvas = framing.padded(boxed.permute(2, 0, 1), 0).permute(1, 2, 0)
    assert Size.of(canvas) == CANVAS
    expected = picture[framing.window.within(Rect.of(framing.source))]
    assert (framing.restored(canvas[None])[0] - expected).abs().max() < 0.03


def test_a_flow_of_another_shape_covers_the_middle_and_both_sizes_are_named(folder):
    models = open_models(folder)
    picture = smooth_picture(Size(96, 144))
    inputs = ClipInputs.of(picture, block_flow(), models, Settings())
    torch.testing.assert_close(inputs.first_frame, picture[40:104], atol=1e-7, rtol=0)
    assert models.host.said("96x64 flow covers the middle of the 96x144 picture")


def test_1_5_follows_the_pictures_shape_within_its_range(folder, tmp_path):
    save_file(tiny_transformer("1.5").state_dict(), tmp_path / "1.5.safetensors")
    models = open_models(tmp_path / "1.5.safetensors", vae=folder / "vae")
    for size, short_side, canvas in [
        (Size(160, 90), 0, (1360, 768)),
        (Size(60, 90), 0, (768, 1152)),
        (Size(50, 50), 360, (352, 352)),
        (Size(200, 50), 384, (672, 384)),
    ]:
        assert inputs_of(models, size, frames=9, short_side=short_side).framing.canvas == canvas


def test_lengths_are_retimed_to_one_that_comes_back_whole_and_it_says_so(folders):
    models = open_models(folders["1.5"])
    assert inputs_of(models, Size(96, 64), flow_frames=16, frames=15).flow.frames == 17
    assert models.host.said("17 in place of 15") and models.host.said("16 frames are retimed to 17")


@pytest.mark.parametrize(
    ("version", "size", "settings", "message"),
    [
        ("1.0", Size(96, 64), {"frames": 17}, "exactly 9 frames, not 17"),
        ("1.0", Size(96, 64), {"short_side": 360}, "only at 96x64, not with a short side of 360"),
        ("1.0", Size(900, 48), {}, "900x48 picture is too narrow for the model's 96x64"),
        ("1.5", Size(96, 64), {"frames": 400}, "up to 161 frames"),
        ("1.5", Size(96, 64), {"short_side": 8}, "from 32 to 64, not 8"),
        ("1.0", Size(96, 64), {"steps": 0}, "steps from 1 to 500"),
        ("1.0", Size(96, 64), {"seed": -1}, "seed from 0"),
    ],
)
def test_what_cannot_work_is_refused_before_a_model_loads(
    folders, version, size, settings, message
):
    models = open_models(folders[version])
    with pytest.raises(InputError, match=message):
        sample_video(smooth_picture(size), block_flow(size), models, Settings(**settings))
    assert models.host.reports == []


def test_nan_in_the_flow_is_refused(folder):
    with pytest.raises(InputError, match="flow holds NaN"):
        sample_video(
            smooth_picture(), block_flow(travel=(math.nan, 0)), open_models(folder), Settings()
        )


def framing_of(size, fit, **motion):
    return Framing.of(size, CANVAS, 8, fit, MotionSummary.of(block_flow(size, 3, **motion)))


def test_auto_crops_a_square_round_what_moves():
    framing = framing_of(Size(300, 300), "auto", box=(100, 20, 140, 60), travel=(40, 0))
    assert framing.box == Rect.of(CANVAS)
    assert framing.window.size == (300, 200) and 10 <= framing.window.top <= 20


@pytest.mark.parametrize(
    ("size", "travel"), [(Size(300, 300), (0, 220)), (Size(200, 300), (20, 0))], ids=str
)
def test_auto_pads_if_a_crop_would_lose_motion_or_much_of_the_picture(size, travel):
    assert framing_of(size, "auto", box=(100, 20, 140, 60), travel=travel).window == Rect.of(size)


def test_crop_moves_to_an_arrow_outside_the_middle():
    window = framing_of(Size(200, 400), "crop", box=(80, 340, 120, 380), travel=(20, 0)).window
    assert window.top <= 340 and window.top + window.size.height >= 380


def test_crop_refuses_to_drop_one_of_two_things():
    flow = block_flow(Size(200, 400), 3, box=(80, 340, 120, 380), travel=(20, 0))
    subject = flow.subject | flow.subject.flip(0)
    summary = MotionSummary.of(Flow.of(flow.vectors, flow.depth, subject))
    with pytest.raises(InputError, match=r"lies outside that\. Set fit to auto or pad"):
        Framing.of(flow.size, CANVAS, 8, "crop", summary)


def test_a_cropped_pan_brings_real_pixels_into_the_reference(folder):
    size, models, settings = Size(192, 64), open_models(folder), Settings(fit="crop")
    picture, flow = smooth_picture(size), block_flow(size, box=(0, 0, 0, 0), pan=(-40, 0))
    clip, cells = on_canvas(ClipInputs.of(picture, flow, models, settings), models, settings)
    assert cells.held.all() and clip[-1].permute(1, 2, 0).allclose(picture[:, 88:184], atol=0.01)
