"""ComfyUI as the sampler's host: its memory manager, progress bar and cancel button."""

import math
import weakref
from typing import Any

import torch
from comfy import model_management, model_patcher, ops, utils
from PIL import Image
from torch import Tensor, nn

from ...animateanything_core.cogvideox.host import GIB, Host
from ...animateanything_core.cogvideox.layers import streamed_layers
from ...animateanything_core.formats.pictures import to_bytes
from ...animateanything_core.motion.size import Size, resize_picture
from ..messages import show_status

PREVIEW_SIDE = 512
EVERYTHING = 1e30  # Bytes. ComfyUI's own way of asking for all memory.


class CogVideoX(nn.Module):
    """A wrapper for ComfyUI to manage. ComfyUI sets `device`, which diffusers' models forbid."""

    def __init__(self, model: nn.Module):
        super().__init__()
        self.model = model
        for layer in streamed_layers(model):
            # Tells ComfyUI that this layer still works when its weights are left in RAM.
            vars(layer)["comfy_cast_weights"] = True
        if getattr(ops, "NVIDIA_MEMORY_CONV_BUG_WORKAROUND", False):
            # PyTorch 2.9 takes many times the memory for a 16-bit Conv3d. ComfyUI's does not.
            for layer in model.modules():
                if isinstance(layer, nn.Conv3d):
                    layer.__class__ = ops.disable_weight_init.Conv3d


class ComfyHost(Host):
    """Loads models through ComfyUI's memory manager, and reports on the running node."""

    _shared: "weakref.ref[ComfyHost] | None" = None

    def __init__(self) -> None:
        super().__init__(model_management.get_torch_device())
        self.vae_device = model_management.vae_device()
        self._patchers: dict[nn.Module, Any] = {}
        self._bar = utils.ProgressBar(1)
        self._task = ""

    @classmethod
    def shared(cls) -> "ComfyHost":
        """One host, and so one transformer in RAM, for all loader nodes.

        It is held weakly: when ComfyUI drops the last loader's output, the weights go too.
        """
        host = cls._shared() if cls._shared else None
        if host is None:
            host = cls()
            cls._shared = weakref.ref(host)
        return host

    def begin(self) -> None:
        """Start a node's work, with a progress bar of its own."""
        self._task = ""

    def forget(self, role: str) -> None:
        # ComfyUI holds a patcher weakly, and frees a model whose patcher has gone.
        self._patchers = {m: p for m, p in self._patchers.items() if m is not self._kept[role][1]}
        super().forget(role)

    def computes_bf16(self, device: torch.device) -> bool:
        return model_management.should_use_bf16(device)

    def holds(self, dtype: torch.dtype) -> bool:
        return super().holds(dtype) and model_management.supports_cast(self.device, dtype)

    def vae_memory(self) -> float:
        total = model_management.get_total_memory(self.vae_device)
        if self.vae_device.type in ("cpu", "mps"):  # Shared with the transformer and the system.
            return total / 3
        return 0.9 * total - model_management.extra_reserved_memory() - GIB

    def make_room(self, device: torch.device, work: float) -> None:
        model_management.free_memory(min(work, EVERYTHING), device)

    def place(self, model: nn.Module, device: torch.device, work: float) -> None:
        if model not in self._patchers:
            offload = torch.device("cpu")
            self._patchers[model] = model_patcher.ModelPatcher(CogVideoX(model), device, offload)
        if math.isinf(work):
            self.make_room(device, work)
            model_management.soft_empty_cache()
        model_management.load_models_gpu(
            [self._patchers[model]],
            memory_required=min(work, EVERYTHING),
            force_full_load=not streamed_layers(model),
        )

    def is_out_of_memory(self, error: Exception) -> bool:
        return model_management.is_oom(error) or super().is_out_of_memory(error)

    def progress(self, task: str, done: int, total: int, picture: Tensor | None = None) -> None:
        self.stop_if_cancelled()
        if task != self._task:
            self._task, self._bar = task, utils.ProgressBar(total)
            show_status(task)
        preview = None
        if picture is not None:
            size = Size.of(picture)
            large = resize_picture(picture, size.scaled(PREVIEW_SIDE / max(size)))
            preview = "JPEG", Image.fromarray(to_bytes(large)), PREVIEW_SIDE
        self._bar.update_absolute(done, total, preview)
        if done == total:
            self._task = ""
            show_status("")

    def stop_if_cancelled(self) -> None:
        model_management.throw_exception_if_processing_interrupted()
