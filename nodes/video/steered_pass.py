"""Time-to-Move inside one run of one of ComfyUI's samplers."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from comfy import samplers, utils
from comfy.patcher_extension import WrappersMP, add_wrapper
from torch import Tensor

from ...animateanything_core.guidance.hold import LatentHold
from ...animateanything_core.guidance.sigma_window import HeldSteps


@dataclass(frozen=True)
class LatentLayout:
    """Where the video lies in a sampler's latent, which may pack sound and guides with it."""

    shapes: list[torch.Size]
    frames: slice

    def video(self, latent: Tensor) -> Tensor:
        """`[B,C,T,h,w]`, a view."""
        return utils.unpack_latents(latent, self.shapes)[0][:, :, self.frames]


class StepSigmas(NamedTuple):
    """The sigmas of one held step, which differ where the window starts late or between two steps.

    Attributes:
        guider: the schedule's first for the first step that runs, so that "CFG on the first step"
            has its effect. Otherwise `scheduled`.
        scheduled: the value in the artist's schedule, by which a model may look up the next one.
        noise: the real noise level.
    """

    guider: float
    scheduled: float
    noise: float


@dataclass(eq=False)
class SteeredPass:
    """Euler steps while the reference is held, then a restart of the artist's sampler.

    A multistep sampler would mistake the jump in estimates at the release for a trend, and
    extrapolate it.

    Attributes:
        free: `[B,C,T,h,w]` bool. False where a noise mask protects the latent, even in part.
        fresh: whether this sampler adds the noise, rather than continuing another's run.
        redraw_at: the sigma at which the model redraws what is followed loosely, if it does.
    """

    hold: LatentHold
    steps: HeldSteps
    layout: LatentLayout
    free: Tensor
    fresh: bool
    redraw_at: float | None
    _step: StepSigmas | None = None

    def attach(self, model_options: dict[str, Any]) -> None:
        for kind, wrapper in (
            (WrappersMP.SAMPLER_SAMPLE, self._sample),
            (WrappersMP.PREDICT_NOISE, self._guide),
            (WrappersMP.APPLY_MODEL, self._run_model),
        ):
            add_wrapper(kind, wrapper, model_options, is_model_options=True)

    def _sample(
        self,
        executor: Any,
        guider: Any,
        sigmas: Tensor,
        extra_args: dict[str, Any],
        callback: Callable[..., object] | None,
        noise: Tensor,
        latent: Tensor,
        *rest: Any,
    ) -> Tensor:
        stop, total = self.steps.stop, len(sigmas) - 1
        if stop == total - 1:  # UniPC does nothing when it is given a single step.
            stop = total

        def reporting(done: int) -> Callable[..., object] | None:
            return callback and (lambda i, estimate, x, _: callback(done + i, estimate, x, total))

        held = samplers.KSAMPLER(self._held_steps).sample(
            guider, sigmas[: stop + 1], extra_args, reporting(0), noise, latent, *rest
        )
        if stop == total:
            return held
        # A sampler makes its first input from noise and a latent, and masks need that latent
        # unchanged. So it is given the noise that makes our last step's result.
        sampling, sigma = guider.inner_model.model_sampling, sigmas[stop]
        scale = sampling.noise_scaling(sigma, torch.ones_like(noise), torch.zeros_like(latent))
        noise = (held - latent) * (1 - sigma) / scale
        return executor(guider, sigmas[stop:], extra_args, reporting(stop), noise, latent, *rest)

    def _held_steps(
        self,
        model: Any,
        x: Tensor,
        sigmas: Tensor,
        extra_args: dict[str, Any],
        callback: Callable[..., object] | None,
        **_: Any,
    ) -> Tensor:
        """A sampler function, as k-diffusion's are."""
        steps, given = self.steps, model.latent_image
        sampling = model.inner_model.inner_model.model_sampling
        scheduled = sigmas.tolist()
        top = scheduled[0]

        def denoised(x: Tensor, sigma: float, index: int, is_first: bool) -> Tensor:
            self._step = StepSigmas(top if is_first else scheduled[index], scheduled[index], sigma)
            estimate = model(x, x.new_full(x.shape[:1], sigma), **extra_args)
            self._step = None
            return estimate

        def noised(videos: Tensor, sigma: float, noise: Tensor) -> Tensor:
            return sampling.noise_scaling(x.new_tensor(sigma), noise, self._with(given, videos))

        reference = self.hold.reference
        if (level := self.redraw_at) is not None:
            # Ancestral samplers draw from the seed and the one after it.
            generator = torch.Generator().manual_seed((extra_args["seed"] or 0) ^ 2**62)

            def redraw(videos: Tensor) -> Tensor:
                noise = torch.randn(x.shape, generator=generator).to(x)
                return self._videos(
                    denoised(noised(videos, level, noise), level, steps.first, True)
                )

            reference = self.hold.redrawn(redraw, len(steps.sigmas) - 1)
        if self.fresh:
            x = noised(reference, top, model.noise)
        x = self._with(given, reference).lerp(x, steps.sigmas[0] / top)
        # Before the window starts, the video is the reference, so the model need run only if
        # something else, such as sound, is sampled too.
        mask = extra_args["denoise_mask"]
        sampled = x.numel() if mask is None else int(mask.count_nonzero())
        first_run = 0 if sampled > int(self.free.sum()) else steps.first
        for index, (sigma, then) in enumerate(pairwise(steps.sigmas[: len(sigmas)])):
            estimate = given if index < first_run else denoised(x, sigma, index, index == first_run)
            if index < steps.first:
                estimate = self._with(estimate, reference)
            elif index < steps.stop:
                videos = self._videos(estimate)
                estimate = self._with(
                    estimate, videos.lerp(self.hold.apply(videos), steps.firmness)
                )
            if callback:
                callback({"i": index, "denoised": estimate, "x": x})
            x = estimate.lerp(x, then / sigma)
        return x

    def _guide(self, executor: Any, x: Tensor, sigma: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if self._step:
            sigma = torch.full_like(sigma, self._step.guider)
        return executor(x, sigma, *args, **kwargs)

    def _run_model(
        self, executor: Any, x: Tensor, sigma: Tensor, *args: Any, **kwargs: Any
    ) -> Tensor:
        if self._step:
            options = args[-1]  # The transformer's.
            options["sigmas"] = torch.full_like(options.get("sigmas", sigma), self._step.scheduled)
            sigma = torch.full_like(sigma, self._step.noise)
        return executor(x, sigma, *args, **kwargs)

    def _videos(self, latent: Tensor) -> Tensor:
        return self.layout.video(latent).float().cpu()

    def _with(self, latent: Tensor, videos: Tensor) -> Tensor:
        """A copy of the latent, with `videos` `[...,C,T,h,w]` in its free cells."""
        latent = latent.clone(memory_format=torch.contiguous_format)
        own = self.layout.video(latent)
        own.copy_(torch.where(self.free.to(own.device), videos.to(own), own))
        return latent
