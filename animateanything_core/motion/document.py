"""The motion document: the JSON string that holds the editor's whole state."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, replace
from functools import partial
from typing import Any, TypeVar, get_args

from ..errors import InputError
from .arrows import (
    CHANNELS,
    Anchor,
    Arrow,
    Brush,
    Click,
    Cut,
    Drawing,
    Edit,
    Extent,
    Fluid,
    Hold,
    Key,
    Pace,
    Point,
    Repeat,
    Stream,
    Sway,
)
from .easing import ARROW_EASINGS
from .face import LANDMARKS, Landmarks

VERSION = 3  # Each version only adds fields, so one reader serves them all.
EMPTY_DOCUMENT = '{"version": 1, "arrows": []}'
MAX_CHARACTERS = 8_000_000
MAX_ARROWS = 1000
MAX_STROKES = 100
MAX_POINTS = 5000
MAX_EDITS = 1000
MAX_JOINTS = 12
MAX_FACES = 16
MAX_REACH = 20.0  # In picture widths or heights. Pixel coordinates, given by mistake, exceed it.
# The version that brought each field. All others are in version 1.
FIELD_VERSIONS = {
    **dict.fromkeys(("streams", "sways", "arrive", "ground", "shadow", "times", "keys"), 2),
    **dict.fromkeys(("repeats", "opacity", "squash", "yaw", "pitch", "swivel", "joints", "cut"), 2),
    **dict.fromkeys(("faces", "adds", "stretch", "blink", "smile", "brows", "gaze_x", "gaze_y"), 3),
    "auto_shadow": 3,
}

Item = TypeVar("Item")
Reader = Callable[[Any, str], Any]


def parse_document(text: str) -> Drawing:
    """Read a motion document. A blank one is an empty drawing."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"The motion document is over {MAX_CHARACTERS:,} characters. Use fewer points."
        )
    try:
        document = json.loads(text.strip() or EMPTY_DOCUMENT)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"The motion document is not valid JSON ({error}). Mend it there, or draw again."
        ) from error
    if not isinstance(document, dict) or type(document.get("version")) not in (int, float):
        raise InputError(f"A motion document has a version and arrows, like {EMPTY_DOCUMENT}.")
    if (version := document.pop("version")) not in range(1, VERSION + 1):
        raise InputError(
            f"The motion document is version {version}, and this release reads versions 1 to "
            f"{VERSION}. Update the AnimateAnything pack."
        )
    return Drawing(**_fields(document, "", _LISTS))


def document_schema() -> dict[str, Any]:
    """The document's schema for the editor, so that the JavaScript does not duplicate it.

    `defaults`, `limits` (least, most) and `choices` are by field name, which therefore means the
    same in every list. A document is saved at the highest of its fields' `versions`.
    """
    readers = {name: read for table in _TABLES.values() for name, read in table.items()}
    bound = [(name, read) for name, read in readers.items() if isinstance(read, partial)]
    return {
        "version": VERSION,
        "versions": FIELD_VERSIONS,
        "reach": MAX_REACH,
        "most_joints": MAX_JOINTS,
        "defaults": {
            field.name: field.default
            for kind in _TABLES
            for field in fields(kind)
            if field.name in readers and isinstance(field.default, int | float | str)
        },
        "limits": {name: read.args for name, read in bound if read.func is _number},
        "choices": {name: list(read.args[0]) for name, read in bound if read.func is _choice},
    }


def _wrong(where: str, expected: str, value: Any) -> InputError:
    found = json.dumps(value)[:60]
    return InputError(f"In the motion document, {where} must be {expected}, not {found}.")


def _fields(
    value: Any, where: str, readers: Mapping[str, Reader], required: str | None = None
) -> dict[str, Any]:
    if not isinstance(value, dict) or (required and required not in value):
        raise _wrong(where, f'an object with "{required}"' if required else "an object", value)
    prefix = f"{where}." if where else ""
    for name in value:
        if name not in readers:
            raise InputError(
                f"The motion document has an unknown field, {prefix}{name[:40]}. "
                f"Use one of: {', '.join(readers)}."
            )
    return {name: readers[name](item, prefix + name) for name, item in value.items()}


def _list(
    read: Callable[[Any, str], Item], least: int, most: int, value: Any, where: str
) -> tuple[Item, ...]:
    if not isinstance(value, list) or not least <= len(value) <= most:
        raise _wrong(where, f"a list of {least} to {most} items", value)
    return tuple(read(item, f"{where}[{index}]") for index, item in enumerate(value))


def _number(least: float, most: float, value: Any, where: str) -> float:
    if type(value) not in (int, float) or not least <= value <= most:
        raise _wrong(where, f"a number from {least:g} to {most:g}", value)
    return float(value)


def _choice(choices: Iterable[Any], value: Any, where: str) -> Any:
    for choice in choices:
        if value == choice and isinstance(value, bool) == isinstance(choice, bool):
            return choice
    raise _wrong(where, f"one of {json.dumps(list(choices))[1:-1]}", value)


def _point(value: Any, where: str) -> Point:
    if not (
        isinstance(value, list)
        and len(value) == 2
        and all(type(side) in (int, float) and abs(side) <= MAX_REACH for side in value)
    ):
        raise _wrong(where, "[x, y] as fractions of the picture's width and height", value)
    return float(value[0]), float(value[1])


_points = partial(_list, _point, 1, MAX_POINTS)
_flag = partial(_choice, (True, False))


_BRUSH_FIELDS: dict[str, Reader] = {
    "brush": _points,
    "radius": partial(_number, 0.0001, 1),
    "subtract": _flag,
}


def _edit(value: Any, where: str) -> Edit:
    if isinstance(value, dict) and "click" in value:
        found = _fields(value, where, {"click": _point, "subtract": _flag})
        return Click(found.pop("click"), **found)
    if isinstance(value, dict) and "cut" in value:
        return Cut(_fields(value, where, {"cut": partial(_list, _point, 2, MAX_POINTS)})["cut"])
    found = _fields(value, where, _BRUSH_FIELDS, required="brush")
    return Brush(found.pop("brush"), **found)


_edits = partial(_list, _edit, 0, MAX_EDITS)


def _key(value: Any, where: str) -> Key:
    readers = {name: _ARROW_FIELDS[name] for name in ("easing", *CHANNELS)}
    return Key(**_fields(value, where, readers))


_ARROW_FIELDS: dict[str, Reader] = {
    "points": _points,
    "start": partial(_number, 0, 1),
    "end": partial(_number, 0, 1),
    "easing": partial(_choice, ARROW_EASINGS),
    "repeat": partial(_choice, get_args(Repeat)),
    "pace": partial(_choice, get_args(Pace)),
    "turn": partial(_number, -3600, 3600),
    "steer": _flag,
    "grow": partial(_number, 0.05, 20),
    "layer": partial(_choice, range(-9, 10)),
    "extent": partial(_choice, get_args(Extent)),
    "edits": _edits,
    "arrive": _flag,
    "ground": partial(_choice, (True, False, None)),
    "shadow": _edits,
    "times": partial(_list, partial(_number, 0, 1), 0, MAX_POINTS),
    "keys": partial(_list, _key, 0, MAX_POINTS),
    "repeats": partial(_choice, range(1, 25)),
    "opacity": partial(_number, 0, 1),
    "squash": partial(_number, 0, 1),
    "yaw": partial(_number, -40, 40),
    "pitch": partial(_number, -40, 40),
    "swivel": partial(_choice, (True, False, None)),
    "joints": partial(_list, _point, 0, MAX_JOINTS),
    "adds": _flag,
    "auto_shadow": _flag,
    "stretch": partial(_number, 0.5, 2),
    "blink": partial(_number, 0, 1),
    **dict.fromkeys(("smile", "brows", "gaze_x", "gaze_y"), partial(_number, -1, 1)),
}


def _arrow(value: Any, where: str) -> Arrow:
    arrow = Arrow(**_fields(value, where, _ARROW_FIELDS, required="points"))
    if arrow.end <= arrow.start:
        raise _wrong(f"{where}.end", f"later than its start, {arrow.start:g}", arrow.end)
    if arrow.arrive and arrow.repeat == "loop":
        raise _wrong(f"{where}.repeat", '"once" or "return" for an arrow that arrives', "loop")
    times, count = list(arrow.times), len(arrow.points)
    if times and (len(times) != count or times != sorted(times)):
        raise _wrong(f"{where}.times", f"a time for each of its {count} points, in order", times)
    if arrow.keys and len(arrow.keys) != len(times):
        raise _wrong(f"{where}.keys", f"one for each of its {len(times)} times", value["keys"])
    if arrow.joints and (arrow.squash or arrow.changes("yaw") or arrow.changes("pitch")):
        raise InputError(
            f"In the motion document, {where} has joints, and a limb cannot squash, yaw or pitch. "
            "Give that to an arrow on the body."
        )
    return arrow


_HOLD_FIELDS: dict[str, Reader] = {"edits": _edits, "anchor": partial(_choice, get_args(Anchor))}


def _hold(value: Any, where: str) -> Hold:
    return Hold(**_fields(value, where, _HOLD_FIELDS, required="edits"))


_STROKE_FIELDS: dict[str, Reader] = {
    **{name: _ARROW_FIELDS[name] for name in ("points", "extent", "edits")},
    "seed": partial(_number, 0, 2**32 - 1),
}
_STREAM_FIELDS: dict[str, Reader] = _STROKE_FIELDS | {
    "speed": partial(_number, 0, 4),
    "kind": partial(_choice, get_args(Fluid)),
    "strength": partial(_number, 0, 4),
}
_SWAY_FIELDS: dict[str, Reader] = _STROKE_FIELDS | {
    "amount": partial(_number, 0, 0.5),
    "cycles": partial(_number, 0.1, 100),
    "gusts": partial(_number, 0, 1),
    "waves": partial(_number, 0, 4),
}


def _stroke(kind: type[Stream | Sway], value: Any, where: str) -> Stream | Sway:
    stroke = kind(**_fields(value, where, _TABLES[kind], required="points"))
    if stroke.seed % 1:
        raise _wrong(f"{where}.seed", "a whole number", stroke.seed)
    return replace(stroke, seed=int(stroke.seed))


def _face(value: Any, where: str) -> Landmarks:
    return Landmarks(_list(_point, LANDMARKS, LANDMARKS, value, where))


_LISTS: dict[str, Reader] = {
    "arrows": partial(_list, _arrow, 0, MAX_ARROWS),
    "holds": partial(_list, _hold, 0, MAX_ARROWS),
    "streams": partial(_list, partial(_stroke, Stream), 0, MAX_STROKES),
    "sways": partial(_list, partial(_stroke, Sway), 0, MAX_STROKES),
    "faces": partial(_list, _face, 0, MAX_FACES),
}
_TABLES: dict[Any, dict[str, Reader]] = {
    Brush: _BRUSH_FIELDS,
    Arrow: _ARROW_FIELDS,
    Hold: _HOLD_FIELDS,
    Stream: _STREAM_FIELDS,
    Sway: _SWAY_FIELDS,
}
