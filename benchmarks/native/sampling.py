"""A miniature, run through ComfyUI's stock nodes as a workflow would run it."""

from pathlib import Path
from typing import Any

import torch
from comfy import sd
from comfy_extras.nodes_model_advanced import ModelSamplingSD3
from comfy_extras.nodes_wan import WanImageToVideo
from pack.nodes.video.steering import Steering
from torch import Tensor

from nodes import KSampler  # type: ignore[attr-defined]  # This is ComfyUI's nodes.py.

from .linear_vae import LinearVae


class Miniature:
    """A trained model and its VAE. `passes` counts the model's runs for the last video."""

    def __init__(self, file: Path, vae: LinearVae):
        self._model, self.vae, self.passes = sd.load_diffusion_model(str(file)), vae, 0
        self._model.model.diffusion_model.register_forward_hook(self._count)

    def latent(
        self,
        picture: Tensor,
        flow: Any,
        seed: int,
        steps: int,
        sampler: str = "euler",
        shift: float = 5,  # As in ComfyUI's Wan 2.2 template.
        **steer: Any,
    ) -> Tensor:
        """At the flow's size and length. `steer` holds Steer Video Model's widgets."""
        text = [[torch.zeros(1, 1, self._model.model.diffusion_model.text_dim), {}]]
        made = getattr(flow, "start_frames", None)  # A later part of a shot goes on from these.
        first = picture[None] if made is None else made
        start = WanImageToVideo.execute(text, text, self.vae, *flow.size, flow.frames, 1, first)
        steering = Steering(picture, flow, "1", self.vae, **{"strength": 0.5} | steer)
        model, self.passes = steering.patched(*ModelSamplingSD3().patch(self._model, shift)), 0
        (latent,) = KSampler().sample(model, seed, steps, 1.0, sampler, "simple", *start.args)
        return latent["samples"]

    def video(self, *args: Any, **kwargs: Any) -> Tensor:
        """`latent`, decoded to `[F,H,W,3]`."""
        return self.vae.decode(self.latent(*args, **kwargs))[0]

    def _count(self, *_: object) -> None:
        self.passes += 1
