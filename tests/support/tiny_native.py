"""Tiny random instances of ComfyUI's own video models and VAEs. Import it in ComfyUI's Python."""

import json
import sys
from functools import partial
from pathlib import Path
from unittest.mock import patch

import benchmarks.native  # noqa: F401  # It makes ComfyUI importable.

# isort: split

import torch
from comfy import model_patcher, ops, sd, sd1_clip, supported_models
from comfy.ldm.lightricks.av_model import LTXAVModel
from comfy.ldm.lightricks.model import LTXVModel
from comfy.ldm.lightricks.vae.causal_video_autoencoder import VideoVAE
from comfy.ldm.wan.model import VaceWanModel, WanModel
from comfy.ldm.wan.vae import WanVAE
from safetensors.torch import save_file
from torch.nn import functional

CPU = torch.device("cpu")
TEXT_WIDTH = 32
WAN = {"dim": 64, "ffn_dim": 128, "num_heads": 2, "num_layers": 2, "text_dim": TEXT_WIDTH}
LTX = {"cross_attention_dim": 64, "attention_head_dim": 32, "num_attention_heads": 2}
LTX |= {"caption_channels": TEXT_WIDTH, "num_layers": 2}
AUDIO = {"audio_cross_attention_dim": 32, "audio_attention_head_dim": 16}
AUDIO |= {"audio_num_attention_heads": 2, "connector_attention_head_dim": 16}
AUDIO |= {"connector_num_attention_heads": 2, "connector_num_layers": 1}
MODELS = {
    "wan 14b": (WanModel, WAN | {"model_type": "t2v", "in_dim": 36}),
    "wan 5b": (WanModel, WAN | {"model_type": "t2v", "in_dim": 48, "out_dim": 48}),
    "vace": (VaceWanModel, WAN | {"model_type": "vace", "vace_layers": 1, "vace_in_dim": 96}),
    "ltx": (LTXVModel, LTX),
    "ltx 2": (LTXAVModel, LTX | AUDIO),
}
HUNYUAN = {"image_model": "hunyuan_video", "in_channels": 65, "out_channels": 32}
HUNYUAN |= {"vec_in_dim": None, "context_in_dim": TEXT_WIDTH, "hidden_size": 32, "mlp_ratio": 2.0}
HUNYUAN |= {"num_heads": 2, "depth": 1, "depth_single_blocks": 0, "axes_dim": [4, 6, 6]}
HUNYUAN |= {"theta": 256, "patch_size": [1, 1, 1], "qkv_bias": True, "guidance_embed": False}
HUNYUAN |= {"byt5": False, "meanflow": False, "meanflow_sum": False, "vision_in_dim": 1152}
HUNYUAN |= {"use_cond_type_embedding": True}
H3 = {"hidden_size": 64, "num_layers": 2, "token_refiner_num_layers": 1, "ffn_hidden_size": 64}
H3 |= {"num_attention_heads": 1, "text_dim": TEXT_WIDTH}
H3 |= {"time_embed_hidden_size": 32, "time_embed_dim": 32}
H3_VAE = {"ch": 32, "ch_mult": (1,) * 6, "num_res_blocks": 1}
LTX_VAE = {"dims": 3, "latent_channels": 128, "patch_size": 4, "norm_layer": "pixel_norm"}
LTX_VAE |= {"encoder_base_channels": 8, "decoder_base_channels": 8, "latent_log_var": "uniform"}
LTX_VAE |= {"blocks": [["compress_all", {}]] * 3 + [["res_x", {"num_layers": 1}]]}


def filled(module, seed=0):
    """Its weights, which ComfyUI's layers leave uninitialised."""
    generator, weights = torch.Generator().manual_seed(seed), module.state_dict()
    for name, weight in weights.items():
        noise = torch.randn(weight.shape, generator=generator)
        if name.endswith(("gamma", "scale", "std-of-means")) or (
            "norm" in name and name.endswith("weight") and weight.ndim == 1
        ):
            weight.fill_(1)
        else:
            weight.copy_(noise * (weight[0].numel() ** -0.5 if weight.ndim > 1 else 0.02))
    return weights


def model_file(kind, seed=0, **changes):
    """The weights and the metadata by which ComfyUI's loader knows them."""
    network, config = MODELS[kind]
    config = config | changes
    weights = filled(network(**config, operations=ops.disable_weight_init), seed)
    return weights, {"config": json.dumps({"transformer": config})}


def tiny_model(kind, seed=0):
    if kind != "hunyuan 1.5":
        weights, metadata = model_file(kind, seed)
        return sd.load_diffusion_model_state_dict(weights, metadata=metadata)
    # Its loader takes the width of a head to be 128, and reads no metadata.
    config = supported_models.HunyuanVideo15(HUNYUAN)
    config.set_inference_dtype(torch.float32, None)
    model = config.get_model({})
    filled(model.diffusion_model, seed)
    return model_patcher.ModelPatcher(model, CPU, CPU)


def wan_vae_weights():
    config = {"dim_mult": [1, 2, 4, 4], "num_res_blocks": 2, "attn_scales": []}
    return filled(WanVAE(dim=8, z_dim=16, temperal_downsample=[False, True, True], **config))


def wan_vae():
    return sd.VAE(wan_vae_weights())


def ltx_vae():
    metadata = {"config": json.dumps({"vae": LTX_VAE})}
    return sd.VAE(filled(VideoVAE(config=LTX_VAE)), metadata=metadata)


class ProjectionVae:
    """Stands in for the VAEs of Wan 5B and HunyuanVideo 1.5, whose widths are fixed and large."""

    latent_dim, upscale_ratio = 3, (lambda length: 4 * length - 3, 16, 16)

    def __init__(self, channels):
        self.latent_channels = channels
        self._matrix = torch.randn(channels, 3, generator=torch.Generator().manual_seed(0))

    def spacial_compression_encode(self):
        return 16

    def encode(self, clip):
        cells = functional.avg_pool2d(clip[::4].movedim(-1, 1), 16)
        return torch.einsum("kc,tchw->kthw", self._matrix, cells)[None]


def h3_model_file(seed=0):
    """MiniMax H3, which ComfyUI has from 0.30. Its loader reads the widths from the weights."""
    from comfy.ldm.minimax.model import MiniMaxH3Model

    return filled(MiniMaxH3Model(**H3, operations=ops.disable_weight_init), seed)


def h3_vae():
    """H3's own class, narrowed: its loader and its decoder take no widths from the file."""
    from comfy.ldm.minimax import vae as h3

    with (
        patch.object(h3, "ViT3DDecoder", partial(h3.ViT3DDecoder, num_layers=1, heads=1)),
        patch.object(h3, "MiniMaxH3VideoVAE", partial(h3.MiniMaxH3VideoVAE, **H3_VAE)),
    ):
        network = h3.MiniMaxH3VideoVAE()
        statistics = {name: each.clone() for name, each in network.named_buffers()}
        weights = filled(network)
        return sd.VAE({name: statistics.get(name, each) for name, each in weights.items()})


def save_for_wan_templates(models):
    """Fills a ComfyUI's models folder with a small stand-in for each file that they name.

    ComfyUI builds Wan's own text encoder only at full size, so a random CLIP takes its place.
    """
    text = sd1_clip.SDClipModel(dtype=torch.float16).transformer
    width, rank = {"text_dim": 768}, torch.full((1, WAN["dim"]), 0.01)
    layer = "diffusion_model.blocks.0.self_attn.q"
    lora = {f"{layer}.lora_down.weight": rank, f"{layer}.lora_up.weight": rank.T.clone()}
    files = {
        "text_encoders/umt5_xxl_fp8_e4m3fn_scaled": (filled(text), None),
        "vae/wan_2.1_vae": (wan_vae_weights(), None),
        "diffusion_models/wan2.1_vace_14B_fp16": model_file("vace", **width),
        "loras/Wan21_CausVid_14B_T2V_lora_rank32": (lora, None),
    }
    for seed, expert in enumerate(("high_noise", "low_noise")):
        name = f"diffusion_models/wan2.2_i2v_{expert}_14B_fp8_scaled"
        files[name] = model_file("wan 14b", seed, **width)
        files[f"loras/wan2.2_i2v_lightx2v_4steps_lora_v1_{expert}"] = lora, None
    for name, (weights, metadata) in files.items():
        (models / name).parent.mkdir(parents=True, exist_ok=True)
        save_file(weights, models / f"{name}.safetensors", metadata)


if __name__ == "__main__":
    save_for_wan_templates(Path(sys.argv[1]))
