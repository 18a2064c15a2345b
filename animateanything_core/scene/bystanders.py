"""Objects that stay still while others move, which inpainting must not copy into the hole."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..motion.arrows import Drawing
from ..motion.rect import Rect
from ..motion.region import Region
from ..motion.size import Size
from ..perception.analysis import Analyser
from ..perception.bystanders import things_like
from .objects import SceneObject


def find_bystanders(
    drawing: Drawing, things: Sequence[SceneObject], picture: Tensor, size: Size, analyser: Analyser
) -> Region | None:
    """The bystanders, or None. They are sought only if SAM is in use, so a mask needs no model."""
    moving = [
        torch.stack([each.layer.region.on(Rect.of(size)) > 0 for each in (thing, *thing.parts)])
        for thing in things
        if thing.moves
    ]
    by_sam = drawing.mask is None and any(arrow.extent != "painted" for arrow in drawing.arrows)
    if not (moving and by_sam) or (embedding := analyser.of(picture).embedding) is None:
        return None
    found = things_like(embedding, [masks.any(0) for masks in moving])
    return Region.of(found) if found.any() else None
