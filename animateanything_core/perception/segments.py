"""From SAM's three mask candidates at a point to one clean region.

Masks are logits `[256,256]`, stretched over the picture.
"""

from collections.abc import Callable

import cv2
import torch
from torch import Tensor
from torch.nn import functional

from ..motion.arrows import Extent, Point
from ..motion.masks import distance_to, grow, islands
from ..motion.size import Size

Ask = Callable[[tuple[Point, ...]], Tensor]

EXTRA_POINTS = 4
ROUNDS = 2
UNSTABLE = 0.42  # A candidate with a lower stability score is a guess, with a ragged edge.
STABLE = 0.7
COMPLETE = 0.88  # A mask this stable is a whole object. More prompts would only add scenery.
NEAR_TOTAL = 0.8  # Of the picture.
FORCED_LOGIT = 4.0  # Large enough to keep its sign when interpolated with its neighbours.
STRAY_CELLS = 5  # Of SAM's 256 a side. A piece farther than this from the object is a stray.
OCCLUDER_CELLS = 16
UNCERTAIN_LOGIT = 1.5  # A hole whose mean logit is nearer zero than this is filled.
MAX_PART_AREA = 0.1  # Of the picture. A larger object is not treated as part of another.
MAX_PROBES = 8  # The limit on prompts beside a figure, in the search for what it holds.
MAX_MISSES = 3  # The search stops after this many prompts that added nothing.
FRINGE_CELLS = 2
NEAR_CELLS = 12
HELD_LOGIT = 0.35  # A held thing's logits are nearer zero than this share of the surroundings'.
# Of the figure's area. A larger held object is something like a bicycle or a rider.
LARGE_HELD_SHARE = 0.25
# The largest object that may be added, as a share of the figure's area: to a complete mask, to any
# other mask, and to a group.
HANDHELD_SHARE, HELD_SHARE, GROUP_SHARE = 0.1, 0.7, 3.0


def segment_at(ask: Ask, point: Point, extent: Extent) -> Tensor:
    """The thing at a point. `ask` gives SAM's candidates for some points, smallest first."""
    candidates = ask((point,))
    if extent in ("detail", "part"):
        return cleaned(_part(ask, candidates, point, extent), point)
    logits = _largest_object(candidates)
    if extent == "group" or stability(candidates[2]) < COMPLETE:
        logits = _completed(ask, candidates, logits, point)
    if not is_scenery(logits):
        # A large held object would have lowered the mask's stability, so a complete mask can only
        # gain small ones.
        max_share = HELD_SHARE if stability(logits) < COMPLETE else HANDHELD_SHARE
        logits = _with_held_things(
            ask, logits, point, GROUP_SHARE if extent == "group" else max_share
        )
    if extent == "group" and stability(candidates[2]) > UNSTABLE:
        logits = torch.maximum(logits, candidates[2])
    return cleaned(logits, point)


def _completed(ask: Ask, candidates: Tensor, logits: Tensor, point: Point) -> Tensor:
    """`logits`, with what SAM adds when it is prompted again with points spread over the mask.

    From one point SAM often stops at a sleeve or a saddle. A mask that grew a lot may have more
    to gain, so it is prompted once more.
    """
    # Even an unstable mask is good enough to place the points.
    seed = _largest_object(candidates, minimum=0.75 * UNSTABLE)
    for _ in range(ROUNDS):
        again = _largest_object(ask(_spread_points(seed, point)), known=logits)
        if is_scenery(again) > is_scenery(logits):
            break
        area, logits = (seed > 0).sum(), torch.maximum(logits, again)
        if (logits > 0).sum() < 1.25 * area:
            break
        seed = logits
    return logits


def owner_of(ask: Ask, point: Point) -> Tensor:
    """The logits of the whole figure that the object at a point is part of.

    On a glove or a shoe, even SAM's largest candidate may stop at the cuff. So SAM is also prompted
    just outside that mask, where its logits are highest, for a larger mask that contains it.
    """
    whole = segment_at(ask, point, "whole")
    own, away = whole > 0, distance_to(whole > 0)
    beside = (away > 2 * FRINGE_CELLS) & (away < NEAR_CELLS)
    if own.float().mean() > MAX_PART_AREA or not beside.any():
        return whole
    doubt = _blurred(ask((point,)).amax(0), 7)
    for _ in range(MAX_MISSES):
        row, column = divmod(int(doubt.where(beside, -torch.inf).argmax()), len(whole))
        other = segment_at(ask, ((column + 0.5) / len(whole), (row + 0.5) / len(whole)), "whole")
        holds_it = (other[own] > 0).float().mean() > 0.5
        if holds_it and (other > 0).sum() > 2 * own.sum() and not is_scenery(other):
            return torch.maximum(whole, other)
        beside[max(0, row - 8) : row + 9, max(0, column - 8) : column + 9] = False
    return whole


def to_mask(logits: Tensor, size: Size) -> Tensor:
    """Upsample logits to `size` and threshold them: `[H,W]` bool."""
    return functional.interpolate(logits[None, None], size.shape, mode="bilinear")[0, 0] > 0


def stability(logits: Tensor) -> Tensor:
    """SAM's stability score: the share of a mask `[...,h,w]` that no threshold near 0 changes."""
    return (logits > 1).sum((-2, -1)) / (logits > -1).sum((-2, -1)).clamp(min=1)


def _sides(logits: Tensor) -> list[bool]:
    """Whether a mask reaches the picture's left, right, top and bottom."""
    mask = logits > 0
    edges = mask[:, :3].any(1), mask[:, -3:].any(1), mask[:3].any(0), mask[-3:].any(0)
    return [int(edge.sum()) > 3 for edge in edges]


def is_scenery(logits: Tensor) -> bool:
    """Whether a mask covers nearly all of the picture, or spans its width.

    A portrait's shoulders span it too, but they touch the bottom and leave the top corners free.
    """
    left, right, _, bottom = _sides(logits)
    corner = bool((logits[2, [2, -3]] > 0).any())
    across = left and right and (corner or not bottom)
    return across or bool((logits > 0).float().mean() > NEAR_TOTAL)


def _adds_scenery(larger: Tensor, smaller: Tensor) -> bool:
    """Whether `larger` is the free-standing `smaller` plus background, like a row of houses."""
    left, right, _, bottom = _sides(larger)
    if bottom or not (left or right) or (larger > 0).any(0).float().mean() < 0.85:
        return False
    rim = grow(smaller > 0, 3) & ~grow(smaller > 0, 2)
    stands_free = not any(_sides(smaller)) and (larger[rim] > 0).float().mean() < 0.7
    return bool(
        stands_free and stability(smaller) > STABLE and (larger > 0).sum() > 2 * (smaller > 0).sum()
    )


def _largest_object(
    candidates: Tensor, known: Tensor | None = None, minimum: float = UNSTABLE
) -> Tensor:
    """The union of the candidates, except those that add scenery or a fringe, or are unstable.

    `known` is an earlier mask of the object, and `minimum` the lowest stability that is accepted.
    """
    areas, scores = (candidates > 0).sum((1, 2)), stability(candidates)
    kept = [index for index in range(3) if areas[index] and not is_scenery(candidates[index])]
    if not kept or (scores[kept].max() < minimum and scores.max() > STABLE):
        return candidates[scores.argmax()]  # The point is on the sky, or the ground.
    while len(kept) > 1:
        smaller, largest = kept[-2:]
        if areas[smaller] > 0.75 * areas[largest] and scores[smaller] > scores[largest] + 0.05:
            return candidates[kept[:-1]].amax(0)
        guess = scores[largest] < minimum and scores[kept].max() > minimum
        thing = candidates[smaller] if known is None else known
        if not (guess or _adds_scenery(candidates[largest], thing)):
            break
        kept.pop()
    return candidates[kept].amax(0)


def _part(ask: Ask, candidates: Tensor, point: Point, extent: Extent) -> Tensor:
    """The middle or the smallest candidate. An unstable one is prompted again with more points."""
    scores = stability(candidates)
    is_guess = is_scenery(candidates[1]) or scores[1] < scores[0].clamp(max=0.75 * UNSTABLE)
    logits = candidates[int(extent == "part" and not is_guess)]
    if stability(logits) > STABLE or not (logits > 0).any():
        return logits
    options = torch.cat([logits[None], ask(_spread_points(logits, point))])
    masks, own = options > 0, logits > 0
    overlap = (masks & own).sum((1, 2)) / (masks | own).sum((1, 2))
    return options[(stability(options) * (overlap > 0.6)).argmax()]


def _with_held_things(ask: Ask, logits: Tensor, point: Point, max_share: float) -> Tensor:
    """A figure with what it holds, wears or rides, and without bits of its neighbours.

    SAM gives a held object negative logits that are still well above the surroundings'. Such spots
    are prompted in turn. An object there is added if its mean logit is raised too, it touches the
    figure, and it is at most `max_share` times the figure's area. Unless `max_share` is 1 or more,
    it must also be clear of the picture's edge.
    """
    figure = cleaned(logits, point) > 0
    smooth, away = _blurred(logits), distance_to(figure)
    around = smooth[(away > FRINGE_CELLS) & (away < 3 * NEAR_CELLS)]
    if not len(around):
        return logits
    level = HELD_LOGIT * float(around.median())
    unprobed = (smooth > level) & (away > FRINGE_CELLS) & (away < NEAR_CELLS)
    priority = _blurred(smooth.clamp(max=0).exp() * (away > FRINGE_CELLS), 7)
    area, minimum = int(figure.sum()), max(8, 0.004 * int(figure.sum()))
    found = 0
    for asked in range(MAX_PROBES):
        if unprobed.sum() < minimum or asked - found == MAX_MISSES:
            break
        row, column = divmod(int((priority * unprobed).argmax()), len(logits))
        spot = (column + 0.5) / len(logits), (row + 0.5) / len(logits)
        unprobed[max(0, row - 6) : row + 7, max(0, column - 6) : column + 7] = False
        for candidate in ask((spot,)).flip(0):
            if stability(candidate) < 1.15 * UNSTABLE or is_scenery(candidate):
                continue
            thing = cleaned(candidate, spot)
            new, shared = (thing > 0) & ~figure, int(((thing > 0) & figure).sum()) / area
            if new.sum() > max_share * area or (any(_sides(new)) and max_share < 1):
                if shared < 0.3:  # A neighbour.
                    unprobed &= thing <= 0
                    logits = torch.where(thing > logits.clamp(min=0), -thing, logits)
                    break
            elif shared > 0.7 and new.sum() < 0.1 * area:
                continue  # The figure itself, with a wider fringe.
            elif _is_held(smooth[new], level, area) and (grow(figure, FRINGE_CELLS) & new).any():
                logits = torch.maximum(logits, thing)
                figure, found = figure | new, found + 1
                unprobed |= (smooth > level) & grow(new, NEAR_CELLS)
                unprobed &= ~grow(figure, FRINGE_CELLS)
                break
    return logits


def _is_held(logits: Tensor, level: float, area: int) -> bool:
    """Whether an object belongs to a figure of `area`, by its `logits` `[N]` in the figure's mask.

    A small bystander often exceeds `level`, so a small object must be nearer zero still.
    """
    minimum = level if len(logits) > LARGE_HELD_SHARE * area else max(level, -UNCERTAIN_LOGIT)
    return bool(logits.mean() > minimum)


def _blurred(planes: Tensor, width: int = 3) -> Tensor:
    return torch.from_numpy(cv2.GaussianBlur(planes.numpy(), (width, width), 0))


def _spread_points(logits: Tensor, first: Point) -> tuple[Point, ...]:
    """`first`, and points that lie well inside the mask and far from each other."""
    depth = distance_to(logits <= 0).clamp(max=len(logits))
    inside = (logits > min(1.0, float(logits.max()) / 2)) & (depth >= min(2.0, float(depth.max())))
    if not inside.any():
        return (first,)
    candidates = (inside.nonzero().flip(1) + 0.5) / len(logits)
    points = [first]
    for _ in range(EXTRA_POINTS):
        apart = torch.cdist(candidates, candidates.new_tensor(points)).amin(1)
        x, y = candidates[(apart * depth[inside].sqrt()).argmax()].tolist()
        points.append((x, y))
    return tuple(points)


def cleaned(logits: Tensor, point: Point) -> Tensor:
    """Logits with stray islands removed, uncertain holes filled, and the point itself included."""
    column, row = (min(max(int(side * len(logits)), 0), len(logits) - 1) for side in point)
    # Where SAM is unsure, its upsampling leaves a chequered pattern.
    logits = _blurred(logits)
    logits[max(0, row - 1) : row + 2, max(0, column - 1) : column + 2].clamp_(min=0.1)
    mask = logits > 0
    labels, areas = islands(grow(mask, STRAY_CELLS // 2))
    own = labels[row, column]
    # A large piece that is close stays: the object may show on both sides of a pole.
    close = torch.isin(labels, labels[grow(labels == own, OCCLUDER_CELLS)].unique())
    stray = mask & (labels != own) & ~(close & (areas[labels] > 0.15 * areas[own]))
    labels, areas = islands(~mask)
    mean_logits = torch.bincount(labels.flatten(), logits.flatten()) / areas.clamp(min=1)
    flaws = mean_logits > -UNCERTAIN_LOGIT
    flaws[torch.cat([labels[0], labels[-1], labels[:, 0], labels[:, -1]])] = False  # Not enclosed.
    return logits.masked_fill(stray, -FORCED_LOGIT).masked_fill(~mask & flaws[labels], FORCED_LOGIT)
