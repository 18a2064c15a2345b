"""A drawing as a motion document, so that the editor can take over strokes that a node has made."""

import json
from dataclasses import fields, is_dataclass
from typing import Any

from .arrows import Brush, Click, Cut, Drawing
from .document import VERSION
from .face import Landmarks

DECIMALS = 5  # A twentieth of a pixel at the largest size.
OMITTED = ("mask", "overlays", "bends", "number")
EDIT_NAMES = {(Click, "point"): "click", (Brush, "points"): "brush", (Cut, "points"): "cut"}


def write_document(drawing: Drawing) -> str:
    """The inverse of `parse_document`. Documents do not store the mask or added layers."""
    return json.dumps({"version": VERSION, "arrows": []} | _to_json(drawing))


def _to_json(value: Any) -> Any:
    if isinstance(value, Landmarks):
        return _to_json(value.points)
    if is_dataclass(value):
        return {
            EDIT_NAMES.get((type(value), field.name), field.name): _to_json(own)
            for field in fields(value)
            if field.name not in OMITTED and (own := getattr(value, field.name)) != field.default
        }
    if isinstance(value, tuple):
        return [_to_json(item) for item in value]
    return round(value, DECIMALS) if isinstance(value, float) else value
