"""bfloat16 on the processors that multiply it natively."""

import torch


def fast_on_cpu() -> torch.autocast:
    """Halves a vision model's time where the CPU has bfloat16 instructions.

    It is off elsewhere, since emulated bfloat16 is slower than float32, and leaves a GPU alone.
    """
    is_native = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()  # It is not public API.
    return torch.autocast("cpu", torch.bfloat16, enabled=is_native)
