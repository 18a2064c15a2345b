"""Decode."""

from typing import Any

import torch
from comfy_api.latest import io

from ...animateanything_core.cogvideox.autoencoder import decode
from ...animateanything_core.errors import InputError
from ..sockets import MODELS, Menu, even_sides
from .models import Models
from .sampler import FRAMING


class Decode(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AADecode",
            display_name="Decode",
            category=Menu.COGVIDEOX,
            search_aliases=["CogVideoX decode"],
            description="Turns a CogVideoX latent into frames in the picture's own shape.",
            inputs=[
                MODELS.Input("models", tooltip="From Load AA Models."),
                io.Latent.Input("latent", tooltip="From the sampler."),
            ],
            outputs=[
                io.Image.Output("frames", tooltip="The video, at the flow's size made even."),
                io.Float.Output("fps", tooltip="The frame rate at which the model was trained."),
            ],
        )

    @classmethod
    def execute(cls, models: Models, latent: dict[str, Any]) -> io.NodeOutput:
        models.host.begin()
        cogvideox = models.video()
        samples, channels = latent["samples"], cogvideox.config["out_channels"]
        if samples.ndim != 5 or samples.shape[1] != channels:
            raise InputError(
                f"This latent is {list(samples.shape)}, not CogVideoX's [batch, {channels}, time, "
                "height, width]. Decode it with its own model's VAE."
            )
        videos = [decode(sample.transpose(0, 1), cogvideox) for sample in samples]
        if framing := latent.get(FRAMING):
            videos = [framing.restored(video) for video in videos]
        return io.NodeOutput(torch.cat([even_sides(video) for video in videos]), cogvideox.fps)
