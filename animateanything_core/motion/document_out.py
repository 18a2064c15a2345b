"""A drawing as a motion document, so that the editor can take over strokes that a node has made."""

import json
from dataclasses import fields, is_dataclass
from typing import Any

from .arrows import Brush, Click, Cut, Drawing
from .document import VERSION
from .face import Landmarks

DECIMALS = 5  # A twentieth of a pixel at the largest size.
UNWRITTEN = ("mask", "overlays", "bends", "number")
EDIT_NAMES = {(Click, "point"): "click", (Brush, "points"): "brush", (Cut, "points"): "cut"}


def write_document(drawing: Drawing) -> str:
    """The inverse of `parse_document`. A mask and added layers are no part of a document."""
    return json.dumps({"version": VERSION, "arrows": []} | _plain(drawing))


def _plain(value: Any) -> Any:
    if isinstance(value, Landmarks):
        return _plain(value.points)
    if is_dataclass(value):
        return {
            EDIT_NAMES.get((type(value), field.name), field.name): _plain(own)
            for field in fields(value)
            if field.name not in UNWRITTEN and (own := getattr(value, field.name)) != field.default
        }
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return round(value, DECIMALS) if isinstance(value, float) else value
