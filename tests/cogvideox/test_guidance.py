from dataclasses import replace

import pytest
import torch
from support.paper import save_adapter
from support.video import TINY, block_flow, open_models, smooth_picture

from animateanything_core.cogvideox.clip_inputs import ClipInputs
from animateanything_core.cogvideox.guidance import TimeToMove, WarpedNoise
from animateanything_core.cogvideox.guidance.encoded import on_canvas
from animateanything_core.cogvideox.sampler import sample_video
from animateanything_core.cogvideox.schedule import sampling_timesteps
from animateanything_core.cogvideox.settings import Settings
from animateanything_core.errors import InputError
from animateanything_core.motion.flow import THUMBNAIL, Flow
from animateanything_core.motion.size import Size


def guide(kind, models, flow, **settings):
    settings = Settings(**settings)
    return kind(ClipInputs.of(smooth_picture(flow.size), flow, models, settings), models, settings)


def canvas_of(folder, flow, **settings):
    guidance = guide(TimeToMove, open_models(folder), flow, **settings)
    return on_canvas(guidance.inputs, guidance.models, guidance.settings)


def held_cells(folder, flow, **settings):
    return canvas_of(folder, flow, **settings)[1].held


def record_calls(models, loras=()):
    """Fills with the time and latents of each call of the transformer."""
    calls = []
    models.load_transformer(loras).register_forward_pre_hook(
        lambda _, __, given: calls.append(
            (int(given["timestep"]), given["hidden_states"][0, :, :16])
        ),
        with_kwargs=True,
    )
    return calls


def test_fifty_steps_are_the_authors_own(folder):
    marks = guide(TimeToMove, open_models(folder), block_flow()).timesteps
    assert sampling_timesteps(50, marks) == sampling_timesteps(50)[4:]
    assert marks == (sampling_timesteps(50)[4], sampling_timesteps(50)[9])


def test_the_two_times_hold_at_any_step_count():
    for steps in range(1, 201):
        times = sampling_timesteps(steps, (919, 819))
        assert times[0] == 919 and 819 in times and times[-1] == -1
        assert times == sorted(set(times), reverse=True)
        assert abs(len(times) - 1 - 0.92 * steps) <= 1.5  # Two stretches, each rounded.


def test_more_strength_starts_closer_to_the_preview_and_holds_longer(folder):
    models = open_models(folder)
    marks = [guide(TimeToMove, models, block_flow(), strength=s).timesteps for s in (0.1, 0.5, 1)]
    for times in zip(*marks, strict=True):
        assert times[0] > times[1] > times[2]


@pytest.mark.parametrize("version", ["1.0", "1.5"])
def test_the_subject_is_held_to_the_preview_until_its_release(folders, version):
    """Two prompts give the same latents exactly where and while the preview is put back."""
    models = open_models(folders[version])
    runs = []
    for prompt in ("a cat", "the rocket flies"):
        calls = record_calls(models)
        sample_video(smooth_picture(), block_flow(), models, Settings(prompt, steps=20, cfg=1))
        runs.append(dict(calls))
    same = {time: (runs[0][time] == runs[1][time]).all(1) for time in runs[0]}
    held = held_cells(folders[version], block_flow())
    assert list(same)[:4] == [919, 869, 819, 768]
    assert same[919].all()
    assert torch.equal(same[869][-3:], held) and torch.equal(same[819][-3:], held)
    assert not same[768].any()


def test_loosely_the_model_redraws_what_travels_before_it_starts(folder):
    models, times = open_models(folder), []
    for travel in ((32, 0), (0, 0)):
        calls, settings = record_calls(models), Settings(steps=4, cfg=1, follow="loosely")
        sample_video(smooth_picture(), block_flow(travel=travel), models, settings)
        times.append([time for time, _ in calls])
    travelling, pinned = times
    assert travelling == 4 * [919] + pinned and 639 in pinned


def test_a_picture_that_is_not_the_flows_is_named(folder, caplog):
    flow = replace(block_flow(), thumbnail=smooth_picture(THUMBNAIL).flip(0))
    sample_video(smooth_picture(), flow, open_models(folder), Settings(steps=1))
    assert "not the picture that the flow was drawn on" in caplog.text


def test_under_a_still_camera_the_background_is_free_or_held_as_chosen(folder):
    flow = block_flow(travel=(64, 0))  # A cell a frame, through frames 0, 1 to 4 and 5 to 8.
    free, held = (held_cells(folder, flow, hold_background=hold) for hold in (False, True))
    # The cells that the subject covers for half as long as any; its hole is in columns 2 to 4.
    columns = [row.nonzero().flatten().tolist() for row in free[:, 3, 6:]]
    assert columns == [
        [],
        [0, 1],
        [2, 3, 4, 5],
    ]
    assert free[0, 2:5, 2:5].all() and not free[:, :2].any() and not free[:, 5:].any()
    assert held[free].all() and held[:, 6:].all() and not held[1:, 2:5, 2:5].any()


@pytest.mark.parametrize("guidance", ["adapter", "warped_noise"])
def test_hold_background_holds_it_under_any_guidance(folder, lora, tmp_path, guidance):
    adapter = save_adapter(folder, tmp_path / "adapter.safetensors")
    models, runs = open_models(folder, noise_lora=lora, adapter=adapter), []
    for prompt in ("a cat", "the rocket flies"):
        calls = record_calls(models, (models.noise_lora,) * (guidance == "warped_noise"))
        settings = Settings(prompt, steps=20, cfg=1, guidance=guidance, hold_background=True)
        sample_video(smooth_picture(), block_flow(), models, settings)
        runs.append(dict(calls))
    same = (runs[0][819] == runs[1][819]).all(1)
    assert same[:, 6:].all() and not same[1:, 2:5, 3:6].any()


def test_resizing_a_flow_does_not_make_the_camera_seem_to_move(folder):
    flow = block_flow(Size(150, 100), box=(21, 21, 50, 50), travel=(5, 0))
    assert held_cells(folder, flow).float().mean() < 0.2


def test_under_a_moving_camera_all_is_held_but_what_comes_into_view(folder):
    held = held_cells(folder, block_flow(travel=(64, 0), pan=(64, 0)))
    assert held[2, 6:, 8:].all() and not held[2, :, :8].any()  # Frame 8 invents 8 columns.


def test_a_small_pin_is_held(folder):
    held = held_cells(folder, block_flow(box=(19, 19, 22, 22), travel=(0, 0)))
    assert held.nonzero().tolist() == [[latent_frame, 2, 2] for latent_frame in range(3)]


def test_the_bars_beside_a_portrait_are_held_black(folder):
    clip, cells = canvas_of(folder, block_flow(Size(64, 128)))
    held = cells.held
    assert not clip[..., :32].any() and not clip[..., 64:].any() and clip[..., 32:64].any()
    assert held[..., :4].all() and held[..., 8:].all() and not held[..., 4:8].all()


def test_a_flow_that_steers_nothing_is_refused_before_anything_loads(folder):
    models = open_models(folder)
    with pytest.raises(InputError, match="all zero"):
        sample_video(smooth_picture(), Flow.of(torch.zeros(9, 2, *TINY.shape)), models, Settings())
    assert models.host.reports == []
    sample_video(smooth_picture(), block_flow(travel=(0, 0)), models, Settings(steps=1))
    assert models.host.said("all zero")


@pytest.mark.parametrize(("version", "message"), [("1.0", "noise_lora"), ("1.5", "1.5 lacks")])
def test_warped_noise_without_its_lora_is_refused(folders, version, message):
    models = open_models(folders[version])
    with pytest.raises(InputError, match=message):
        sample_video(smooth_picture(), block_flow(), models, Settings(guidance="warped_noise"))
    assert models.host.reports == []


def test_the_model_starts_from_noise_that_moves_with_the_flow(folder, lora):
    models = open_models(folder, noise_lora=lora)
    calls = record_calls(models, (models.noise_lora,))
    settings = Settings(guidance="warped_noise", strength=1, steps=1)
    sample_video(smooth_picture(), block_flow(travel=(32, 0)), models, settings)
    time, noise = calls[0]
    assert time == 999
    assert torch.equal(noise[2, :, 2:5, 6:9], noise[0, :, 2:5, 2:5])
    assert torch.equal(noise[2, :, 6:], noise[0, :, 6:])


def test_warped_noise_is_white_beside_a_portrait_too(folder, lora):
    guidance = guide(
        WarpedNoise, open_models(folder, noise_lora=lora), block_flow(Size(64, 128)), strength=1
    )
    noise = guidance.start(torch.zeros(3, 1000, 8, 12), torch.Generator().manual_seed(0))
    assert (noise.var(1) - 1).abs().max() < 0.2
    assert torch.equal(noise[2, ..., :4], noise[0, ..., :4])


def test_warped_noise_forces_the_scheduler_that_keeps_it(folder, lora):
    models = open_models(folder, noise_lora=lora)
    ddim, dpm = (
        sample_video(
            smooth_picture(),
            block_flow(),
            models,
            Settings(guidance="warped_noise", steps=3, scheduler=name),
        )
        for name in ("ddim", "dpm")
    )
    assert torch.equal(ddim.latents, dpm.latents)
    assert models.host.said("dpm would discard")


def test_the_noise_lora_is_left_out_of_time_to_move_with_a_word(folder, lora):
    with_it, without = open_models(folder, noise_lora=lora), open_models(folder)
    a, b = (
        sample_video(smooth_picture(), block_flow(), m, Settings(steps=1))
        for m in (with_it, without)
    )
    assert torch.equal(a.latents, b.latents)
    assert with_it.host.said("noise_lora is left out")
