"""Easing functions, from time in 0..1 to progress in 0..1."""

from collections.abc import Callable

from torch import Tensor

EASINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda time: time,
    "ease in": lambda time: time**2,
    "ease out": lambda time: 1 - (1 - time) ** 2,
    "ease in-out": lambda time: time**2 * (3 - 2 * time),
}

BOUNCES = 3
RESTITUTION = 0.45  # The share of its speed that a thing keeps at each bounce.
OVERSHOOT = 1.7  # Penner's constant for an overshoot of 10%.


def _bounce(time: Tensor) -> Tensor:
    """A ball dropped onto the goal. `clock` counts in units of its first fall."""
    half_flights = [RESTITUTION**bounce for bounce in range(1, BOUNCES + 1)]
    clock, landing = time * (1 + 2 * sum(half_flights)), 1.0
    height = 1 - clock**2
    for half in half_flights:
        height = height.maximum(half**2 - (clock - landing - half) ** 2)
        landing += 2 * half
    return 1 - height.clamp(min=0)


# Only arrows get these easings, which follow a path backwards or past its end.
ARROW_EASINGS = EASINGS | {
    "overshoot": lambda time: 1 + (time - 1) ** 2 * ((OVERSHOOT + 1) * (time - 1) + OVERSHOOT),
    "bounce": _bounce,
}
