"""Remember slow results by their inputs' content, so that a changed arrow redoes none of them."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable
from functools import wraps

import torch
from torch import Tensor

MOST_BYTES = 120_000_000

_kept: OrderedDict[bytes, Tensor] = OrderedDict()
_lock = threading.Lock()


def by_content(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """For a pure function of CPU tensors and numbers. Callers do not change its result."""

    @wraps(function)
    def remembering(*arguments: Tensor | float) -> Tensor:
        digest = hashlib.sha256(f"{function.__name__}{torch.is_inference_mode_enabled()}".encode())
        for argument in arguments:
            if isinstance(argument, Tensor):
                digest.update(argument.contiguous().numpy().data)
            digest.update(repr(getattr(argument, "shape", argument)).encode())
        with _lock:
            result = _kept.pop(digest.digest(), None)
        if result is None:
            result = function(*arguments)
        with _lock:
            _kept[digest.digest()] = result
            while sum(each.nbytes for each in _kept.values()) > MOST_BYTES:
                _kept.popitem(last=False)
        return result

    return remembering
