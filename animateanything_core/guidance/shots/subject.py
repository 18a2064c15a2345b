"""Locate and segment the scene's objects in a frame that a model has generated."""

import math

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...formats.pictures import to_bytes
from ...motion.masks import distance_to, islands
from ...motion.size import Size, resize_nearest, resize_picture
from ...render.renderer import Frame

SEARCH_SIDE = 416  # Things are cut out of a frame whose long side is at most this.
TEMPLATE_SIDE = 40  # A thing is matched at a scale where the root of its area is at most this.
TORSO_SIGMA = 0.35  # The match's Gaussian weight about the anchor, in square roots of the area.
MAX_ERROR = 0.25  # Squared colour errors are truncated here, where colours are unrelated.
FAR_PENALTY = 0.1  # What the farthest shift costs, as a share of a total mismatch.
LIMB_REACH = 0.6  # How far a limb may be from the cut-out, in square roots of the cut-out's area.
CHANGED = 0.1  # The least difference from the empty background, in any channel, that is a thing.


def torso_of(cutout: Tensor, anchor: Tensor | None) -> Tensor:
    """`[H,W]` in 0..1: the part of a cut-out `[H,W]` that keeps its place and look as limbs move.

    It is a Gaussian about the cut-out's point that is nearest to `anchor` `[2]`, or its thickest.
    """
    grid = Size(*cutout.shape[::-1]).grid()
    points = grid[:, cutout]
    if anchor is None:
        centre = points[:, distance_to(~cutout)[cutout].argmax()]
    else:
        centre = points[:, (points - anchor[:, None]).square().sum(0).argmin()]
    spread = (grid - centre[:, None, None]).square().sum(0) / (TORSO_SIGMA**2 * cutout.sum())
    return (-spread / 2).exp() * cutout


def without_limbs(cutout: Tensor) -> Tensor:
    """A cut-out `[H,W]` after an opening that removes parts under half its greatest thickness."""
    depth = distance_to(~cutout)
    return cutout & (distance_to(depth >= depth.max() / 2) < depth.max() / 2)


def find_offset(drawn: Tensor, torso: Tensor, made: Tensor) -> Tensor:
    """How far a `torso` `[H,W]` of picture `drawn` has strayed in `made`: `[2,1,1]` pixels.

    Template matching with truncated errors, so that a limb which has moved by itself does not pull
    the match along.
    """
    scale = min(1, TEMPLATE_SIDE / float((torso > 0).sum()) ** 0.5)
    size = Size.of(made).scaled(scale)
    weights = resize_nearest(torso, size)
    if not (inside := weights > 0).any():
        return torch.zeros(2, 1, 1)
    points, extent = inside.nonzero(), float(inside.sum()) ** 0.5
    weights = weights[inside] / weights.sum()
    reach = math.ceil(LIMB_REACH * extent)
    planes = functional.pad(resize_picture(made, size).movedim(2, 0), 4 * [reach], "replicate")
    around = planes.unfold(1, 2 * reach + 1, 1).unfold(2, 2 * reach + 1, 1)
    rows, columns = points.T
    errors = around[:, rows, columns] - resize_picture(drawn, size)[inside].T[..., None, None]
    costs = torch.tensordot(weights, errors.square_().sum(0).clamp_(max=MAX_ERROR), 1) / MAX_ERROR
    shifts = Size(*costs.shape).grid() - reach
    # Of places that match about as well, as all do inside a plain thing, the nearest is taken.
    best = (costs + FAR_PENALTY * shifts.norm(dim=0) / reach).argmin()
    return shifts.flatten(1)[:, best, None, None] / scale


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
    near, core = distance_to(cutouts) <= LIMB_REACH * cutouts.sum().sqrt(), depth > depth.max() / 2
    labels = torch.where(differs, cv2.GC_FGD, torch.where(cutouts, cv2.GC_PR_FGD, cv2.GC_BGD))
    labels = torch.where(invented, torch.where(cutouts, cv2.GC_PR_FGD, cv2.GC_PR_BGD), labels)
    labels = torch.where(core, cv2.GC_FGD, labels * near).byte()
    if min((labels % 2 == side).sum() for side in (0, 1)) < 5:  # GrabCut fits five Gaussians.
        return expected
    cv2.setRNGSeed(0)
    back, front = np.zeros((2, 1, 65))  # Room for the two colour models.
    cv2.grabCut(
        to_bytes(picture), labels.numpy(), (0, 0, 0, 0), back, front, 2, cv2.GC_INIT_WITH_MASK
    )
    pieces, _ = islands(things := labels % 2 == 1)
    return resize_nearest(torch.isin(pieces, pieces[things & cutouts]), Size.of(made))
