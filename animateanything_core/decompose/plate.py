"""The clean plate: what to ask an inpainting model for, and how its answer is put back."""

from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..motion.flow import Flow
from ..motion.masks import distance_to
from ..motion.rect import Rect
from ..motion.region import Region
from ..motion.scene import Plate
from ..motion.scenery import BackgroundMotion
from ..motion.size import Size, resize_picture
from .inpaint import extend, inpaint
from .source import Source

MULTIPLE = 16  # Image models crop any other size.
SAME_SHAPE = 1.04  # Enough for a plate that a VAE has cropped a little.
COMPARED_SIDE = 256


def plate_request(
    picture: Tensor, flow: Flow, margin: float = 0.015, shadow: float = 0.25
) -> tuple[Tensor, Tensor]:
    """A picture `[H,W,3]`, padded by what the camera brings into view, and the mask `[H,W]` of
    all that is to be painted. The masked part holds a rough fill, so that no model redraws the
    object from it.

    `margin` is in long sides. `shadow` is how far a shadow may reach, in its object's heights.
    """
    source = Source.of(picture, flow)
    planes, own = source.colour, source.rect
    rect, scene = _plate_rect(flow, own), flow.scene
    holes = torch.zeros(own.size.shape, dtype=torch.bool)
    for layer in scene.layers:
        if layer.leaves_hole_in(scene.background):
            holes |= (layer.region.on(own) > 0) | _shadow_area(layer.region, own, shadow)
            if layer.shadow:
                holes |= layer.shadow.on(own) > 0
    if not holes.any() and not flow.scene_moves():
        raise InputError("This motion uncovers nothing, so it needs no plate. Add an arrow.")
    if holes.any():
        holes = distance_to(holes) <= margin * max(own.size)
        planes = planes if holes.all() else inpaint(planes, ~holes)
    inside = rect.cut(torch.ones_like(holes), own)
    padded = planes if rect == own else extend(rect.cut(planes, own), inside)
    return padded.permute(1, 2, 0), (rect.cut(holes, own) | ~inside).float()


def with_plate(flow: Flow, picture: Tensor, plate: Tensor) -> Flow:
    """The flow with a plate `[H,W,3]`: of the picture's own area, or of `plate_request`'s."""
    source = Source.of(picture, flow)
    planes, own = source.colour, source.rect
    padded = _plate_rect(flow, own)

    def has_its_shape(rect: Rect) -> bool:
        ratio = Size.of(plate).width * rect.size.height / (Size.of(plate).height * rect.size.width)
        return 1 / SAME_SHAPE < ratio < SAME_SHAPE

    def difference(rect: Rect) -> float:
        shown = own.cut(resize_picture(plate, rect.size).permute(2, 0, 1), rect)
        step = max(1, max(own.size) // COMPARED_SIDE)
        return float((shown - planes)[:, ::step, ::step].abs().clamp(max=0.2).mean())

    if not (fitting := [rect for rect in dict.fromkeys((own, padded)) if has_its_shape(rect)]):
        raise InputError(
            f"The plate is {Size.of(plate)}, which has the shape neither of the picture, "
            f"{own.size}, nor of the padded one for this motion, {padded.size}. Make it again."
        )
    rect = min(fitting, key=difference) if len(fitting) > 1 else fitting[0]
    return replace(flow, source=replace(flow.scene, plate=Plate(plate.cpu(), rect)))


def _plate_rect(flow: Flow, own: Rect) -> Rect:
    left, top, right, bottom = BackgroundMotion(flow).reach(own) | own
    return Rect(left, top, right + (left - right) % MULTIPLE, bottom + (top - bottom) % MULTIPLE)


def _shadow_area(region: Region, picture: Rect, reach: float) -> Tensor:
    """`[H,W]`: an ellipse round a region's foot, where its shadow most likely lies."""
    area = np.zeros(picture.size.shape, np.uint8)
    (width, height), (left, _, right, bottom) = region.rect.size, region.rect
    if reach > 0 and bottom < picture.bottom:
        centre = (left + right) / 2 - picture.left, bottom - reach * height / 4 - picture.top
        cv2.ellipse(area, (centre, (width + 2 * reach * height, 2 * reach * height), 0), 1, -1)
    return torch.from_numpy(area).bool()
