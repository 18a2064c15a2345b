"""Find other foreground objects, given one that SAM has segmented.

SAM's image embedding separates objects from their background, so similarity to one object's mean
embedding marks the others, as in PerSAM (Zhang et al., 2023). It needs no further model run.
"""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..motion.masks import as_bytes, grow, islands

# Relative to the object's similarity to itself: the threshold that outlines a bystander, and the
# mean that it must have inside.
EDGE_SIMILARITY, MIN_MEAN_SIMILARITY = 0.1, 0.44
HALO = 3  # In cells. An opening this wide removes the halo of similarity round the object itself.


def things_like(embedding: Tensor, things: Sequence[Tensor]) -> Tensor:
    """`[H,W]` bool: regions that resemble any of `things` `[H,W]`, excluding those themselves.

    The result is accurate to one cell of `embedding` `[C,h,w]`.
    """
    cells = functional.normalize(embedding - embedding.mean((1, 2), keepdim=True), dim=0)
    masks = torch.stack(list(things))
    weights = functional.adaptive_avg_pool2d(masks.float(), (cells.shape[1], cells.shape[2]))
    means = torch.einsum("nhw,chw->nc", weights, cells) / weights.sum((1, 2))[:, None]
    each = torch.einsum("nc,chw->nhw", means / means.square().sum(1, keepdim=True), cells)
    similarity = cv2.GaussianBlur(each.amax(0).numpy(), (0, 0), 1)

    own = weights.sum(0) > 0
    alike = as_bytes(torch.from_numpy(similarity > EDGE_SIMILARITY) & ~own)
    broad = cv2.morphologyEx(alike, cv2.MORPH_OPEN, np.ones((HALO, HALO), np.uint8))
    labels, areas = islands(torch.from_numpy(broad).bool())
    totals = labels.flatten().bincount(torch.from_numpy(similarity * broad).flatten())
    found = (totals > MIN_MEAN_SIMILARITY * areas)[labels]
    # Extend a touching bystander into the object's cells, so that no gap is left between them.
    found |= grow(found, 2) & own
    whole = functional.interpolate(found[None, None].float(), things[0].shape, mode="bilinear")
    return (whole[0, 0] > 0.5) & ~masks.any(0)
