"""Which of the moved things passes in front of which."""

from collections.abc import Sequence

from torch import Tensor

from ..motion.masks import convex_hull, grow
from ..motion.region import Region

# A moved object passes behind only what has this many times its own inverse depth.
CLEARANCE = 1 / 0.85
MAX_COMPARED = 24  # With more things than this, their outlines are not compared pair by pair.


def clearance(inverse: Tensor, region: Region, descent: float) -> float:
    """An object's `CLEARANCE`, raised so that it never passes behind the ground it descends to.

    `inverse` `[H,W]` is the picture's inverse depth, and `descent` is in pixels.
    """
    foot = min(max(region.rect.bottom, 1), len(inverse))
    ground = inverse[foot - 1 : foot + int(descent), ::4].median(1).values.max()
    return CLEARANCE * max(1.0, float(ground) / nearness(inverse, region))


def nearness(inverse: Tensor, region: Region) -> float:
    """The median of inverse depth `[H,W]` within a region."""
    x, y = region.points(500).long()
    return float(inverse[y.clamp(0, len(inverse) - 1), x.clamp(0, inverse.shape[1] - 1)].median())


def back_to_front(regions: Sequence[Region], guesses: Sequence[float]) -> list[int]:
    """Indices sorted by `guesses` at nearness, but with each after any that it occludes."""
    order = sorted(range(len(regions)), key=guesses.__getitem__)
    if len(regions) > MAX_COMPARED:
        return order
    for later in list(order):
        for earlier in order[: order.index(later)]:
            if _occludes(regions[earlier], regions[later]):
                order.remove(later)
                order.insert(order.index(earlier), later)
                break
    return order


def _occludes(one: Region, other: Region) -> bool:
    """Convexity as a figure-ground cue: where two things touch, the one in front bulges."""
    if (one.rect.grown(3) & other.rect).is_empty:
        return False
    rect = one.rect | other.rect
    first, second = one.on(rect) > 0.5, other.on(rect) > 0.5
    if not (grow(first, 3) & second).any():
        return False
    near_seam = grow(grow(first, 3) & second, max(rect.size) // 8)
    in_other_hull, in_own_hull = (
        int((convex_hull(hull & near_seam) & inside).sum())
        for hull, inside in ((second, first), (first, second))
    )
    return in_other_hull > 1.3 * in_own_hull + 16
