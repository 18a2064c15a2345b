"""A CogVideoX of the real classes with random weights, saved as a real diffusers folder.

It works at 96x64 and makes 9 frames.
"""

import io
import json
from pathlib import Path

import torch
from safetensors.torch import save_file

WORDS = "a the cat dog ball rocket runs rolls flies left right up down (slowly) blurry 0.5: , ."
TEXT_WIDTH = 32


def save_tiny_cogvideox(folder, version="1.0", shard=False):
    """`version` is "1.0", laid out like CogVideoX-5b-I2V, or "1.5"."""
    from diffusers import CogVideoXImageToVideoPipeline

    folder = Path(folder)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        pipeline = CogVideoXImageToVideoPipeline(
            tokenizer=None,
            text_encoder=tiny_t5(),
            vae=tiny_vae(invert_scale_latents=version == "1.5"),
            transformer=tiny_transformer(version),
            scheduler=scheduler(),
        )
    pipeline.save_pretrained(folder, max_shard_size="100KB" if shard else "5GB")
    _save_tokenizer(folder / "tokenizer")
    index = json.loads((folder / "model_index.json").read_text())
    index["tokenizer"] = ["transformers", "T5Tokenizer"]
    (folder / "model_index.json").write_text(json.dumps(index))
    return folder


def tiny_transformer(version="1.0", **changes):
    from diffusers import CogVideoXTransformer3DModel

    config = {
        "num_layers": 2,
        "num_attention_heads": 2,
        "attention_head_dim": 16,
        "in_channels": 32,
        "time_embed_dim": 16,
        "text_embed_dim": TEXT_WIDTH,
        "sample_width": 12,
        "sample_height": 8,
        "sample_frames": 9,
        "use_rotary_positional_embeddings": True,
    }
    if version == "1.5":
        config |= {"patch_size_t": 2, "ofs_embed_dim": 16, "patch_bias": False}
    else:
        config |= {"use_learned_positional_embeddings": True}
    model = CogVideoXTransformer3DModel(**config | changes)
    # A trained table differs from the one that diffusers builds, and so must this one.
    for table in model.buffers():
        table.normal_(std=0.5)
    return model


def tiny_vae(**changes):
    from diffusers import AutoencoderKLCogVideoX

    config = {"block_out_channels": (8,) * 4, "layers_per_block": 1, "norm_num_groups": 2}
    return AutoencoderKLCogVideoX(**config | {"scaling_factor": 0.7} | changes)


def tiny_t5(vocab_size=256):
    from transformers import T5Config, T5EncoderModel

    sizes = {"d_model": TEXT_WIDTH, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4}
    config = T5Config(vocab_size=vocab_size, feed_forward_proj="gated-gelu", **sizes)
    return T5EncoderModel(config).eval()


def scheduler(**changes):
    from diffusers import CogVideoXDDIMScheduler

    config = {
        "prediction_type": "v_prediction",
        "timestep_spacing": "trailing",
        "rescale_betas_zero_snr": True,
        "snr_shift_scale": 1.0,
        "clip_sample": False,
    }
    return CogVideoXDDIMScheduler(**config | changes)


def save_tiny_lora(path, seed=0, rank=4):
    """In the names of Go-with-the-Flow's. Returns its tensors."""
    generator = torch.Generator().manual_seed(seed)
    tensors = {
        f"transformer.transformer_blocks.{block}.attn1.{layer}.lora_{half}.weight": 0.2
        * torch.randn(shape, generator=generator)
        for block in range(2)
        for layer in ("to_q", "to_k", "to_v", "to_out.0")
        for half, shape in (("A", (rank, 32)), ("B", (32, rank)))
    }
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    save_file(tensors, path)
    return tensors


def _save_tokenizer(folder):
    """As in the real folder: a SentencePiece model, and no tokenizer.json."""
    import sentencepiece

    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([WORDS, "abcdefghijklmnopqrstuvwxyz"]),
        model_writer=model,
        vocab_size=100,
        hard_vocab_limit=False,
        normalization_rule_name="nmt_nfkc",
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=-1,
        minloglevel=2,
    )
    folder.mkdir(exist_ok=True)
    (folder / "spiece.model").write_bytes(model.getvalue())
    config = {"tokenizer_class": "T5Tokenizer", "model_max_length": 226}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
