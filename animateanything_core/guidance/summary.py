"""What moves in a flow, told apart from the noise of an estimate or of resampling."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ..errors import InputError
from ..motion.flow import Flow
from ..motion.masks import grow, islands
from ..motion.rect import Rect, Reframing
from ..motion.size import Size, resize_nearest

GRID_SIDE = 320  # At most this many points are followed along a side.
BLOCK = 4  # Vectors are averaged over blocks of this side, which cancels most of their noise.
NOTICEABLE = 0.004  # Travel below this share of the long side, or below a pixel, is no motion.


@dataclass(frozen=True, eq=False)
class MotionSummary:
    """A flow averaged over blocks of a few pixels, to tell what moves and where it goes.

    Attributes:
        paths: `[F,2,h,w]`, each block's (x, y) in every frame, as fractions of the picture.
        moving: `[h,w]` bool, the blocks that travel noticeably.
        subject: `[h,w]` bool, the blocks that the flow's subject touches.
        streaming: `[h,w]` bool, the blocks that a stream touches.
    """

    paths: Tensor
    moving: Tensor
    subject: Tensor
    streaming: Tensor

    @classmethod
    def of(cls, flow: Flow) -> "MotionSummary":
        points = flow.size.within(GRID_SIDE)
        blocks = points.scaled(1 / BLOCK)
        pixels = Reframing(points, flow.size).forward(points.grid()).round().flatten(1)
        moves = (each[:2] - pixels for each in map(flow.track(pixels), range(flow.frames)))
        vectors = torch.stack([_block_means(each, points, blocks) for each in moves])
        # A layer that starts at NaN owns no pixel, so its vectors are not among those.
        starts = (each.place(each.lift(each.region.points(9)))(0.0) for each in flow.scene.layers)
        if not all(each.isfinite().all() for each in (vectors, *starts)):
            raise InputError("The flow holds NaN or infinity. Check the node that made it.")
        travel = vectors.norm(dim=1).amax(0)
        paths = Reframing(blocks, flow.size).forward(blocks.grid()) + vectors
        paths = flow.size.to_fractions(paths.movedim(1, -1)).movedim(-1, 1)
        regions = torch.stack([flow.subject, torch.zeros_like(flow.subject)]).float()
        for current in flow.scene.background.currents:
            regions[1] += current.region.on(flow.window.rect)
        subject, streaming = functional.adaptive_max_pool2d(regions, blocks.shape) > 0
        return cls(paths, travel > max(1, NOTICEABLE * max(flow.size)), subject, streaming)

    @property
    def camera_moves(self) -> bool:
        """Whether most of the background travels, however much of it is water or sky."""
        return bool(self.moving[~self.subject & ~self.streaming].float().mean() > 0.5)

    @property
    def ambient(self) -> Tensor:
        """`[h,w]` bool, what moves under a still camera and is no subject, such as water."""
        # Resampling smears a subject's motion just past its outline.
        return self.moving & ~grow(self.subject, 1) & (not self.camera_moves)

    def swept(self, blocks: Tensor, size: Size) -> Tensor:
        """`[H,W]` bool at `size`: everywhere in the picture that `blocks` `[h,w]` ever are."""
        height, width = blocks.shape
        x, y = self.paths[:, :, blocks].unbind(1)
        inside = (x >= 0) & (x < 1) & (y >= 0) & (y < 1)
        swept = torch.zeros_like(blocks)
        swept[(y[inside] * height).long(), (x[inside] * width).long()] = True
        return resize_nearest(swept, size)

    def check_steers(self, hold_background: bool = False) -> None:
        """Refuse a flow that neither moves nor holds anything."""
        if not (self.moving.any() or self.subject.any() or hold_background):
            raise InputError(
                "The flow is all zero, or too slight to see: nothing moves and nothing is pinned. "
                "Draw an arrow or add a camera move, or set strength to 0 to steer nothing."
            )

    def check_in_view(self, window: Rect, whole: Size, remedy: str) -> None:
        """Refuse a window onto the flow, of size `whole`, in which some object is never seen."""
        seen = self._seen(window, whole)
        labels, areas = islands(self.subject)
        subjects_lost = len(labels[seen & self.subject].unique()) < len(areas) - 1
        if subjects_lost or (self.moving.any() and not (seen & self.moving).any()):
            raise InputError(
                f"The video shows {window.size} of the flow's {whole}, and something that you "
                f"moved or pinned lies outside that. {remedy}"
            )

    def share_outside(self, window: Rect, whole: Size) -> float:
        """How much of the motion that is not the camera's is never seen through the window."""
        travel = (self.paths - self.paths[0]).norm(dim=1).amax(0) * (self.subject | self.ambient)
        return float(travel[~self._seen(window, whole)].sum() / travel.sum().clamp(min=1e-9))

    def _seen(self, window: Rect, whole: Size) -> Tensor:
        """`[h,w]` bool, the blocks that are in the window in any frame."""
        x = self.paths[:, 0] * whole.width - window.left
        y = self.paths[:, 1] * whole.height - window.top
        return ((x >= 0) & (x < window.size.width) & (y >= 0) & (y < window.size.height)).any(0)


def _block_means(vectors: Tensor, points: Size, blocks: Size) -> Tensor:
    """`[2,N]` on the grid of `points` to `[2,h,w]`."""
    return functional.adaptive_avg_pool2d(vectors.unflatten(1, points.shape), blocks.shape)
