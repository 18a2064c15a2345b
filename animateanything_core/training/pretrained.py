"""Reading the parts of a Stable Diffusion folder that stage 1 starts from."""

from pathlib import Path
from typing import Any

import torch
from diffusers import AutoencoderKL
from torch import Tensor
from transformers import CLIPTextModel, CLIPTokenizer

from ..errors import InputError
from ..formats.weights import Weights


def architecture(weights: Weights) -> dict[str, Any]:
    """A diffusers model's constructor arguments."""
    return {name: value for name, value in weights.config.items() if not name.startswith("_")}


def read_all(weights: Weights) -> dict[str, Tensor]:
    with weights.reader() as read:
        return {name: read(name).to(torch.float32, copy=True) for name in weights.shapes}


def read_vae(weights: Weights) -> dict[str, Tensor]:
    """A VAE's state dict, read by diffusers, which renames SD 1.5's old attention weights."""
    return AutoencoderKL.from_pretrained(weights.path, use_safetensors=True).state_dict()


@torch.no_grad()
def empty_prompt(folder: Path) -> Tensor:
    """CLIP's embedding `[N,width]` of the empty prompt, which the text attention always gets."""
    for part in ("tokenizer", "text_encoder"):
        if not (folder / part).is_dir():
            raise InputError(
                f"{folder} has no {part} folder. Give SD 1.5's whole diffusers folder."
            )
    encoder = CLIPTextModel.from_pretrained(folder / "text_encoder", use_safetensors=True)
    length = encoder.config.max_position_embeddings
    tokenizer = CLIPTokenizer.from_pretrained(folder / "tokenizer")
    ids = tokenizer("", padding="max_length", max_length=length, return_tensors="pt").input_ids
    return encoder(ids).last_hidden_state[0].float()
