"""Paint what lies behind the background's near parts and beyond its edges.

It is painted once and then carried along with the scene, so an uncovered area shows the same
content in every frame.
"""

import torch
from torch import Tensor

from ..motion.flow import Flow
from ..motion.layer import Layer
from ..motion.masks import grow, nearest_in
from ..motion.rect import Rect
from ..motion.sampling import TEAR_PIXELS, limited_slope
from ..motion.scenery import BackgroundMotion, Scenery
from ..motion.texture import Texture, sampled_times
from ..motion.warp import STILL
from .inpaint import extend
from .memo import Memo
from .rim import find_rim

FRAMES_SEARCHED = 3
SLIGHT_TEAR = 0.2  # As a share of the wide ones.


def complete_scenery(
    plate: Texture, picture: Rect, flow: Flow, memo: Memo | None = None
) -> Scenery:
    """From the picture with its layers taken out, whose last channel is 1 where it is invented."""
    motion = BackgroundMotion(flow)
    rect = motion.reach(picture)
    front = torch.zeros(rect.size.shape, dtype=torch.bool)
    if not motion.is_planar:
        surface = rect & flow.scene.background.region.rect
        front = rect.cut(_near_side_of_tears(flow, surface), surface)

    known = rect.cut(torch.ones(plate.rect.size.shape, dtype=torch.bool), plate.rect)
    shown = behind = rect.cut(plate.rgba.permute(2, 0, 1), plate.rect)
    if not (kept := known & ~grow(front, 1)).any():
        front, kept = torch.zeros_like(front), known
    if not kept.all():
        behind = torch.cat([extend(shown[:3], kept, memo), shown[3:].masked_fill(~kept, 1)])
    hidden = Texture.of(behind, rect)
    if not front.any():
        return Scenery(hidden, hidden, front)
    whole, layer = Texture.of(torch.where(known, shown, behind), rect), flow.scene.background
    rim = None
    if layer.warp is STILL and layer.inverse_depth is not None:
        within = Texture(whole.rgba[surface.within(rect)], surface)
        rim = find_rim(within, surface.cut(layer.inverse_depth, layer.region.rect))
    return Scenery(whole, hidden, grow(front, rim.width) if rim else front, rim)


def _near_side_of_tears(flow: Flow, rect: Rect) -> Tensor:
    """Pixels `[h,w]` of the background that slide over something farther away."""
    layer, grid = flow.scene.background, rect.grid()
    trajectory = layer.place(layer.lift(grid.flatten(1)))
    near, far = torch.zeros(2, *rect.size.shape)
    times = sampled_times(flow, FRAMES_SEARCHED + 1)[1:]
    if layer.warp is STILL:  # A camera's tears are all widest where it is farthest from home.
        times = [max(flow.times, key=lambda time: _parallax(layer, time, rect))]
    for time in times:
        moved = trajectory(time).view(3, *near.shape)
        vectors, depth = (
            moved[:2] - grid,
            (1 / moved[2]).nan_to_num_(posinf=0),
        )  # Passed is nearest.
        _mark_tears(vectors, depth, near, far)
        _mark_tears(vectors.mT, depth.T, near.T, far.T)
    if not near.any():
        return near > 0
    # Slight tears within a near thing would pass for its background, and tint what it uncovers.
    widths = torch.maximum(near, far)
    tear, distance = nearest_in(widths > SLIGHT_TEAR * near[near > 0].quantile(0.95))
    gap = near.flatten()[tear]
    # Well past the gap's own width, so that the near side's colour cannot seep back into it.
    return (gap > far.flatten()[tear]) & (distance < 1.5 * gap + 4)


def _parallax(layer: Layer, time: float, rect: Rect) -> float:
    """How far a change of depth moves the corners of `rect`, up to a constant."""
    x, y, forward = layer.camera.matrix(time)[:3, 3].tolist()
    return max(abs(x - forward * edge) for edge in rect[::2]) + max(
        abs(y - forward * edge) for edge in rect[1::2]
    )


def _mark_tears(vectors: Tensor, depth: Tensor, near: Tensor, far: Tensor) -> None:
    """Raise `near` and `far` to the width of any tear between a pixel and the next in its row."""
    slopes = vectors.diff(dim=2)
    gap = (slopes[..., 1:-1] - limited_slope(slopes[..., :-2], slopes[..., 2:])).abs_()
    gap = torch.maximum(*gap)
    left, right = (slice(None), slice(1, -2)), (slice(None), slice(2, -1))
    gap *= gap > TEAR_PIXELS
    for one, other in ((left, right), (right, left)):
        marks = gap * (depth[one] < depth[other])
        near[one] = torch.maximum(near[one], marks)
        far[other] = torch.maximum(far[other], marks)
