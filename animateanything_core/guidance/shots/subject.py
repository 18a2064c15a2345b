"""Where a frame that a model has made shows the things that the scene expects in it."""

import cv2
import numpy as np
import torch
from torch import Tensor

from ...formats.pictures import to_bytes
from ...motion.masks import bounds, distance_to, islands
from ...motion.size import Size, resize_nearest, resize_picture
from ...render.renderer import Frame

SEARCH_SIDE = 416  # Frames are searched with a long side of at most this.
REACH = 0.6  # How far a limb may be from the cut-out, in square roots of the cut-out's area.
CHANGED = 0.1  # The least difference from the empty background, in any channel, that is a thing.


def find_offset(drawn: Tensor, cutout: Tensor, made: Tensor) -> Tensor:
    """How far the cut-out `[H,W]` of picture `drawn` has strayed in `made`: `[2,1,1]` pixels.

    Template matching, weighted toward the cut-out's thick parts, since limbs move by themselves.
    """
    size = Size.of(made).within(SEARCH_SIDE)
    weights = distance_to(~resize_nearest(cutout, size)).clamp(max=max(size))
    if not weights.any():
        return torch.zeros(2, 1, 1)
    radius, (rows, columns) = int(weights.max().ceil()), bounds(weights > 0)
    border = 4 * [radius]
    padded = cv2.copyMakeBorder(resize_picture(made, size).numpy(), *border, cv2.BORDER_REPLICATE)
    area = padded[rows.start : rows.stop + 2 * radius, columns.start : columns.stop + 2 * radius]
    template = resize_picture(drawn, size)[rows, columns].numpy()
    mask = (weights / radius)[rows, columns].sqrt().numpy()  # OpenCV squares it.
    errors = cv2.matchTemplate(area, template, cv2.TM_SQDIFF, mask=mask)
    # Of places that match about as well, as all do inside a plain thing, the nearest is taken.
    places = np.argwhere(errors <= errors.min() + 0.002 * np.ptp(errors))[:, ::-1] - radius
    nearest = places[np.square(places).sum(1).argmin()]
    return torch.tensor(nearest * max(Size.of(made)) / max(size)).float().view(2, 1, 1)


def find_subject(made: Tensor, expected: Tensor, ground: Frame) -> Tensor:
    """`[H,W]` bool: the things in `made` `[H,W,3]`, given cut-outs `[H,W]` that lie on them.

    Where the picture shows the ground, they are what differs from it. Where the ground was
    invented the model has painted its own, so there GrabCut decides by colour.
    """
    size = Size.of(made).within(SEARCH_SIDE)
    cutouts, invented = (resize_nearest(mask, size) for mask in (expected, ground.uncovered))
    picture = resize_picture(made, size)
    differs = (picture - resize_picture(ground.picture, size)).abs().amax(2) > CHANGED
    depth = distance_to(~cutouts)
    near, core = distance_to(cutouts) <= REACH * cutouts.sum().sqrt(), depth > depth.max() / 2
    labels = torch.where(differs, cv2.GC_FGD, torch.where(cutouts, cv2.GC_PR_FGD, cv2.GC_BGD))
    labels = torch.where(invented, torch.where(cutouts, cv2.GC_PR_FGD, cv2.GC_PR_BGD), labels)
    labels = torch.where(core, cv2.GC_FGD, labels * near).byte()
    if min((labels % 2 == side).sum() for side in (0, 1)) < 5:  # GrabCut fits five Gaussians.
        return expected
    cv2.setRNGSeed(0)
    models = np.zeros((2, 1, 65))
    cv2.grabCut(to_bytes(picture), labels.numpy(), (0, 0, 0, 0), *models, 2, cv2.GC_INIT_WITH_MASK)
    pieces, _ = islands(things := labels % 2 == 1)
    return resize_nearest(torch.isin(pieces, pieces[things & cutouts]), Size.of(made))
