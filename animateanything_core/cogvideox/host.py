"""What sampling needs of the program around it: a device, memory management and progress."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from ..memory import is_out_of_memory
from .layers import streamed_layers

GIB = 2**30

log = logging.getLogger("animateanything")


class Host:
    """Device, model cache and progress outside ComfyUI. The nodes use a subclass.

    Args:
        cap: the most bytes of a CUDA card that it may use.
    """

    def __init__(self, device: torch.device | None = None, cap: float = math.inf):
        self.device = self.vae_device = device or _best_device()
        self._cap = cap
        self._kept: dict[str, tuple[object, Any]] = {}

    def keep(self, role: str, key: object, make: Callable[[], Any]) -> Any:
        """The result of `make`, cached while `key` is unchanged. Each role has one entry."""
        if role in self._kept and self._kept[role][0] != key:
            self.forget(role)  # First, so that two transformers are never in RAM together.
        if role not in self._kept:
            self._kept[role] = key, make()
        return self._kept[role][1]

    def forget(self, role: str) -> None:
        del self._kept[role]

    def computes_bf16(self, device: torch.device) -> bool:
        if device.type == "cuda":
            return torch.cuda.get_device_capability(device)[0] >= 8
        return device.type == "mps" and self.holds(torch.bfloat16)

    def holds(self, dtype: torch.dtype) -> bool:
        """Whether tensors of this dtype can be on the device at all."""
        if self.device.type != "mps":
            return True
        return dtype == torch.bfloat16 and torch.backends.mps.is_macos_or_newer(14, 0)

    def vae_memory(self) -> float:
        """The VAE's budget in bytes. It ignores free memory, so that tiling is reproducible."""
        if self.vae_device.type == "cuda":
            total = torch.cuda.get_device_properties(self.vae_device).total_memory
            return 0.85 * min(total, self._cap) - GIB
        return 8 * GIB

    def make_room(self, device: torch.device, work: float) -> None:
        """Take models off `device` until `work` bytes are free on it."""
        if device.type == "cuda":
            for _, kept in self._kept.values():
                if isinstance(kept, nn.Module) and self._free(device) < work:
                    kept.cpu()

    def place(self, model: nn.Module, device: torch.device, work: float) -> None:
        """Put `model` on `device`, leaving streamed layers in RAM to keep `work` bytes free."""
        self.make_room(device, _bytes_in_ram(model) + work + GIB)
        layers = streamed_layers(model)
        if device.type != "cuda" or not layers:
            model.to(device)
            return
        spare = self._free(device) - work - GIB
        for layer in layers:
            spare -= _bytes_in_ram(layer)
            if spare > 0:
                layer.to(device)

    def _free(self, device: torch.device) -> float:
        torch.cuda.empty_cache()
        under_cap = self._cap - torch.cuda.memory_reserved(device)
        return min(torch.cuda.mem_get_info(device)[0], under_cap)

    def if_it_fits(self, work: Callable[[], Tensor]) -> Tensor | None:
        """The result of `work`, or None if memory ran out. Its tensors are free again by then."""
        try:
            return work()
        except RuntimeError as error:
            if not self.is_out_of_memory(error):
                raise
        return None

    def is_out_of_memory(self, error: Exception) -> bool:
        return is_out_of_memory(error)

    def note(self, text: str) -> None:
        """Tell the artist about a choice that was made for them."""
        log.info(text)

    def progress(self, task: str, done: int, total: int, picture: Tensor | None = None) -> None:
        if done * 10 // total != (done - 1) * 10 // total:
            log.info("%s: %d%%", task, 100 * done // total)

    def stop_if_cancelled(self) -> None:
        """Raises once the artist has cancelled. Outside ComfyUI, Ctrl+C does that."""


@contextmanager
def before_each(modules: Iterable[nn.Module], call: Callable[[], None]) -> Iterator[None]:
    """`call` whenever one of `modules` is about to run. No hook outlives the block."""
    hooks = [module.register_forward_pre_hook(lambda *_: call()) for module in modules]
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()


def _bytes_in_ram(model: nn.Module) -> int:
    return sum(weight.nbytes for weight in model.parameters() if weight.is_cpu)


def _best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
