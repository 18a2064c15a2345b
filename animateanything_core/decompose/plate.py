"""The clean plate: what to ask an inpainting model for, and how its answer is put back."""

import logging
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..motion.flow import Flow
from ..motion.layered import DARK_OFFSET
from ..motion.masks import distance_to, grow
from ..motion.rect import Rect
from ..motion.region import Region
from ..motion.scene import Plate
from ..motion.scenery import BackgroundMotion
from ..motion.size import Size, resize_picture
from .inpaint import extend, inpaint
from .registration import register
from .source import SourcePicture

MULTIPLE = 16  # Image models crop any other size.
MARGIN, SHADOW = 0.015, 0.25  # The defaults of `plate_request`.
MAX_MISMATCH = 0.5  # A plate with a larger `Placement.mismatch` is refused.
MIN_COVERAGE = 0.75  # The share of the picture that a plate must span.
UNCHANGED_DIFFERENCE = 0.03  # The mean colour error of a VAE round trip.

log = logging.getLogger("animateanything")


def plate_request(
    picture: Tensor, flow: Flow, margin: float = MARGIN, shadow: float = SHADOW
) -> tuple[Tensor, Tensor]:
    """The picture `[H,W,3]` and the mask `[H,W]` to give an inpainting model.

    The picture is padded by what the camera brings into view. Its masked part holds a rough fill,
    so that no model redraws the object from it.

    `margin` is in long sides. `shadow` is how far a shadow may reach, in its object's heights.
    """
    source = SourcePicture.of(picture, flow)
    colour, own, rect = source.colour, source.rect, _padded_rect(source)
    holes = _to_paint(source, margin, shadow)
    if not holes.any() and not flow.scene_moves():
        raise InputError("This motion uncovers nothing, so it needs no plate. Add an arrow.")
    if (known := ~holes & ~source.bystanders).any():
        colour = torch.where(holes, inpaint(colour, known), colour)
    inside = rect.cut(torch.ones_like(holes), own)
    padded = colour if rect == own else extend(rect.cut(colour, own), inside)
    return padded.permute(1, 2, 0), (rect.cut(holes, own) | ~inside).float()


def with_plate(flow: Flow, picture: Tensor, plate: Tensor) -> Flow:
    """The flow with a plate `[H,W,3]`, which is lined up with the picture first."""
    source = SourcePicture.of(picture, flow)
    placed = _registered(plate, source)
    own, shown = source.rect, source.rect.cut(plate_colour(placed, source), placed.rect)
    for layer in flow.scene.layers:
        if layer.leaves_hole_in(flow.scene.background):
            inside = layer.region.on(own) > 0.5
            if (shown - source.colour)[:, inside].abs().mean() < UNCHANGED_DIFFERENCE:
                log.warning(
                    "The plate still shows a thing that moves, so a copy of it will stay behind. "
                    "Paint it out, or wire the inpainted picture as the plate."
                )
                break
    return replace(flow, source=replace(flow.scene, plate=placed))


def _registered(image: Tensor, source: SourcePicture) -> Plate:
    """A plate `[H,W,3]` lined up with the picture, at its own resolution."""
    own, padded, image = source.rect, _padded_rect(source), image.cpu()
    shared = ~_to_paint(source, MARGIN, SHADOW)
    placement = register(image, source.colour.permute(1, 2, 0), shared, own, (own, padded))
    extent = placement.extent(Size.of(image))
    is_cropped = (extent & own).size.pixels < MIN_COVERAGE * own.size.pixels
    if is_cropped or placement.mismatch > MAX_MISMATCH:
        raise InputError(
            "The plate does not line up with the picture outside what moves: it is another "
            "picture's, or only a part of this one. Make it again from the whole of this picture."
        )
    rect = (extent | own) & padded
    size = rect.size.scaled(max(1, Size.of(image).width / extent.size.width))
    return Plate(placement.resampled(image, rect, size), rect)


def plate_colour(plate: Plate, source: SourcePicture) -> Tensor:
    """`[3,h,w]` over the plate's rectangle, with the picture's exposure and white balance."""
    colour = resize_picture(plate.colours, plate.rect.size).permute(2, 0, 1)
    shared = plate.rect & source.rect
    ratio = (source.on(shared)[:, ::4, ::4] + DARK_OFFSET) / (
        shared.cut(colour, plate.rect)[:, ::4, ::4] + DARK_OFFSET
    )
    if not (seen := ~shared.cut(source.holes, source.rect)[::4, ::4]).any():
        return colour
    gain = ratio[:, seen].median(1).values[:, None, None]
    return ((colour + DARK_OFFSET) * gain - DARK_OFFSET).clamp_(0, 1)


def _padded_rect(source: SourcePicture) -> Rect:
    """The picture and all that comes into view beside it, padded to a multiple of `MULTIPLE`."""
    left, top, right, bottom = BackgroundMotion(source.flow).reach(source.rect) | source.rect
    return Rect(left, top, right + (left - right) % MULTIPLE, bottom + (top - bottom) % MULTIPLE)


def _to_paint(source: SourcePicture, margin: float, shadow: float) -> Tensor:
    """`[H,W]`: what moves, its surroundings, and the ground that its shadow may be on."""
    scene, own = source.flow.scene, source.rect
    painted, ground = source.holes.clone(), torch.zeros_like(source.holes)
    for layer in scene.layers:
        if layer.leaves_hole_in(scene.background):
            ground |= _shadow_area(layer.region, own, shadow * layer.auto_shadow)
            if layer.shadow:
                painted |= layer.shadow.on(own) > 0
    near, on_ground = (distance_to(each) <= margin * source.scale for each in (painted, ground))
    return near | on_ground & ~grow(source.bystanders | source.held, 1)


def _shadow_area(region: Region, picture: Rect, reach: float) -> Tensor:
    """`[H,W]`: an ellipse round a region's foot, where its shadow most likely lies."""
    area = np.zeros(picture.size.shape, np.uint8)
    (width, height), (left, _, right, bottom) = region.rect.size, region.rect
    if reach > 0 and bottom < picture.bottom:
        centre = (left + right) / 2 - picture.left, bottom - reach * height / 4 - picture.top
        cv2.ellipse(area, (centre, (width + 2 * reach * height, 2 * reach * height), 0), 1, -1)
    return torch.from_numpy(area).bool()
