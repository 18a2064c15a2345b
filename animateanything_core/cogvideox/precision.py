"""The dtypes in which the transformer is stored and run on a given device."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

PRECISIONS = ("auto", "fp16", "fp32")


@dataclass(frozen=True)
class Precision:
    """The dtypes in which the transformer is stored and run.

    Attributes:
        compute: the dtype of activations.
        storage: the widest dtype in which weights are kept. Each layer casts as it runs.
        fp8: whether the large matrices are kept in 8 bits.
    """

    compute: torch.dtype
    storage: torch.dtype
    fp8: bool = False

    def __str__(self) -> str:
        weights = "float8" if self.fp8 else self.storage
        return f"{self.compute} with {weights} weights".replace("torch.", "")


def choose_precision(
    choice: str, fp8: bool, fast_bf16: bool, holds: Callable[[torch.dtype], bool]
) -> Precision:
    """The dtypes for a device. `holds` tells whether it can store a dtype.

    The models were trained in bf16 and overflow in fp16, so a device without bf16 gets fp32.
    Its weights still stay in 16 bits, as they are in the file.
    """
    fp8 = fp8 and holds(torch.float8_e4m3fn)
    if choice == "fp16":
        return Precision(torch.float16, torch.float16, fp8)
    if choice == "auto" and fast_bf16:
        return Precision(torch.bfloat16, torch.bfloat16, fp8)
    return Precision(torch.float32, torch.bfloat16 if holds(torch.bfloat16) else torch.float16, fp8)
