"""Alpha along a hard outline and within a loose one, estimated from the picture's colours."""

import cv2
import numpy as np
import torch
from torch import Tensor

from ..motion.masks import as_bytes, bounds, grow, islands, nearest_in, shrink

COLOUR_NOISE = 0.002  # The noise floor of a squared colour difference.
PRIOR_WEIGHT = 1.5  # How strongly colour variance on each side favours the outline's prior.
OUTLIER = 9.0  # In variances.
ALPHA_FLOOR = 0.08  # Alpha this near to 0 or 1 is noise.
# An outline across which the colour changes less than this follows no edge.
MIN_EDGE_CONTRAST = 0.05
OPAQUE_DIFFERENCE = 0.2  # The colour difference at which a strand is opaque.


def estimate_alpha(planes: Tensor, solid: Tensor, band: int) -> Tensor:
    """Alpha `[h,w]` for a picture `[3,h,w]`, where an outline `[h,w]` is right to `band` pixels.

    As in Bayesian matting (Chuang et al., 2001), a pixel's colour is projected onto the line
    between the local foreground and background means. The outline is the prior, which dominates
    where those two are alike.
    """
    mask = as_bytes(solid)
    inside, outside = (cv2.distanceTransform(m, cv2.DIST_L2, 3) for m in (mask, 1 - mask))
    foreground, background = inside > band / 2, outside > band
    colours = cv2.merge([plane.numpy() for plane in planes])
    moments = cv2.merge([colours, planes.square().sum(0).numpy()])
    unknown = np.nonzero(~foreground & ~background)
    step = max(1, band // 2)  # The means are smooth, so they are taken on a coarser grid.
    coarse = tuple(-(-side // step) for side in solid.shape[::-1])
    cells = tuple(
        at * n // side for at, n, side in zip(unknown, coarse[::-1], solid.shape, strict=True)
    )

    def local_mean(image: np.ndarray) -> np.ndarray:
        small = cv2.resize(image, coarse, interpolation=cv2.INTER_AREA)
        return cv2.blur(small, (4 * band // step | 1,) * 2)[cells]

    def local(side: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean colour `[N,3]` of one side near each unknown pixel, and its variance."""
        share = local_mean(side.astype(np.float32))
        means = local_mean(cv2.copyTo(moments, side.view(np.uint8))) / (share[:, None] + 1e-6)
        variance = (means[:, 3] - np.square(means[:, :3]).sum(1)).clip(0)
        return means[:, :3], np.where(share > 1e-3, variance, 1e3)

    (front, front_variance), (back, back_variance) = local(foreground), local(background)
    axis, offset = front - back, colours[unknown] - back
    alpha = cv2.GaussianBlur(mask.astype(np.float32), (3, 3), 0.5)
    prior = alpha[unknown]
    uncertainty = COLOUR_NOISE + PRIOR_WEIGHT * (
        prior * front_variance + (1 - prior) * back_variance
    )
    uncertainty += 1e3 * (np.maximum(front_variance, back_variance) >= 1e3)
    found = ((offset * axis).sum(1) + uncertainty * prior) / (np.square(axis).sum(1) + uncertainty)
    # An outlier to the background's colours, such as a glint on a strand, keeps some alpha.
    is_outlier = np.square(offset).sum(1) > OUTLIER * (back_variance + COLOUR_NOISE)
    found = np.maximum(found, 2 * ALPHA_FLOOR * is_outlier)
    found *= (2 - 2 * outside[unknown] / (band + 1)).clip(0, 1)
    alpha[foreground], alpha[background] = 1, 0
    alpha[unknown] = ((found - ALPHA_FLOOR) / (1 - 2 * ALPHA_FLOOR)).clip(0, 1)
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
        if not outline.any() or np.quantile(steps[outline].max(1), 0.35) > 255 * MIN_EDGE_CONTRAST:
            continue
        detail = torch.from_numpy(cv2.absdiff(image, median).max(2)) / 255
        grain = float(detail[grow(piece, radius) & outside].quantile(0.8)) + 0.02
        strands = piece & (detail > grain)
        # This rejects a solid limb on a textured background, which has as much detail just outside
        # as inside.
        stands_out = detail[piece].mean() > 1.3 * detail[outline].mean()
        if not stands_out or grow(strands, 2)[piece].float().mean() < 0.4:
            continue
        # Between strands, the median has the backdrop's colour. Where it does not, as on a knot or
        # a pole, the object is solid.
        plain = torch.from_numpy(median) / 255
        backdrop = plain.flatten(0, 1)[nearest_in(outside)[0]]
        opaque = grow((plain - backdrop).abs().amax(2) > 2 * MIN_EDGE_CONTRAST, 1)
        if opaque[piece].float().mean() > 0.5:
            continue
        piece &= ~opaque
        strokes[box] |= piece
        alpha[box] += (detail / OPAQUE_DIFFERENCE).clamp(max=1) * (grow(strands, 1) & piece)
    return strokes, alpha
