"""Time-to-Move as a patch on a MODEL: which samplers it steers, and the reference they follow."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
from comfy.patcher_extension import WrappersMP
from torch import Tensor

from ...animateanything_core.errors import InputError
from ...animateanything_core.guidance.hold import HoldMasks, LatentHold
from ...animateanything_core.guidance.reference import Reference, fitted_to_video
from ...animateanything_core.guidance.same_picture import check_first_frames, check_flows_picture
from ...animateanything_core.guidance.shots.part import PartFlow
from ...animateanything_core.guidance.sigma_window import HeldSteps, SigmaWindow
from ...animateanything_core.guidance.summary import MotionSummary
from ...animateanything_core.motion.flow import Flow
from ...animateanything_core.motion.size import Size
from ..messages import messages_on
from ..progress import ticker
from .native import check_steerable, geometry_of, video_frames
from .steered_pass import LatentLayout, SteeredPass

KEY = "animateanything_steering"
log = logging.getLogger("animateanything")


@dataclass(eq=False)
class Steering:
    """The steering by one flow, shared by all samplers that use a model which it has patched."""

    picture: Tensor
    flow: Flow
    node_id: str
    vae: Any
    strength: float
    hold_background: bool = False
    follow: str = "closely"
    prevent_copies: bool = True
    # The last encoded reference, by its latent's shape, for a second sampler or another seed.
    _encoded: dict[torch.Size, LatentHold] = field(default_factory=dict, init=False)
    _models: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        if self.strength == 0:
            log.info("Strength is 0, so the flow steers nothing.")
            return
        self._geometry = geometry_of(self.vae)
        check_flows_picture(self.picture, self.flow)
        summary = MotionSummary.of(self.flow)
        if not isinstance(self.flow, PartFlow):  # One part of a shot may be at rest.
            summary.check_steers(self.hold_background)
        camera_only = summary.camera_moves and not summary.subject.any()
        self._published = SigmaWindow.of(self.strength, camera_only)

    def patched(self, model: Any) -> Any:
        if self.strength == 0:
            return model
        check_steerable(model, self._geometry)
        if model.get_wrappers(WrappersMP.OUTER_SAMPLE, KEY):
            raise InputError(
                "This model is steered already. Join the two flows with Edit Flow, and use one "
                "Steer Video Model."
            )
        self._models += 1
        model = model.clone()
        model.add_wrapper_with_key(WrappersMP.OUTER_SAMPLE, KEY, self._sample)
        return model

    def _sample(
        self,
        executor: Any,
        noise: Tensor,
        latent: Tensor,
        sampler: Any,
        sigmas: Tensor,
        denoise_mask: Tensor | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> Tensor:
        """Wraps a sampler. It runs before the model is loaded, so the VAE has the whole GPU."""
        guider, shapes = executor.class_obj, kwargs["latent_shapes"]
        layout = LatentLayout(shapes, video_frames(shapes[0], guider.conds))
        mask = torch.ones_like(latent) if denoise_mask is None else denoise_mask.to(latent)
        video, free, fresh = layout.video(latent), layout.video(mask) >= 1, bool(noise.any())
        with messages_on(self.node_id):
            if self._applies(float(sigmas[0]), fresh, bool(video[free].any())):
                hold = self._hold(video.shape[2:], guider.model_patcher, fresh)
                loose = self.follow == "loosely" and hold.is_loose
                window = self._published.suited_to(hold)
                window = window.widened() if loose else window
                steps = window.held_steps(sigmas.tolist())
                if fresh:
                    self._check_start(hold, guider, video, free)
                    self._report(hold, window, steps)
                if steps.stop:
                    redraw_at = window.start if fresh and loose else None
                    steered = SteeredPass(hold, steps, layout, free, fresh, redraw_at)
                    steered.attach(guider.model_options)  # The guider's copy, for this run alone.
        return executor(noise, latent, sampler, sigmas, denoise_mask, *args, **kwargs)

    def _applies(self, sigma: float, fresh: bool, has_video: bool) -> bool:
        """Whether a sampler decides the motion. One that refines a finished video does not."""
        if self._published.starts_by(sigma) or not has_video or (self._encoded and not fresh):
            return True
        if not self._encoded:
            log.warning(_too_late(sigma, self._published))
        return False

    def _hold(self, shape: torch.Size, model: Any, fresh: bool) -> LatentHold:
        """The encoded reference for a latent of shape `[T,h,w]`."""
        length, height, width = shape
        if length < 2:
            raise InputError(
                "The sampler's latent holds a single picture, which cannot move. Raise its length."
            )
        # Notes are cleared when the sampler runs again, so the flow is refitted to log them again.
        if fresh or shape not in self._encoded:
            size = Size(width, height).scaled(self._geometry.spatial_stride)
            flow = fitted_to_video(self.flow, self._geometry.frames(length), size)
            if shape not in self._encoded:
                self._encoded = {shape: self._encode(flow, shape, model)}
        return self._encoded[shape]

    def _encode(self, flow: Flow, shape: torch.Size, model: Any) -> LatentHold:
        tick = ticker(flow.frames)
        reference = Reference.of(self.picture.cpu(), flow, self.hold_background, tick)
        masks = HoldMasks.of(
            reference, self._geometry, self.follow == "loosely", self.prevent_copies
        )
        latent = self.vae.encode(reference.clip)
        if latent.shape[2:] != shape:
            raise InputError(
                f"The VAE makes a latent of {list(latent.shape[2:])} for a video whose own is "
                f"{list(shape)}. Wire the VAE that decodes this video."
            )
        return LatentHold.of(_at_scale_of(model, latent), masks)

    def _check_start(self, hold: LatentHold, guider: Any, video: Tensor, free: Tensor) -> None:
        given = _first_frame(guider.conds.get("positive") or (), video, free)
        if given is not None and given.shape[3:] == video.shape[3:]:
            first = _at_scale_of(guider.model_patcher, given)[:, 0]
            check_first_frames(hold.reference[:, 0], first)

    def _report(self, hold: LatentHold, window: SigmaWindow, steps: HeldSteps) -> None:
        """Log what the first sampler will steer, and refuse or warn of a bad schedule."""
        sigmas, (length, height, width) = steps.sigmas, hold.reference.shape[1:]
        if not window.starts_by(sigmas[0]):
            raise InputError(_too_late(sigmas[0], window))
        cut_short = steps.stop == steps.first or not window.ends_by(sigmas[-1])
        if cut_short and self._models == 1:
            log.warning(
                "The first sampler stops before the steering does. If the next one has another "
                "model, pass that through second_model."
            )
        start, release = sigmas[steps.first], sigmas[steps.stop]
        if cut_short:
            start, release = window.start, window.release
        size = Size(width, height).scaled(self._geometry.spatial_stride)
        log.info(
            f"Steering {self._geometry.frames(length)} frames of {size}, from sigma {start:.3f} to "
            f"{release:.3f}."
        )
        if self.follow == "loosely" and not hold.is_loose:
            log.info("Nothing only travels along a path, so loosely holds as much as closely.")


def _too_late(sigma: float, window: SigmaWindow) -> str:
    return (
        f"The sampler starts at sigma {sigma:.3f}, and steering must start near "
        f"{window.start:.3f}. Set denoise to 1, or steer the first sampler's model."
    )


def _at_scale_of(model: Any, latent: Tensor) -> Tensor:
    """The first of a VAE's latents `[B,C,T,h,w]`, as the model takes it."""
    return model.get_model_object("latent_format").process_in(latent[:1].float().cpu())[0]


def _first_frame(positive: Iterable[dict[str, Any]], video: Tensor, free: Tensor) -> Tensor | None:
    """The latent `[B,C,1,h,w]` of the start image that a model is given, if it has one."""
    if not free[:, :, 0].any():  # Wan 5B's and LTX's is in the latent, under a noise mask.
        return video[:, :, :1]
    for values in positive:
        image, mask = values.get("concat_latent_image"), values.get("concat_mask")
        # A control clip's channels come first, and the mask tells a start image from an end one.
        if image is not None and mask is not None and not mask[:, :, 0].any():
            return image[:, -video.shape[1] :, :1]
        for keyframe in values.get("minimax_keyframes", ()):
            if keyframe.get("resolved_frame_index") == 0 and keyframe.get("latent") is not None:
                return keyframe["latent"][:, :, :1]
    return None
