"""Prompts as CogVideoX was trained on them: T5, a fixed number of tokens, and no mask."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from ..errors import InputError
from ..formats.weights import Reader, Weights, read_json
from .host import GIB, Host
from .models import VideoModels

END_TOKEN, PAD_TOKEN = 1, 0


@dataclass(frozen=True)
class TextEncoder:
    """A T5 with its tokenizer, from the model's folder or from ComfyUI.

    Attributes:
        tokenize: text to token ids, without the end token.
        encode: token ids `[B,N]` to the last hidden state `[B,N,width]`, unmasked.
        source: equal for two encoders only if they give the same results.
    """

    tokenize: Callable[[str], list[int]]
    encode: Callable[[Tensor], Tensor]
    width: int
    source: object


def embed_prompts(prompts: Sequence[str], encoder: TextEncoder, models: VideoModels) -> Tensor:
    """`[len(prompts),N,width]` float32. The text is literal: brackets carry no weights."""
    length, width = models.config["max_text_seq_length"], models.config["text_embed_dim"]
    if encoder.width != width:
        raise InputError(
            f"The text encoder is {encoder.width} wide and this model needs {width}. "
            "Use T5 v1.1 XXL (t5xxl_fp16.safetensors or t5xxl_fp8_e4m3fn.safetensors)."
        )
    ids = torch.full((len(prompts), length), PAD_TOKEN)
    for row, prompt in zip(ids, prompts, strict=True):
        tokens = encoder.tokenize(prompt)
        kept = tokens[: length - 1]
        row[: len(kept) + 1] = torch.tensor([*kept, END_TOKEN])
        if len(tokens) > len(kept):
            models.host.note(
                f"A prompt has {len(tokens)} tokens, and the model reads the first {len(kept)}."
            )
    # Cached, or loading T5 for each new seed would evict the transformer from the GPU.
    key = encoder.source, ids.tolist()
    embeddings = models.host.keep("prompts", key, lambda: encoder.encode(ids).float().cpu())
    if not embeddings.isfinite().all():
        raise InputError("The text encoder gave NaN. Its file is damaged: download it again.")
    return embeddings


def folder_encoder(models: VideoModels) -> TextEncoder:
    """The T5 in the model's own folder."""
    folder = models.folder
    if folder is None or not (folder / "text_encoder").is_dir():
        raise InputError(
            f"{folder or models.transformer.path} has no text_encoder folder. Turn on or add a "
            "Load CLIP node (t5xxl, type cogvideox) for the sampler's clip input, or use a model "
            "that has its T5."
        )
    weights = Weights.open(folder / "text_encoder")
    return TextEncoder(
        _tokenizer(folder / "tokenizer"),
        lambda ids: _run_t5(weights, ids, models.host),
        weights.config.get("d_model", 0),
        weights,
    )


def _tokenizer(folder: Path) -> Callable[[str], list[int]]:
    """A tokenizer that avoids transformers, which needs protobuf to read spiece.model."""
    if (folder / "tokenizer.json").is_file():
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_str(json.dumps(read_json(folder / "tokenizer.json")))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return lambda text: tokenizer.encode(text, add_special_tokens=False).ids

    from sentencepiece import SentencePieceProcessor

    try:
        return SentencePieceProcessor(model_proto=(folder / "spiece.model").read_bytes()).encode
    except (OSError, RuntimeError):
        raise InputError(
            f"spiece.model in {folder} is missing or damaged. Copy it from the model's page."
        ) from None


def _run_t5(weights: Weights, ids: Tensor, host: Host) -> Tensor:
    """Run T5, loading one block at a time. That takes 1 GB in fp32, instead of 19."""
    from transformers import T5Config, T5EncoderModel

    with torch.device("meta"):
        encoder = T5EncoderModel(T5Config.from_dict(weights.config)).eval().encoder
    wanted = {f"encoder.{name}" for name in encoder.state_dict()} - {"encoder.embed_tokens.weight"}
    if missing := sorted({"shared.weight", *wanted} - weights.shapes.keys()):
        raise InputError(f"{weights.path} is not a whole T5 encoder: it lacks {missing[0]}.")
    stages = {f"block.{i}": block for i, block in enumerate(encoder.block)}
    stages["final_layer_norm"] = encoder.final_layer_norm

    def load(read: Reader, done: int, prefix: str, stage: nn.Module, _: object) -> None:
        host.progress("Reading the prompt", done, len(stages))
        state = {name: read(f"encoder.{prefix}.{name}").float() for name in stage.state_dict()}
        stage.load_state_dict({k: v.to(host.device) for k, v in state.items()}, assign=True)

    def drop(stage: nn.Module, *_: object) -> None:
        stage.to_empty(device="meta")

    host.make_room(host.device, 2 * GIB)
    with weights.reader() as read:
        for done, (prefix, stage) in enumerate(stages.items(), 1):
            stage.register_forward_pre_hook(partial(load, read, done, prefix))
            stage.register_forward_hook(drop)
        tokens = read("shared.weight")[ids].float().to(host.device)
        return encoder(inputs_embeds=tokens).last_hidden_state.cpu()
