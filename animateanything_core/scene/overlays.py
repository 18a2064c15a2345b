"""Added layers, each with the arrows and holds that are drawn on it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..errors import InputError
from ..motion.arrows import Anchor, Arrow, Brush, Click, Drawing, Edit, Point, is_on_picture
from ..motion.layer import Layer
from ..motion.masks import convex_hull, distance_to, extend_into
from ..motion.overlay import Overlay
from ..motion.rect import Rect, Reframing
from ..motion.region import Region
from ..motion.size import Size
from ..perception.analysis import Analyser
from .objects import Objects, SceneObject
from .regions import SNAP
from .strokes import trace

FRAME_SHARE = 0.5  # A layer whose outline holds more of the picture than this is a frame round it.

log = logging.getLogger("animateanything")


@dataclass(frozen=True, eq=False)
class Added:
    """An added layer and what is drawn on it.

    Attributes:
        arrows: by their indices in the drawing.
        holds: the anchor and the edits on this layer, by the index of each hold that has any.
    """

    overlay: Overlay
    arrows: dict[int, Arrow]
    holds: dict[int, tuple[Anchor, list[Edit]]]

    @property
    def is_on_screen(self) -> bool:
        return any(anchor == "screen" for anchor, _ in self.holds.values())


@dataclass(frozen=True, eq=False)
class SplitDrawing:
    """A drawing, split between the picture and the layers that were added to it.

    Attributes:
        picture: what acts on the picture. Its holds keep their indices.
        indices: where each of its arrows is in the whole drawing.
    """

    picture: Drawing
    indices: list[int]
    added: list[Added]

    @classmethod
    def of(cls, drawing: Drawing) -> "SplitDrawing":
        finder = _Finder(drawing.overlays)
        added = {overlay: Added(overlay, {}, {}) for overlay in drawing.overlays}
        owners = [finder.under(arrow) for arrow in drawing.arrows]
        unmoved = set(drawing.overlays).difference(owners)
        left: dict[int, Arrow] = {}
        for index, (arrow, owner) in enumerate(zip(drawing.arrows, owners, strict=True)):
            if owner is None and (arrival := _as_arrival(arrow, finder, unmoved)):
                arrow, owner = arrival, finder.under(arrival)
            (added[owner].arrows if owner else left)[index] = arrow
        holds = []
        for index, hold in enumerate(drawing.holds):
            on_picture = []
            for edit in hold.edits:
                if not isinstance(edit, Click | Brush) or not (owner := finder.edited_by(edit)):
                    on_picture.append(edit)
                elif edit.subtract:
                    added[owner].holds.pop(index, None)
                else:
                    added[owner].holds.setdefault(index, (hold.anchor, []))[1].append(edit)
            holds.append(replace(hold, edits=tuple(on_picture)))
        picture = replace(drawing, arrows=tuple(left.values()), holds=tuple(holds))
        return cls(picture, list(left), list(added.values()))


class _Finder:
    """Finds the added layer at a point. A logo includes its gaps, but a frame not its inside."""

    def __init__(self, overlays: Sequence[Overlay]):
        self._front_first = sorted(overlays, key=lambda overlay: overlay.level)[::-1]
        self._extents = {overlay: _with_gaps(overlay) for overlay in overlays}

    def at(self, point: Point, gaps: bool = True) -> Overlay | None:
        def holds(overlay: Overlay, region: Region) -> bool:
            return bool(region.contains(overlay.size.to_pixels(torch.tensor(point))[:, None]))

        solid = (each for each in self._front_first if holds(each, each.region))
        round_it = (each for each in self._front_first if gaps and holds(each, self._extents[each]))
        return next(solid, None) or next(round_it, None)

    def under(self, arrow: Arrow) -> Overlay | None:
        """The layer under an arrow. One with its own region ignores gaps and faint layers."""
        if arrow.extent == "whole" and not arrow.edits:
            return self.at(arrow.spot)
        found = self.at(arrow.spot, gaps=False)
        return found if found and found.opacity > 0.5 else None

    def edited_by(self, edit: Click | Brush) -> Overlay | None:
        """The layer that is clicked, or that most of a brush stroke touches."""
        if isinstance(edit, Click):
            return self.at(edit.point)
        for overlay in self._front_first:
            extent, radius = self._extents[overlay], edit.radius * max(overlay.size)
            around = extent.rect.grown(round(radius) + 1)
            distance = distance_to(extent.on(around) > 0.5).flatten()
            stroke = trace(Arrow(edit.points, pace="points"), overlay.size)
            if (distance[around.flat_index(stroke)] <= radius).float().mean() > 0.5:
                return overlay
        return None


def _with_gaps(overlay: Overlay) -> Region:
    solid, size = overlay.region.solid, overlay.size
    extent = convex_hull(solid)
    if extent.sum() > FRAME_SHARE * size.pixels:
        extent &= distance_to(solid) <= SNAP * max(size)
    return Region(extent.float(), overlay.region.rect)


def _as_arrival(arrow: Arrow, finder: _Finder, unmoved: set[Overlay]) -> Arrow | None:
    """The arrow corrected, if it was drawn to fly an object in but would move the background."""
    if arrow.edits:
        return None
    first, last = arrow.points[0], arrow.points[-1]
    if arrow.arrive and (
        finder.at(first) in unmoved or (is_on_picture(first) and not is_on_picture(last))
    ):
        log.warning(
            "Arrow %d arrives, but its thing is at its first point. It is played from the last.",
            arrow.number,
        )
        return replace(arrow, points=arrow.points[::-1])
    if not (arrow.arrive or arrow.repeat == "loop" or is_on_picture(first)) and finder.at(last):
        log.warning("Arrow %d comes from outside to an added layer, so it arrives.", arrow.number)
        return replace(arrow, arrive=True)
    return None


def overlay_layer(overlay: Overlay, size: Size) -> Layer:
    """At rest, on a picture of `size`."""
    if overlay.size.covering(size) != size:
        raise InputError(
            f"A layer was added to a {overlay.size} picture, and this one has another shape. "
            "Wire Add Layer's image output here."
        )
    layer = Layer(overlay.region, colours=overlay.colours, under=overlay.under)
    if overlay.opacity < 1:
        layer = replace(layer, opacity=lambda time: overlay.opacity)
    return layer.reframed(Reframing(overlay.size, size))


def added_things(
    added: Added, picture: Tensor, size: Size, analyser: Analyser
) -> list[SceneObject]:
    """An added layer is one object, which its arrows move as they would a masked one."""
    overlay, things = added.overlay, []
    layer = overlay_layer(overlay, size)
    if not added.arrows:
        return [SceneObject(layer, (), overlay.level)]
    arrows = (*added.arrows.values(), *_pins(added))
    # The mask is the layer's box, so that separate pieces such as letters move as one. Limbs need
    # the true outline.
    solid = layer.region.solid
    shape = solid if any(arrow.joints for arrow in arrows) else torch.ones_like(solid)
    mask = Rect.of(size).cut(shape, layer.region.rect)
    plain = tuple(replace(arrow, edits=(), shadow=()) for arrow in arrows)
    for moved in Objects(Drawing(plain, mask=mask), picture, size, analyser).things:
        own = _cut_from(layer, moved, mask)
        parts = tuple(_cut_from(layer, part, mask) for part in moved.parts)
        things.append(replace(own, default_level=overlay.level, parts=parts))
    return things


def _pins(added: Added) -> list[Arrow]:
    """Pins at the ends of a world hold's strokes on a layer, so that arrows bend the rest."""
    edits = [edit for anchor, own in added.holds.values() if anchor == "world" for edit in own]
    moving = [arrow for arrow in added.arrows.values() if not arrow.is_pin]
    if moving and any(isinstance(edit, Click) for edit in edits):
        raise InputError(
            f"Arrow {moving[0].number} starts on a held layer, so it cannot move. Erase the hold, "
            "or choose On the screen for it."
        )
    strokes = (edit.points for edit in edits if isinstance(edit, Brush))
    return [Arrow((point,)) for points in strokes for point in {points[0], points[-1]}]


def _cut_from(layer: Layer, thing: SceneObject, mask: Tensor) -> SceneObject:
    """The piece of an added layer that `thing` covers within `mask` `[H,W]`, with its motion."""
    rect, whole = layer.region.rect, Rect.of(Size(*mask.shape[::-1]))
    # What lies outside the picture or the mask goes with the nearest pixel inside.
    own = extend_into(thing.layer.region.on(rect) > 0.5, ~rect.cut(mask, whole))
    region = Region(layer.region.alpha * own, rect)
    moved = replace(layer, region=region, warp=thing.layer.warp)
    if any(arrow.changes("opacity") for arrow in thing.arrows):
        moved = replace(moved, opacity=lambda time: layer.opacity(time) * thing.layer.opacity(time))
    return SceneObject(moved, thing.arrows)
