"""Stage 1 by geometry: the controls become a scene of layers, which the camera looks at."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..limits import check_output, check_whole
from ..motion.arrows import Arrow, Drawing
from ..motion.camera import CameraPath
from ..motion.depth import Depth
from ..motion.flow import Flow, even_times
from ..motion.layer import Layer
from ..motion.projection import FIXED, Projection
from ..motion.rect import Rect
from ..motion.region import Region
from ..motion.scene import Scene
from ..motion.size import Size
from ..motion.tracks import Path
from ..motion.window import MIDDLE, Window
from ..perception.analysis import Analyser
from .bystanders import find_bystanders
from .camera import projection_of
from .compose import merged
from .depth import inverse_depth, pivot_inverse_depth, with_depth
from .edit import played
from .expressions import with_expressions
from .framing import check_in_view, without_borders
from .ground import on_ground
from .loop import Loop, looping_sways
from .objects import Objects, SceneObject, stacked, with_parts
from .overlays import Added, SplitDrawing, added_things, overlay_layer
from .stacking import CLEARANCE
from .streams import with_streams
from .strokes import StrokeRegions
from .sways import with_sways

log = logging.getLogger("animateanything")


@dataclass(frozen=True, eq=False)
class Controls:
    """All that the artist has set.

    Attributes:
        reference: motion from footage or a file, on which the arrows' motion rides.
        depth: if None, it is estimated when the camera travels.
        parallax: how strongly depth shows under a travelling camera. 0 is flat and needs no depth.
        place: where a window of another shape lies: 0 is the left or top, and 1 the other side.
        loop: whether the frame after the last is to be the first.
        hide_borders: whether the window zooms in until it shows nothing beyond the picture.
    """

    drawing: Drawing | None = None
    camera: CameraPath | None = None
    reference: Flow | None = None
    depth: Depth | None = None
    parallax: float = 1.0
    place: float = MIDDLE
    loop: bool = False
    hide_borders: bool = False


def unify(picture: Tensor, controls: Controls, frames: int, size: Size, analyser: Analyser) -> Flow:
    """One flow from any subset of the controls. `picture` is `[H,W,3]` at any resolution.

    A `size` of another shape than the picture is a window on it.
    """
    check_output(frames, size)
    window_on = controls.reference.window_on if controls.reference else Window.of
    window = window_on(Size.of(picture), size, controls.place)
    check_whole(window.whole)
    controls = _with_reference_parallax(picture, controls, window.whole, analyser)
    drawing, reference = controls.drawing or Drawing(), controls.reference
    if drawing.is_empty and controls.camera is None and reference is not None:
        fits = reference.window.whole.covering(window.whole) == window.whole
        if fits and (reference.loops or not controls.loop):
            return framed(replace(reference.retimed(frames), window=window), controls)
    elif not drawing.moves and controls.camera is None and reference is None:
        raise NothingMovesError(
            "Nothing moves yet. Draw an arrow, or add a camera move or a reference."
        )
    times = even_times(frames, controls.loop)
    scene = _scene(picture, controls, window.whole, times, analyser)
    return framed(Flow(scene, times, window), controls)


def _with_reference_parallax(
    picture: Tensor, controls: Controls, size: Size, analyser: Analyser
) -> Controls:
    """Replay a reference's camera move through this picture's depth, to get its own parallax."""
    if controls.reference is None or (path := controls.reference.camera) is None:
        return controls
    alone = Controls(camera=path, depth=controls.depth, parallax=controls.parallax)
    try:
        replayed = unify(picture, alone, controls.reference.frames, size, analyser)
    except InputError as error:
        log.warning(
            "The clip's camera move is copied as a flat flow, with the clip's parallax. %s", error
        )
        return controls
    return replace(controls, reference=replayed)


def framed(flow: Flow, controls: Controls) -> Flow:
    """The flow through its final window."""
    flow = without_borders(flow) if controls.hide_borders else flow
    check_in_view(flow)
    return flow


def _scene(
    picture: Tensor, controls: Controls, size: Size, times: tuple[float, ...], analyser: Analyser
) -> Scene:
    depth = _depth(picture, controls, analyser)
    inverse = inverse_depth(depth, size, picture) if depth else None
    pivot = 1.0
    if inverse is not None:
        pivot = pivot_inverse_depth(inverse, (controls.camera or CameraPath()).pivot)
        if inverse.max() <= 1.001 * inverse.min():
            inverse = None

    loop = Loop(size, len(times)) if controls.loop else None
    drawing = (controls.drawing or Drawing()).numbered()
    if not loop:
        _warn_of_unseen_moves(drawing.arrows, size, times)
    drawn = _drawn(drawing, picture, size, len(times), loop, inverse, analyser)
    scene = drawn.scene
    if controls.reference is not None:
        reference = played(controls.reference).fitted(size)
        scene = merged(loop.reference(reference) if loop else reference, scene)

    if drawn.in_world:
        layers = list(scene.layers)
        layers.insert(max(0, len(layers) - drawn.in_front), drawn.in_world)
        scene = replace(scene, layers=tuple(layers))
    scene = with_expressions(scene, drawing, picture, controls.loop)
    if controls.camera is not None:
        units = bool(depth and depth.in_camera_units)
        flat = inverse is None or controls.parallax == 0

        def project(path: CameraPath) -> Projection:
            return projection_of(path, size, times, pivot, units, flat)

        path = controls.camera
        camera = loop.camera(path, project, pivot) if loop else project(path)
        scene = scene.changed(camera=lambda earlier: earlier.then(camera))
    if drawn.on_screen:
        scene = _with_screen_hold(scene, drawn.on_screen)
    scene = replace(scene, layers=scene.layers + drawn.fixed)

    if inverse is None:
        return scene
    if controls.parallax not in (0, 1):
        inverse = (pivot + controls.parallax * (inverse - pivot)).clamp(min=1e-6 * pivot)
    return with_depth(scene, inverse)


@dataclass(frozen=True, eq=False)
class _Drawn:
    """A drawing as a scene, and the held layers, which join it at later steps.

    Attributes:
        in_world: what is held in the scene. Reference motion leaves it alone; the camera does not.
        in_front: how many of the scene's layers pass in front of that.
        on_screen, fixed: the picture's region and the added layers that the camera does not move.
    """

    scene: Scene
    in_world: Layer | None
    in_front: int
    on_screen: Region | None
    fixed: tuple[Layer, ...]


def _drawn(
    drawing: Drawing,
    picture: Tensor,
    size: Size,
    frames: int,
    loop: Loop | None,
    inverse: Tensor | None,
    analyser: Analyser,
) -> _Drawn:
    split = SplitDrawing.of(drawing)
    strokes = StrokeRegions.of(split.picture, picture, size, analyser)
    objects = Objects(strokes.rest, picture, size, analyser, inverse)
    things = [on_ground(thing, inverse) for thing in stacked(objects.things, inverse, size)]
    on_screen: list[SceneObject] = []
    for added in split.added:
        own = added_things(added, picture, size, analyser)
        things += [
            on_ground(each, inverse) if _follows_ground(each.arrows) else each for each in own
        ]
        on_screen += own if _is_on_screen(added, objects.on_screen, size) else []
    things.sort(key=lambda thing: thing.level)
    if loop:
        drawing = looping_sways(drawing)
        things = [loop.thing(thing) for thing in things]
    things = [each for thing in things for each in with_parts(thing)]
    background = Layer(Region(torch.ones(size.shape), Rect.of(size)))
    bystanders = find_bystanders(strokes.rest, objects.things, picture, size, analyser)
    scene = Scene(size, background, tuple(thing.layer for thing in things), bystanders=bystanders)
    still = objects.in_world | objects.on_screen
    scene = with_sways(scene, drawing.sways, strokes.sways, still, inverse is not None)
    scene = with_streams(scene, drawing.streams, strokes.streams, still, inverse, frames)

    def is_fixed(layer: Layer) -> bool:
        return any(layer.under is thing.layer.under for thing in on_screen)

    by_depth = any(not thing.layer.is_stacked for thing in things)
    clearance = CLEARANCE if by_depth else torch.inf
    return _Drawn(
        replace(scene, layers=tuple(filterfalse(is_fixed, scene.layers))),
        Layer(Region.of(objects.in_world), clearance=clearance) if objects.in_world.any() else None,
        sum(thing.level >= 0 and not is_fixed(thing.layer) for thing in things),
        Region.of(objects.on_screen) if objects.on_screen.any() else None,
        tuple(filter(is_fixed, scene.layers)),
    )


def _is_on_screen(added: Added, held: Tensor, size: Size) -> bool:
    """Whether a hold on the screen is on an added layer, or is painted over most of it."""
    region = overlay_layer(added.overlay, size).region
    return added.is_on_screen or bool(
        held.any() and region.overlap(Region.of(held)) > region.area / 2
    )


def _with_screen_hold(scene: Scene, region: Region) -> Scene:
    """The scene with a screen hold, in front of all but added layers that overlap it."""
    layers = list(scene.layers)
    over = [each.under is not None and each.region.overlap(region) > 0 for each in layers]
    layers.insert([*over, True].index(True), Layer(region, camera=FIXED))
    return replace(scene, layers=tuple(layers))


def _warn_of_unseen_moves(arrows: Sequence[Arrow], size: Size, times: tuple[float, ...]) -> None:
    for arrow in arrows:
        if len(set(arrow.points)) > 1 and (arrow.repeat != "once" or arrow.repeats > 1):
            path = Path(arrow, size)
            if np.abs(path.position(np.array(times)) - path.spot).max() < 1e-3:
                log.warning(
                    "Arrow %d is back at its start in every frame. Give its move more time.",
                    arrow.number,
                )


def _follows_ground(arrows: Sequence[Arrow]) -> bool:
    return any(arrow.ground for arrow in arrows)


def _depth(picture: Tensor, controls: Controls, analyser: Analyser) -> Depth | None:
    travels = controls.camera is not None and controls.camera.travels()
    grounded = _follows_ground((controls.drawing or Drawing()).arrows)
    if controls.depth is not None or not (grounded or (travels and controls.parallax)):
        return controls.depth
    try:
        return analyser.of(picture).depth()
    except InputError as error:
        if grounded:
            raise InputError(
                f"An arrow that follows the ground needs depth, and none could be estimated. "
                f"{error} Or give a depth map, or turn the arrow's Ground off."
            ) from error
        raise NoDepthError(
            f"This camera move needs depth, and none could be estimated. {error} Or give a depth "
            "map, or treat the picture as flat (parallax 0 in ComfyUI, --depth flat otherwise)."
        ) from error


class NothingMovesError(InputError):
    """No control is set."""


class NoDepthError(InputError):
    """The camera travels, and there is neither a depth map nor a model to make one."""
