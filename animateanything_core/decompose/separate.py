"""The renderer's former way in to `decompose`."""

from dataclasses import dataclass

from torch import Tensor

from ..motion.flow import Flow
from ..motion.layer import Layer
from ..motion.rect import Rect
from ..motion.texture import Texture
from .picture import decompose
from .source import Source


@dataclass(frozen=True, eq=False)
class Cutout:
    layer: Layer
    texture: Texture
    masks: Tensor
    shadow: Texture | None = None


def picture_in_scene(picture: Tensor, flow: Flow) -> tuple[Tensor, Rect]:
    source = Source.of(picture, flow)
    return source.colour, source.rect


def separate(planes: Tensor, picture: Rect, flow: Flow) -> tuple[Texture, list[Cutout]]:
    layered = decompose(planes.permute(1, 2, 0), flow)
    return layered.background.texture(), [
        Cutout(c.layer, c.texture(), c.mask_texture().rgba, c.shadow and c.shadow.texture())
        for c in layered.cutouts
    ]
