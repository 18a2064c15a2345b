import json
import shutil
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from support import tiny_cogvideox as tiny
from support.video import RecordingHost, open_models

from animateanything_core.errors import InputError
from animateanything_core.formats.weights import Weights

SHARD = "diffusion_pytorch_model-00002-of-00003.safetensors"


def tensors_in(path):
    weights = Weights.open(path)
    with weights.reader() as read:
        return {name: read(name).clone() for name in weights.shapes}


def saved(tensors, path, **metadata):
    save_file(dict(tensors), path, metadata)
    return path


def weights_with(folder, *loras, **options):
    models = open_models(folder, loras=loras, **options)
    return models.load_transformer(models.loras).state_dict()


def test_shards_load_whole_with_the_learned_table(folder):
    assert len(Weights.open(folder / "transformer").stamps) > 1
    on_disk, loaded = tensors_in(folder / "transformer"), weights_with(folder)
    assert "patch_embed.pos_embedding" in loaded
    torch.testing.assert_close(loaded, {k: v.float() for k, v in on_disk.items()}, atol=0, rtol=0)


def test_single_files_need_no_config(tmp_path):
    model = tiny.tiny_transformer("1.5").bfloat16().state_dict()
    vae = tiny.tiny_vae(block_out_channels=(32,) * 4, norm_num_groups=32).bfloat16().state_dict()
    models = open_models(saved(model, tmp_path / "a.sft"), vae=saved(vae, tmp_path / "b.sft"))
    assert (models.is_1_5, models.fps, models.latent_scale, models.vae_stride) == (True, 16, 0.7, 8)
    assert models.config["sample_frames"] == 81
    torch.testing.assert_close(models.load_transformer(()).state_dict(), model, atol=0, rtol=0)
    assert models.load_vae().dtype == torch.float32


def test_nothing_loads_until_it_is_used_and_then_only_once(folder):
    models = open_models(folder)
    assert models.host.reports == []
    assert models.load_transformer(()) is open_models(folder, models.host).load_transformer(())


def test_a_replaced_file_is_read_again(tmp_path, folder):
    host, path = RecordingHost(), tmp_path / "model.safetensors"
    for layers in (1, 2):
        saved(tiny.tiny_transformer("1.5", num_layers=layers).state_dict(), path)
        model = open_models(path, host, vae=folder / "vae").load_transformer(())
        assert len(model.transformer_blocks) == layers


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "is cut off"),
        (lambda data: data[:40], "is cut off"),
        (lambda data: b"", "is cut off"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
        (lambda data: b"<!DOCTYPE html><html>", "is not a safetensors file"),
        (lambda data: b"PK\x03\x04" + data[4:8] + b"pickle", "is not a safetensors file"),
    ],
)
def test_a_damaged_file_is_named(copy, damage, message):
    shard = copy / "transformer" / SHARD
    shard.write_bytes(damage(shard.read_bytes()))
    with pytest.raises(InputError, match=f"{SHARD} {message}"):
        open_models(copy)


@pytest.mark.parametrize(
    ("gone", "message"),
    [
        (f"transformer/{SHARD}", f"transformer lacks {SHARD}"),
        ("transformer/config.json", "config.json is missing from .*transformer"),
        ("vae/*.safetensors*", "vae holds no .safetensors file"),
    ],
)
def test_what_is_missing_is_listed_with_where_it_goes(copy, gone, message):
    for file in copy.glob(gone):
        file.unlink()
    with pytest.raises(InputError, match=message):
        open_models(copy)


def test_a_config_saved_by_notepad_is_read(copy):
    config = copy / "transformer/config.json"
    config.write_text(config.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert open_models(copy).config["sample_width"] == 12
    config.write_text("{")
    with pytest.raises(InputError, match=r"config\.json is cut off"):
        open_models(copy)


def test_a_wrong_file_is_called_what_it_is(tmp_path, folder, lora):
    whole = tiny.tiny_transformer("1.5").state_dict()
    wrong = {
        "is a LoRA": load_file(lora),
        "is a VAE": tensors_in(folder / "vae"),
        "is a text encoder": tensors_in(folder / "text_encoder"),
        "is not a CogVideoX model": {"double_blocks.0.weight": torch.zeros(1)},
        "text-to-video": tiny.tiny_transformer("1.5", in_channels=16).state_dict(),
        "variant": tiny.tiny_transformer(in_channels=33).state_dict(),
        "norm_final.bias is missing": {k: v for k, v in whole.items() if k != "norm_final.bias"},
        "quantised": whole | {"proj_out.scale_weight": torch.ones(1)},
    }
    for message, tensors in wrong.items():
        with pytest.raises(InputError, match=message):
            open_models(saved(tensors, tmp_path / "wrong.safetensors"), vae=folder / "vae")
    with pytest.raises(InputError, match="not CogVideoX's VAE"):
        open_models(folder, vae=lora)
    with pytest.raises(InputError, match="does not exist"):
        open_models(tmp_path / "typo")


def test_without_diffusers_the_remedy_is_named(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "diffusers", None)
    with pytest.raises(InputError, match=r"pip install .*requirements-cogvideox\.txt"):
        open_models(folder)


def test_a_model_without_a_vae_says_where_one_goes(copy):
    shutil.rmtree(copy / "vae")
    with pytest.raises(InputError, match="models/vae"):
        open_models(copy)


@pytest.mark.parametrize(
    ("prefix", "down", "up"),
    [
        ("", "lora_A", "lora_B"),
        ("base_model.model.", "lora_A.default", "lora_B.default"),
        ("transformer.", "lora.down", "lora.up"),
        ("lora_unet_", "lora_down", "lora_up"),
    ],
)
def test_every_naming_of_a_lora_gives_the_same_weights(folder, lora, tmp_path, prefix, down, up):
    renamed = {}
    for name, tensor in load_file(lora).items():
        layer, half = name.removeprefix("transformer.").split(".lora_")
        layer = layer.replace(".", "_") if prefix == "lora_unet_" else layer
        renamed[f"{prefix}{layer}.{down if half[0] == 'A' else up}.weight"] = tensor
    other = saved(renamed, tmp_path / "other.safetensors")
    torch.testing.assert_close(weights_with(folder, (other, 1)), weights_with(folder, (lora, 1)))


def test_a_loras_alpha_is_honoured_wherever_it_is_kept(folder, lora, tmp_path):
    tensors = load_file(lora)  # Of rank 4.
    alphas = {name.split(".lora_")[0] + ".alpha": torch.tensor(2.0) for name in tensors}
    metadata = json.dumps({"transformer.lora_alpha": 1, "transformer.use_rslora": True})
    (tmp_path / "adapter_config.json").write_text('{"lora_alpha": 2}')
    halved = weights_with(folder, (lora, 0.5))
    for path in (
        saved(tensors | alphas, tmp_path / "kohya.safetensors"),
        saved(tensors, tmp_path / "diffusers.safetensors", lora_adapter_metadata=metadata),
        saved(tensors, tmp_path / "adapter_model.safetensors"),
    ):
        torch.testing.assert_close(weights_with(folder, (path, 1)), halved)


def test_changing_a_lora_never_leaves_the_base_altered(folder, lora):
    host, base = RecordingHost(), weights_with(folder)
    name = "transformer_blocks.1.attn1.to_out.0.weight"
    assert not torch.equal(weights_with(folder, (lora, 1), host=host)[name], base[name])
    torch.testing.assert_close(weights_with(folder, host=host), base, atol=0, rtol=0)


def test_a_lora_that_does_not_fit_is_refused(folder, lora, tmp_path):
    tensors = load_file(lora)
    first = next(iter(tensors))
    for wrong in (
        {"diffusion_model.blocks.0.self_attn.q.lora_A.weight": torch.zeros(4, 32)},
        {name: tensor for name, tensor in tensors.items() if name != first},
        tensors | {first: torch.zeros(4, 1920)},
        tensors | {first.replace("lora_A.weight", "lora_magnitude_vector"): torch.zeros(32)},
        {"proj_out.weight": torch.zeros(64, 32)},
    ):
        with pytest.raises(InputError, match="match no layer"):
            weights_with(folder, (saved(wrong, tmp_path / "wrong.safetensors"), 1))


@pytest.mark.parametrize(
    "name",
    ["orbit_left_lora_weights", "orbit_up_lora_weights", "DimensionX_left", "dimensionx/up"],
)
def test_known_camera_loras_have_alpha_1_unless_they_say_otherwise(folder, tmp_path, name):
    tensors = tiny.save_tiny_lora(path := tmp_path / f"{name}.safetensors", rank=256)
    plain = saved(tensors, tmp_path / "plain.safetensors")
    torch.testing.assert_close(weights_with(folder, (path, 256)), weights_with(folder, (plain, 1)))
    saved(tensors, path, lora_adapter_metadata='{"transformer.lora_alpha": 256}')
    torch.testing.assert_close(weights_with(folder, (path, 1)), weights_with(folder, (plain, 1)))


@pytest.mark.skipif(sys.platform != "linux", reason="Reads this process's memory map.")
def test_reading_weights_maps_no_file(copy):
    weights = Weights.open(copy / "transformer")
    with weights.reader() as read:
        tensors = [read(name) for name in weights.shapes]
        assert tensors and str(copy) not in Path("/proc/self/maps").read_text()
