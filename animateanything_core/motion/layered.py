"""The layered picture: what a scene's layers look like. `decompose` makes it, on the CPU."""

from dataclasses import dataclass

import cv2
import torch
from torch import Tensor

from .layer import Layer
from .rect import Rect
from .scenery import Scenery
from .texture import Texture

DARK_OFFSET = 0.03  # Added to both terms of a colour ratio, so that dark noise is not amplified.


@dataclass(frozen=True, eq=False)
class Background:
    """The picture with its layers taken out.

    Attributes:
        rect: the part of the scene that the planes fill. A plate can make it exceed the picture.
        colour: `[3,h,w]`.
        invented: `[h,w]` bool, where the colour is a guess.
    """

    rect: Rect
    colour: Tensor
    invented: Tensor

    def texture(self) -> Texture:
        """RGB, with `invented` as the fourth channel."""
        return Texture.of(torch.cat([self.colour, self.invented[None]]), self.rect)


@dataclass(frozen=True, eq=False)
class Shadow:
    """A layer's shadow, as a factor on whatever it falls on.

    Attributes:
        rect: the part of the scene that the planes fill.
        gain: `[3,h,w]`, the factor minus 1, as `darken` takes it.
        area: `[h,w]` bool, where the picture shows the shadow.
    """

    rect: Rect
    gain: Tensor
    area: Tensor

    def texture(self) -> Texture:
        """The gain, with `area` as the fourth channel."""
        return _bordered([*self.gain, self.area], self.rect)


@dataclass(frozen=True, eq=False)
class Cutout:
    """The premultiplied colours, alpha and masks that are drawn for a layer.

    Each layer has a main cutout. It may have a second for its parts that other layers occlude, and
    a third for the uncertain fringe along its outline, which fades out as the layer starts to move.

    Attributes:
        layer: what moves it, and gives it its depth.
        rect: the part of the scene that the planes fill.
        colour: `[3,h,w]`, premultiplied. Along an outline it may lie outside 0..alpha, so that the
            cutouts at rest composite to the picture exactly.
        alpha: `[h,w]`.
        support: `[h,w]`, 1 where this cutout's `invented` overrides that of whatever is under it.
        subject: `[h,w]`, 1 where it is the moving thing itself.
        invented: `[h,w]`, 1 where its colour is a guess.
    """

    layer: Layer
    rect: Rect
    colour: Tensor
    alpha: Tensor
    support: Tensor
    subject: Tensor
    invented: Tensor
    shadow: Shadow | None = None

    def texture(self) -> Texture:
        """Premultiplied RGBA."""
        return _bordered([*self.colour, self.alpha], self.rect)

    def mask_texture(self) -> Texture:
        """`support`, `subject`, `invented` and an empty channel."""
        unused = torch.zeros_like(self.alpha)
        return _bordered([self.support, self.subject, self.invented, unused], self.rect)


@dataclass(frozen=True, eq=False)
class LayeredPicture:
    """A picture taken apart. At rest, its shadows and cutouts over its background are the picture.

    Attributes:
        picture: the part of the scene that the picture fills.
        scenery: the background as it is drawn, with what a moving camera uncovers of it.
        cutouts: from back to front.
    """

    picture: Rect
    background: Background
    scenery: Scenery
    cutouts: tuple[Cutout, ...]


def darken(colours: Tensor, gain: Tensor) -> None:
    """Apply a shadow's gain to colours of the same shape, in place."""
    colours.addcmul_(colours + DARK_OFFSET, gain)


def _bordered(planes: list[Tensor], rect: Rect) -> Texture:
    """A texture of four planes with a zero border, because sampling clamps to the edge."""
    merged = cv2.merge([plane.float().numpy() for plane in planes])
    bordered = cv2.copyMakeBorder(merged, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    return Texture(torch.from_numpy(bordered), rect.grown(1))
