"""Alpha along a hard outline and within a loose one, estimated from the picture's colours."""

import cv2
import numpy as np
import torch
from torch import Tensor

from ..motion.masks import as_bytes, bounds, grow, islands, nearest_in, shrink

COLOUR_NOISE = 0.002  # A squared colour difference that is no evidence of anything.
TRUST_IN_OUTLINE = 1.5  # How much the variance on each side counts against a pixel's colour.
OUTLIER = 9.0  # In variances.
FLOOR = 0.08  # Alpha this near to 0 or 1 is noise.
LOOSE = 0.05  # An outline across which the colour changes less than this follows no edge.
STRAND = 0.2  # The colour difference at which a strand is opaque.


def estimate_alpha(planes: Tensor, solid: Tensor, band: int) -> Tensor:
    """Alpha `[h,w]` for a picture `[3,h,w]`, where an outline `[h,w]` is right to `band` pixels.

    As in Bayesian matting (Chuang et al., 2001), a pixel's colour is placed between the local
    foreground and background. The outline is the prior, which wins where those two are alike.
    """
    mask = as_bytes(solid)
    inside, outside = (cv2.distanceTransform(m, cv2.DIST_L2, 3) for m in (mask, 1 - mask))
    sure, clear = inside > band / 2, outside > band
    colours = cv2.merge([plane.numpy() for plane in planes])
    moments = cv2.merge([colours, planes.square().sum(0).numpy()])
    unsure = np.nonzero(~sure & ~clear)
    step = max(1, band // 2)  # The means are smooth, so they are taken on a coarser grid.
    coarse = tuple(-(-side // step) for side in solid.shape[::-1])
    cells = tuple(
        at * n // side for at, n, side in zip(unsure, coarse[::-1], solid.shape, strict=True)
    )

    def local_mean(image: np.ndarray) -> np.ndarray:
        small = cv2.resize(image, coarse, interpolation=cv2.INTER_AREA)
        return cv2.blur(small, (4 * band // step | 1,) * 2)[cells]

    def local(side: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean colour `[N,3]` of one side near each unsure pixel, and its variance."""
        share = local_mean(side.astype(np.float32))
        means = local_mean(cv2.copyTo(moments, side.view(np.uint8))) / (share[:, None] + 1e-6)
        variance = (means[:, 3] - np.square(means[:, :3]).sum(1)).clip(0)
        return means[:, :3], np.where(share > 1e-3, variance, 1e3)

    (front, front_variance), (back, back_variance) = local(sure), local(clear)
    axis, offset = front - back, colours[unsure] - back
    alpha = cv2.GaussianBlur(mask.astype(np.float32), (3, 3), 0.5)
    prior = alpha[unsure]
    doubt = COLOUR_NOISE + TRUST_IN_OUTLINE * (prior * front_variance + (1 - prior) * back_variance)
    doubt += 1e3 * (np.maximum(front_variance, back_variance) >= 1e3)
    found = ((offset * axis).sum(1) + doubt * prior) / (np.square(axis).sum(1) + doubt)
    # A pixel that is like neither side, such as a glint on a strand, is no background.
    strange = np.square(offset).sum(1) > OUTLIER * (back_variance + COLOUR_NOISE)
    found = np.maximum(found, 2 * FLOOR * strange)
    found *= (2 - 2 * outside[unsure] / (band + 1)).clip(0, 1)
    alpha[sure], alpha[clear] = 1, 0
    alpha[unsure] = ((found - FLOOR) / (1 - 2 * FLOOR)).clip(0, 1)
    return torch.from_numpy(alpha)


def find_strands(planes: Tensor, solid: Tensor, radius: int) -> tuple[Tensor, Tensor]:
    """The brush strokes in a mask `[h,w]` that lie over strings or hairs, and those strands' alpha.

    A stroke is up to twice `radius` wide, and its outline follows no edge. A median filter takes
    the strands out of it, and their difference from that is their matte.
    """
    strokes, alpha = torch.zeros_like(solid), torch.zeros(solid.shape)
    body = grow(shrink(solid, radius), radius + 1)
    labels, areas = islands(solid & ~body)
    for label in (areas[1:] > 4 * radius**2).nonzero()[:, 0] + 1:
        box = bounds(labels == label, radius)
        piece, outside = labels[box] == label, ~solid[box]
        image = (planes[(..., *box)] * 255).round().byte().permute(1, 2, 0).contiguous().numpy()
        median = cv2.medianBlur(image, max(5, 2 * radius // 3 | 1))
        steps = cv2.morphologyEx(median, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
        outline = (grow(piece, 1) & outside).numpy()
        if not outline.any() or np.quantile(steps[outline].max(1), 0.35) > 255 * LOOSE:
            continue
        detail = torch.from_numpy(cv2.absdiff(image, median).max(2)) / 255
        grain = float(detail[grow(piece, radius) & outside].quantile(0.8)) + 0.02
        strands = piece & (detail > grain)
        # On a rough ground, a limb of the same colour has no more detail than its outline has.
        stands_out = detail[piece].mean() > 1.3 * detail[outline].mean()
        if not stands_out or grow(strands, 2)[piece].float().mean() < 0.4:
            continue
        # Between strands the backdrop shows. What is unlike it even without them, such as a knot
        # or a pole, is a solid thing.
        plain = torch.from_numpy(median) / 255
        backdrop = plain.flatten(0, 1)[nearest_in(outside)[0]]
        opaque = grow((plain - backdrop).abs().amax(2) > 2 * LOOSE, 1)
        if opaque[piece].float().mean() > 0.5:
            continue
        piece &= ~opaque
        strokes[box] |= piece
        alpha[box] += (detail / STRAND).clamp(max=1) * (grow(strands, 1) & piece)
    return strokes, alpha
