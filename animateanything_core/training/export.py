"""Networks as diffusers folders, written so that an interruption leaves no broken file."""

import json
import shutil
from pathlib import Path
from typing import Any

import torch
from diffusers import CogVideoXDDIMScheduler
from transformers import T5Config, T5EncoderModel, T5Tokenizer

from ..formats.files import writing
from .data.cache import write


def save_diffusers(model: Any, folder: Path) -> None:
    write(folder / "diffusion_pytorch_model.safetensors", model.state_dict(), {"format": "pt"})
    config = json.loads(model.to_json_string())
    config.pop("_name_or_path", None)  # A path on the trainer's machine.
    with writing(folder / "config.json") as draft:
        draft.write_text(json.dumps(config, indent=2) + "\n")


def save_scheduler(snr_shift: float, folder: Path) -> None:
    CogVideoXDDIMScheduler(
        prediction_type="v_prediction",
        timestep_spacing="trailing",
        rescale_betas_zero_snr=True,
        snr_shift_scale=snr_shift,
        clip_sample=False,
    ).save_pretrained(folder / "scheduler")


def save_toy_text_encoder(width: int, folder: Path) -> None:
    """A random T5 with no words, which lets a CogVideoX folder load as a real one does."""
    config = T5Config(vocab_size=4, d_model=width, d_kv=8, d_ff=8, num_layers=1, num_heads=1)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        T5EncoderModel(config).save_pretrained(encoder := folder / "text_encoder")
    # safetensors makes its file readable by the owner alone.
    shutil.copymode(encoder / "config.json", encoder / "model.safetensors")
    words = [(word, 0.0) for word in ("<pad>", "</s>", "<unk>", "\u2581")]
    T5Tokenizer(vocab=words, extra_ids=0).save_pretrained(folder / "tokenizer")
