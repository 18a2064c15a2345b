"""How progress, 0 to 1, follows time, 0 to 1."""

from collections.abc import Callable

from torch import Tensor

EASINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda time: time,
    "ease in": lambda time: time**2,
    "ease out": lambda time: 1 - (1 - time) ** 2,
    "ease in-out": lambda time: time**2 * (3 - 2 * time),
}
