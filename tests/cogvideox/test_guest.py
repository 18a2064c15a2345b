"""Dtypes, memory, cancelling and NaN. Devices are played by the host, since there may be no GPU."""

import math

import pytest
import torch
from safetensors.torch import save_file
from support.video import block_flow, open_models, relative_error, smooth_picture
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves

from animateanything_core.cogvideox import autoencoder
from animateanything_core.cogvideox.clip_inputs import ClipInputs
from animateanything_core.cogvideox.framing import Framing
from animateanything_core.cogvideox.latent_preview import LatentPreview
from animateanything_core.cogvideox.sampler import sample_video
from animateanything_core.cogvideox.settings import Settings
from animateanything_core.errors import InputError
from animateanything_core.formats.weights import Weights
from animateanything_core.guidance.reference import Reference
from animateanything_core.guidance.summary import MotionSummary
from animateanything_core.motion.flow import Flow
from animateanything_core.motion.size import Size


def run(models, **settings):
    settings = Settings(**{"prompt": "a cat", "steps": 2} | settings)
    return sample_video(smooth_picture(), block_flow(), models, settings).latents


def out_of_memory(module, times=1, error=torch.OutOfMemoryError("CUDA out of memory.")):  # noqa: B008
    failures = iter(range(times))

    def fail(*_):
        if next(failures, None) is not None:
            raise error

    module.register_forward_pre_hook(fail)


def hooks_on(*models):
    return sum(
        len(m._forward_pre_hooks) + len(m._forward_hooks) for x in models for m in x.modules()
    )


@pytest.fixture
def bf16_folder(copy):
    """With weights in bf16, as the real ones are."""
    weights = Weights.open(copy / "transformer")
    with weights.reader() as read:
        tensors = {name: read(name).bfloat16() for name in weights.shapes}
    for file in (copy / "transformer").glob("*.safetensors*"):
        file.unlink()
    save_file(tensors, copy / "transformer/diffusion_pytorch_model.safetensors")
    return copy


@pytest.mark.parametrize("scheduler", ["ddim", "dpm"])
def test_the_same_seed_gives_the_same_video_and_leaves_global_state_alone(folder, scheduler):
    state = torch.get_rng_state()
    first, again, other = (run(open_models(folder), seed=s, scheduler=scheduler) for s in (5, 5, 6))
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert torch.equal(state, torch.get_rng_state())


def test_a_pretend_card_without_bf16_computes_in_fp32_on_16_bit_weights(bf16_folder):
    models = open_models(bf16_folder)
    seen = []
    transformer = models.load_transformer(())
    transformer.proj_out.register_forward_hook(lambda *call: seen.append(call[2].dtype))
    assert run(models).isfinite().all()
    assert set(seen) == {torch.float32} and models.load_vae().dtype == torch.float32
    assert {weight.dtype for weight in transformer.parameters()} == {torch.bfloat16}
    assert models.host.said("float32 with bfloat16 weights")


def test_a_pretend_old_mac_gets_no_float64_fp8_or_bf16(bf16_folder, folder, monkeypatch):
    # The scene's geometry is in float64, and on a Mac it never leaves the CPU.
    for owner, name in [(ClipInputs, "of"), (Reference, "of"), (Flow, "of")]:
        monkeypatch.setattr(owner, name, _disable_current_modes()(getattr(owner, name)))
    first_frame = _disable_current_modes()(ClipInputs.first_frame.fget)
    monkeypatch.setattr(ClipInputs, "first_frame", property(first_frame))

    class Dtypes(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            result = operator(*args, **kwargs or {})
            seen.update(x.dtype for x in tree_leaves((args, result)) if torch.is_tensor(x))
            return result

    for path in (bf16_folder, folder):  # The second has its position table in float64.
        seen, models = set(), open_models(path, fp8=True)
        models.host.holds = lambda dtype: False
        run(models, steps=1)  # Reading the files happens on the CPU.
        with Dtypes():
            run(models, steps=1)
        assert {dtype for dtype in seen if dtype.is_floating_point} <= {
            torch.float32,
            torch.float16,
        }
        assert models.host.said("no fp8")


def test_fp8_holds_the_large_matrices_and_changes_little(folder):
    models = open_models(folder, fp8=True)
    assert 0 < relative_error(run(models), run(open_models(folder))) < 0.02
    state = models.load_transformer(()).state_dict()
    small = [name for name, weight in state.items() if weight.dtype == torch.float8_e4m3fn]
    assert len(small) == 2 * 6 and not any("norm" in name or "embed" in name for name in small)


def test_fp16_is_refused_for_1_5(folders):
    with pytest.raises(InputError, match="overflows in fp16"):
        open_models(folders["1.5"], precision="fp16")


@pytest.mark.parametrize(
    ("precision", "cause"), [("fp16", "fp16 has probably"), ("auto", "damaged")]
)
def test_nan_stops_the_run_at_that_step_and_names_attention_and_dtype(folder, precision, cause):
    models = open_models(folder, precision=precision)
    calls = []

    def spoil(_module, _inputs, output):
        calls.append(output)
        return output * math.nan if len(calls) == 2 else output

    models.load_transformer(()).proj_out.register_forward_hook(spoil)
    with pytest.raises(InputError, match=f"NaN at step 2 of 9, .*attention in float.*{cause}"):
        run(models, steps=10, cfg=1)
    assert len(calls) == 2


def test_nan_in_the_decode_is_no_black_video(folder):
    models = open_models(folder)
    models.load_vae().decoder.conv_out.conv.bias.fill_(math.nan)
    with pytest.raises(InputError, match="VAE gave NaN in the decode"):
        autoencoder.decode(torch.zeros(3, 16, 8, 12), models)


def test_cancel_stops_within_a_block_and_leaves_no_hook(folder):
    models = open_models(folder)
    transformer = models.load_transformer(())
    hooks = hooks_on(transformer, models.load_vae())
    expected = run(models)
    blocks = []

    def cancel():
        blocks.append(None)
        if len(blocks) == 2:
            raise KeyboardInterrupt  # Like ComfyUI's, it is no Exception.

    models.host.stop_if_cancelled = cancel
    with pytest.raises(KeyboardInterrupt):
        run(models)
    assert len(blocks) == 2
    assert hooks_on(transformer, models.load_vae()) == hooks
    assert torch.equal(run(models), expected)


def test_each_step_reports_progress_with_a_preview(folder):
    models = open_models(folder)
    run(models, steps=4, strength=0)
    reports = [report[1:] for report in models.host.reports if report[0] == "Sampling"]
    assert [report[:2] for report in reports] == [(done, 4) for done in range(5)]
    assert all(picture.shape == (16, 24, 3) and picture.std() > 0 for *_, picture in reports[1:])


def test_the_preview_finds_the_colours_in_any_linear_latent():
    mixing = torch.randn(16, 3, generator=torch.Generator().manual_seed(0))
    picture = smooth_picture().permute(2, 0, 1)
    colours = nn.functional.avg_pool2d(picture, 8)
    latent = torch.einsum("lc,chw->lhw", mixing, colours) + 0.3
    framing = Framing.of(Size(96, 64), Size(96, 64), 8, "pad", MotionSummary.of(block_flow()))
    preview = LatentPreview(picture, latent, framing)
    sheet = preview(torch.stack([latent, latent.flip(2)]))
    torch.testing.assert_close(sheet[8:, 12:], colours.flip(2).permute(1, 2, 0), atol=0.01, rtol=0)


def test_after_a_pretend_memory_error_a_step_is_redone_with_weights_in_ram(folder):
    models = open_models(folder)
    expected, asked = run(models), []
    models.host.place = lambda model, device, work: asked.append(work)
    out_of_memory(models.load_transformer(()))
    assert torch.equal(run(models), expected)
    assert asked[-1] == math.inf
    out_of_memory(models.load_transformer(()), times=2)
    with pytest.raises(InputError, match="not enough memory for one step"):
        run(models)


def linear_vae(folder):
    """Without its norms, which see a whole tile, a VAE gives in tiles what it gives whole."""
    models = open_models(folder)
    for module in models.load_vae().modules():
        if isinstance(module, nn.GroupNorm):
            module.forward = lambda x: x
    return models


@pytest.mark.parametrize("task", ["encode", "decode"])
@pytest.mark.parametrize(
    "error",
    [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory")],
    ids=["cuda", "mps"],
)
def test_after_a_pretend_memory_error_the_vae_unloads_others_and_tiles(folder, task, error):
    models, asked = linear_vae(folder), []
    clip = smooth_picture(Size(144, 112)).permute(2, 0, 1)[None]
    latents = autoencoder.encode(clip, models, torch.Generator().manual_seed(0))
    work = {
        "encode": lambda: autoencoder.encode(clip, models, torch.Generator().manual_seed(0)),
        "decode": lambda: autoencoder.decode(latents, models),
    }[task]
    whole = work()
    models.host.place = lambda model, device, work: asked.append(work)
    out_of_memory(getattr(models.load_vae(), f"{task}r"), error=error)
    assert 0 < relative_error(work(), whole) < 0.02
    assert asked[1:] == [math.inf] and models.host.said("tiles of 120x96")
    assert torch.equal(work(), whole)  # Tiling does not stay on.


@pytest.mark.parametrize("tile", autoencoder.TILES, ids=str)
def test_a_pretend_small_card_tiles_from_the_start_and_every_tile_size_lines_up(folder, tile):
    models, size = open_models(folder), Size(768, 1360)
    vae = models.load_vae()
    # Stand-ins that only change the size, so that any misplaced tile shows.
    vae.decoder.forward = lambda z, **_: (
        z[:, :3].repeat_interleave(8, 3).repeat_interleave(8, 4),
        None,
    )
    vae.encoder.forward = lambda x, **_: (
        torch.cat([x[..., ::8, ::8], torch.full_like(x[..., ::8, ::8], -30)], dim=1),
        None,
    )
    latents = torch.rand(1, 3, 170, 96, generator=torch.Generator().manual_seed(0))
    models.host.vae_memory = lambda: autoencoder.working_memory(vae, "decode", tile, size, 4)
    frames = autoencoder.decode(latents, models)
    assert models.host.said(f"decode runs in tiles of {tile}")
    assert models.host.reports[-1][1] == models.host.reports[-1][2] == len(models.host.reports)
    models.host.vae_memory = lambda: autoencoder.working_memory(vae, "encode", tile, size, 1)
    again = autoencoder.encode(frames.permute(0, 3, 1, 2), models, torch.Generator())
    assert models.host.said(f"encode runs in tiles of {tile}")
    torch.testing.assert_close(again, latents)


def test_a_decode_that_never_fits_says_so_and_leaves_the_latent_usable(folder):
    models = open_models(folder)
    latents = run(models)
    expected = autoencoder.decode(latents, models)
    out_of_memory(models.load_vae().decoder, times=2)
    with pytest.raises(InputError, match="not enough memory to decode"):
        autoencoder.decode(latents, models)
    assert torch.equal(autoencoder.decode(latents, models), expected)
