"""Two motions of one picture as one scene. Maps are composed; vectors are never just added."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from ..motion.layer import Layer
from ..motion.projection import Projection
from ..motion.region import Region
from ..motion.scene import Scene
from ..motion.warp import STILL, Trajectory, Warp, Wrapper, fit_spin, to_complex, to_points
from .depth import with_depth

PROBES = 200


@dataclass(frozen=True, eq=False)
class Similarity:
    """What a warp does to a region as a whole: the least-squares turn, scale and shift."""

    warp: Warp
    region: Region

    @cached_property
    def _probes(self) -> tuple[Tensor, Trajectory]:
        """Points over the region, with the pivot last, and their trajectory."""
        spread = to_complex(self.region.points(PROBES))
        anchor = self.warp.anchor
        pivot = spread.mean() if anchor is None else spread.new_tensor(anchor)
        probes = torch.cat([spread, pivot[None]])
        return probes, self.warp.track(to_points(probes, torch.ones(len(probes))))

    @property
    def pivot(self) -> complex:
        """The warp's anchor, or else the region's centre."""
        return complex(self._probes[0][-1])

    def at(self, time: float) -> tuple[complex, complex, float]:
        """The pivot's shift, the spin about it, and the factor on inverse depth."""
        start, trajectory = self._probes
        moved = trajectory(time)
        seen = moved[2] > 0
        if not seen.any():
            return 0, 1, 1
        end = to_complex(moved)
        spin = fit_spin(start[seen], end[seen])
        return complex(end[-1] - start[-1]), spin or 1e-6, float(moved[2, seen].median())


@dataclass(frozen=True, eq=False)
class _Superposed(Wrapper):
    """`inner`, on top of another motion, whose turn and scale apply to it too.

    Attributes:
        own_path: set if both move the same object, whose pivot's path is then not rotated.
    """

    carrier: Similarity
    own_path: Similarity | None

    def track(self, points: Tensor) -> Trajectory:
        start = to_complex(points)
        own, carried = self.inner.track(points), self.carrier.warp.track(points)

        def at(time: float) -> Tensor:
            first, second = carried(time), own(time)
            shift = self.own_path.at(time)[0] if self.own_path else 0
            move = (to_complex(second) - start - shift) * self.carrier.at(time)[1] + shift
            depth = (first[2] * second[2] / points[2]).nan_to_num()
            return to_points(to_complex(first) + move, depth)

        return at


def _superposed(layer: Layer, carrier: Layer, same_thing: bool = False) -> Warp:
    if layer.warp is STILL or carrier.warp is STILL:
        return layer.warp.then(carrier.warp)
    own_path = Similarity(layer.warp, layer.region) if same_thing else None
    return _Superposed(layer.warp, Similarity(carrier.warp, carrier.region), own_path)


def merged(first: Scene, second: Scene) -> Scene:
    """Both motions at once, for two scenes of one size.

    Each layer also follows the other scene's motion at its place, and `second`'s camera is applied
    after `first`'s.
    """
    inverse = None
    if first.has_depth or second.has_depth:
        inverse = (first if first.has_depth else second).visible_inverse_depth()
        if first.has_depth and second.has_depth:
            unit = float(inverse.median() / second.visible_inverse_depth().median())
            second = second.changed(camera=lambda camera: camera.in_depth_unit(unit))
    cameras: dict[tuple[Projection, Projection], Projection] = {}

    def joined(base: Layer, warp: Warp, one: Layer, other: Layer) -> Layer:
        camera = cameras.setdefault((one.camera, other.camera), one.camera.then(other.camera))
        return replace(base, warp=warp, camera=camera)

    def united(base: Layer, one: Layer, other: Layer) -> Layer:
        return replace(
            base,
            currents=one.currents + other.currents,
            shadow=one.shadow or other.shadow,
            correction=one.correction or other.correction,
            auto_shadow=one.auto_shadow and other.auto_shadow,
        )

    behind, taken = [], []
    riders: list[Layer] = []
    for layer in first.layers:
        other = _carrier(layer, second)
        if other is not second.background and _carrier(other, first) is layer:
            both = united(_on_region(layer, _union(layer.region, other.region)), layer, other)
            behind.append(joined(both, _superposed(other, layer, same_thing=True), layer, other))
            taken.append(other)
        else:
            into = behind if other is second.background else riders
            into.append(joined(layer, _superposed(layer, other), layer, other))
    for layer in second.layers:
        if layer not in taken:
            other = _carrier(layer, first)
            behind.append(joined(layer, _superposed(layer, other), other, layer))

    one, other = first.background, second.background
    base = united(other if one.inverse_depth is None else one, one, other)
    background = joined(base, one.warp.then(other.warp), one, other)
    layers = tuple(sorted(behind + riders, key=lambda layer: layer.is_stacked))
    plate, bystanders = first.plate or second.plate, first.bystanders or second.bystanders
    scene = Scene(first.size, background, layers, plate=plate, bystanders=bystanders)
    return scene if inverse is None else with_depth(scene, inverse)


def _carrier(layer: Layer, scene: Scene) -> Layer:
    """The foremost of a scene's layers that holds most of `layer`, or else its background."""
    for other in reversed(scene.layers):
        of_a_kind = (other.colours is None) == (layer.colours is None)
        if of_a_kind and other.region.overlap(layer.region) > layer.region.area / 2:
            return other
    return scene.background


def _union(one: Region, other: Region) -> Region:
    rect = one.rect | other.rect
    return Region(torch.maximum(one.on(rect), other.on(rect)), rect)


def _on_region(layer: Layer, region: Region) -> Layer:
    def cut(planes: Tensor | None) -> Tensor | None:
        return None if planes is None else region.rect.cut(planes, layer.region.rect, True)

    return replace(
        layer,
        region=region,
        inverse_depth=cut(layer.inverse_depth),
        colours=cut(layer.colours),
        under=cut(layer.under),
    )


def within(layer: Layer, mask: Region) -> Layer | None:
    """The part of a layer that a mask covers, if any."""
    region = Region.of(layer.region.alpha * mask.on(layer.region.rect), layer.region.rect)
    return _on_region(layer, region) if region.area else None


def with_each_warp(scene: Scene, change: Callable[[Similarity], Warp]) -> Scene:
    """The scene with every warp that moves replaced."""

    def changed(layer: Layer) -> Layer:
        if layer.warp is STILL:
            return layer
        return replace(layer, warp=change(Similarity(layer.warp, layer.region)))

    return scene.changed(layer=changed)
