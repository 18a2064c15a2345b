"""The picture's inverse depth, and a surface for each layer."""

from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..motion.arrows import Point
from ..motion.depth import Depth
from ..motion.fill import fill_smoothly
from ..motion.layer import Layer
from ..motion.masks import grow, nearest_in, shrink
from ..motion.rect import Rect
from ..motion.region import Region
from ..motion.scene import Scene
from ..motion.size import Size
from .depth_edges import snapped_to_outlines
from .stacking import CLEARANCE

RIM = 0.004  # How far a region's outline may lie from its depth's, in long sides.


def inverse_depth(depth: Depth, size: Size, picture: Tensor) -> Tensor:
    """Inverse distance `[H,W]`, in which planes are linear and parallax is proportional. Its edges
    lie on the outlines of `picture` `[h,w,3]`."""
    inverse = 1 / depth.distance.cpu()
    if inverse.shape != size.shape:
        inverse = functional.interpolate(inverse[None, None], size.shape, mode="bilinear")[0, 0]
    return torch.from_numpy(
        snapped_to_outlines(inverse.contiguous().numpy(), picture.cpu().numpy())
    )


def with_depth(scene: Scene, inverse: Tensor) -> Scene:
    """The scene with each layer on its part of the picture's inverse depth `[H,W]`."""
    whole, radius = Rect.of(scene.size), _rim_width(scene.size)

    def on_surface(layer: Layer) -> Layer:
        own = layer.region.rect.cut(inverse, whole, replicate=True)
        if layer.colours is not None:  # An added layer takes the depth at its bottom edge.
            own = own[-1].median().expand_as(own)
        elif layer.leaves_hole_in(scene.background):
            own = _surface(own, layer.region.solid, radius)
        return replace(layer, inverse_depth=own, clearance=max(layer.clearance, CLEARANCE))

    holes = torch.zeros_like(inverse, dtype=torch.bool)
    for layer in scene.layers:
        if layer.leaves_hole_in(scene.background):
            holes |= layer.region.on(whole) > 0.5
    behind = inverse
    # A region's outline never matches the depth edge exactly, so depth near it is ignored.
    if holes.any() and not (unknown := grow(holes, radius)).all():
        behind = torch.minimum(fill_smoothly(inverse[None], ~unknown, relaxations=4)[0], inverse)
    region = Region(torch.ones(scene.size.shape), whole)
    background = replace(scene.background, region=region, inverse_depth=behind)
    layers = tuple(map(on_surface, scene.layers))
    return replace(scene, background=background, layers=layers, has_depth=True)


def _rim_width(size: Size) -> int:
    return max(2, round(RIM * max(size)))


def _surface(inverse: Tensor, solid: Tensor, radius: int) -> Tensor:
    """An object's inverse depth `[h,w]`, from inside its rim, and smooth so as not to tear."""
    if not solid.any():
        return inverse
    core = shrink(solid, radius)
    extended = inverse.flatten()[nearest_in(core if core.any() else solid)[0]]
    return torch.from_numpy(cv2.GaussianBlur(extended.numpy(), (0, 0), 2.5 * radius))


def pivot_inverse_depth(inverse: Tensor, pivot: Point | None) -> float:
    """The inverse distance at a picked spot, or else of the nearer things in the middle."""
    height, width = inverse.shape
    if pivot is None:
        middle = inverse[height // 4 : -height // 4 : 2, width // 4 : -width // 4 : 2]
        return float(np.quantile(middle.numpy(), 0.7))
    column = min(max(int(pivot[0] * width), 0), width - 1)
    row = min(max(int(pivot[1] * height), 0), height - 1)
    return float(inverse[max(0, row - 2) : row + 3, max(0, column - 2) : column + 3].median())
