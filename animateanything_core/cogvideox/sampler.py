"""The sampling loop: a picture, a flow and a prompt to CogVideoX latents."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..errors import InputError
from ..guidance.same_picture import check_flows_picture
from ..guidance.shots.part import PartFlow
from ..motion.flow import Flow
from .autoencoder import encode
from .clip_inputs import ClipInputs
from .denoiser import Denoiser
from .framing import Framing
from .guidance import GUIDANCE, Guidance
from .latent_preview import LatentPreview
from .models import VideoModels
from .plan import passes, plan_steps
from .schedule import Solver
from .settings import Settings
from .text import TextEncoder, embed_prompts, folder_encoder


@dataclass(frozen=True, eq=False)
class Sampled:
    """A video before its decode. `latents` is `[T,C,h,w]` float32, at the VAE's own scale."""

    latents: Tensor
    framing: Framing


@torch.no_grad()
def sample_video(
    picture: Tensor,
    flow: Flow,
    models: VideoModels,
    settings: Settings,
    text_encoder: TextEncoder | None = None,
) -> Sampled:
    """Sample a video's latents.

    All random numbers come from the seed, on the CPU, in the order of diffusers' pipeline.
    """
    host = models.host
    inputs = ClipInputs.of(picture, flow, models, settings)
    check_flows_picture(picture, flow)
    guidance = _choose_guidance(inputs, models, settings)
    if settings.negative and settings.cfg == 1:
        host.note("At cfg 1 the negative has no effect.")
    prompts = settings.negative, settings.prompt
    texts = embed_prompts(prompts, text_encoder or folder_encoder(models), models)

    generator = torch.Generator().manual_seed(settings.seed)
    canvas = inputs.framing.padded(inputs.first_frame.permute(2, 0, 1), 0)
    first = encode(canvas[None], models, generator)
    preview = LatentPreview(canvas, first[0] * models.latent_scale, inputs.framing)
    condition = image_condition(first * settings.image_scale, inputs.latent_frames, models)
    latents = guidance.start(torch.randn(condition.shape, generator=generator), generator)

    precision = models.dtypes()
    host.note(f"Sampling on {host.device.type} in {precision}.")
    if models.fp8 and not precision.fp8:
        host.note("This device has no fp8, so the weights stay in 16 bits.")
    transformer = models.load_transformer(guidance.loras)
    denoiser = Denoiser(transformer, condition, texts, precision.compute, host)
    solver = Solver(models.schedule, guidance.scheduler, generator)
    steps = plan_steps(settings, guidance.timesteps)
    if settings.fast:
        usual = passes(plan_steps(replace(settings, fast=False), guidance.timesteps))
        host.note(f"Fast: the model runs {passes(steps)} times in place of {usual}.")

    def predicted(latents: Tensor, done: int) -> Tensor:
        velocity = denoiser(latents, steps[done - 1])
        if not velocity.isfinite().all():
            raise InputError(
                f"The model gave NaN at step {done} of {len(steps)}, with PyTorch attention in "
                f"{precision}. {_likely_cause(models, guidance)}"
            )
        return velocity

    host.progress("Sampling", 0, len(steps))
    with guidance.attached(transformer):
        alpha, sigma = models.schedule.alpha_sigma(steps[0].t)
        latents = guidance.redrawn(
            latents, lambda x: alpha * x - sigma * predicted(x, 1), generator
        )
        for done, step in enumerate(steps, 1):
            velocity = predicted(latents, done)
            latents = solver.step(
                latents, velocity, step.t, step.t_prev, step.second_order, guidance.correct
            )
            host.progress("Sampling", done, len(steps), preview(solver.estimate))
    return Sampled(latents[-inputs.latent_frames :] / models.latent_scale, inputs.framing)


def _choose_guidance(inputs: ClipInputs, models: VideoModels, settings: Settings) -> Guidance:
    if settings.strength == 0:
        models.host.note("Strength is 0, so the flow steers nothing.")
        return Guidance(inputs, models, settings)
    if not isinstance(inputs.flow, PartFlow):  # One part of a shot may be at rest.
        inputs.summary.check_steers(settings.hold_background)
    if not inputs.summary.moving.any():
        models.host.note("The flow is all zero, or nearly: it only holds things still.")
    automatic = "adapter" if models.adapter else "time_to_move"
    name = automatic if settings.guidance == "auto" else settings.guidance
    guidance = GUIDANCE[name](inputs, models, settings)
    if models.adapter and name != "adapter":
        models.host.note(f"The adapter is left out: guidance is {name}.")
    if settings.follow == "loosely" and name != "time_to_move":
        models.host.note(f"Only time_to_move can follow loosely. For {name}, lower the strength.")
    if models.noise_lora and models.noise_lora not in guidance.loras:
        models.host.note("noise_lora is left out: it is for guidance by warped_noise.")
    return guidance


def image_condition(first: Tensor, length: int, models: VideoModels) -> Tensor:
    """The picture's latent `[1,C,h,w]`, then zeros, as the transformer takes it."""
    if models.is_1_5:
        # It takes latent frames in pairs, so an odd count is padded in front and cut afterwards.
        # The picture stays unscaled, as in CogVideo's own code. diffusers' scaling greys it.
        length += length % 2
    else:
        first = first * models.latent_scale
    return torch.cat([first, first.new_zeros(length - 1, *first.shape[1:])])


def _likely_cause(models: VideoModels, guidance: Guidance) -> str:
    precision = models.dtypes()
    if precision.compute == torch.float16:
        return "fp16 has probably overflowed: set precision to auto."
    if guidance.loras:
        return "A LoRA is probably too strong or damaged: lower its strength, or leave it out."
    if precision.fp8:
        return "Turn fp8_weights off."
    if precision.compute != torch.float32:
        return "Set precision to fp32. If that fails too, the model's file is damaged."
    return f"{models.transformer.path} is probably damaged: download it again."
