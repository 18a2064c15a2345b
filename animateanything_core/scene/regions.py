"""Which pixels each arrow moves, and which arrows act on one object."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from ..errors import InputError
from ..motion.arrows import Arrow, Drawing, Edit, Extent, is_on_picture
from ..motion.face import Face
from ..motion.masks import islands, nearest_in
from ..motion.size import Size, resize_nearest
from ..motion.tracks import take_turns
from ..perception.analysis import Analyser
from ..perception.segments import NEAR_TOTAL
from .bodies import Body, Selector, start_pixels
from .heads import face_turned_by
from .limbs import are_paired_legs, chain_of, divided

# Once this many arrows agree that a spot is on their object, SAM is not asked about it again.
ENOUGH_VOTES = 3
SNAP = 0.02  # An arrow that starts this near a mask, in long sides, is on it.

log = logging.getLogger("animateanything")


def find_bodies(drawing: Drawing, picture: Tensor, size: Size, analyser: Analyser) -> list[Body]:
    """The objects under a drawing's arrows, no two of which share a pixel of their regions.

    SAM is loaded only if some region needs it.
    """
    placed = {index for index, arrow in enumerate(drawing.arrows) if not arrow.only_expresses}
    if not placed:
        return []
    for arrow in drawing.arrows:
        if not (arrow.edits or arrow.is_pin or any(map(is_on_picture, arrow.points))):
            raise InputError(
                f"Arrow {arrow.number} lies wholly off the picture, so it has nothing to move. "
                "Start it on the picture, paint its region, or delete it."
            )
    selector = Selector(picture, size, analyser)
    if drawing.mask is None:
        drawing = _with_joints(drawing, selector)
    limbs = _limb_groups(drawing.arrows, size)
    heads = _head_groups(drawing)
    others = sorted(placed.difference(*limbs, *heads.values()))
    if drawing.mask is None:
        bodies = _group_by_object(drawing.arrows, others, selector)
    else:
        bodies = _split_mask(drawing.mask, drawing.arrows, selector)
    count = len(bodies)
    for face, group in (*heads.items(), *((None, limb) for limb in limbs)):
        figure = next((body.whole for body in bodies if group[0] in body.arrows), None)
        members = [drawing.arrows[index] for index in group]
        if face:
            bodies.append(selector.head_with(face, group, members, figure))
        else:
            bodies.append(selector.limb(group, members, figure, bodies[:count]))
    for one, other in combinations(range(len(bodies) - len(limbs), len(bodies)), 2):
        bodies[one], bodies[other] = _side_by_side(bodies[one], bodies[other], drawing, size)
    if drawing.mask is not None:  # A piece of the mask goes with its other arrows.
        pieces = (
            replace(body, arrows=tuple(index for index in body.arrows if index in others))
            for body in bodies[:count]
        )
        bodies[:count] = [piece for piece in pieces if piece.arrows]
    for body in bodies:
        _check(body, drawing)
    return _without_overlap(bodies, drawing.arrows)


def _check(body: Body, drawing: Drawing) -> None:
    """Refuses an empty region, and warns of one that is nearly the whole picture."""
    arrows = [drawing.arrows[index] for index in body.arrows]
    if not body.region.any():
        raise InputError(
            f"Arrow {arrows[0].number} has nothing to move. Paint its region, or delete it."
        )
    guessed = drawing.mask is None and any(_is_plain(each) and not each.is_pin for each in arrows)
    if guessed and body.region.float().mean() > NEAR_TOTAL:
        log.warning(
            "Arrow %d starts on the background, so nearly all of the picture moves. Start it "
            "on a thing, or use a camera move.",
            arrows[0].number,
        )


def _with_joints(drawing: Drawing, selector: Selector) -> Drawing:
    """The drawing in which each arrow that takes a hand or foot as a part has its limb's joints."""
    arrows = tuple(
        arrow if drawing.face_at(arrow.spot) else selector.jointed(arrow, drawing.arrows)
        for arrow in drawing.arrows
    )
    return replace(drawing, arrows=arrows)


def _head_groups(drawing: Drawing) -> dict[Face, tuple[int, ...]]:
    """The arrows that turn each face whose landmarks are known. A head rides on its figure."""
    groups: dict[Face, tuple[int, ...]] = {}
    for index, arrow in enumerate(drawing.arrows):
        known = None if arrow.is_pin or arrow.only_expresses else drawing.face_at(arrow.spot)
        if known and (face := face_turned_by(arrow, known.box)):
            groups[face] = (*groups.get(face, ()), index)
    return groups


def _limb_groups(arrows: Sequence[Arrow], size: Size) -> list[tuple[int, ...]]:
    """Each arrow that has joints, with those that take turns with it."""
    groups: list[tuple[int, ...]] = []
    for index, arrow in enumerate(arrows):
        if arrow.joints and not any(index in group for group in groups):
            mates = (i for i, other in enumerate(arrows) if take_turns(arrow, other, size))
            groups.append((index, *(i for i in mates if not any(i in group for group in groups))))
    return groups


def _side_by_side(one: Body, other: Body, drawing: Drawing, size: Size) -> tuple[Body, Body]:
    """Two limbs, with what lies between them if they are a pair of legs that nobody has edited."""
    arrows = [drawing.arrows[body.arrows[0]] for body in (one, other)]
    chains, figure = [chain_of(arrow, size) for arrow in arrows], one.whole & other.whole
    if any(arrow.edits for arrow in arrows) or not (
        figure.any() and are_paired_legs(chains, figure)
    ):
        return one, other
    first, second = divided(chains, (one.region, other.region), figure)
    return replace(one, region=first), replace(other, region=second)


def _without_overlap(bodies: list[Body], arrows: Sequence[Arrow]) -> list[Body]:
    """Makes the regions disjoint. Moving bodies win over pinned ones, then smaller over larger."""
    pinned = {body: all(arrows[index].is_pin for index in body.arrows) for body in bodies}
    taken, own = torch.zeros_like(bodies[0].region), {}
    for body in sorted(bodies, key=lambda body: (pinned[body], int(body.region.count_nonzero()))):
        if (region := body.region & ~taken).any():
            whole = body.whole if body.is_part else region
            own[body] = replace(body, region=region, whole=whole)
        # The head has taken the whole figure.
        elif own and all(arrows[index].adds for index in body.arrows):
            taker = max(own, key=lambda other: int((other.region & body.region).sum()))
            own[taker] = replace(own[taker], arrows=own[taker].arrows + body.arrows)
        elif not pinned[body]:
            raise InputError(
                f"Other arrows have all of arrow {arrows[body.arrows[0]].number}'s region. "
                "Start it inside their region to move that together, or delete it."
            )
        taken |= region
    return [own[body] for body in bodies if body in own]


def paint_region(
    edits: Sequence[Edit],
    picture: Tensor,
    size: Size,
    analyser: Analyser,
    start: Tensor | None = None,
    extent: Extent = "whole",
) -> Tensor:
    """The region `[H,W]` that clicks and brush strokes make from `start`, or from nothing."""
    selector = Selector(picture, size, analyser)
    return selector.edited(selector.blank() if start is None else start, edits, extent)


def _group_by_object(drawn: Sequence[Arrow], indices: list[int], selector: Selector) -> list[Body]:
    """Groups the arrows at `indices` into bodies. Two join if one starts in the other's region.

    A pin's region does not capture a moving arrow whose extent or region the artist has changed.
    """
    if not (arrows := [drawn[index] for index in indices]):
        return []
    starts = start_pixels(arrows, selector.size)
    contains_start = torch.zeros(len(arrows), len(arrows), dtype=torch.bool)
    chosen = torch.tensor([not arrow.is_pin and not _is_plain(arrow) for arrow in arrows])
    segmented = {}
    for index, arrow in enumerate(arrows):
        if not _is_plain(arrow) or contains_start[:, index].sum() < ENOUGH_VOTES:
            segmented[index] = arrow
            contains_start[index] = selector.body((index,), [arrow]).region[starts]
            if arrow.is_pin:
                contains_start[index] &= ~chosen
    count, labels = connected_components(contains_start.numpy(), directed=False)
    bodies = []
    for group in (np.flatnonzero(labels == label).tolist() for label in range(count)):
        members = [segmented[index] for index in group if index in segmented]
        if chosen[group].any():
            members = [replace(m, extent="painted") if m.is_pin else m for m in members]
        numbers = tuple(indices[index] for index in group)
        bodies.append(selector.head(numbers, drawn) or selector.body(numbers, members))
    return bodies


def _is_plain(arrow: Arrow) -> bool:
    return arrow.extent == "whole" and not arrow.edits


def _split_mask(mask: Tensor, arrows: Sequence[Arrow], selector: Selector) -> list[Body]:
    """Each piece of the mask follows the arrows on it. One with none follows the nearest piece."""
    mask = resize_nearest(mask.float().cpu(), selector.size) > 0.5
    if not mask.any():
        raise InputError(
            "The mask is empty, so nothing would move. Paint what should move, or unplug the mask."
        )
    labels, _ = islands(mask)
    starts = start_pixels(arrows, selector.size)
    nearest, distance = nearest_in(mask)
    on_mask = distance[starts] <= max(2, SNAP * max(selector.size))
    chosen = labels.flatten()[nearest[starts]] * on_mask
    bodies = _bodies_off_mask(arrows, (~on_mask).nonzero()[:, 0].tolist(), selector)
    if not on_mask.any():
        return bodies
    nearest, distance = nearest_in(torch.isin(labels, chosen[on_mask]))
    gaps = distance.new_full((int(labels.max()) + 1,), torch.inf)
    gaps.scatter_reduce_(0, labels.flatten(), distance.flatten(), "amin")
    closest = distance == gaps[labels]
    owner = torch.zeros_like(gaps, dtype=torch.long)
    owner[labels[closest]] = labels.flatten()[nearest[closest]]
    owners = owner[labels] * mask

    for label in dict.fromkeys(chosen[on_mask].tolist()):
        group = tuple((chosen == label).nonzero()[:, 0].tolist())
        edits = [edit for index in group for edit in arrows[index].edits]
        region = selector.edited(owners == label, edits, "whole")
        bodies.append(Body(group, region, region))
    return bodies


def _bodies_off_mask(arrows: Sequence[Arrow], strays: list[int], selector: Selector) -> list[Body]:
    """The painted regions of arrows that start off the mask. A pin without one is skipped."""
    bodies = []
    for index in strays:
        arrow = arrows[index]
        region = selector.edited(selector.blank(), arrow.edits, "whole")
        if region.any():
            bodies.append(Body((index,), region, region))
        elif not arrow.is_pin or len(strays) == len(arrows):
            raise InputError(
                f"Arrow {arrow.number} starts off the mask, so it has nothing to move. Start it on "
                "the mask's white part, paint its region, or change mask_marks."
            )
    return bodies
