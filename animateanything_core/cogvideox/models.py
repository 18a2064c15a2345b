"""A CogVideoX on disk: checked at once from its headers, and loaded when first used."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..errors import InputError
from ..formats.weights import Weights
from ..networks.checkpoint import ADAPTER, Checkpoint
from .architecture import Config, empty_transformer, empty_vae, transformer_config, vae_config
from .attention import BoundedAttention
from .conv_cache import shrink_conv_caches
from .host import Host
from .layers import make_streamed
from .lora import Lora
from .precision import Precision, choose_precision
from .schedule import Schedule

# The matrices that hold 85% of the weights. Norms, embeddings and modulation stay in 16 bits.
_FP8_WEIGHTS = tuple(
    f".{layer}.weight" for layer in ("to_q", "to_k", "to_v", "to_out.0", "net.0.proj", "net.2")
)


@dataclass(frozen=True, eq=False)
class VideoModels:
    """A CogVideoX transformer and VAE with their LoRAs, and the host that they load into.

    Attributes:
        folder: the diffusers folder around the transformer, if it is in one.
        noise_lora: Go-with-the-Flow's LoRA, merged only for guidance by warped noise.
        schedule: from the folder's scheduler config, or else that of the 5B models.
        precision: one of `PRECISIONS`.
        adapter: the paper's stage 2, as `animateanything train` makes it.
    """

    transformer: Weights
    vae: Weights
    folder: Path | None
    schedule: Schedule
    loras: tuple[Lora, ...]
    noise_lora: Lora | None
    precision: str
    fp8: bool
    host: Host = field(repr=False)
    adapter: Checkpoint | None = None

    @classmethod
    def open(
        cls,
        model: Path,
        *,
        vae: Path | None = None,
        loras: tuple[tuple[Path, float], ...] = (),
        noise_lora: Path | None = None,
        precision: str = "auto",
        fp8: bool = False,
        host: Host | None = None,
        adapter: Path | None = None,
    ) -> "VideoModels":
        """`model` is a diffusers folder, a transformer's folder inside one, or a single file."""
        transformer = Weights.open(transformer_path(model))
        config = empty_transformer(transformer).config
        if precision == "fp16" and config.patch_size_t:
            raise InputError("CogVideoX 1.5 overflows in fp16. Set precision to auto.")
        vae = vae or own_vae(model)
        if vae is None:
            raise InputError(
                f"No CogVideoX VAE was found for {model}. Put cogvideox_vae_bf16.safetensors in "
                "ComfyUI's models/vae, or use a whole diffusers folder, with transformer and vae."
            )
        vae_weights = Weights.open(vae)
        if empty_vae(vae_weights).config.latent_channels != config.out_channels:
            raise InputError(f"{vae} is another model's VAE. Pick the one that came with {model}.")
        folder = transformer.path.parent if transformer.path.is_dir() else None
        scheduler = folder and folder / "scheduler" / "scheduler_config.json"
        return cls(
            transformer,
            vae_weights,
            folder,
            Schedule.read(scheduler) if scheduler and scheduler.is_file() else Schedule(),
            tuple(Lora.open(path, strength, transformer.shapes) for path, strength in loras),
            Lora.open(noise_lora, 1.0, transformer.shapes) if noise_lora else None,
            precision,
            fp8,
            host or Host(),
            Checkpoint.open(adapter, ADAPTER) if adapter else None,
        )

    @property
    def config(self) -> Config:
        return transformer_config(self.transformer)

    @property
    def is_1_5(self) -> bool:
        return self.config["patch_size_t"] is not None

    @property
    def fps(self) -> float:
        return 16.0 if self.is_1_5 else 8.0

    @property
    def latent_scale(self) -> float:
        """The transformer's latents are the VAE's times this."""
        return vae_config(self.vae)["scaling_factor"]

    @property
    def vae_stride(self) -> int:
        """The VAE's spatial stride: pixels along each side of a latent."""
        return 2 ** (len(vae_config(self.vae)["block_out_channels"]) - 1)

    def dtypes(self) -> Precision:
        fast_bf16 = self.host.computes_bf16(self.host.device)
        return choose_precision(self.precision, self.fp8, fast_bf16, self.host.holds)

    def load_transformer(self, loras: tuple[Lora, ...]) -> Any:
        """The transformer with `loras` merged in. Changing them reads the weights afresh."""
        precision = self.dtypes()
        return self.host.keep(
            "transformer",
            (self.transformer, loras, precision),
            lambda: _read_transformer(self.transformer, loras, precision, self.host),
        )

    def load_vae(self) -> Any:
        # Never fp16, in which this VAE overflows.
        dtype = torch.bfloat16 if self.host.computes_bf16(self.host.vae_device) else torch.float32
        return self.host.keep("vae", (self.vae, dtype), lambda: _read_vae(self.vae, dtype))


def transformer_path(model: Path) -> Path:
    return model / "transformer" if (model / "transformer").is_dir() else model


def own_vae(model: Path) -> Path | None:
    """The VAE in the same diffusers folder as `model`."""
    transformer = transformer_path(model)
    vae = transformer.parent / "vae"
    return vae if transformer.is_dir() and vae.is_dir() else None


def _read_transformer(
    weights: Weights, loras: tuple[Lora, ...], precision: Precision, host: Host
) -> Any:
    model = empty_transformer(weights)
    make_streamed(model)
    model.set_attn_processor(BoundedAttention())
    if loras:
        host.make_room(host.device, 2**30)
    with ExitStack() as stack:
        read = stack.enter_context(weights.reader())
        sources = [(lora, stack.enter_context(lora.weights.reader())) for lora in loras]
        for done, name in enumerate(weights.shapes, 1):
            tensor = read(name)
            dtype = _storage_dtype(tensor, precision)
            for lora, source in sources:
                if name in lora.parts:
                    change = lora.change(name, source, host.device)
                    tensor = tensor.float().to(host.device) + change.view(tensor.shape)
            path, _, attribute = name.rpartition(".")
            layer = model.get_submodule(path)
            if precision.fp8 and name.endswith(_FP8_WEIGHTS):
                layer.store_in_fp8(tensor.float())
            else:
                stored = {attribute: tensor.cpu().to(dtype)}
                layer.load_state_dict(stored, strict=False, assign=True)
            host.progress("Loading CogVideoX", done, len(weights.shapes))
    return model


def _storage_dtype(tensor: Tensor, precision: Precision) -> torch.dtype:
    """The dtype to keep a weight in: never below both the file's and the compute precision."""
    if precision.compute != torch.float32:
        return precision.storage
    if tensor.dtype.itemsize > 2:  # diffusers saves the position table as float64.
        return torch.float32
    return tensor.dtype if tensor.dtype == torch.float16 else precision.storage


def _read_vae(weights: Weights, dtype: torch.dtype) -> Any:
    model = empty_vae(weights)
    with weights.reader() as read:
        state = {name: read(name).to(dtype) for name in weights.shapes}
    model.load_state_dict(state, assign=True)
    shrink_conv_caches(model)
    return model
