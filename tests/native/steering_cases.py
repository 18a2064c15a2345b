"""Steer Video Model on ComfyUI's real classes. test_native.py runs this in ComfyUI's Python."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from types import SimpleNamespace

import pytest
import torch
from support import tiny_native as tiny

# isort: split
from comfy import model_base, samplers, supported_models, utils
from comfy.nested_tensor import NestedTensor
from comfy.patcher_extension import WrappersMP
from comfy_extras import nodes_custom_sampler as custom
from comfy_extras import nodes_hunyuan, nodes_lt, nodes_wan
from pack.animateanything_core.errors import InputError
from pack.animateanything_core.guidance.hold import HoldMasks
from pack.animateanything_core.guidance.reference import Reference
from pack.animateanything_core.guidance.sigma_window import SigmaWindow
from pack.animateanything_core.motion.flow import Flow
from pack.animateanything_core.motion.latent import LatentGeometry
from pack.animateanything_core.motion.size import Size, resize_picture
from pack.nodes.video import FlowToNoise, SteerModel
from pack.nodes.video.native import geometry_of

import nodes as stock

SIZE, FRAMES, SEED, CFG = Size(128, 96), 17, 7, 2.0
PICTURE = resize_picture(torch.rand(6, 8, 3, generator=torch.Generator().manual_seed(1)), SIZE)
START = 3 * 0.94 / (1 + 2 * 0.94)  # The authors' step 3 of 50, at a shift of 3.
LIGHTX2V = [1.0, 0.9375, 0.8333, 0.625, 0.0]
SIX_STEPS = [1.0, 0.9615, 0.9091, 0.8333, 0.7143, 0.5, 0.0]
LTX_DISTILLED = [1.0, 0.99375, 0.9875, 0.98125, 0.975, 0.909375, 0.725, 0.421875, 0.0]
KINDS = ["wan 14b", "wan 5b", "vace", "ltx", "ltx 2", "hunyuan 1.5"]
SteerModel.hidden = FlowToNoise.hidden = SimpleNamespace(unique_id="1")


@pytest.fixture(autouse=True)
def as_nodes_run(monkeypatch):
    # These latents are so small that the window would move, and the tests name its sigmas.
    monkeypatch.setattr(SigmaWindow, "suited_to", lambda window, hold: window)
    with torch.inference_mode():
        yield


def moving_block(travel=64.0):
    subject = torch.zeros(SIZE.shape, dtype=torch.bool)
    subject[32:64, :64] = travel != 0
    vectors = torch.zeros(FRAMES, 2, *SIZE.shape)
    vectors[:, 0] = torch.linspace(0, travel, FRAMES)[:, None, None] * subject
    return Flow.of(vectors, torch.where(subject, 1.0, 2.0)[None], subject)


@dataclass
class Workflow:
    """A model as ComfyUI's own template wires it. `frames` are its latent's frames of video."""

    model: object
    vae: object
    positive: list
    negative: list
    latent: dict
    frames: slice

    def steered(self, model=None, flow=None, picture=PICTURE, **changes):
        inputs = {"vae": self.vae, "strength": 0.5, "prevent_copies": False} | changes
        return SteerModel.execute(
            model or self.model, picture[None], flow or moving_block(), **inputs
        )

    def sample(self, model, sigmas, latent=None, noisy=True, sampler="euler", guider=None):
        """By SamplerCustomAdvanced."""
        noise = custom.Noise_RandomNoise(SEED) if noisy else custom.Noise_EmptyNoise()
        guider = (guider or samplers.CFGGuider)(model)
        guider.set_conds(self.positive, self.negative)
        guider.set_cfg(CFG)
        arguments = samplers.sampler_object(sampler), torch.tensor(sigmas), latent or self.latent
        return custom.SamplerCustomAdvanced.execute(noise, guider, *arguments)[0]

    def advanced(self, model, latent, first, last, steps=20):
        """By KSamplerAdvanced."""
        settings = SEED, steps, CFG, "euler", "simple", self.positive, self.negative, latent
        noise = "disable" if first else "enable"
        return stock.KSamplerAdvanced().sample(model, noise, *settings, first, last, "enable")[0]


@cache
def workflow(kind):
    generator = torch.Generator().manual_seed(2)
    width = tiny.TEXT_WIDTH * (2 if kind == "ltx 2" else 1)
    extras = {"pooled_output": None}
    if kind.startswith("ltx"):
        extras["attention_mask"] = torch.ones(1, 4, dtype=torch.long)
    text = [[[torch.randn(1, 4, width, generator=generator), extras]] for _ in range(2)]
    clip, image, frames = (*SIZE, FRAMES, 1), PICTURE[None], slice(None)
    if kind == "wan 14b":
        vae = tiny.wan_vae()
        *text, latent = nodes_wan.WanImageToVideo.execute(*text, vae, *clip, image).args
    elif kind == "wan 5b":
        vae = tiny.ProjectionVae(48)
        (latent,) = nodes_wan.Wan22ImageToVideoLatent.execute(vae, *clip, image).args
    elif kind == "vace":
        vae, frames = tiny.wan_vae(), slice(1, None)
        made = nodes_wan.WanVaceToVideo.execute(*text, vae, *clip, 1.0, reference_image=image)
        *text, latent, _ = made.args
    elif kind == "hunyuan 1.5":
        vae = tiny.ProjectionVae(32)
        made = nodes_hunyuan.HunyuanVideo15ImageToVideo.execute(*text, vae, *clip, image)
        *text, latent = made.args
    else:
        vae = tiny.ltx_vae()
        latent = nodes_lt.EmptyLTXVLatentVideo.execute(*clip)[0]
        latent = nodes_lt.LTXVImgToVideoInplace.execute(vae, image, latent, 0.7)[0]
        if kind == "ltx":
            *text, latent = nodes_lt.LTXVAddGuide.execute(*text, vae, latent, image, -1, 1.0).args
            frames = slice(None, -1)
        else:
            sound = {"samples": torch.zeros(1, 8, 5, 16)}
            latent = nodes_lt.LTXVConcatAVLatent.execute(latent, sound)[0]
    return Workflow(tiny.tiny_model(kind), vae, *text, latent, frames)


def streams(latent):
    samples = latent["samples"]
    return samples.unbind() if samples.is_nested else [samples]


def assert_close(ours, theirs, within=1e-4):
    for one, other in zip(streams(ours), streams(theirs), strict=True):
        assert one.isfinite().all() and (one - other).abs().max() <= within * other.abs().max()


def plain_time_to_move(case, sigmas, start, release):
    """The authors' loop: Euler steps, after each of which the noised reference is put back."""
    pixels = Reference.of(PICTURE, moving_block())
    held = HoldMasks.of(pixels, geometry_of(case.vae)).held
    reference = case.model.model.latent_format.process_in(case.vae.encode(pixels.clip))
    shapes = [stream.shape for stream in streams(case.latent)]
    assert held.any() and not held.all()

    def video(packed):
        return utils.unpack_latents(packed, shapes)[0][:, :, case.frames]

    def loop(model, x, sigmas, extra_args, **_):
        mask = extra_args["denoise_mask"]
        free = video(torch.ones_like(x) if mask is None else mask) == 1
        started = (1 - sigmas[0]) * reference + sigmas[0] * video(model.noise)
        video(x).copy_(torch.where(free, started, video(x)))
        for sigma, then in pairwise(sigmas):
            x = x + (x - model(x, sigma[None], **extra_args)) * ((then - sigma) / sigma)
            noised = (1 - then) * reference + then * video(model.noise)
            if then > release - 1e-5:
                region = free & (held | (then > start - 1e-5))
                video(x).copy_(torch.where(region, noised, video(x)))
        return x

    guider = custom.CFGGuider.execute(case.model, case.positive, case.negative, CFG)[0]
    sigmas = torch.tensor(sigmas)
    return custom.SamplerCustomAdvanced.execute(
        custom.Noise_RandomNoise(SEED), guider, samplers.KSAMPLER(loop), sigmas, case.latent
    )[0]


@pytest.mark.parametrize(
    ("sigmas", "run", "start", "release"),
    [
        (LIGHTX2V, [START, *LIGHTX2V[1:]], START, 0.9375),
        (SIX_STEPS, SIX_STEPS, 0.9615, 0.9091),
        (LTX_DISTILLED, LTX_DISTILLED, 0.98125, 0.909375),
    ],
    ids=["4 steps", "6 steps", "8 steps"],
)
@pytest.mark.parametrize("kind", KINDS)
def test_it_equals_a_plain_time_to_move_loop(kind, sigmas, run, start, release):
    case = workflow(kind)
    steered = case.sample(case.steered()[0], sigmas)
    assert_close(steered, plain_time_to_move(case, run, start, release))
    with pytest.raises(AssertionError):
        assert_close(steered, case.sample(case.model, sigmas), within=1e-3)


@pytest.mark.parametrize("split", [1, 4, 5], ids=["before", "within", "after the window"])
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "ltx"])  # Guides need masks.
def test_a_run_split_across_two_samplers_equals_the_loop_too(kind, split):
    case = workflow(kind)
    if "noise_mask" in case.latent:
        # ComfyUI rescales masked cells between two samplers, with or without this node.
        case = Workflow(**vars(case) | {"latent": case.latent.copy()})
        del case.latent["noise_mask"]
    first, second = case.steered(second_model=case.model).args
    halfway = case.sample(first, LTX_DISTILLED[: split + 1])
    ended = case.sample(second, LTX_DISTILLED[split:], halfway, noisy=False)
    assert_close(ended, plain_time_to_move(case, LTX_DISTILLED, 0.98125, 0.909375))


@pytest.mark.parametrize("kind", KINDS)
def test_strength_0_is_bit_identical_to_no_node(kind):
    case = workflow(kind)
    steered, plain = (case.sample(m, LIGHTX2V) for m in (case.steered(strength=0)[0], case.model))
    assert_close(steered, plain, within=0)


def test_ksampler_and_ksampler_advanced_agree():
    case = workflow("wan 14b")
    high, low = case.steered(second_model=case.model, prevent_copies=True).args
    settings = SEED, 20, CFG, "euler", "simple", case.positive, case.negative, case.latent
    split = case.advanced(low, case.advanced(high, case.latent, 0, 4), 4, 20)
    assert_close(split, stock.KSampler().sample(high, *settings)[0])


def test_wans_low_noise_expert_takes_over_from_the_high_noise_one(caplog):
    case, low = workflow("wan 14b"), tiny.tiny_model("wan 14b", seed=1)
    high, steered_low = case.steered(second_model=low).args
    halfway = case.advanced(high, case.latent, 0, 10)
    assert_close(*(case.advanced(m, halfway, 10, 20) for m in (steered_low, low)), within=0)
    assert "WARNING" not in caplog.text
    case.advanced(case.steered()[0], case.latent, 0, 2)
    assert "pass that through second_model" in caplog.text


def test_ltxs_second_pass_is_left_alone_at_any_strength(caplog):
    case = workflow("ltx 2")
    model = case.steered(strength=1)[0]
    draft = case.sample(model, LTX_DISTILLED)
    video, sound = draft["samples"].unbind()
    larger = {"samples": NestedTensor([video.repeat(1, 1, 1, 2, 2), sound])}
    second = [0.909375, 0.725, 0.421875, 0.0]
    assert_close(*(case.sample(m, second, larger) for m in (model, case.model)), within=0)
    assert "WARNING" not in caplog.text


@pytest.mark.parametrize(("kind", "frame"), [("wan 5b", 0), ("ltx", -1)], ids=["first", "guide"])
def test_a_given_frame_survives(kind, frame):
    case = workflow(kind)
    made = case.sample(case.steered(hold_background=True)[0], LIGHTX2V)["samples"]
    torch.testing.assert_close(made[:, :, frame], case.latent["samples"][:, :, frame])


def test_other_packs_patches_survive_and_no_pass_is_wasted():
    case, calls, hooked = workflow("wan 14b"), [], []
    model = case.model.clone()
    model.set_model_sampler_post_cfg_function(lambda step: hooked.append(1) or step["denoised"])
    model.add_wrapper(
        WrappersMP.DIFFUSION_MODEL,
        lambda run, x, t, *rest, **more: calls.append(float(t[0])) or run(x, t, *rest, **more),
    )
    steered = case.steered(model)[0]
    for _ in range(2):
        case.sample(steered, LIGHTX2V)
    assert list(dict.fromkeys(calls)) == pytest.approx([979.2, 937.5, 833.3, 625], abs=0.1)
    assert len(hooked) == 8 and len(steered.model_options["sampler_post_cfg_function"]) == 1
    assert not model.get_all_wrappers(WrappersMP.OUTER_SAMPLE)


@pytest.mark.parametrize("sampler", ["uni_pc", "res_multistep", "dpmpp_2m", "euler_cfg_pp"])
def test_the_artists_sampler_starts_afresh_at_the_release(sampler):
    case = workflow("wan 14b")
    model = case.steered()[0]
    released = case.sample(model, SIX_STEPS[:3])
    resumed = case.sample(case.model, SIX_STEPS[2:], released, noisy=False, sampler=sampler)
    assert_close(case.sample(model, SIX_STEPS, sampler=sampler), resumed)


def test_a_single_step_after_the_release_is_taken_under_uni_pc_too():
    case = workflow("wan 14b")
    euler, uni_pc = (
        case.sample(case.steered()[0], SIX_STEPS[:4], sampler=name) for name in ("euler", "uni_pc")
    )
    assert_close(uni_pc, euler)


@pytest.mark.parametrize("follow", ["closely", "loosely"])
@pytest.mark.parametrize("sigmas", [LIGHTX2V, SIX_STEPS, LTX_DISTILLED], ids=["4", "6", "8"])
def test_a_guider_sees_the_artists_schedule_from_its_first_step_and_no_hook(sigmas, follow):
    """KJNodes looks a step's CFG up by its sigma. Lightricks' guiders fail on a post-CFG hook."""
    case, steps = workflow("wan 14b"), []

    class Scheduled(samplers.CFGGuider):
        def predict_noise(self, x, timestep, model_options, seed):
            schedule = model_options["transformer_options"]["sample_sigmas"]
            assert schedule.equal(torch.tensor(sigmas))
            assert not model_options.get("sampler_post_cfg_function")
            steps.append(int((schedule == timestep).nonzero()))
            return super().predict_noise(x, timestep, model_options, seed)

    case.sample(case.steered(follow=follow)[0], sigmas, guider=Scheduled)
    assert steps[0] == 0 and steps[-1] == len(sigmas) - 2
    assert (steps.count(0) > 1) == (follow == "loosely")
    assert steps[steps.count(0) - 1 :] == sorted(set(steps))


@pytest.mark.parametrize("kind", KINDS)
def test_loosely_runs_on_every_model_and_repeats_with_its_seed(kind):
    case = workflow(kind)
    first, again, closely = (
        case.sample(case.steered(follow=follow)[0], LIGHTX2V)
        for follow in ("loosely", "loosely", "closely")
    )
    assert_close(first, again, within=0)
    assert not streams(first)[0].allclose(streams(closely)[0])


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "vace"])
def test_another_picture_than_the_models_first_frame_is_refused(kind, caplog):
    case = workflow(kind)
    case.sample(case.steered()[0], LIGHTX2V)
    assert "WARNING" not in caplog.text
    with pytest.raises(InputError, match="starts from another picture"):
        case.sample(case.steered(picture=PICTURE.flip(0, 1))[0], LIGHTX2V)


def test_another_vae_of_the_same_shape_is_refused():
    case, other = workflow("wan 14b"), tiny.wan_vae()
    tiny.filled(other.first_stage_model, seed=1)
    with pytest.raises(InputError, match="another VAE"):
        case.sample(case.steered(vae=other)[0], LIGHTX2V)


def test_every_seed_says_what_was_cut_and_retimed(caplog):
    case = workflow("vace")
    model = case.steered(flow=moving_block().retimed(9).resized(Size(128, 400)))[0]
    for _ in range(2):
        caplog.clear()
        with caplog.at_level("INFO", "animateanything"):
            case.sample(model, LIGHTX2V)
        for words in ("9 frames are retimed to 17", "top and bottom", "of the motion", "Steering"):
            assert words in caplog.text


def test_size_length_and_batch_come_from_the_latent():
    case = workflow("wan 14b")
    latent = {"samples": torch.zeros(2, 16, 3, 8, 10)}
    case = Workflow(**vars(case) | {"positive": [[case.positive[0][0], {}]], "negative": []})
    case.negative = case.positive
    made = case.sample(case.steered()[0], LIGHTX2V, latent)["samples"]
    assert made.shape == (2, 16, 3, 8, 10) and made.isfinite().all()


def test_minimax_h3s_chunks_are_read_from_its_vaes_frame_count():
    vae = tiny.ProjectionVae(24)
    vae.upscale_ratio = (lambda length: 17 * ((length - 2) // 5) + 5, 16, 16)
    assert geometry_of(vae) == LatentGeometry(24, 16, 4, chunk=5)
    assert geometry_of(tiny.ltx_vae()) == LatentGeometry(128, 32, 8)


def test_what_cannot_be_steered_is_refused_before_sampling():
    case = workflow("wan 14b")
    cogvideox = case.model.clone()
    config = supported_models.CogVideoX_I2V({"num_attention_heads": 48})
    cogvideox.add_object_patch(
        "model_sampling", model_base.model_sampling(config, model_base.ModelType.V_PREDICTION_DDPM)
    )
    steered = case.steered()[0]
    still = {"samples": torch.zeros(1, 16, 1, 12, 16)}
    for attempt, message in [
        (lambda: case.steered(cogvideox), "no rectified-flow model"),
        (lambda: case.steered(vae=tiny.ltx_vae()), "128 channels and WAN21 needs 16"),
        (lambda: case.steered(vae=SimpleNamespace(latent_dim=2)), "for pictures or sound"),
        (lambda: case.steered(flow=moving_block(0)), "nothing moves"),
        (lambda: case.steered(steered), "steered already"),
        (lambda: case.sample(steered, LIGHTX2V, still), "single picture"),
        (lambda: case.sample(steered, LIGHTX2V[1:]), "Set denoise to 1"),
    ]:
        with pytest.raises(InputError, match=message):
            attempt()


@pytest.mark.parametrize("kind", ["wan 14b", "wan 5b", "ltx 2", "hunyuan 1.5"])
def test_flow_to_noise_fits_the_model(kind):
    case = workflow(kind)
    noise, latent = FlowToNoise.execute(
        moving_block(), 0, 1, *SIZE, FRAMES, "comfyui", case.vae
    ).args
    made = streams({"samples": noise.generate_noise(case.latent)})
    assert [stream.shape for stream in made] == [stream.shape for stream in streams(case.latent)]
    assert latent["samples"].equal(made[0])
    assert all(abs(stream.std() - 1) < 0.1 for stream in made)


def test_flow_to_noise_refuses_a_flow_in_which_nothing_moves():
    with pytest.raises(InputError, match="all zero"):
        FlowToNoise.execute(moving_block(0), 0, 0.5, *SIZE, FRAMES, "comfyui")
