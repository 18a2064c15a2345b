"""The layers as pictures that an artist can paint on, and the painted ones put back on the flow."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..motion.correction import Correction
from ..motion.fill import fill_smoothly
from ..motion.flow import Flow
from ..motion.layer import Layer
from ..motion.layered import LayeredPicture
from ..motion.masks import grow
from ..motion.rect import Rect
from ..motion.size import Size, resize_picture
from .memo import TensorMemo
from .picture import decompose
from .registration import register
from .source import SourcePicture

MAX_ASPECT_CHANGE = 1.1  # Enough for a picture that an image model has cropped.
VAE_STRIDES = 1, 8, 16, 32
ROUNDING = 1.5 / 255  # The error of a round trip through an 8-bit file.
REPAINTED_DIFFERENCE = 0.03  # A background with a larger median difference is replaced whole.
NOISE_FACTOR = 4.0  # In median differences: the error of a VAE or JPEG round trip.
MIN_IOU = 0.2  # Below this intersection over union, an image does not match a layer.
INCLUDED_SHARE = 0.8  # An image that shows this share of another layer contains that layer.

log = logging.getLogger("animateanything")


@dataclass(frozen=True, eq=False)
class Sheet:
    """A layer, or the background, at rest and framed as the picture is.

    Attributes:
        rgba: `[H,W,4]`, not premultiplied. Edge colours are extended into transparent pixels.
        invented: `[H,W]` bool, where the colour is inpainted.
    """

    layer: Layer
    rgba: Tensor
    invented: Tensor


def sheets(picture: Tensor, flow: Flow, memo: TensorMemo | None = None) -> list[Sheet]:
    """The background, and then each layer that the picture's frame shows, from back to front."""
    layered = decompose(picture, flow, memo)
    rect, background = layered.picture, layered.background
    colour = rect.cut(background.colour, background.rect)
    opaque = torch.cat([colour, torch.ones_like(colour[:1])]).permute(1, 2, 0)
    first = Sheet(flow.scene.background, opaque, rect.cut(background.invented, background.rect))
    return [first, *filter(None, (_sheet(layer, layered) for layer in flow.scene.layers))]


def with_corrections(
    flow: Flow,
    picture: Tensor,
    layers: Sequence[Tensor] = (),
    background: Tensor | None = None,
    memo: TensorMemo | None = None,
) -> Flow:
    """The flow with the artist's own `layers` `[H,W,4]` and `background` `[H,W,3]`.

    Each has the picture's frame, at any resolution, and replaces the sheet that it is most like.
    An opaque one keeps that sheet's alpha. One that matches nothing joins the background.
    """
    source = SourcePicture.of(picture, flow, memo)
    ours, given, scenery = sheets(picture, flow, source.memo), dict[Sheet, Tensor](), []
    for number, image in enumerate(layers, 1):
        rgba = _framed_layer(image.cpu(), source, number)
        if (sheet := _most_like(rgba, ours)) is None:
            log.info(f"Layer {number} matches nothing that moves, so it joins the background.")
            scenery.append(rgba)
        elif sheet in given or (sheet is ours[0] and background is not None):
            raise InputError(
                f"Layer {number} shows the same thing as another of the pictures. Merge the two "
                "into one, or leave one out."
            )
        elif sheet is ours[0]:
            background = image[..., :3]
        else:
            given[sheet] = rgba
    corrections = {s.layer: _layer_correction(given[s], s, ours[1:], source) for s in given}
    if background is not None or scenery:
        corrections[ours[0].layer] = _background_correction(background, scenery, ours[0], source)
    if not any(corrections.values()):
        log.info("These are the layers as they were, so nothing is changed.")

    def corrected(layer: Layer) -> Layer:
        return replace(layer, correction=corrections.get(layer) or layer.correction)

    return replace(flow, source=flow.scene.changed(corrected))


def _sheet(layer: Layer, layered: LayeredPicture) -> Sheet | None:
    rect = layered.picture
    planes = torch.zeros(5, *rect.size.shape)
    for cutout in (each for each in layered.cutouts if each.layer.region is layer.region):
        alpha = cutout.alpha
        own = torch.stack([*cutout.colour.clamp(min=0).minimum(alpha), alpha, cutout.invented])
        own = rect.cut(own, cutout.rect)
        planes = own + planes * (1 - own[3])
    colour, alpha, invented = planes[:3], planes[3], planes[4] > 0.5
    if not (seen := alpha > ROUNDING).any():
        return None
    straight = fill_smoothly(colour / alpha.clamp(min=ROUNDING), seen, relaxations=0)
    return Sheet(layer, torch.stack([*straight.clamp_(0, 1), alpha * seen], dim=2), invented)


def _framed(image: Tensor, source: SourcePicture, shared: Tensor, name: str) -> tuple[Tensor, Rect]:
    """An image `[H,W,C]` aligned with the picture, and the part of the scene that it spans.

    It is expected to agree with the picture within `shared` `[H,W]`.
    """
    rect, size = source.rect, Size.of(image)
    # ComfyUI crops a picture about its middle to a multiple of the VAE's stride.
    if any(size == tuple(side - side % stride for side in rect.size) for stride in VAE_STRIDES):
        left, top = size.centred_in(rect.size)
        middle = Rect.of(size, rect.left + left, rect.top + top)
        return rect.cut(image.permute(2, 0, 1), middle, replicate=True).permute(1, 2, 0), middle
    ratio = size.width * rect.size.height / (size.height * rect.size.width)
    if not 1 / MAX_ASPECT_CHANGE < ratio < MAX_ASPECT_CHANGE:
        raise InputError(
            f"{name} is {size}, which is not the shape of the picture, {rect.size}. "
            "Save it with the whole canvas, and do not trim it."
        )
    placement = register(image[..., :3], source.colour.permute(1, 2, 0), shared, rect, [rect])
    return placement.resampled(image, rect, rect.size), placement.extent(size)


def _framed_layer(rgba: Tensor, source: SourcePicture, number: int) -> Tensor:
    """As `_framed`, but premultiplied, since a transparent pixel's colour is arbitrary."""
    alpha = rgba[..., 3:]
    shared = source.holes & (resize_picture(alpha, source.rect.size)[..., 0] > 0.5)
    premultiplied = torch.cat([rgba[..., :3] * alpha, alpha], dim=2)
    colour, alpha = _framed(premultiplied, source, shared, f"Layer {number}")[0].split(3, dim=2)
    return torch.cat([(colour / alpha.clamp(min=1e-6)).clamp_(max=1), alpha], dim=2)


def _is_opaque(rgba: Tensor) -> bool:
    return bool(rgba[..., 3].min() > 0.5)


def _most_like(rgba: Tensor, ours: list[Sheet]) -> Sheet | None:
    """The sheet that best matches an image: by alpha overlap, or by colour if it is opaque."""

    def difference(sheet: Sheet) -> float:
        alpha = sheet.rgba[..., 3:]
        return float(((sheet.rgba - rgba)[..., :3].abs() * alpha).sum() / alpha.sum())

    def overlap(sheet: Sheet) -> float:
        alphas = rgba[..., 3], sheet.rgba[..., 3]
        return float(torch.minimum(*alphas).sum() / torch.maximum(*alphas).sum())

    if _is_opaque(rgba):
        return min(ours, key=difference)
    best = max(ours[1:], key=overlap, default=None)
    return best if best and overlap(best) > MIN_IOU else None


def _layer_correction(
    rgba: Tensor, sheet: Sheet, ours: list[Sheet], source: SourcePicture
) -> Correction | None:
    """The correction that replaces a sheet with `rgba`, or None if the two are the same."""
    alpha = sheet.rgba[..., 3] if _is_opaque(rgba) else rgba[..., 3]
    planes, own = (
        torch.cat([image.permute(2, 0, 1)[:3] * a, a[None]])
        for image, a in ((rgba, alpha), (sheet.rgba, sheet.rgba[..., 3]))
    )
    # The artist may supply a whole figure for a trunk whose arm is a separate layer. The trunk
    # keeps its own pixels there, or it would get a copy of the arm.
    shown = source.shows(planes[:3], alpha)
    for other in (each for each in ours if each is not sheet):
        inside = (other.layer.region.on(source.rect) > 0.5) & ~other.invented
        if shown[inside].float().mean() > INCLUDED_SHARE:
            planes = torch.where(grow(other.rgba[..., 3] > 0, 2) & ~other.invented, own, planes)
    if (planes - own).abs().max() < ROUNDING:
        return None
    box = source.rect.around_mask(planes[3] > 0)
    planes = box.cut(planes, source.rect).clone()
    return Correction(planes[:3], planes[3], box)


def _background_correction(
    image: Tensor | None, scenery: list[Tensor], sheet: Sheet, source: SourcePicture
) -> Correction | None:
    """A correction over the holes and all that was painted, or None if nothing was painted."""
    rect, own = source.rect, sheet.rgba[..., :3].permute(2, 0, 1)
    colour = own
    if image is not None:
        framed, extent = _framed(image.cpu(), source, ~source.holes, "The background")
        shown = rect.cut(torch.ones(extent.size.shape, dtype=torch.bool), extent)
        colour = torch.where(shown | sheet.invented, framed.permute(2, 0, 1), own)
    for rgba in scenery:
        colour = colour.lerp(rgba[..., :3].permute(2, 0, 1), rgba[..., 3])
    if not (painted := _painted(colour, own)).any():
        return None
    alpha = grow(painted | sheet.invented | source.holes, 2)
    if not alpha.all():  # A model shifts colours a little everywhere, which would show as a seam.
        colour = (colour + fill_smoothly(own - colour, ~alpha, relaxations=2)).clamp_(0, 1)
    if earlier := sheet.layer.correction:
        alpha |= earlier.on(rect)[1] > 0
    box = rect.around_mask(alpha)
    alpha = box.cut(alpha, rect).float()
    return Correction(box.cut(colour, rect) * alpha, alpha, box)


def _painted(colour: Tensor, own: Tensor) -> Tensor:
    """`[H,W]`: where a picture `[3,H,W]` differs from `own` by more than compression noise."""
    change = cv2.blur((colour - own).abs().amax(0).numpy(), (3, 3))
    if (usual := float(np.median(change))) > REPAINTED_DIFFERENCE:
        return torch.ones(change.shape, dtype=torch.bool)
    if np.quantile(change, 0.75) > ROUNDING / 2:  # A lossy copy is worst at edges.
        edges = cv2.morphologyEx(own.mean(0).numpy(), cv2.MORPH_GRADIENT, np.ones((5, 5)))
        change = cv2.scaleAdd(edges, -0.5, change)
    return torch.from_numpy(change > ROUNDING + NOISE_FACTOR * usual)
