"""Values as JSON with packed arrays beside it, by a schema that both writes and checks them.

The schema is code. A file chooses no class, and nothing in it is trusted.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import psutil
import torch
from torch import Tensor

from ..errors import InputError
from .packing import packed, unpacked

PREFIX = "scene."
MAX_VALUE = 1e12
MAX_ITEMS = 5000
MAX_EXACT_VALUES = 20_000  # An array with at most this many values is never quantised.
_INTEGERS = {"bool": "i1", "float32": "<i4", "float64": "<i8"}


class Archive:
    """The packed arrays of one file, by name."""

    def __init__(self, arrays: Mapping[str, np.ndarray] | None = None):
        self.arrays = dict(arrays or {})
        self._bytes_left = psutil.virtual_memory().available // 2

    def reserve(self, length: float) -> None:
        """Charge bytes to the memory budget, since a small file can declare huge arrays."""
        self._bytes_left -= math.ceil(length)
        if self._bytes_left < 0:
            raise InputError(
                "Its scene needs more memory than is free. Close other programs, or save it "
                "again at a smaller size."
            )


class Kind(NamedTuple):
    """A codec: how one kind of value is written to JSON and an archive, and read back."""

    write: Callable[[Any, Archive], Any]
    read: Callable[[Any, Archive], Any]


class DamagedError(InputError):
    """A stored value that the schema rejects. `where` is its path in the JSON."""

    def __init__(self, where: str = ""):
        self.where = where
        super().__init__(f"Its scene{where} is damaged. Copy the file again, or save it again.")


def check(sound: object) -> None:
    if not sound:
        raise DamagedError


def number(low: float = -MAX_VALUE, high: float = MAX_VALUE, kind: type = float) -> Kind:
    def read(value: Any, _: Archive) -> Any:
        check(type(value) in (kind, int) and low <= value <= high)
        return kind(value)

    return Kind(lambda value, _: kind(value), read)


FLAG = number(0, 1, bool)


def optional(kind: Kind, absent: object = None) -> Kind:
    """A value of `kind`, or `absent`, which is written as null."""
    return Kind(
        lambda value, archive: (
            None if value is absent or _equal_floats(value, absent) else kind.write(value, archive)
        ),
        lambda value, archive: absent if value is None else kind.read(value, archive),
    )


def _equal_floats(one: object, other: object) -> bool:
    return isinstance(one, float) and one == other


def row(kind: Kind, least: int = 0, most: int = MAX_ITEMS) -> Kind:
    """A tuple of one kind."""

    def read(values: Any, archive: Archive) -> tuple[Any, ...]:
        check(isinstance(values, list) and least <= len(values) <= most)
        return tuple(kind.read(value, archive) for value in values)

    return Kind(lambda values, archive: [kind.write(value, archive) for value in values], read)


def converted(kind: Kind, to_stored: Callable[..., Any], from_stored: Callable[..., Any]) -> Kind:
    return Kind(
        lambda value, archive: kind.write(to_stored(value), archive),
        lambda value, archive: from_stored(kind.read(value, archive)),
    )


def checked(kind: Kind, sound: Callable[[Any], object]) -> Kind:
    def read(stored: Any, archive: Archive) -> Any:
        check(sound(value := kind.read(stored, archive)))
        return value

    return Kind(kind.write, read)


def shared(kind: Kind) -> Kind:
    """An object that several values may hold. It is stored once, and later named by its number."""
    numbers: dict[Any, int] = {}
    objects: list[Any] = []

    def write(value: Any, archive: Archive) -> Any:
        if value in numbers:
            return numbers[value]
        numbers[value] = len(numbers)
        return kind.write(value, archive)

    def read(value: Any, archive: Archive) -> Any:
        if type(value) is int:
            check(0 <= value < len(objects))
            return objects[value]
        objects.append(kind.read(value, archive))
        return objects[-1]

    return Kind(write, read)


def record(cls: Any, sound: Callable[[Any], object] = lambda _: True, /, **kinds: Kind) -> Kind:
    """A dataclass, with a kind for every field. One that an older file lacks has its default."""
    fields = dataclasses.fields(cls)
    if unsaved := {field.name for field in fields} ^ kinds.keys():
        raise TypeError(f"The schema and {cls.__name__} differ in {sorted(unsaved)}.")
    required = {f.name for f in fields if f.default is f.default_factory is dataclasses.MISSING}

    def write(value: Any, archive: Archive) -> dict[str, Any]:
        return {name: kind.write(getattr(value, name), archive) for name, kind in kinds.items()}

    def read(stored: Any, archive: Archive) -> Any:
        check(isinstance(stored, dict) and required <= stored.keys())
        if unknown := sorted(stored.keys() - kinds.keys()):
            raise InputError(
                f"Its scene has a {unknown[0][:20]!r}, which this release does not know. "
                "Update the AnimateAnything pack."
            )
        values = {}
        for name in filter(stored.__contains__, kinds):
            try:
                values[name] = kinds[name].read(stored[name], archive)
            except DamagedError as error:
                raise DamagedError(f".{name}{error.where}") from None
        check(sound(value := cls(**values)))
        return value

    return Kind(write, read)


def array(
    *sides: int | None,
    dtype: str = "float32",
    low: float = -MAX_VALUE,
    high: float = MAX_VALUE,
    levels: Callable[[np.ndarray], int] = lambda _: 0,
) -> Kind:
    """Values from `low` to `high`. A side of None may have any length.

    A large float32 array is quantised to `levels` steps in each unit, unless that is 0.
    """
    integers = _INTEGERS[dtype]

    def write(value: Any, archive: Archive) -> dict[str, Any]:
        values = np.asarray(value.cpu() if isinstance(value, Tensor) else value, dtype)
        steps = levels(values) if values.size > MAX_EXACT_VALUES else 0
        if steps:
            most = 2**30 / steps
            values = values.clip(max(low, -most), min(high, most))
            values = np.rint(np.multiply(values, steps, out=values), out=values).astype(integers)
        elif dtype != "bool":
            values = values.clip(low, high)
        name = f"{PREFIX}{len(archive.arrays)}"
        archive.arrays[name] = packed(np.ascontiguousarray(values).view(integers))
        return {"tensor": name, "shape": values.shape, "levels": steps}

    def read(stored: Any, archive: Archive) -> np.ndarray:
        check(isinstance(stored, dict) and (name := str(stored.get("tensor"))) in archive.arrays)
        shape = row(number(1, kind=int), len(sides), len(sides)).read(stored.get("shape"), archive)
        steps = number(0, 2**24 * (dtype == "float32"), int).read(stored.get("levels"), archive)
        check(all(side in (None, found) for side, found in zip(sides, shape, strict=True)))
        archive.reserve(math.prod(shape) * np.dtype(dtype).itemsize)
        numbers = unpacked(archive.arrays[name], shape, integers)
        if dtype == "bool":
            return numbers > 0
        values = np.divide(numbers, steps, dtype=dtype) if steps else numbers.view(dtype)
        check(values.dtype.type(low) <= values.min() and values.max() <= values.dtype.type(high))
        return values

    return Kind(write, read)


def tensor(*sides: int | None, **options: Any) -> Kind:
    """As `array`, read as a tensor."""
    return converted(array(*sides, **options), lambda value: value, torch.from_numpy)
