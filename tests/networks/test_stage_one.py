import pytest
import torch
from diffusers import UNet2DConditionModel
from support.paper import UNET, disturb

from animateanything_core.networks.flow_denoiser import FlowDenoiser
from animateanything_core.networks.flow_vae import to_pixels, to_unit

FRAMES, ROWS, COLUMNS, CELL = 3, 5, 7, 2  # Odd, as 720x480 is at the third level.


@pytest.fixture
def parts():
    torch.manual_seed(0)
    unet, prompt = UNet2DConditionModel(**UNET), torch.randn(5, 8)
    denoiser = FlowDenoiser(UNET, FRAMES, CELL, len(prompt))
    denoiser.start_from(unet.state_dict(), prompt)
    inputs = {
        "noisy": torch.randn(1, FRAMES, 4, ROWS, COLUMNS),
        "hint": torch.randn(1, FRAMES, 5, ROWS, COLUMNS),
        "picture": torch.randn(1, 4, ROWS, COLUMNS),
        "rays": torch.randn(1, FRAMES, 6, ROWS * CELL, COLUMNS * CELL),
    }
    return unet, denoiser, inputs


def predict(denoiser, noisy, hint, picture, rays):
    return denoiser(noisy, torch.tensor([500]), hint, picture, denoiser.camera(rays))[0]


@torch.no_grad()
def test_both_unets_start_as_stable_diffusion(parts):
    unet, denoiser, inputs = parts
    frames = inputs["noisy"][0]
    expected = unet(frames, 500, denoiser.prompt.expand(FRAMES, -1, -1)).sample
    assert denoiser.crm(frames, 500, denoiser.camera(inputs["rays"])).sample.equal(expected)
    torch.testing.assert_close(predict(denoiser, **inputs), expected, atol=1e-5, rtol=0)


@torch.no_grad()
@pytest.mark.parametrize("name", ["rays", "hint"])
def test_a_frame_reads_its_own_controls_and_others_only_through_time(parts, name):
    _, denoiser, inputs = parts
    changed = inputs | {name: inputs[name].clone()}
    changed[name][:, 1] = torch.randn_like(changed[name][:, 1])

    def frames_that_change():
        difference = predict(denoiser, **changed) - predict(denoiser, **inputs)
        return (difference.abs().amax((1, 2, 3)) > 1e-5).tolist()

    disturb(denoiser)
    assert frames_that_change() == [True, True, True]
    for key, weight in denoiser.named_parameters():
        if "motion_modules" in key and "proj_out" in key:
            weight.zero_()
    assert frames_that_change() == [False, True, False]


@pytest.mark.parametrize("checkpointing", [False, True])
def test_every_trainable_weight_learns_by_the_third_step(parts, checkpointing):
    _, denoiser, inputs = parts
    if checkpointing:
        denoiser.enable_gradient_checkpointing()
    optimiser = torch.optim.SGD(denoiser.parameters(), 0.1)
    for _ in range(3):  # The camera is behind two layers that start at zero.
        optimiser.zero_grad()
        predict(denoiser, **inputs).square().mean().backward()
        optimiser.step()
    weights = {name: w for name, w in denoiser.named_parameters() if w.requires_grad}
    assert [name for name, w in weights.items() if w.grad is None or not w.grad.any()] == []
    assert any(name.startswith("trajectory") for name in weights)


def test_flow_is_divided_by_its_own_sides():
    vectors = torch.tensor([20.0, -10.0])[:, None, None].expand(2, 40, 80)
    assert to_unit(vectors)[:, 0, 0].tolist() == [1, -1]
    assert to_pixels(to_unit(vectors)).equal(vectors)
