"""From SAM's three readings of a point to one clean region."""

from torch import Tensor
from torch.nn import functional

from ..motion.arrows import Extent, Point
from ..motion.size import Size
from .analysis import Analysis


def segment(analysis: Analysis, point: Point, extent: Extent, size: Size) -> Tensor:
    """The thing at a point, as `[H,W]` bool."""
    logits, _ = analysis.segment((point,))
    chosen = logits[{"detail": 0, "part": 1, "whole": 2}[extent]].float()
    return functional.interpolate(chosen[None, None], size.shape, mode="bilinear")[0, 0] > 0
