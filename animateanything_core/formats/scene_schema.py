"""The scene file's schema: every field of a flow, with its allowed values."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import or_
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..limits import MAX_FRAMES, MAX_WHOLE_SIDE, check_output, check_whole
from ..motion.baking import MAX_POSES, baked
from ..motion.correction import Correction
from ..motion.current import Current
from ..motion.flow import THUMBNAIL, Flow
from ..motion.keyframes import Keyframes
from ..motion.layer import Layer, never, opaque
from ..motion.oscillation import Oscillation
from ..motion.projection import FIXED, Projection
from ..motion.rect import Rect
from ..motion.region import Region
from ..motion.sampled import Poses, SampledWarp
from ..motion.scene import Plate, Scene
from ..motion.size import Size
from ..motion.views import Recording
from ..motion.warp import STILL, Warp
from ..motion.window import Window
from .records import (
    FLAG,
    Archive,
    DamagedError,
    Kind,
    array,
    check,
    checked,
    converted,
    number,
    optional,
    record,
    row,
    shared,
    tensor,
)
from .values import parse_json

TOLERANCE = 1 / 64  # In pixels of the output, for each step from a warp to its stored samples.
MAX_CELLS = 512  # Along a side of a current's fields.
REACH = 16  # No part of a scene lies farther from its corner than this many long sides.
BYTES_TO_DRAW = 16  # For each pixel of a layer: its RGBA texture alone.


def stored(flow: Flow) -> tuple[str, dict[str, np.ndarray]]:
    """The flow as JSON, and the packed arrays that this names."""
    scene, archive = flow.source, Archive()
    tolerance = TOLERANCE * min(1, *np.divide(scene.size, flow.window.whole))
    schema = _schema(flow.times, tolerance, tolerance * _camera_units(scene))
    sampled = scene.changed(warp=partial(_baked, scene, flow.times, tolerance))
    sampled = replace(sampled, hidden=scene.hidden, recording=_solved(scene.recording))
    text = json.dumps(schema.write(replace(flow, source=sampled), archive))
    try:  # Check that it reads back now, while the user can still change the shot.
        restored(text, archive.arrays)
    except DamagedError as error:
        raise InputError(
            f"This flow cannot be saved, since its scene{error.where} is out of bounds. Make the "
            "motion smaller, or save it as a .flo sequence."
        ) from error
    return text, archive.arrays


def restored(text: str, arrays: Mapping[str, np.ndarray]) -> Flow:
    """The inverse of `stored`. The input is untrusted, and is checked in full."""
    archive = Archive(arrays)
    flow: Flow = _schema().read(parse_json(text), archive)
    check_output(flow.frames, flow.size)
    check_whole(flow.window.whole)
    check_whole(size := flow.source.size)
    scale = flow.window.whole.pixels / size.pixels
    for rect in _rects(flow.source):
        check(max(map(abs, rect)) <= REACH * max(size))
        archive.reserve(BYTES_TO_DRAW * rect.size.pixels * scale)
    for layer in (flow.source.background, *flow.source.layers):
        if isinstance(layer.warp, SampledWarp) and layer.warp.weights is not None:
            archive.reserve(
                12 * layer.warp.weights.shape[1] * layer.region.rect.size.pixels * scale
            )
    return flow


def _rects(scene: Scene) -> list[Rect]:
    parts: list[Any] = [scene.plate, scene.bystanders]
    for layer in (scene.background, *scene.layers):
        parts += [layer.region, layer.shadow, layer.correction, *layer.currents]
        parts += [current.region for current in layer.currents]
    return [part.rect for part in parts if part]


def _baked(scene: Scene, frames: Sequence[float], tolerance: float, warp: Warp) -> Warp:
    if warp is STILL:
        return warp
    users = [layer for layer in (scene.background, *scene.layers) if layer.warp is warp]
    parts = (part for each in users for part in (each.region, each.shadow, each.correction) if part)
    rect = reduce(or_, (part.rect for part in parts))
    return baked(warp, users[0].lift, rect, scene.size, frames, tolerance)


def _camera_units(scene: Scene) -> np.ndarray:
    """`[4,4]`: the change in each element of a camera's matrix that could move a point by 1 px."""
    depths = (layer.inverse_depth for layer in (scene.background, *scene.layers))
    side, near = max(scene.size), max(1.0 if each is None else float(each.max()) for each in depths)
    return 1 / np.outer([1, 1, side, side / near], [side, side, 1, near])


def _solved(recording: Recording | None) -> Recording | None:
    """The recording, or None if solving it fails. A clip's camera is solved lazily."""
    try:
        return recording if recording and len(recording.poses) else None
    except InputError:
        return None


def _colour_levels(colours: np.ndarray) -> int:
    """8 bits if that loses nothing, and else 12."""
    return 255 if np.array_equal(np.rint(colours * 255) / 255, colours) else 16 * 255


def _fills(planes: Tensor | None, rect: Rect) -> bool:
    return planes is None or planes.shape[-2:] == rect.size.shape


def _is_rigid_path(poses: Tensor) -> bool:
    turns = poses[:, :3, :3]
    upright = torch.allclose(turns @ turns.mT, torch.eye(3).to(turns), atol=1e-3)
    return len(poses) > 1 and upright and bool((turns.det() > 0).all())


def _is_consistent(warp: SampledWarp) -> bool:
    count = len(warp.times) if warp.weights is None else warp.weights.shape[1]
    if warp.weights is not None and (len(warp.weights) != len(warp.times) or count > MAX_POSES):
        return False
    poses = filter(None, (warp.moves, warp.trend, warp.approach))
    return all(len(each.values) == count for each in poses) and min(warp.trend.size) > 1


def _schema(
    frames: Sequence[float] = (), tolerance: float = TOLERANCE, camera_tolerance: Any = 0
) -> Kind:
    """The schema for one file. Functions of time are stored exactly at `frames`."""
    size = converted(row(number(1, MAX_WHOLE_SIDE, int), 2, 2), tuple, lambda sides: Size(*sides))
    rect = converted(row(number(kind=int), 4, 4), tuple, lambda edges: Rect(*edges))
    rect = checked(rect, lambda found: not found.is_empty)
    times = checked(array(None, dtype="float64"), lambda found: (np.diff(found) > 0).all())
    alpha = tensor(None, None, low=0, high=1)
    region = record(Region, lambda each: _fills(each.alpha, each.rect), alpha=alpha, rect=rect)

    def colours(*sides: int | None) -> Kind:
        return tensor(*sides, low=0, high=1, levels=_colour_levels)

    def keyframes(*sides: int, **bounds: Any) -> Kind:
        values = array(None, *sides, dtype="float64", **bounds)
        return record(
            Keyframes, lambda k: len(k.times) == len(k.values), times=times, values=values
        )

    def curve(within: float, result: Callable[[Any], Any] = float, **bounds: Any) -> Kind:
        return converted(
            keyframes(**bounds),
            lambda function: Keyframes.of(function, frames, within),
            lambda keys: lambda time: result(keys(time)),
        )

    def poses(channels: int, levels: int) -> Kind:
        return record(
            Poses,
            values=tensor(None, channels, None, None, levels=lambda _: levels),
            origin=row(number(-1e7, 1e7), 2, 2),
            spacing=row(number(1e-3, 1e7), 2, 2),
        )

    moves = poses(2, 2 ** min(math.ceil(-math.log2(tolerance)), 12))
    warp = record(
        SampledWarp,
        _is_consistent,
        times=times,
        weights=optional(array(None, None, dtype="float64", low=-1e6, high=1e6)),
        moves=moves,
        trend=moves,
        approach=optional(poses(1, 2**18)),
        tear=optional(number(0), math.inf),
        pivot=optional(
            converted(row(number(), 2, 2), lambda z: (z.real, z.imag), lambda xy: complex(*xy))
        ),
    )
    camera = converted(
        keyframes(4, 4),
        lambda projection: Keyframes.of(projection.matrix, frames, camera_tolerance),
        lambda keys: Projection(lambda time: torch.from_numpy(keys(time))),
    )
    wobble = record(
        Oscillation,
        lambda each: len(each.modes) == len(each.cycles),
        modes=tensor(None, 2, 2, None, None, low=-1e5, high=1e5),
        cycles=row(number(-1e5, 1e5)),
    )
    current = record(
        Current,
        lambda each: max(each.velocity.shape) <= MAX_CELLS,
        region=region,
        rect=rect,
        velocity=tensor(2, None, None, low=-1e5, high=1e5),
        cycles=number(1, 1e5, int),
        wobble=optional(wobble),
        clock=optional(curve(1e-5, low=-1e5, high=1e5), float),
    )
    correction = record(
        Correction,
        lambda each: _fills(each.colour, each.rect) and _fills(each.alpha, each.rect),
        colour=colours(3, None, None),
        alpha=alpha,
        rect=rect,
    )
    layer = record(
        Layer,
        lambda e: all(_fills(p, e.region.rect) for p in (e.inverse_depth, e.colours, e.under)),
        region=region,
        warp=optional(shared(warp), STILL),
        camera=optional(shared(camera), FIXED),
        inverse_depth=optional(tensor(None, None, low=0)),
        clearance=optional(number(1e-6), math.inf),
        opacity=optional(curve(1e-3, low=0, high=1), opaque),
        colours=optional(colours(3, None, None)),
        shadow=optional(region),
        currents=row(current),
        under=optional(colours(3, None, None)),
        invented=FLAG,
        unsure=optional(curve(0.25, lambda value: bool(value > 0.5)), never),
        correction=optional(correction),
        auto_shadow=FLAG,
    )
    recording = record(
        Recording,
        lambda each: each.intrinsics is None or len(each.intrinsics) == len(each.poses),
        poses=checked(tensor(None, 4, 4, dtype="float64"), _is_rigid_path),
        intrinsics=optional(tensor(None, 4, dtype="float64", low=1e-3, high=1e3)),
        scene_distance=number(1e-9),
        has_unit=FLAG,
    )
    plate_planes = converted(
        colours(3, None, None),
        lambda picture: picture.permute(2, 0, 1),
        lambda planes: planes.permute(1, 2, 0).contiguous(),
    )
    scene = record(
        Scene,
        lambda each: each.background.region.area == each.background.region.rect.size.pixels,
        size=size,
        background=layer,
        layers=row(layer),
        has_depth=FLAG,
        plate=optional(record(Plate, colours=plate_planes, rect=rect)),
        bystanders=optional(region),
        hidden=optional(tensor(None, None, None, dtype="bool")),
        recording=optional(recording),
    )
    window = converted(
        row(rect, 2, 2),
        lambda each: (Rect.of(each.whole), each.rect),
        lambda rects: Window(rects[0].size, rects[1]),
    )
    return record(
        Flow,
        lambda flow: flow.window.rect & Rect.of(flow.window.whole) == flow.window.rect,
        source=scene,
        times=row(number(0, 1), 2, MAX_FRAMES),
        window=window,
        thumbnail=optional(colours(*THUMBNAIL.shape, 3)),
    )
