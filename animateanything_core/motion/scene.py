"""A scene: the picture as a background and the layers in front of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import torch
from torch import Tensor

from .layer import Layer
from .projection import Projection
from .rect import Rect, Reframing
from .region import Region
from .size import Size
from .views import Recording
from .warp import Clock, Warp


@dataclass(frozen=True, eq=False)
class Plate:
    """A clean plate: the picture without what moves, and perhaps with more around it.

    Attributes:
        colours: `[H,W,3]` at any resolution.
        rect: the part of the scene that it shows.
    """

    colours: Tensor
    rect: Rect


@dataclass(frozen=True, eq=False)
class Scene:
    """Motion for a whole picture, which can be evaluated at any point and time.

    Attributes:
        size: the pixel grid that its coordinates are in.
        background: all that no layer covers. Its region is a solid rectangle.
        layers: from back to front.
        has_depth: whether its inverse depths are distances, and not merely an order.
        bystanders: things that stay where they are, and that no fill may copy.
        hidden: `[T,h,w]` bool at even times and any resolution: occlusions measured in footage.
        recording: the camera's path, if the scene is a clip's camera move and nothing else.
    """

    size: Size
    background: Layer
    layers: tuple[Layer, ...] = ()
    has_depth: bool = False
    plate: Plate | None = None
    bystanders: Region | None = None
    hidden: Tensor | None = None
    recording: Recording | None = None

    def changed(
        self,
        layer: Callable[[Layer], Layer] = lambda layer: layer,
        warp: Callable[[Warp], Warp] = lambda warp: warp,
        camera: Callable[[Projection], Projection] = lambda camera: camera,
    ) -> "Scene":
        """A copy with every layer, warp and camera mapped. Shared warps and cameras stay shared.

        `hidden` and `recording` describe the old motion, so they are dropped.
        """
        warp, camera = cache(warp), cache(camera)
        background, *layers = (
            replace(each, warp=warp(each.warp), camera=camera(each.camera))
            for each in map(layer, (self.background, *self.layers))
        )
        return replace(
            self, background=background, layers=tuple(layers), hidden=None, recording=None
        )

    def retimed(self, clock: Clock) -> "Scene":
        """At each time, this scene at `clock(time)`."""
        return self.changed(*3 * [lambda part: part.retimed(clock)])

    def reframed(self, reframing: Reframing, size: Size) -> "Scene":
        """The scene on a pixel grid of `size`."""
        if reframing == Reframing(size, size):
            return self
        scene = self.changed(*3 * [lambda part: part.reframed(reframing)])
        if reframing == Reframing(self.size, size):
            scene = replace(scene, hidden=self.hidden, recording=self.recording)
        return replace(
            scene,
            size=size,
            layers=tuple(layer for layer in scene.layers if layer.region.alpha.any()),
            bystanders=self.bystanders and self.bystanders.reframed(reframing),
            plate=self.plate and replace(self.plate, rect=reframing.rect(self.plate.rect)),
        )

    def fitted(self, size: Size) -> "Scene":
        """For a picture of `size`. If that is another shape, it takes this scene's middle."""
        return self.reframed(Reframing.covering(self.size, size), size)

    def visible_inverse_depth(self) -> Tensor:
        """The inverse depth `[H,W]` of the surface that the picture shows at each pixel."""
        whole = Rect.of(self.size)
        inverse = torch.ones(self.size.shape)
        for layer in (self.background, *self.layers):
            if layer.inverse_depth is not None and layer.colours is None:
                rect = whole if layer is self.background else layer.region.rect & whole
                own = rect.cut(layer.inverse_depth, layer.region.rect, replicate=True)
                shown = layer.region.on(rect).gt(0.5) | (layer is self.background)
                inverse[rect.within(whole)][shown] = own[shown]
        return inverse
