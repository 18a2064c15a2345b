"""A drawing, laid on its picture: a layer for each object that moves and each hold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
import torch
from torch import Tensor

from ..decompose.source import SCENERY_BORDER
from ..errors import InputError
from ..motion.arrows import Arrow, Drawing
from ..motion.cutouts import border_share
from ..motion.layer import Layer
from ..motion.masks import grow, nearest_in
from ..motion.region import Region
from ..motion.size import Size, resize_picture
from ..motion.tracks import Paths
from ..motion.warp import STILL, Clock, Trajectory, Warp
from ..perception.analysis import Analyser
from .bodies import Body, start_pixels
from .bones import Limb, Riding
from .deform import Deformation, frame_contact
from .limbs import half_width, is_arm, stump
from .regions import find_bodies, paint_region
from .stacking import back_to_front, clearance, nearness

ROOT_RADIUS = 8.0  # Pixels. A part follows the body's motion within this radius of its root.
PIN_REACH = 0.03  # As a share of the long side.


class _Unmoved(Warp):
    """As `STILL`, but its layer is lifted off the background, to be completed under its limbs."""

    def track(self, points: Tensor) -> Trajectory:
        return lambda time: points


@dataclass(frozen=True, eq=False)
class SceneObject:
    """A layer, with the arrows that move it, and the limbs and other `parts` that ride on it."""

    layer: Layer
    arrows: tuple[Arrow, ...]
    default_level: int = 0
    parts: tuple["SceneObject", ...] = ()

    @property
    def moves(self) -> bool:
        return self.layer.warp is not STILL or bool(self.parts)

    @property
    def level(self) -> int:
        """Its stacking level: the `layer` of its arrows that is farthest from 0."""
        return max((arrow.layer for arrow in self.arrows), key=abs, default=0) or self.default_level


class Objects:
    """What a drawing moves and holds on a picture of `size`.

    Attributes:
        things: one for each object. No two share a pixel.
        in_world, on_screen: `[H,W]` bool, what is held with the scene, and against the camera too.
    """

    def __init__(
        self,
        drawing: Drawing,
        picture: Tensor,
        size: Size,
        analyser: Analyser,
        inverse: Tensor | None = None,
    ):
        self._arrows, self._size, self._inverse = drawing.arrows, size, inverse
        self._holds = [paint_region(hold.edits, picture, size, analyser) for hold in drawing.holds]
        self.in_world, self.on_screen = torch.zeros(2, *size.shape, dtype=torch.bool)
        for hold, region in zip(drawing.holds, self._holds, strict=True):
            (self.on_screen if hold.anchor == "screen" else self.in_world).logical_or_(region)
        self.in_world &= ~self.on_screen
        held = self.in_world | self.on_screen
        self._refuse_held_arrows(held)

        bodies = map(self._without_scenery, find_bodies(drawing, picture, size, analyser))
        soft = _SoftMask.of(drawing, size)

        def thing(body: Body, trunk: Tensor | None = None) -> SceneObject | None:
            if not (solid := body.region & ~held).any():
                return None
            arrows = tuple(self._arrows[index] for index in body.arrows)
            strokes = [edit for arrow in arrows for edit in arrow.shadow]
            shadow = paint_region(strokes, picture, size, analyser) if strokes else None
            paths = Paths(arrows, size)
            layer = Layer(
                Region.of(soft.within(solid) if soft else solid),
                self._warp(body, paths, trunk),
                shadow=Region.of(shadow) if shadow is not None and shadow.any() else None,
                auto_shadow=all(arrow.auto_shadow for arrow in arrows),
            )
            if any(arrow.changes("opacity") for arrow in arrows):
                layer = replace(layer, opacity=paths.opacity)
            return SceneObject(layer, arrows)

        self.things: list[SceneObject] = []
        for trunk, bodies_on_it in _objects(list(bodies)):
            parts = tuple(filter(None, (thing(body, trunk.region) for body in bodies_on_it)))
            for body in bodies_on_it:
                if body.chain is not None and trunk.region.any():
                    trunk = replace(trunk, region=trunk.region | stump(body.chain, body.region))
            if whole := thing(trunk):
                self.things.append(replace(whole, parts=parts))
            else:
                self.things += parts

    def _warp(self, body: Body, paths: Paths, trunk: Tensor | None) -> Warp:
        if self._is_still(body):
            return STILL
        if (chain := body.chain) is not None:
            radius = float(half_width(chain, body.region).median())
            return Limb(chain, paths, radius, is_arm(chain, body.whole))
        anchors = torch.zeros_like(body.region)
        if trunk is not None:
            anchors = grow(trunk, 1) & ~body.region
            if body.touched is not None:
                anchors &= ~body.touched
            anchors |= frame_contact(body.region)
        # A hold that lies mostly on the object, such as on its feet, anchors it. One that only
        # overlaps it belongs to something else, and does not.
        for region in self._holds:
            if (region & body.whole).sum() > region.sum() / 2:
                anchors |= region
        return Deformation(body.region, paths, anchors, body.swivels, self._inverse)

    def _is_still(self, body: Body) -> bool:
        return all(self._arrows[index].is_pin for index in body.arrows)

    def _without_scenery(self, body: Body) -> Body:
        """Pins on the sky or the ground hold their own spots, and leave the rest as background."""
        if border_share(body.region) < SCENERY_BORDER or not self._is_still(body):
            return body
        spots = torch.zeros_like(body.region)
        spots[start_pixels([self._arrows[index] for index in body.arrows], self._size)] = True
        spots = grow(spots, round(PIN_REACH * max(self._size))) & body.region
        return Body(body.arrows, spots, spots) if spots.any() else body

    def _refuse_held_arrows(self, held: Tensor) -> None:
        if not self._arrows:
            return
        for index in held[start_pixels(self._arrows, self._size)].nonzero()[:, 0].tolist():
            if len((arrow := self._arrows[index]).points) > 1:
                raise InputError(
                    f"Arrow {arrow.number} starts in a held region, so it cannot move. "
                    "Move its start, or erase the hold there."
                )


def _objects(bodies: list[Body]) -> list[tuple[Body, list[Body]]]:
    """Each object's trunk, and the parts on it. A trunk that nothing moves has no arrows."""
    objects = [(body, list[Body]()) for body in bodies if not body.is_part]
    taken = reduce(torch.logical_or, (body.region for body in bodies), torch.tensor(False))
    loose: list[tuple[Tensor, list[Body]]] = []
    for part in (body for body in bodies if body.is_part):
        rest = part.whole & ~part.region
        shared = [int((trunk.region & rest).sum()) for trunk, _ in objects]
        if max(shared, default=0) > (rest & ~taken).sum():
            objects[shared.index(max(shared))][1].append(part)
            continue
        rest, parts, apart = rest & ~taken, [part], []
        for other, others in loose:
            if (other & rest).any():
                rest, parts = rest | other, others + parts
            else:
                apart.append((other, others))
        loose = [*apart, (rest, parts)]
    return objects + [(Body((), rest, rest), parts) for rest, parts in loose]


def with_parts(thing: SceneObject) -> list[SceneObject]:
    """A thing and its parts, from back to front. A part on a negative layer is behind its body."""
    if not thing.parts:
        return [thing]
    body, things = thing.layer, []
    for part in sorted(thing.parts, key=lambda part: part.level):
        layer = replace(part.layer, clearance=body.clearance)
        if body.warp is not STILL:
            root = layer.warp.anchor or complex(*layer.region.points(1)[:, 0].tolist())
            ring = root + ROOT_RADIUS * torch.tensor([1, 1j, -1, -1j])
            probes = body.lift(torch.view_as_real(ring).T)
            layer = replace(layer, warp=Riding(layer.warp, body.warp, probes))
        if any(arrow.changes("opacity") for arrow in thing.arrows):
            layer = replace(layer, opacity=partial(_product, body.opacity, layer.opacity))
        things.append(SceneObject(layer, thing.arrows + part.arrows))
    trunk = SceneObject(
        replace(body, warp=_Unmoved()) if body.warp is STILL else body, thing.arrows
    )
    things.insert(sum(part.level < 0 for part in thing.parts), trunk)
    return things


def _product(one: Clock, other: Clock, time: float) -> float:
    return one(time) * other(time)


@dataclass(frozen=True, eq=False)
class _SoftMask:
    """A soft mask `[H,W]`, and for each pixel the flat index of the nearest that is solid in it."""

    alpha: Tensor
    nearest: Tensor

    @classmethod
    def of(cls, drawing: Drawing, size: Size) -> "_SoftMask | None":
        if drawing.mask is None or not drawing.arrows or not drawing.mask.float().frac().any():
            return None
        alpha = resize_picture(drawing.mask.float().cpu()[..., None], size)[..., 0]
        alpha = torch.threshold(alpha, 1 / 255, 0)
        return cls(alpha, nearest_in(alpha > 0.5)[0]) if (alpha > 0.5).any() else None

    def within(self, solid: Tensor) -> Tensor:
        """An object's alpha: the mask on its part and its fringe, and 1 where it was painted."""
        own = self.alpha * solid.flatten()[self.nearest]
        return torch.where(solid & (self.alpha < 0.25), 1, own)


def stacked(things: Sequence[SceneObject], inverse: Tensor | None, size: Size) -> list[SceneObject]:
    """The objects from back to front.

    With inverse depth `[H,W]` and no levels set, they also pass behind nearer parts of the
    background.
    """
    regions = [thing.layer.region for thing in things]
    # With no depth, what stands lower in the picture is usually nearer.
    guesses = [r.rect.bottom if inverse is None else nearness(inverse, r) for r in regions]
    ordered = [things[index] for index in back_to_front(regions, guesses)]
    if inverse is None or any(thing.level for thing in things):
        return sorted(ordered, key=lambda thing: (thing.level, thing.moves))

    def in_depth(thing: SceneObject) -> SceneObject:
        arrows = [arrow for each in (thing, *thing.parts) for arrow in each.arrows]
        heights = Paths(arrows, size).at(np.linspace(0, 1, 33)).positions[..., 1]
        margin = clearance(inverse, thing.layer.region, float((heights - heights[0]).max()))
        return replace(thing, layer=replace(thing.layer, clearance=margin))

    return [in_depth(thing) for thing in ordered]
