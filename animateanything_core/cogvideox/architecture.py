"""Detect a checkpoint's CogVideoX variant from its tensors, and build it on the meta device."""

import importlib
import re
from typing import Any

import torch
from torch import nn

from ..errors import InputError
from ..formats.weights import Shapes, Weights
from ..installation import install_advice

Config = dict[str, Any]

SUPPORTED = "CogVideoX-5b-I2V or CogVideoX1.5-5B-I2V"
TRANSFORMER_CLASS = "CogVideoXTransformer3DModel"
POSITION_TABLE = "patch_embed.pos_embedding"
RELEASED_WIDTH = 3072
VAE_SIGNATURE = "decoder.norm_out.conv_y.conv.weight"

# Settings that tensor shapes do not reveal. A folder's config.json overrides them. Widths and
# heights are in latent cells.
_SIZES_1_0 = {"sample_width": 90, "sample_height": 60, "sample_frames": 49}
_SIZES_1_5 = {"sample_width": 300, "sample_height": 300, "sample_frames": 81}
_TEXT_TOKENS = {"max_text_seq_length": 226}
_VAE_CONSTANTS = {"norm_num_groups": 32, "scaling_factor": 0.7}


def transformer_config(weights: Weights) -> Config:
    """Arguments for diffusers' `CogVideoXTransformer3DModel`."""
    shapes = weights.shapes
    try:
        width, text_width = shapes["patch_embed.text_proj.weight"]
        (head_width,) = shapes["transformer_blocks.0.attn1.norm_q.weight"]
        time_width = shapes["time_embedding.linear_1.weight"][0]
        patch = shapes["patch_embed.proj.weight"]
        outputs = shapes["proj_out.weight"][0]
    except KeyError:
        raise InputError(
            f"{weights.path} {_describe(shapes)}. Pick {SUPPORTED} in the diffusers format."
        ) from None
    is_1_5 = len(patch) == 2
    channels, latent_channels = (
        (patch[1] // 8, outputs // 8) if is_1_5 else (patch[1], outputs // 4)
    )
    marker = "ofs_embedding.linear_1.weight" if is_1_5 else POSITION_TABLE
    if channels != 2 * latent_channels or marker not in shapes:
        text_only = channels == latent_channels
        kind = "text-to-video model" if text_only else "variant (Fun, interpolation or 2b)"
        raise InputError(
            f"{weights.path} is a CogVideoX {kind}, which cannot be steered from a picture here. "
            f"Pick {SUPPORTED}."
        )
    config = {
        "num_layers": _count(shapes, r"transformer_blocks\.(\d+)\."),
        "num_attention_heads": width // head_width,
        "attention_head_dim": head_width,
        "in_channels": channels,
        "out_channels": latent_channels,
        "text_embed_dim": text_width,
        "time_embed_dim": time_width,
        "patch_size_t": 2 if is_1_5 else None,
        "ofs_embed_dim": time_width if is_1_5 else None,
        "use_rotary_positional_embeddings": True,
        "use_learned_positional_embeddings": not is_1_5,
    }
    if is_1_5 and width == RELEASED_WIDTH:
        # Copies of this model disagree on its sample size, and CogVideoXWrapper overrides its own.
        return config | _SIZES_1_5 | _overridden(_TEXT_TOKENS, weights)
    return config | _overridden((_SIZES_1_5 if is_1_5 else _SIZES_1_0) | _TEXT_TOKENS, weights)


def vae_config(weights: Weights) -> Config:
    """Arguments for diffusers' `AutoencoderKLCogVideoX`."""
    shapes = weights.shapes
    first_convolution = r"encoder\.down_blocks\.\d\.resnets\.0\.conv1\.conv\.weight"
    widths = [shapes[name][0] for name in sorted(shapes) if re.fullmatch(first_convolution, name)]
    if VAE_SIGNATURE not in shapes or not widths:
        raise InputError(
            f"{weights.path} is not CogVideoX's VAE. Pick cogvideox_vae_bf16.safetensors, or use "
            "a model folder that has its own vae folder."
        )
    config = {
        "block_out_channels": tuple(widths),
        "down_block_types": ("CogVideoXDownBlock3D",) * len(widths),
        "up_block_types": ("CogVideoXUpBlock3D",) * len(widths),
        "latent_channels": shapes[VAE_SIGNATURE][1],
        "layers_per_block": _count(shapes, r"encoder\.down_blocks\.0\.resnets\.(\d+)\."),
    }
    return config | _overridden(_VAE_CONSTANTS, weights)


def empty_transformer(weights: Weights) -> Any:
    return _empty(TRANSFORMER_CLASS, transformer_config(weights), weights)


def empty_vae(weights: Weights) -> Any:
    return _empty("AutoencoderKLCogVideoX", vae_config(weights), weights)


def model_class(name: str) -> Any:
    """One of diffusers' classes, or an InputError that says how to install it."""
    try:
        return getattr(importlib.import_module("diffusers"), name)
    except (ImportError, AttributeError, RuntimeError) as error:
        raise InputError(
            "CogVideoX and the trained networks need diffusers, which is missing, old or broken "
            f"({error}). {install_advice(cogvideox=True)}"
        ) from error


def _empty(class_name: str, config: Config, weights: Weights) -> nn.Module:
    """The model on the meta device, checked to have exactly the checkpoint's tensors."""
    build = model_class(class_name)
    with torch.device("meta"):
        model = build(**config)
    wanted = {name: tuple(tensor.shape) for name, tensor in model.state_dict().items()}
    for name in sorted(wanted.keys() | weights.shapes.keys()):
        if wanted.get(name) != weights.shapes.get(name):
            raise InputError(
                f"{weights.path} is incomplete, quantised or an altered model: its tensor {name} "
                f"is {weights.shapes.get(name, 'missing')} and should be "
                f"{wanted.get(name, 'absent')}. Use the original {SUPPORTED}."
            )
    return model.eval().requires_grad_(False)


def _overridden(defaults: Config, weights: Weights) -> Config:
    return {name: weights.config.get(name, value) for name, value in defaults.items()}


def _count(shapes: Shapes, numbered: str) -> int:
    return 1 + max(int(found[1]) for name in shapes if (found := re.match(numbered, name)))


def _describe(shapes: Shapes) -> str:
    if any("lora" in name for name in shapes):
        return "is a LoRA, not a model"
    if any(name.startswith("decoder.") for name in shapes):
        return "is a VAE, not a video model"
    if any(name.startswith("encoder.block.") for name in shapes):
        return "is a text encoder, not a video model"
    if "blocks.0.ff_proj.weight" in shapes:
        return "is a CogVideoX converted for ComfyUI's own loader"
    return "is not a CogVideoX model"
