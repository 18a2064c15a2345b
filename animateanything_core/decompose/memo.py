"""A cache of slow results, so that editing an arrow does not recompute them."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import TypeVar, cast

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from ..motion.size import Size, resize_picture

MAX_BYTES = 120_000_000

Result = TypeVar("Result", bound=Tensor | tuple[Tensor, ...])


class TensorMemo:
    """An LRU cache for pure functions of CPU tensors and numbers, keyed by content.

    A caller that decomposes one picture repeatedly keeps one and passes it to `decompose`. It
    affects only speed. Results must not be changed in place.
    """

    def __init__(self) -> None:
        self._results: OrderedDict[bytes, Tensor | tuple[Tensor, ...]] = OrderedDict()
        self._resized = WeakIdKeyDictionary()
        self._lock = threading.Lock()

    def __call__(self, function: Callable[..., Result], *arguments: object) -> Result:
        """`function(*arguments)`."""
        key = _digest(function.__name__, torch.is_inference_mode_enabled(), *arguments)
        with self._lock:
            result = self._results.pop(key, None)
        if result is None:
            result = function(*arguments)
        with self._lock:
            self._results[key] = result
            while sum(map(_bytes_in, self._results.values())) > MAX_BYTES:
                self._results.popitem(last=False)
        return cast(Result, result)

    def resized(self, picture: Tensor, size: Size) -> Tensor:
        """`resize_picture`, cached by the picture's identity, since a large one is slow to hash."""
        if Size.of(picture) == size:
            return picture
        if Size.of(resized := self._resized.get(picture, picture)) != size:
            resized = self._resized[picture] = resize_picture(picture, size)
        return resized


def _digest(*values: object) -> bytes:
    digest = hashlib.sha256()
    for value in values:
        if isinstance(value, Tensor):
            digest.update(value.contiguous().numpy().data)
        digest.update(repr(getattr(value, "shape", value)).encode())
    return digest.digest()


def _bytes_in(result: Tensor | tuple[Tensor, ...]) -> int:
    return result.nbytes if isinstance(result, Tensor) else sum(each.nbytes for each in result)
