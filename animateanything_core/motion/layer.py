"""A layer: a soft region of the picture, its place in the stack, and how it moves."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .correction import Correction
from .current import Current
from .masks import flat_indices
from .projection import FIXED, Projection
from .rect import Reframing
from .region import Region, resampled
from .sampling import edge_preserving
from .warp import STILL, Clock, Trajectory, Warp

DEPTH_TEAR = 0.02  # A step in inverse depth, as a share of the largest, between two surfaces.


def never(time: float) -> bool:
    return False


def opaque(time: float) -> float:
    return 1.0


@dataclass(frozen=True, eq=False)
class Layer:
    """One object that moves as a unit. Its colours come from the picture at render time.

    Attributes:
        region: what the picture shows of it. The renderer completes the rest.
        warp: its own motion.
        camera: the projection applied after the warp. `FIXED` pins the layer to the screen.
        inverse_depth: `[h,w]` over all of the region's rectangle. None is flat, at 1.
        clearance: a depth bias. The background occludes the layer where its inverse depth exceeds
            the layer's by this factor. Infinity turns the depth test off.
        opacity: 0 to 1 at each time.
        colours: `[3,h,w]` over the region's rectangle, for a layer that was added to the picture.
        under: the same for what the picture showed there before that.
        shadow: where the artist has painted its shadow.
        currents: the parts of its texture that flow.
        invented: whether its `colours` are a guess, which a video model should paint anew.
        unsure: whether, at each time, only its path is known and not its shape.
        correction: the artist's own picture of it, in place of the one cut from the picture.
        auto_shadow: whether a shadow is looked for where none is painted.
    """

    region: Region
    warp: Warp = STILL
    camera: Projection = FIXED
    inverse_depth: Tensor | None = None
    clearance: float = torch.inf
    opacity: Callable[[float], float] = opaque
    colours: Tensor | None = None
    shadow: Region | None = None
    currents: tuple[Current, ...] = ()
    under: Tensor | None = None
    invented: bool = False
    unsure: Callable[[float], bool] = never
    correction: Correction | None = None
    auto_shadow: bool = True

    @property
    def is_stacked(self) -> bool:
        return self.clearance == torch.inf

    def lift(self, pixels: Tensor) -> Tensor:
        """Pixels `[2,N]` as points `[3,N]` on this layer's surface."""
        if self.inverse_depth is None:
            return torch.cat([pixels, torch.ones_like(pixels[:1])])
        surface = self.inverse_depth.to(pixels.device).reshape(1, -1)
        read = edge_preserving(pixels, self.region.rect.flat_index)
        return torch.cat([pixels, read(surface, DEPTH_TEAR * surface.max())])

    def place(self, points: Tensor) -> Trajectory:
        """The projected trajectory of points `[3,N]` on the layer, ignoring its currents."""
        moved = self.warp.track(points)
        return lambda time: self.camera.project(moved(time), time)

    def track(self, points: Tensor) -> Trajectory:
        """The projected trajectory of points `[3,N]`, including currents: the optical flow."""
        placed = self.place(points)
        inside = [flat_indices(current.region.contains(points)) for current in self.currents]
        carried = [
            (current.region, index, current.carry(points[:2, index]))
            for current, index in zip(self.currents, inside, strict=True)
            if len(index)
        ]

        def at(time: float) -> Tensor:
            moved = placed(time).clone()
            for region, index, path in carried:
                there = self.lift(path(time))
                # Points that have left the current's region count as hidden.
                in_sight = region.contains(there)
                there[2] = there[2].where(in_sight, points[2, index])
                moved[:, index] = self.place(there)(time)
                moved[2, index] *= in_sight
            return moved

        return at if carried else placed

    def starts_as_pictured(self) -> bool:
        """Whether at time 0 it is just what the picture shows."""
        probes = self.lift(self.region.points(100))
        in_place = torch.allclose(self.place(probes)(0.0)[:2], probes[:2], atol=1e-2, rtol=0)
        has_own_look = self.colours is not None or self.correction is not None
        return in_place and not has_own_look and self.opacity(0.0) == 1

    def leaves_hole_in(self, background: "Layer") -> bool:
        """Whether it uncovers any of the background, which must then be filled in."""
        parts = self.warp is not background.warp or self.camera is not background.camera
        return self.colours is None and (parts or self.opacity is not opaque)

    def retimed(self, clock: Clock) -> "Layer":
        """At each time, this layer at `clock(time)`. The scene retimes its warp and camera."""
        layer = replace(self, currents=tuple(each.retimed(clock) for each in self.currents))
        if self.unsure is not never:
            layer = replace(layer, unsure=lambda time: self.unsure(clock(time)))
        if self.opacity is opaque:
            return layer
        return replace(layer, opacity=lambda time: self.opacity(clock(time)))

    def reframed(self, reframing: Reframing) -> "Layer":
        """The layer in other pixel coordinates. The scene reframes its warp and camera."""
        rect, depth, colours = self.region.rect, self.inverse_depth, self.colours
        if depth is not None and reframing.old != reframing.new:
            pixels = reframing.backward(reframing.rect(rect).grid())
            depth = self.lift(pixels.flatten(1))[2].view_as(pixels[0])
        return replace(
            self,
            region=self.region.reframed(reframing),
            inverse_depth=depth,
            colours=None if colours is None else resampled(colours, rect, reframing),
            under=None if self.under is None else resampled(self.under, rect, reframing),
            correction=self.correction and self.correction.reframed(reframing),
            shadow=self.shadow and self.shadow.reframed(reframing),
            currents=tuple(each.reframed(reframing) for each in self.currents),
        )
