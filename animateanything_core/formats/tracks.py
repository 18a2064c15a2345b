"""Other packs' point tracks, as arrows that keep their timing."""

import logging
import re
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from ..errors import InputError
from ..motion.arrows import Arrow, Drawing, is_on_picture
from ..motion.document import MAX_ARROWS, MAX_POINTS, MAX_REACH, parse_document
from ..motion.size import Size
from .files import read_text, reading
from .values import number, numbers, parse_json, wrong

NORMALISED_BELOW = 3  # KJNodes divides both axes by the height, so a wide canvas exceeds 1.

log = logging.getLogger("animateanything")


def read_drawing(path: str | Path, size: Size) -> Drawing:
    """A motion document, or a track string in pixels of a canvas of `size`.

    Track strings hold no size, so one that ends the name, as in wave_720x480.json, is preferred.
    """
    path = Path(path)
    with reading(path):
        text = read_text(path)
        if not text.lstrip().startswith("["):
            return parse_document(text)
        named = re.search(r"(?<!\d)([1-9]\d{1,4})x([1-9]\d{1,4})$", path.stem)
        return drawing_from_tracks(text, Size(*map(int, named.groups())) if named else size)


def drawing_from_tracks(value: Any, canvas: Size) -> Drawing:
    """A coordinate string, a list of them, or TRACKS, in pixels of `canvas`."""
    if isinstance(value, dict) and "track_path" in value:
        arrows = _from_tensors(value, canvas)
    elif isinstance(value, str) and not value.strip():
        raise InputError("There are no tracks. Paste a coordinate string, or wire one.")
    else:
        tracks = _find_tracks(value, "tracks")
        _check_count(len(tracks))
        if max(np.abs(points).max() for _, points in tracks) < NORMALISED_BELOW:
            raise InputError(
                "The coordinates all lie at the very corner, so they are normalised. Give pixels: "
                "in KJNodes, coord_str and not normalized_str."
            )
        arrows = [_arrow(points, canvas, where) for where, points in tracks]
    return Drawing(_on_canvas(arrows, canvas))


def _on_canvas(arrows: list[Arrow], canvas: Size) -> tuple[Arrow, ...]:
    """The arrows that start on the picture. The others have nothing to move."""
    kept = [arrow for arrow in arrows if is_on_picture(arrow.points[0])]
    advice = "Set the size that they were drawn at, or start them on the picture."
    if not kept:
        raise InputError(f"The tracks all start outside a {canvas} canvas. {advice}")
    if lost := len(arrows) - len(kept):
        log.warning(
            f"{lost} of {len(arrows)} tracks start outside a {canvas} canvas, and are left out. "
            + advice
        )
    return tuple(kept)


def _find_tracks(value: Any, where: str, depth: int = 0) -> list[tuple[str, np.ndarray]]:
    """Each track's place and its points `[T,2]`, however the lists and strings are nested."""
    if isinstance(value, str):
        # Python's own print of a list has single quotes, and the packs accept that.
        text = value.lstrip("\ufeff")
        value = parse_json(text if '"' in text else text.replace("'", '"'))
    if not isinstance(value, list | tuple) or not value or depth > 3:
        raise wrong(where, 'a list of points like {"x": 10, "y": 20}', value)
    places = [f"{where}[{index}]" for index in range(len(value))]
    if _is_point(value[0]):
        return [(where, np.array(list(map(_point, value, places))))]
    return [
        track
        for item, place in zip(value, places, strict=True)
        for track in _find_tracks(item, place, depth + 1)
    ]


def _is_point(value: Any) -> bool:
    pair = isinstance(value, list) and bool(value) and isinstance(value[0], int | float)
    return pair or isinstance(value, dict)


def _point(value: Any, where: str) -> list[float]:
    if isinstance(value, dict):
        return [number(value.get(axis), f"{where}.{axis}") for axis in "xy"]
    return numbers(value, where, 2).tolist()


def _from_tensors(tracks: dict[str, Any], canvas: Size) -> list[Arrow]:
    path, shown = tracks["track_path"], tracks.get("track_visibility")
    if not isinstance(path, Tensor) or path.ndim != 3 or path.shape[2] != 2:
        raise wrong("track_path", "a tensor [frames, tracks, 2]", getattr(path, "shape", path))
    _check_count(path.shape[1])
    points = path.cpu().double().numpy()
    seen = np.isfinite(points).all(2)
    if shown is not None:
        if len(shown) != len(path) or shown[0].numel() not in (1, path.shape[1]):
            raise wrong("track_visibility", f"of shape {tuple(path.shape[:2])}", shown.shape)
        seen &= shown.cpu().bool().numpy().reshape(len(path), -1)
    arrows = []
    for index in np.flatnonzero(seen.any(0)):
        # Hidden points hold anything, often zeros, so the track goes straight across the gap.
        times = np.flatnonzero(seen[:, index])
        bridged = [np.interp(range(len(path)), times, axis) for axis in points[times, index].T]
        arrows.append(_arrow(np.column_stack(bridged), canvas, f"Track {index}"))
    if not arrows:
        raise InputError("No track is ever visible. Give tracks that are.")
    return arrows


def _check_count(tracks: int) -> None:
    if tracks > MAX_ARROWS:
        raise InputError(f"There are {tracks} tracks. Give at most {MAX_ARROWS}.")


def _arrow(pixels: np.ndarray, canvas: Size, where: str) -> Arrow:
    if len(pixels) > MAX_POINTS:
        raise InputError(f"{where} has {len(pixels)} points. Give at most {MAX_POINTS}.")
    fractions = (pixels + 0.5) / canvas
    if np.abs(fractions).max() > MAX_REACH:
        raise InputError(
            f"{where} goes far outside a {canvas} canvas. Set the size it was drawn at."
        )
    if (fractions == fractions[0]).all():
        fractions = fractions[:1]
    return Arrow(tuple((x, y) for x, y in fractions.tolist()), pace="points")
