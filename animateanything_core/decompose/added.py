"""Remove added layers from the picture, which may have been graded or restyled since."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from ..motion.fill import fill_smoothly
from ..motion.flow import even_times
from ..motion.layer import Layer
from ..motion.masks import grow
from ..motion.rect import Rect
from ..motion.scene import Scene

UNCHANGED_DIFFERENCE = 0.008  # The mean difference that resampling and JPEG leave.
FRINGE = 2  # Pixels round a layer into which resampling spreads its colour.
RIDGE = 1e-5  # Keeps a colour map near the identity for colours that it has not seen.


def without_added(colour: Tensor, rect: Rect, scene: Scene) -> Scene:
    """Remove a scene's added layers from a picture `[3,H,W]` that fills `rect`, in place.

    Returns the scene, in which any layer that was restyled with the picture has its new colours.
    """
    added = [
        layer
        for layer in scene.layers
        if layer.under is not None and not (layer.region.rect & rect).is_empty
    ]
    recoloured = {}
    for index, layer in reversed(list(enumerate(added))):
        assert layer.under is not None
        box = layer.region.rect & rect
        part, under = box.cut(colour, rect), box.cut(layer.under, layer.region.rect)
        free = ~_covered(added, box)
        if not free.any() or (part - under)[:, free].abs().mean() < UNCHANGED_DIFFERENCE:
            part.copy_(torch.where(_covered([layer], box), under, part))
        else:
            recoloured[layer] = _remove_restyled(
                part, box, _composited(under, added[:index], box), layer
            )
    if not recoloured:
        return scene
    return replace(scene, layers=tuple(recoloured.get(layer, layer) for layer in scene.layers))


def _remove_restyled(part: Tensor, box: Rect, under: Tensor, layer: Layer) -> Layer:
    """As `without_added`, for one layer. `under` is what lay under it before the restyling.

    An affine colour map is fitted by least squares, once with the layer and once without. The
    better fit tells whether this picture contains the layer at all.
    """
    assert layer.colours is not None
    composite = _composited(under, [layer], box)
    colour_map, error = _colour_map(composite, part)
    if _colour_map(under, part)[1] <= error:
        return layer
    covered, bare = _covered([layer], box), _mapped(under, colour_map)
    bare = (bare + fill_smoothly(part - bare, ~covered, relaxations=2)).clamp_(0, 1)
    colours, alpha = _mapped(layer.colours, colour_map), _alpha(layer, box)
    own = box.cut(colours, layer.region.rect)
    own += (part - bare.lerp(own, alpha)) / alpha.clamp(min=0.25)
    part.copy_(torch.where(covered, bare, part))
    return replace(layer, colours=colours.clamp_(0, 1))


def _covered(layers: Sequence[Layer], box: Rect) -> Tensor:
    return grow(torch.stack([layer.region.on(box) > 0 for layer in layers]).any(0), FRINGE)


def _alpha(layer: Layer, box: Rect) -> Tensor:
    """The layer's alpha as it was added, before any keyed fade."""
    return layer.region.on(box) * max(map(layer.opacity, even_times(9)))


def _composited(under: Tensor, layers: Sequence[Layer], box: Rect) -> Tensor:
    for layer in layers:
        assert layer.colours is not None
        under = under.lerp(box.cut(layer.colours, layer.region.rect), _alpha(layer, box))
    return under


def _colour_map(old: Tensor, new: Tensor) -> tuple[Tensor, float]:
    """The affine change `[3,4]` that best takes colours `[3,h,w]` to others, and its error."""
    known = torch.cat([old, torch.ones_like(old[:1])]).flatten(1).double()
    change = (new - old).flatten(1).double()
    normal = known @ known.T + RIDGE * known.shape[1] * torch.eye(4)
    colour_map = torch.linalg.solve(normal, known @ change.T).T
    return colour_map.float(), float((colour_map @ known - change).square().mean())


def _mapped(colours: Tensor, colour_map: Tensor) -> Tensor:
    linear, offset = colour_map.split(3, 1)
    return colours + torch.einsum("ij,jhw->ihw", linear, colours) + offset[..., None]
