"""A drawing, laid on its picture: the objects that move and the regions that hold still."""

from dataclasses import replace

import torch
from torch import Tensor

from ..errors import InputError
from ..motion.arrows import Anchor, Drawing
from ..motion.masks import bounds
from ..motion.size import Size
from ..motion.tracks import sample_tracks
from .analysis import Analyser
from .deform import deform
from .regions import Body, find_bodies, paint_region, start_pixels
from .stacking import Order, order_by_depth, stack


class Objects:
    """Attributes, each `[H,W]` bool:
    on_screen: held against the camera too.
    held: held in the world or on the screen.
    subject: everything that the drawing moves, pins or holds.
    """

    def __init__(
        self, drawing: Drawing, picture: Tensor, frames: int, size: Size, analyser: Analyser
    ):
        self._arrows = drawing.arrows
        self._tracks = sample_tracks(drawing.arrows, frames, size)
        self._holds: list[tuple[Anchor, Tensor]] = [
            (hold.anchor, paint_region(hold.edits, picture, size, analyser))
            for hold in drawing.holds
        ]
        self.held, self.on_screen = torch.zeros(2, *size.shape, dtype=torch.bool)
        for anchor, region in self._holds:
            self.held |= region
            if anchor == "screen":
                self.on_screen |= region
        self._refuse_held_arrows(size)

        # Where objects overlap, as a cup does a table, the smaller keeps the pixels.
        bodies = find_bodies(drawing, picture, size, analyser)
        taken = torch.zeros_like(self.held)
        self._bodies = []
        for body in sorted(bodies, key=lambda body: int(body.region.sum())):
            self._bodies.append(Body(body.arrows, body.region & ~taken, body.whole & ~taken))
            taken |= body.region
        self._moving = taken
        self.subject = self.held.clone()
        for body in self._bodies:
            self.subject |= body.whole

    def _refuse_held_arrows(self, size: Size) -> None:
        if not self._arrows:
            return
        for index in self.held[start_pixels(self._arrows, size)].nonzero()[:, 0].tolist():
            if len(self._arrows[index].points) > 1:
                raise InputError(
                    f"Arrow {index + 1} starts in a held region, so it cannot move. "
                    "Move its start, or erase the hold there."
                )

    def add_motion(self, vectors: Tensor, device: torch.device) -> None:
        """Add each object's motion to `vectors` `[F,2,H,W]`, and stop what is held, in place."""
        flat = vectors.flatten(2)
        for body in self._bodies:
            # A hold painted mostly on the object, like its feet, anchors it. One that only
            # overlaps it belongs to something else, and the object comes away freely.
            anchors = torch.zeros_like(self.held)
            for _, region in self._holds:
                if (region & body.whole).sum() > region.sum() / 2:
                    anchors |= region
            own = replace(body, whole=body.whole & (body.region | ~self._moving))
            for pixels, moves in deform(own, self._tracks, anchors, device):
                flat[1:].index_add_(2, pixels, moves[1:])
        if self._holds:
            vectors.masked_fill_(self.held, 0)

    def order(self, distance: Tensor, has_depth: bool) -> Order:
        """The occlusion order: by depth if there is any and no arrow has a layer, else stacked."""
        order = order_by_depth(distance, self._bodies, self._tracks)
        if has_depth and not any(arrow.layer for arrow in self._arrows):
            return stack(order, [self.on_screen])

        def place(body: Body) -> tuple[int, float]:
            layer = max((self._arrows[index].layer for index in body.arrows), key=abs)
            # With no depth, what stands lower in the picture is usually nearer.
            foot = bounds(body.whole)[0].stop
            return layer, -float(distance[body.whole].median()) if has_depth else foot

        places = sorted(((place(body), body) for body in self._bodies), key=lambda pair: pair[0])
        behind = [body.whole & ~self.held for (layer, _), body in places if layer < 0]
        before = [body.whole & ~self.held for (layer, _), body in places if layer >= 0]
        return stack(order, [*behind, self.held, *before, self.on_screen])
