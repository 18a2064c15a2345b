from dataclasses import fields, replace
from itertools import product

import pytest
import torch

from animateanything_core.guidance.hold import HoldMasks, LatentHold
from animateanything_core.guidance.sigma_window import SigmaWindow

PUBLISHED = SigmaWindow.of(0.5, camera_only=False)
WAN, LTX_FIRST_PASS = (16, 21, 60, 104), (128, 16, 8, 16)
LTX_DISTILLED = [1.0, 0.99375, 0.9875, 0.98125, 0.975, 0.909375, 0.725, 0.421875, 0.0]


def simple(steps, shift=5):
    """ComfyUI's scheduler of that name."""
    times = [1 - step / steps for step in range(steps + 1)]
    return [shift * time / (1 + (shift - 1) * time) for time in times]


def ends(window, sigmas):
    steps = window.held_steps(sigmas)
    return pytest.approx((steps.sigmas[steps.first], steps.sigmas[steps.stop]), abs=1e-3)


def suited(shape, scale=1.0, share=0.1, window=PUBLISHED):
    """The window for a latent of that deviation, with a subject on that share of each frame."""
    latent = scale * torch.randn(shape, generator=torch.Generator().manual_seed(0))
    none = torch.zeros(shape[1:], dtype=torch.bool)
    subject = none.clone()
    subject.flatten(1)[:, : round(share * shape[2] * shape[3])] = True
    masks = replace(HoldMasks(*[none for _ in fields(HoldMasks)]), subject=subject)
    return window.suited_to(LatentHold(latent, 0 * latent, 0 * latent, masks))


def test_half_strength_is_the_published_window():
    camera = SigmaWindow.of(0.5, camera_only=True)
    assert (PUBLISHED.start, PUBLISHED.release) == pytest.approx((0.979, 0.949), abs=5e-4)
    assert (camera.start, camera.release) == pytest.approx((0.986, 0.964), abs=5e-4)
    assert ends(PUBLISHED, simple(50, shift=3)) == (PUBLISHED.start, PUBLISHED.release)


@pytest.mark.parametrize(("strength", "release"), [(0.5, 0.909), (1, 0.833)])
@pytest.mark.parametrize("steps", [6, 3], ids=["whole", "the first sampler's"])
def test_six_distilled_steps_are_held_as_their_users_hold_them(strength, release, steps):
    sigmas, window = simple(6)[: steps + 1], SigmaWindow.of(strength, camera_only=False)
    assert window.held_steps(sigmas).sigmas == sigmas
    assert ends(window, sigmas) == (0.9615, release)
    assert window.ends_by(sigmas[-1]) and not window.held_steps(simple(6)[3:]).stop


def test_a_schedule_keeps_its_length_and_all_but_at_most_one_of_its_sigmas():
    for steps, shift, strength in product((1, 2, 4, 6, 8, 20), (1, 5, 12), (0.01, 0.3, 0.5, 1)):
        sigmas = simple(steps, shift)
        held = SigmaWindow.of(strength, camera_only=False).held_steps(sigmas)
        assert sum(a != b for a, b in zip(sigmas, held.sigmas, strict=True)) <= 1
        assert held.sigmas == sorted(set(held.sigmas), reverse=True)
        assert held.first < held.stop and 0 < held.firmness <= 1


def test_a_weak_hold_stays_weak_when_one_long_step_outlasts_it():
    firmness = [SigmaWindow.of(s, False).held_steps(simple(4)).firmness for s in (0.05, 0.2, 0.5)]
    assert firmness[0] < 0.2 < firmness[1] < firmness[2] == 1


@pytest.mark.parametrize(("scale", "share"), [(1, 0.1), (0.8, 0.03), (1.3, 0.5), (1, 0)])
def test_wan_at_its_published_size_keeps_the_published_window(scale, share):
    window = suited(WAN, scale, share)
    assert (window.start, window.release) == pytest.approx((PUBLISHED.start, PUBLISHED.release))


def test_a_fainter_signal_is_held_later_and_a_stronger_one_earlier():
    ltx = suited(LTX_FIRST_PASS)
    assert ltx.start < 0.965 and ends(ltx, LTX_DISTILLED) == (0.975, 0.909)
    assert suited(WAN, share=0.002).release < 0.91
    assert suited((16, 21, 136, 240)).release > 0.96
    # Fewer values of a greater scale carry the same signal.
    assert suited(LTX_FIRST_PASS, scale=8**0.5).start == pytest.approx(PUBLISHED.start)


@pytest.mark.parametrize(("steps", "split"), [(6, 3), (4, 2), (20, 10)])
def test_the_latest_window_still_ends_within_wans_high_noise_sampler(steps, split):
    window = suited((16, 3, 8, 8), window=SigmaWindow.of(1, camera_only=False)).widened()
    sigmas = simple(steps)[: split + 1]
    held = window.held_steps(sigmas)
    assert held.first < held.stop and window.ends_by(sigmas[-1])
