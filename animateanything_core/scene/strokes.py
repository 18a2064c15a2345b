"""Which pixels each stream and each sway moves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce

import numpy as np
import torch
from scipy.ndimage import minimum_position
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from ..errors import InputError
from ..motion.arrows import Arrow, Drawing, Stream, Sway
from ..motion.masks import islands, nearest_in, opened, read_at
from ..motion.rect import Rect
from ..motion.size import Size, resize_nearest
from ..motion.tracks import trace_curve
from ..motion.warp import to_complex
from ..perception.along import fluid_along, thing_along
from ..perception.analysis import Analyser
from .bodies import SLIVER
from .regions import ENOUGH_VOTES, SNAP, paint_region

Stroke = Stream | Sway
SAMPLES = 64
TIP_START = 0.8  # Where along a sway's stroke its tip begins.
MIN_FREE_SHARE = 0.25  # Holds that cover a stroke must leave this share of its region.
MIN_OVERLAP = 0.3  # Two strokes are in one region if they share this much of the smaller's.


@dataclass(frozen=True, eq=False)
class StrokeRegion:
    """One region and the strokes in it.

    Attributes:
        strokes: indices into the drawing's streams, or into its sways.
        region: `[H,W]` bool, what they move.
        whole: `[H,W]` bool, the region and whatever it grows on, as hair does on a head.
    """

    strokes: tuple[int, ...]
    region: Tensor
    whole: Tensor

    def refuse_if_still(self, name: str, strokes: Sequence[Stroke], still: Tensor) -> None:
        """Raises if the pixels that must stay `still` `[H,W]` leave next to nothing to move."""
        free, size = self.region & ~still, Size(*still.shape[::-1])
        if free.sum() > MIN_FREE_SHARE * self.region.sum():
            return
        if not any(
            read_at(free, to_complex(trace(strokes[index], size))).any() for index in self.strokes
        ):
            raise InputError(
                f"{name} {self.strokes[0] + 1} lies under a hold, so it cannot move. "
                "Erase the hold there, or delete one of the two."
            )


@dataclass(frozen=True, eq=False)
class StrokeRegions:
    """The regions of a drawing's streams and sways.

    Attributes:
        rest: the drawing, with only those pieces of its mask that are left for the arrows.
    """

    streams: list[StrokeRegion]
    sways: list[StrokeRegion]
    rest: Drawing

    @classmethod
    def of(
        cls, drawing: Drawing, picture: Tensor, size: Size, analyser: Analyser
    ) -> "StrokeRegions":
        strokes: list[Stroke] = [*drawing.streams, *drawing.sways]
        if drawing.mask is not None and strokes:
            pieces, rest = _split_mask(drawing, drawing.mask, strokes, size)
            found = [(piece, piece) for piece in pieces]
        else:
            found, rest = _segmented(strokes, picture, size, analyser), drawing

        def regions(name: str, own: Sequence[Stroke], first: int) -> list[StrokeRegion]:
            for number, stroke in enumerate(own, 1):
                if len(set(stroke.points)) < 2:
                    raise InputError(f"{name} {number} has no direction. Draw it longer.")
            result = []
            for group in _groups(own, [region for region, _ in found[first : first + len(own)]]):
                region, whole = (
                    reduce(torch.logical_or, set(masks))
                    for masks in zip(*(found[first + index] for index in group), strict=True)
                )
                edits = [edit for index in group for edit in own[index].edits]
                region = paint_region(edits, picture, size, analyser, region, "part")
                if not region.any():
                    raise InputError(
                        f"{name} {group[0] + 1} has nothing to move. Paint its region, "
                        + ("" if drawing.mask is None else "draw it on the mask's white part, ")
                        + "or delete it."
                    )
                result.append(StrokeRegion(group, region, region | whole))
            return result

        streams = regions("Stream", drawing.streams, 0)
        return cls(streams, regions("Sway", drawing.sways, len(drawing.streams)), rest)


def trace(stroke: Stroke | Arrow, size: Size) -> Tensor:
    """`[2,SAMPLES]` in pixels, evenly spaced along the curve through a stroke's points."""
    curve = trace_curve(Arrow(stroke.points), size).numpy()
    along = np.r_[0, np.linalg.norm(np.diff(curve, axis=0), axis=1).cumsum()]
    even = np.linspace(0, along[-1], SAMPLES)
    return torch.tensor(np.array([np.interp(even, along, side) for side in curve.T])).float()


def tangents(curve: Tensor) -> Tensor:
    """Unit vectors `[2,S]` along a curve `[2,S]`."""
    return torch.nn.functional.normalize(torch.gradient(curve, dim=1)[0], dim=0)


def _segmented(
    strokes: Sequence[Stroke], picture: Tensor, size: Size, analyser: Analyser
) -> list[tuple[Tensor, Tensor]]:
    """Each stroke's `_region_along`. SAM is not asked again within a region that it has found."""
    found: list[tuple[Tensor, Tensor]] = []
    known: dict[tuple[type, str], list[tuple[Tensor, Tensor]]] = {}
    for stroke in strokes:
        curve, alike = trace(stroke, size), known.setdefault((type(stroke), stroke.extent), [])
        holding = [masks for masks in alike if read_at(masks[0], to_complex(curve)).all()]
        if sum(map(len, known.values())) < ENOUGH_VOTES or not holding:
            holding = [_region_along(stroke, picture, size, analyser)]
            alike += holding
        found.append(holding[0])
    return found


def _region_along(
    stroke: Stroke, picture: Tensor, size: Size, analyser: Analyser
) -> tuple[Tensor, Tensor]:
    """What a stroke runs along, and the whole of which that is a part."""
    line = size.to_fractions(trace(stroke, size).T)
    line = line[((line >= 0) & (line < 1)).all(1)]
    if stroke.extent == "painted" or not len(line):
        nothing = torch.zeros(size.shape, dtype=torch.bool)
        return nothing, nothing
    if isinstance(stroke, Sway):
        region, whole = thing_along(analyser.of(picture), line, stroke.extent, size)
        return region, region | _near_the_root(whole & ~region, trace(stroke, size))
    fluid = fluid_along(analyser.of(picture), line, stroke.extent, size)
    return fluid, fluid


def _near_the_root(rest: Tensor, curve: Tensor) -> Tensor:
    """`rest` without the pieces that lie only near a stroke's tip, such as legs under a hem.

    The stroke's region swings over those, and is not anchored to them.
    """
    labels, _ = islands(opened(rest, max(1, round(SLIVER * max(rest.shape)))))
    if not labels.any():
        return rest
    y, x = (3 * labels[::3, ::3].nonzero()).T
    along = torch.cdist(torch.stack([x, y], 1).float(), curve.T).argmin(1) / SAMPLES
    nearest = labels.flatten()[nearest_in(labels > 0)[0]]
    return rest & torch.isin(nearest, labels[y, x][along < TIP_START])


def _groups(strokes: Sequence[Stroke], regions: Sequence[Tensor]) -> list[tuple[int, ...]]:
    """The indices of strokes of one kind that lie in one region."""
    if not strokes:
        return []
    rows = {region: row for row, region in enumerate(set(regions))}
    flat = torch.stack([region[::3, ::3].flatten() for region in rows]).float()
    index = [rows[region] for region in regions]
    shared = (flat @ flat.T)[index][:, index]
    joined = shared > MIN_OVERLAP * torch.minimum(shared.diag(), shared.diag()[:, None])
    kinds = np.array([getattr(stroke, "kind", "") for stroke in strokes])
    count, labels = connected_components(joined.numpy() & (kinds == kinds[:, None]), directed=False)
    return [tuple(np.flatnonzero(labels == label).tolist()) for label in range(count)]


def _split_mask(
    drawing: Drawing, mask: Tensor, strokes: Sequence[Stroke], size: Size
) -> tuple[list[Tensor], Drawing]:
    """Each stroke's pieces of the mask, and the drawing with the arrows' pieces as its mask.

    A piece belongs to every stroke or arrow on it. One with none goes to the nearest of those.
    """
    curves = [trace(stroke, size) for stroke in strokes]
    alpha = mask.float().cpu()
    labels, _ = islands(resize_nearest(alpha, size) > 0.5)
    curves += [trace(Arrow((arrow.spot,)), size) for arrow in drawing.arrows]
    owns = _owners(labels, curves, max(2, SNAP * max(size)))
    if (for_arrows := owns[len(strokes) :].any(0)).any():
        kept = for_arrows[labels.flatten()[nearest_in(labels > 0)[0]]]
        alpha = alpha * resize_nearest(kept, Size(*alpha.shape[::-1]))
    pieces = cache(lambda own: torch.tensor(own)[labels])
    rows = owns[: len(strokes)].tolist()
    return [pieces(tuple(own)) for own in rows], replace(drawing, mask=alpha)


def _owners(labels: Tensor, curves: Sequence[Tensor], snap: float) -> Tensor:
    """`[curves,labels]` bool: the pieces in `labels` `[H,W]` that each curve `[2,S]` moves.

    A curve counts if it comes within `snap` pixels of some piece.
    """
    owns = torch.zeros(len(curves), int(labels.max()) + 1, dtype=torch.bool)
    if not labels.any():
        return owns
    nearest, distance = nearest_in(labels > 0)
    marks, picture = torch.full_like(labels, -1), Rect.of(Size(*labels.shape[::-1]))
    for index, curve in enumerate(curves):
        if (gaps := read_at(distance, to_complex(curve))).min() <= snap:
            touching = read_at(nearest, to_complex(curve))[gaps <= gaps.min().clamp(min=1)]
            owns[index, labels.flatten()[touching]] = True
            marks.view(-1)[picture.flat_index(curve)] = index
    unclaimed = (~owns.any(0)).nonzero()[1:, 0].numpy()  # Label 0 is all that the mask leaves out.
    if owns.any() and len(unclaimed):
        nearest, distance = nearest_in(marks >= 0)
        rows, columns = np.array(minimum_position(distance.numpy(), labels.numpy(), unclaimed)).T
        owns[marks.flatten()[nearest[rows, columns]], unclaimed] = True
    return owns
