"""Faster kernels, each with a fallback for machines on which it is missing or broken."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

# How far a first result may lie from the fallback's, as a share of its norm.
EXACT_TOLERANCE, LOSSY_TOLERANCE = 0.02, 0.15
EVERY_NTH = 61  # Only every nth row is compared, since all of them would cost memory.

_lossy_allowed = ContextVar("lossy_allowed", default=False)

log = logging.getLogger("animateanything")


@contextmanager
def allowing_loss() -> Iterator[None]:
    """Allow lossy kernels within this block."""
    token = _lossy_allowed.set(True)
    try:
        yield
    finally:
        _lossy_allowed.reset(token)


@dataclass
class FastKernel:
    """A kernel that replaces `fallback` wherever it `suits` the first argument.

    Its first result for each shape is checked against the fallback's. If it differs, or if `fast`
    ever raises, `fallback` is used until the program restarts.
    """

    name: str
    fallback: Callable[..., Tensor]
    fast: Callable[..., Tensor]
    suits: Callable[[Tensor], bool]
    lossy: bool = False
    failed: bool = False
    checked: set[object] = field(default_factory=set)

    def __call__(self, x: Tensor, *more: Any) -> Tensor:
        if not self.failed and (_lossy_allowed.get() or not self.lossy) and self.suits(x):
            try:
                return self._checked(x, *more)
            except torch.OutOfMemoryError:
                raise
            except Exception as error:  # Compilers and other people's kernels raise anything.
                self.failed = True
                log.warning("%s does not work here, and is left out: %.300s", self.name, error)
        return self.fallback(x, *more)

    def _checked(self, x: Tensor, *more: Any) -> Tensor:
        result = self.fast(x, *more)
        if (kind := (x.shape, x.dtype, result.shape)) not in self.checked:
            ours, true = (y[..., ::EVERY_NTH, :].float() for y in (result, self.fallback(x, *more)))
            if (
                not (ours - true).norm()
                <= (LOSSY_TOLERANCE if self.lossy else EXACT_TOLERANCE) * true.norm()
            ):
                raise ArithmeticError("its result is wrong")
            self.checked.add(kind)
        return result


def is_nvidia_at_least(x: Tensor, capability: tuple[int, int]) -> bool:
    """Whether `x` is on an NVIDIA card of this generation or a later one."""
    nvidia = x.is_cuda and not torch.version.hip
    return nvidia and torch.cuda.get_device_capability(x.device) >= capability
