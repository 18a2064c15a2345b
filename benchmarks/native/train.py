"""Trains a miniature: ComfyUI's WanModel, in the layout of Wan 2.2's image-to-video experts."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from comfy import model_management, ops
from comfy.latent_formats import Wan21
from comfy.ldm.wan.model import WanModel
from pack.animateanything_core.motion.size import Size
from pack.animateanything_core.training.data.synthetic import SyntheticScene
from pack.animateanything_core.training.optimiser import make_optimisers, rate_factor
from safetensors.torch import save_file
from torch import Tensor, nn
from tqdm import trange

from .linear_vae import DISCS_VAE, WALKERS_VAE, LinearVae
from .walkers import WalkerScene

SIZE, FRAMES = Size(64, 64), 13  # Of the discs.
BATCH, RATE = 28, 3e-3
LAYOUT = {"model_type": "t2v", "in_dim": 36, "text_dim": 32}


@dataclass(frozen=True)
class Recipe:
    """One miniature's training. `video` makes a clip `[F,H,W,3]` from a seed."""

    video: Callable[[int], Tensor]
    vae: LinearVae
    config: dict[str, Any]
    scenes: int
    steps: int

    @property
    def input_scale(self) -> Tensor:
        """Factors that bring the noisy latent, the mask of given frames and the picture's latent
        to about 1. They are folded into the network when it is saved."""
        return torch.tensor([0.5] * 16 + [1.0] * 4 + [1 / self.vae.gain] * 16)[:, None, None, None]


RECIPES = {
    "discs": Recipe(
        lambda seed: SyntheticScene(seed, SIZE, FRAMES).video,
        DISCS_VAE,
        LAYOUT | {"dim": 128, "ffn_dim": 384, "num_heads": 4, "num_layers": 5},
        scenes=8_000,
        steps=4_500,
    ),
    "walkers": Recipe(
        lambda seed: WalkerScene.of(torch.Generator().manual_seed(10**6 + seed)).render()[0],
        WALKERS_VAE,
        LAYOUT | {"dim": 192, "ffn_dim": 576, "num_heads": 3, "num_layers": 6},
        scenes=36_000,
        steps=9_000,
    ),
}


class NoText(nn.Module):
    """Skips cross-attention while training. The scenes have no captions, so it stays zero."""

    def forward(self, *_: object, **__: object) -> float:
        return 0.0


def train(recipe: Recipe, file: Path) -> None:
    torch.manual_seed(0)
    model_management.in_training = True  # Otherwise RoPE passes no gradient.
    videos = map(recipe.video, trange(recipe.scenes, desc="Scenes"))
    latents = torch.cat([Wan21().process_in(recipe.vae.encode(video)) for video in videos])
    model = _fresh_model(recipe)
    cross_attention = [block.cross_attn for block in model.blocks]
    for block in model.blocks:
        block.cross_attn = NoText()
    optimisers = make_optimisers(model.parameters(), "muon")
    for step in (bar := trange(recipe.steps, desc="Steps", mininterval=20)):
        loss = _flow_matching_loss(model, recipe, latents[torch.randint(len(latents), (BATCH,))])
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = RATE * rate_factor(step, recipe.steps)
            optimiser.step()
            optimiser.zero_grad()
        bar.set_postfix(loss=loss.item(), refresh=False)
    for block, attention in zip(model.blocks, cross_attention, strict=True):
        block.cross_attn = attention
    _save(model, recipe, file)


def _fresh_model(recipe: Recipe) -> WanModel:
    model = WanModel(**recipe.config, operations=ops.disable_weight_init)
    for name, weight in model.named_parameters():
        if "norm" in name and name.endswith("weight"):
            nn.init.ones_(weight)
        elif weight.ndim == 1 or any(
            part in name for part in ("modulation", "cross_attn", "time_projection", "head")
        ):
            nn.init.zeros_(weight)  # Every block starts as the identity, as in DiT's adaLN-Zero.
        else:
            nn.init.normal_(weight, std=weight[0].numel() ** -0.5)
    return model


def _flow_matching_loss(model: WanModel, recipe: Recipe, clean: Tensor) -> Tensor:
    """`clean` is `[B,16,T,h,w]`, at the model's scale."""
    gain = recipe.vae.gain
    # Log-normal ratios of noise to signal, about the point where the motion is decided.
    ratio = gain * (0.3 + 1.4 * torch.randn(len(clean), 1, 1, 1, 1)).exp()
    sigma, noise = ratio / (1 + ratio), torch.randn_like(clean)
    # WanImageToVideo pads the picture with grey frames, which this VAE encodes as zeros.
    given = torch.zeros_like(clean)
    given[:, :, 0] = 1
    inputs = (
        torch.cat([clean.lerp(noise, sigma), given[:, :4], clean * given], 1) * recipe.input_scale
    )
    text = torch.zeros(len(clean), 1, model.text_dim)
    velocity = model(inputs, 1000 * sigma.flatten(), text, transformer_options={})
    # Nearly clean samples have small errors, which would be lost beside the noisy ones'.
    weight = (1 + (gain / ratio) ** 2).clamp(max=4)
    return (weight * (velocity - (noise - clean) / gain) ** 2).mean()


@torch.no_grad()
def _save(model: WanModel, recipe: Recipe, file: Path) -> None:
    model.patch_embedding.weight *= recipe.input_scale
    for weight in model.head.head.parameters():
        weight *= recipe.vae.gain
    weights = {name: weight.half() for name, weight in model.state_dict().items()}
    save_file(weights, file, {"config": json.dumps({"transformer": recipe.config})})
