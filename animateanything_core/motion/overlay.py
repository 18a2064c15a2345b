"""A picture with alpha that the artist adds on top of the first frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..errors import InputError
from ..limits import MAX_WHOLE_PIXELS
from .rect import Rect
from .region import Region
from .size import Size, resize_picture

MARGIN_ALPHA = 0.01  # As a fraction of the peak alpha. Fainter borders are cropped off.
# In long sides: the margin of picture kept around the layer. It shows if the picture is restyled.
CONTEXT_MARGIN = 0.012


@dataclass(frozen=True, eq=False)
class Overlay:
    """An added layer, placed on a picture of `size`.

    Attributes:
        colours, under: `[3,h,w]` over the region's rectangle: its own, and the picture's there.
        level: its place in the stack, as an arrow's `layer`.
        opacity: a factor on the region's alpha, so that a faint watermark's region is solid too.
    """

    size: Size
    region: Region
    colours: Tensor
    under: Tensor
    level: int = 0
    opacity: float = 1.0

    @classmethod
    def placed(
        cls,
        rgba: Tensor,
        picture: Tensor,
        centre: tuple[float, float],
        width: float,
        level: int = 0,
    ) -> "Overlay":
        """`rgba` `[h,w,4]`, without its empty margins, on a picture `[H,W,3]`.

        Its `centre` and `width` are fractions of the picture.
        """
        size, own = Size.of(picture), Rect.of(Size.of(rgba))
        if (peak := rgba[..., 3].max()) < 1 / 255:
            raise InputError("The layer is transparent all over. Check its mask and mask_marks.")
        rgba = rgba[own.around_mask(rgba[..., 3] > MARGIN_ALPHA * peak).within(own)]
        scaled = Size.of(rgba).scaled(width * size.width / rgba.shape[1])
        if scaled.pixels > max(MAX_WHOLE_PIXELS, 4 * size.pixels):
            raise InputError(f"At this width the layer would be {scaled}. Make it smaller.")
        # Premultiplied, so that the colour of transparent pixels does not seep into the edge.
        weighted = torch.cat([rgba[..., :3] * rgba[..., 3:], rgba[..., 3:]], dim=2)
        planes = resize_picture(weighted, scaled).permute(2, 0, 1)
        left, top = (
            round(c * s - side / 2) for c, s, side in zip(centre, size, scaled, strict=True)
        )
        placed, whole = Rect.of(scaled, left, top), Rect.of(size)
        rect = placed.grown(round(CONTEXT_MARGIN * max(size)) + 2)
        opacity = max(float(planes[3].max()), 1e-6)
        region = Region(rect.cut(planes[3] / opacity, placed), rect)
        if not region.on(whole).any():
            raise InputError(
                "The layer lies off the picture. Place it where it should stand; to fly it in, "
                "draw an arrow that arrives there."
            )
        colours = rect.cut((planes[:3] / planes[3].clamp(min=1e-3)).clamp(0, 1), placed, True)
        under = rect.cut(picture.permute(2, 0, 1), whole, replicate=True).clone()
        return cls(size, region, colours, under, level, opacity)

    def pasted_on(self, picture: Tensor) -> Tensor:
        """A copy of the picture `[H,W,3]` with the layer on it."""
        whole, own = Rect.of(self.size), self.region.rect
        rect, result = own & whole, picture.clone()
        part = result[rect.within(whole)].permute(2, 0, 1)
        part.lerp_(rect.cut(self.colours, own), self.region.on(rect) * self.opacity)
        return result

    def among(self, earlier: Sequence["Overlay"], picture: Tensor) -> tuple["Overlay", Tensor]:
        """The layer, and the picture `[H,W,3]` with it, if that already has `earlier` ones on it.

        Layers that overlap are stacked by level, and each keeps the bare picture as its `under`.
        """
        whole, peers = Rect.of(self.size), [each for each in earlier if each.size == self.size]
        if all((each.region.rect & self.region.rect).is_empty for each in peers):
            return self, self.pasted_on(picture)
        bare = picture.permute(2, 0, 1).clone()
        for each in peers:
            rect = each.region.rect & whole
            rect.cut(bare, whole).copy_(rect.cut(each.under, each.region.rect))
        overlay = replace(self, under=self.region.rect.cut(bare, whole, replicate=True).clone())
        composite = bare.permute(1, 2, 0)
        for each in sorted([*peers, overlay], key=lambda each: each.level):
            composite = each.pasted_on(composite)
        return overlay, composite
