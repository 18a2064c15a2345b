"""Makes one region at a time: an object, a part, a head or a limb, with the artist's edits."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from ..motion.arrows import Arrow, Brush, Cut, Edit, Extent, Point
from ..motion.face import Face
from ..motion.masks import distance_to, grow, islands, nearest_in, opened, painted_line, read_at
from ..motion.size import Size
from ..motion.tracks import take_turns
from ..motion.warp import to_complex
from ..perception.analysis import Analyser, Analysis
from ..perception.segments import to_mask
from .deform import with_neck
from .heads import face_turned_by, head_region
from .joints import limb_at
from .limbs import chain_of, figure_of, limb_region, near_bones, parted

SLIVER = 0.005  # How far a part's outline may differ from its object's, in long sides.

log = logging.getLogger("animateanything")


@dataclass(frozen=True, eq=False)
class Body:
    """One object and the arrows on it.

    Attributes:
        arrows: indices into the drawing's arrows.
        region: `[H,W]` bool, what the arrows move.
        whole: `[H,W]` bool, the region and whatever it is a part of, which stays joined to it.
        swivels: whether it is a head, which reaches its path by turning.
        touched: `[H,W]` bool, where the region touches the rest but is not joined to it.
        chain: `[K]` complex, a limb's joints from its root to its tip.
    """

    arrows: tuple[int, ...]
    region: Tensor
    whole: Tensor
    swivels: bool = False
    touched: Tensor | None = None
    chain: Tensor | None = None

    @property
    def is_part(self) -> bool:
        return bool((self.whole & ~self.region).any())


def start_pixels(arrows: Sequence[Arrow], size: Size) -> tuple[Tensor, Tensor]:
    """The row and column `[N]` of the picture that are nearest each arrow's start."""
    x, y = size.to_pixels(torch.tensor([arrow.spot for arrow in arrows])).round().long().T
    return y.clamp(0, size.height - 1), x.clamp(0, size.width - 1)


@dataclass
class Selector:
    """Makes regions on one picture at one size."""

    picture: Tensor
    size: Size
    analyser: Analyser

    @cached_property
    def analysis(self) -> Analysis:
        return self.analyser.of(self.picture)

    def blank(self) -> Tensor:
        return torch.zeros(self.size.shape, dtype=torch.bool)

    def body(self, group: tuple[int, ...], members: Sequence[Arrow]) -> Body:
        """The body of the arrows numbered `group`, as those in `members` select it."""
        region, parent, touched = self.blank(), self.blank(), self.blank()
        for arrow in members:
            region |= self._thing_at(arrow.spot, arrow.extent)
            if arrow.extent in ("part", "detail"):
                parent |= self.analysis.owner_of(arrow.spot, self.size)
        if parent.any():
            region = self._with_fragments(region, parent & ~region)
            region, touched = with_neck(region, parent & ~region)
        # An edit on any of the arrows applies to the whole object.
        for arrow in members:
            region = self.edited(region, arrow.edits, arrow.extent, arrow.spot)
            for cut in (edit for edit in arrow.edits if isinstance(edit, Cut)):
                touched = touched | grow(self._stroke(Brush(cut.points, SLIVER)), 2)
        swivels = any(arrow.swivel for arrow in members)
        return Body(group, region, region | parent, swivels, touched)

    def head(self, group: tuple[int, ...], arrows: Sequence[Arrow]) -> Body | None:
        """The head under the arrows numbered `group`, if all of them turn one detected face."""
        moving = [arrows[index] for index in group if not arrows[index].is_pin]
        if not moving or any(arrow.extent == "painted" for arrow in moving):
            return None
        if not all(take_turns(moving[0], other, self.size) for other in moving[1:]):
            return None
        faces = {face_turned_by(arrow, self.analysis) for arrow in moving}
        if len(faces) > 1 or (face := faces.pop()) is None:
            return None
        return self.head_with(face, group, moving, None)

    def head_with(
        self, face: Face, group: tuple[int, ...], moving: Sequence[Arrow], figure: Tensor | None
    ) -> Body:
        """The head round a face. A `figure` from a mask replaces SAM."""
        if not moving[0].swivel and moving[0].extent == "whole":
            log.info(
                "Arrow %d turns a head. To move the whole figure, set its Swivel to Off.",
                moving[0].number,
            )
        sam_figure = figure
        if figure is None or sam_figure is None:
            figure = self._thing_at(moving[0].spot, "whole")
            sam_figure = to_mask(self.analysis.candidates((moving[0].spot,)).amax(0), self.size)
        region, touched = head_region(face, figure, sam_figure)
        for arrow in moving:
            region = self.edited(region, arrow.edits, "part", arrow.spot)
        return Body(group, region, region | figure, swivels=True, touched=touched)

    def jointed(self, arrow: Arrow, drawn: Sequence[Arrow]) -> Arrow:
        """The arrow, with joints added if it selects a hand or foot, which needs its limb.

        No joints are added if other arrows in `drawn` pin or move the limb, since those bend it.
        """
        turns = arrow.swivel or arrow.squashes or arrow.changes("yaw") or arrow.changes("pitch")
        if arrow.extent != "part" or arrow.joints or arrow.is_pin or turns:
            return arrow
        if face_turned_by(arrow, self.analysis):
            return arrow
        if not (joints := limb_at(arrow.spot, self.analysis, Size.of(self.picture))):
            return arrow
        limb = replace(arrow, joints=joints)
        apart = [o for o in drawn if o is not arrow and not take_turns(arrow, o, self.size)]
        beside = near_bones(chain_of(limb, self.size), self.size)
        return arrow if apart and beside[start_pixels(apart, self.size)].any() else limb

    def limb(
        self,
        group: tuple[int, ...],
        members: Sequence[Arrow],
        figure: Tensor | None,
        moved: Sequence[Body],
    ) -> Body:
        """The limb along the first member's bones. A `figure` from a mask replaces SAM.

        Any of the `moved` bodies that contains the root joins the figure. The limb can then claim
        loose ends, such as fingertips, that would otherwise stay on that body.
        """
        chain = chain_of(members[0], self.size)
        if members[0].extent == "painted":
            region, figure = self.blank(), self.blank() if figure is None else figure
        elif figure is None:
            figure = figure_of(chain, self.analysis, self.size)
            for body in moved:
                if not body.is_part and read_at(body.region, chain[:1]):
                    figure = figure | body.region
            region = limb_region(chain, figure, self.analysis)
        else:
            region = limb_region(chain, figure, None) & figure
        for edit in (edit for arrow in members for edit in arrow.edits):
            if isinstance(edit, Cut):
                line = to_complex(self.size.to_pixels(torch.tensor(edit.points)).T)
                region = parted(region, figure | region, chain, line)
            else:
                region = self.edited(region, [edit], "detail")
        return Body(group, region, region | figure, chain=chain)

    def _with_fragments(self, part: Tensor, rest: Tensor) -> Tensor:
        """A part, plus the fragments of the `rest` that only the part connects to the object."""
        radius = max(1, round(SLIVER * max(self.size)))
        labels, areas = islands(opened(rest, radius) & rest)
        trunk = (labels > 0) & (areas[labels] > 0.1 * part.sum())
        # Thin parts attached to the trunk, such as legs, stay with the trunk.
        return part | rest & ~trunk & (distance_to(part) < distance_to(trunk))

    def edited(
        self, region: Tensor, edits: Sequence[Edit], extent: Extent, spot: Point | None = None
    ) -> Tensor:
        """The region after `edits`. A cut keeps the side with `spot`, or else the largest."""
        for edit in edits:
            if isinstance(edit, Cut):
                region = self._after_cut(region, edit, spot)
                continue
            if isinstance(edit, Brush):
                patch = self._stroke(edit)
            elif edit.subtract:
                patch = self._piece_of(region, edit.point)
            else:
                patch = self._thing_at(edit.point, "whole" if extent == "painted" else extent)
            region = region & ~patch if edit.subtract else region | patch
        return region

    def _after_cut(self, region: Tensor, cut: Cut, spot: Point | None) -> Tensor:
        line = grow(self._stroke(Brush(cut.points, radius=0)), 1)
        labels, areas = islands(rest := region & ~line)
        if not rest.any():
            return region
        labels = labels.flatten()[nearest_in(rest)[0]]
        kept = labels[start_pixels([Arrow((spot,))], self.size)] if spot else areas[1:].argmax() + 1
        beside = labels[line & region].unique()
        return region & ~torch.isin(labels, beside[beside != kept])

    def _thing_at(self, point: Point, extent: Extent) -> Tensor:
        if extent == "painted":
            return self.blank()
        return self.analysis.thing_at(point, extent, self.size)

    def _piece_of(self, region: Tensor, point: Point) -> Tensor:
        """The largest thing at a point whose removal leaves a good share of the region."""
        for extent in ("whole", "part"):
            patch = self._thing_at(point, extent)
            if (region & ~patch).sum() > 0.3 * region.sum():
                return patch
        return self._thing_at(point, "detail")

    def _stroke(self, brush: Brush) -> Tensor:
        points = self.size.to_pixels(torch.tensor(brush.points))
        return painted_line(points, brush.radius * max(self.size), self.size)
