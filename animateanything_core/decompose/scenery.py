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
from .memo import TensorMemo
from .rim import find_rim

FRAMES_SEARCHED = 3
# A near surface is erased to this many times its tear's width, or its colour would bleed into the
# fill.
ERASED_WIDTHS = 4
MIN_TEAR_SHARE = 0.2  # Of the 95th percentile of tear widths. Narrower tears are ignored.


def complete_scenery(
    plate: Texture, picture: Rect, flow: Flow, memo: TensorMemo | None = None
) -> Scenery:
    """The scenery for a background `plate`, whose last channel is 1 where it is invented."""
    motion, layer = BackgroundMotion(flow), flow.scene.background
    rect = motion.reach(picture)
    known = rect.cut(torch.ones(plate.rect.size.shape, dtype=torch.bool), plate.rect)
    planes = rect.cut(plate.rgba.permute(2, 0, 1), plate.rect)
    shown = behind = _outpainted(planes, known, rect, memo)
    if motion.is_planar:
        return Scenery(shown, behind, torch.zeros_like(known))

    rim, surface = None, rect & layer.region.rect
    if layer.warp is STILL and layer.inverse_depth is not None:
        rim = find_rim(shown, rect.cut(layer.inverse_depth, layer.region.rect, replicate=True))
    front = rect.cut(_near_side_of_tears(flow, surface), surface, replicate=True)
    widened = grow(front, rim.width if rim else 1)
    if front.any() and (known & ~widened).any():
        behind = _outpainted(planes, known & ~widened, rect, memo)
    return Scenery(shown, behind, widened if rim else front, rim)


def _outpainted(planes: Tensor, known: Tensor, rect: Rect, memo: TensorMemo | None) -> Texture:
    """RGB and the invented flag `[4,h,w]`, filled outside `known`, as a texture."""
    if not known.all():
        planes = torch.cat([extend(planes[:3], known, memo), planes[3:].masked_fill(~known, 1)])
    return Texture.of(planes, rect)


def _near_side_of_tears(flow: Flow, rect: Rect) -> Tensor:
    """Pixels `[h,w]` of the background that slide over something farther away."""
    layer, grid = flow.scene.background, rect.grid()
    trajectory = layer.place(layer.lift(grid.flatten(1)))
    near, far = torch.zeros(2, *rect.size.shape)
    times = sampled_times(flow, FRAMES_SEARCHED + 1)[1:]
    if layer.warp is STILL:  # A camera's tears are all widest in the frame with the most parallax.
        times = [max(flow.times, key=lambda time: _parallax(layer, time, rect))]
    for time in times:
        moved = trajectory(time).view(3, *near.shape)
        # Points behind the camera have inverse depth 0, and get depth 0 so that they count as
        # nearest.
        vectors, depth = moved[:2] - grid, (1 / moved[2]).nan_to_num_(posinf=0)
        _mark_tears(vectors, depth, near, far)
        _mark_tears(vectors.mT, depth.T, near.T, far.T)
    if not near.any():
        return near > 0
    # The far side of a small tear inside a near object would be taken for background, and tint the
    # fill behind the object.
    widths = torch.maximum(near, far)
    tear, distance = nearest_in(widths > MIN_TEAR_SHARE * near[near > 0].quantile(0.95))
    gap = near.flatten()[tear]
    return (gap > far.flatten()[tear]) & (distance < ERASED_WIDTHS * (gap + 4))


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
