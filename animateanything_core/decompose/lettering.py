"""Colour-key the lettering within a hold, so that the scene shows through holes in the letters."""

import torch
from scipy.ndimage import binary_fill_holes
from torch import Tensor
from torch.nn import functional

from ..motion.fill import fill_smoothly
from ..motion.masks import bounds, distance_to, grow, islands

LEVELS = 8  # Of each channel, in a colour histogram.
INK_CANDIDATES = 3  # Several are tried, since a hold's commonest colour is often the backdrop's.
INK_TOLERANCE = 0.15  # Colours nearer than this to the ink's are ink.
MIN_CONTRAST = 0.45  # How far from the ink nearly all of the colours beside it must be.
MIN_INK = 0.03  # As a share of the hold.
MAX_BOLDNESS = 0.25  # Half a stroke's width, as a share of the shorter side of the lettering's box.
# The hold's area in colours that neither the ink nor the surroundings have, as a share of the
# letters' area.
MAX_FOREIGN_SHARE = 0.05


def find_lettering(colour: Tensor, held: Tensor, reach: int) -> tuple[Tensor, Tensor]:
    """The pieces `[h,w]` of `held` that are lettering on a backdrop, and that lettering's alpha.

    Letters less than twice `reach` pixels apart are one piece. They may stick out by `reach`.
    """
    pieces, alpha = torch.zeros_like(held), torch.zeros(held.shape)
    labels, areas = islands(grow(held, reach))
    for label in range(1, len(areas)):
        box = bounds(labels == label, margin=3 * reach)
        near = labels[box] == label
        if (keyed := _keyed(colour[(..., *box)], near & held[box], near)) is not None:
            pieces[box] |= near
            alpha[box] += keyed * near
    return pieces, alpha


def _keyed(colour: Tensor, inside: Tensor, near: Tensor) -> Tensor | None:
    """Alpha `[h,w]` of the lettering in `inside`, or None if it is not clearly lettering.

    `inside` must hold only thin strokes of one colour, and the backdrop that lies outside `near`.
    The test is strict, because a wrong key would cut holes in a held object.
    """
    if near.all():
        return None
    red, green, blue = (colour * LEVELS).long().clamp_(0, LEVELS - 1)
    bins = (red * LEVELS + green) * LEVELS + blue
    excess = (_histogram(bins[inside]) - _histogram(bins[~near])).topk(INK_CANDIDATES)
    for tried in excess.indices[excess.values > 0]:
        ink = colour[:, inside & (bins == tried)].median(1).values[:, None, None]
        distance = (colour - ink).square_().sum(0).sqrt_()
        strokes = (distance < INK_TOLERANCE) & near
        edge = grow(strokes, 2)
        if _are_letters(strokes, distance, inside, near) and _is_backdrop(bins, edge, inside, near):
            backdrop = fill_smoothly(colour, ~edge, relaxations=1)
            axis = ink - backdrop
            alpha = ((colour - backdrop) * axis).sum(0) / axis.square().sum(0).clamp(
                min=INK_TOLERANCE**2
            )
            return (alpha * 1.2 - 0.1).clamp_(0, 1).mul_(edge).masked_fill_(strokes, 1)
    return None


def _are_letters(strokes: Tensor, distance: Tensor, inside: Tensor, near: Tensor) -> bool:
    """Whether strokes are thin, crisp, and rare outside the hold. `distance` is from their ink."""
    share, beside = strokes[inside].float().mean(), grow(strokes, 3) & ~grow(strokes, 2)
    outside = float((distance[~near] < INK_TOLERANCE).float().mean())
    if share < max(MIN_INK, 2 * outside) or not beside.any():
        return False
    is_thin = distance_to(~strokes).max() < MAX_BOLDNESS * min(strokes[bounds(strokes)].shape)
    return bool(is_thin and distance[beside].quantile(0.15) > MIN_CONTRAST)


def _is_backdrop(bins: Tensor, letters: Tensor, inside: Tensor, near: Tensor) -> bool:
    """Whether the rest of the hold, including holes in letters, has the surrounding colours."""
    rest = inside & ~letters
    around = _histogram(bins[~near]).view(1, LEVELS, LEVELS, LEVELS)
    expected = 2 * functional.max_pool3d(around, 3, stride=1, padding=1).flatten()
    if (
        _histogram(bins[rest]) - expected
    ).relu().sum() * rest.sum() > MAX_FOREIGN_SHARE * letters.sum():
        return False
    # What looks like ink may be the outline of letters that are filled with another colour.
    outside = ~torch.from_numpy(binary_fill_holes(letters.numpy()))
    counters = rest & ~outside
    shared = _histogram(bins[counters]).minimum(4 * _histogram(bins[outside])).sum()
    return bool(10 * counters.sum() < letters.sum() or shared > 0.5)


def _histogram(bins: Tensor) -> Tensor:
    return bins.bincount(minlength=LEVELS**3) / max(1, len(bins))
