"""Checked access to the JSON and the numbers that other tools write."""

import json
from typing import Any

import numpy as np
from torch import Tensor

from ..errors import InputError

MAX_VALUE = 1e18  # Above timestamps in microseconds, and far enough below overflow to be squared.


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"Line {error.lineno}, column {error.colno} is not valid JSON ({error.msg}). "
            "Mend it there, or export it again."
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(
            "The JSON nests too deeply or has a huge number. Export it again."
        ) from error


def wrong(where: str, expected: str, found: Any) -> InputError:
    shown = "nothing" if found is None else " ".join(repr(found)[:60].split())
    return InputError(f"{where} must be {expected}, not {shown}. Mend it, or export it again.")


def numbers(value: Any, where: str, *counts: int) -> np.ndarray:
    """`value` as flat, finite float64 numbers. Their count must be one of `counts`."""
    try:
        flat = np.asarray(
            value.cpu().double() if isinstance(value, Tensor) else value, "f8"
        ).ravel()
    except (TypeError, ValueError, OverflowError):
        flat = np.empty(0)
    if len(flat) not in counts or not (np.abs(flat) < MAX_VALUE).all():
        expected = "a number" if counts == (1,) else f"{' or '.join(map(str, counts))} numbers"
        raise wrong(where, expected, value)
    return flat


def number(value: Any, where: str, above: float = -MAX_VALUE, below: float = MAX_VALUE) -> float:
    found = float(numbers(value, where, 1)[0])
    if not above < found < below:
        upper = f" and below {below:g}" if below < MAX_VALUE else ""
        raise wrong(where, f"above {above:g}{upper}", value)
    return found


def objects(value: Any, where: str) -> list[dict[str, Any]]:
    """A list of one or more JSON objects."""
    if not (isinstance(value, list) and value and all(isinstance(item, dict) for item in value)):
        raise wrong(where, "a list of one or more objects", value)
    return value
