"""What differs between video models. test_models.py runs this in ComfyUI's Python."""

import math
from importlib.util import find_spec
from types import SimpleNamespace

import pytest
import torch
from support import tiny_native as tiny

# isort: split
from comfy import samplers, sd
from comfy_extras import nodes_custom_sampler as custom
from pack.animateanything_core.errors import InputError
from pack.animateanything_core.motion.arrows import Arrow, Drawing
from pack.animateanything_core.motion.latent import LatentGeometry
from pack.animateanything_core.motion.size import Size, resize_picture
from pack.animateanything_core.perception.analysis import Analyser
from pack.animateanything_core.render.preview import render_pictures
from pack.animateanything_core.scene.build import Controls
from pack.animateanything_core.scene.learned import make_flow
from pack.nodes.video import FlowToNoise, SteerModel
from pack.nodes.video.native import check_steerable, geometry_of, video_frames

SIZE, FRAMES = Size(192, 128), 22
PICTURE = resize_picture(torch.rand(6, 8, 3, generator=torch.Generator().manual_seed(1)), SIZE)
SteerModel.hidden = FlowToNoise.hidden = SimpleNamespace(unique_id="1")
with_h3 = pytest.mark.skipif(not find_spec("comfy.ldm.minimax"), reason="needs ComfyUI 0.30")


@pytest.fixture(autouse=True)
def as_nodes_run():
    with torch.inference_mode():
        yield


@pytest.mark.parametrize(
    "frames",
    [lambda t: 17 * ((t - 2) // 5) + 5, lambda t: 4 * t - 3 * math.ceil(t / 5)],
    ids=["H3", "Sol-H3"],
)
def test_a_vae_that_works_in_chunks_is_read_however_it_counts_frames(frames):
    vae = tiny.ProjectionVae(24)
    vae.upscale_ratio = frames, 16, 16
    assert geometry_of(vae) == LatentGeometry(24, 16, 4, chunk=5)
    assert geometry_of(vae).frames(37) == 124


def test_kandinsky_6s_reference_frame_is_no_part_of_the_video():
    conditioning = {"positive": [{"k6_reference_tail": True}]}
    assert video_frames((1, 16, 32, 8, 8), conditioning) == slice(0, 31)


def test_wan_animate_2_is_refused_though_it_is_a_wan():
    model = tiny.tiny_model("wan 14b")
    model.model.__class__ = type("WAN_Animate2", (type(model.model),), {})
    with pytest.raises(InputError, match="WAN_Animate2 cannot be steered"):
        check_steerable(model, LatentGeometry(16, 8, 4))


@pytest.fixture(scope="module")
def h3():
    """As ComfyUI's own template wires it, with a block that slides two cells to the right."""
    from comfy_extras.nodes_minimax_h3 import MiniMaxH3ImageToVideo

    block = torch.zeros(SIZE.shape)
    block[16:112, :128] = 1
    drawing = Drawing((Arrow(((0.3, 0.5), (0.3 + 32 / SIZE.width, 0.5))),), mask=block)
    text = [[torch.randn(1, 4, tiny.TEXT_WIDTH, generator=torch.Generator().manual_seed(2)), {}]]
    clip = SimpleNamespace(
        tokenize=lambda *_, **__: None, encode_from_tokens_scheduled=lambda _: text
    )
    with torch.inference_mode():
        flow = make_flow(PICTURE, Controls(drawing), FRAMES, SIZE, Analyser(tiny.CPU), None)
        vae, model = tiny.h3_vae(), sd.load_diffusion_model_state_dict(tiny.h3_model_file())
        positive, latent = MiniMaxH3ImageToVideo.execute(
            clip, vae, "", *SIZE, FRAMES, PICTURE[None]
        ).args

    def sample(sigmas, sampler="euler", picture=PICTURE, **options):
        """The last estimate of the video, and of the sound."""
        steered = model
        if options:
            steered = SteerModel.execute(model, picture[None], flow, **{"vae": vae} | options)[0]
        guider = custom.BasicGuider.execute(steered, positive)[0]
        arguments = samplers.sampler_object(sampler), torch.tensor(sigmas), latent
        made = custom.SamplerCustomAdvanced.execute(custom.Noise_RandomNoise(7), guider, *arguments)
        return made[1]["samples"].unbind()

    return SimpleNamespace(sample=sample, flow=flow, vae=vae, model=model)


def h3_sigmas(h3, steps):
    sampling = h3.model.get_model_object("model_sampling")
    return samplers.calculate_sigmas(sampling, "simple", steps).tolist()


@with_h3
def test_h3s_subject_is_held_to_the_reference_in_every_chunk(h3):
    reference = h3.vae.encode(torch.stack(list(render_pictures(PICTURE, h3.flow))))
    assert reference.shape == (1, 24, 7, 8, 12)
    for steps in range(2, 20):  # Until the rest of the frame is the model's own.
        video, _ = h3.sample(h3_sigmas(h3, 20)[:steps], strength=0.5, prevent_copies=False)
        if not torch.allclose(video[..., 1:, 0, -1], reference[..., 1:, 0, -1], atol=1e-3):
            break
    assert torch.allclose(video[..., 3:5, 4:6], reference[..., 3:5, 4:6], atol=1e-3)
    assert not torch.allclose(video[..., 1:, 0, -1], reference[..., 1:, 0, -1], atol=1e-3)


@with_h3
@pytest.mark.parametrize("follow", ["closely", "loosely"])
@pytest.mark.parametrize("steps", [6, 20])
def test_h3_is_steered_under_its_templates_sampler(h3, steps, follow):
    sigmas = h3_sigmas(h3, steps)
    plain = h3.sample(sigmas, "res_multistep")
    steered = h3.sample(sigmas, "res_multistep", strength=0.5, follow=follow)
    assert all(stream.isfinite().all() for stream in steered)
    assert not torch.allclose(steered[0], plain[0], atol=1e-3)
    assert all(map(torch.equal, h3.sample(sigmas, "res_multistep", strength=0), plain))


@with_h3
def test_h3_refuses_a_vae_with_its_sounds_channel_count(h3):
    with pytest.raises(InputError, match="32 channels and MiniMaxH3 needs 24"):
        h3.sample([1.0, 0.0], strength=0.5, vae=tiny.ProjectionVae(32))
