"""See a moved scene through a moving camera."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..motion.masks import flat_indices
from ..motion.views import Views
from ..threads import map_in_order

# Points nearer than this share of their first distance count as behind the camera.
NEAR_LIMIT = 0.02
FARTHEST = 1e9  # Pixels. What lies in the camera's own plane would land at infinity.


def reproject(
    vectors: Tensor,
    depth: Tensor,
    inverse_distance: Tensor,
    stacked: Tensor,
    on_screen: Tensor,
    views: Views,
    on_frame: Callable[[], object],
) -> None:
    """Carry `vectors` `[F,2,H,W]` and `depth` `[F,H,W]` into each frame's camera, in place.

    Pixels in `stacked` `[H,W]` keep their place in the order; those in `on_screen` do not move.
    """
    grid = views.size.grid().flatten(1)
    stacked_pixels, screen_pixels = flat_indices(stacked), flat_indices(on_screen)

    def carry(frame: int) -> None:
        projection = _projection(views, frame)
        if torch.allclose(projection, torch.eye(3, 4), atol=1e-7, rtol=0):
            return  # A camera at rest leaves still pixels exactly still.
        moves, order = vectors[frame].flatten(1), depth[frame].flatten()
        seen = torch.addmm(projection[:, 2:3], projection[:, :2], grid + moves)
        seen.addcmul_(projection[:, 3:], inverse_distance.reshape(1, -1))
        approach = seen[2].add_(1e-20).index_fill_(0, screen_pixels, 1)  # Only a zero feels 1e-20.
        torch.div(seen[:2], approach, out=moves).sub_(grid).clamp_(-FARTHEST, FARTHEST)
        moves.index_fill_(1, screen_pixels, 0)
        behind = flat_indices(approach < NEAR_LIMIT)
        order.mul_(approach.index_fill_(0, stacked_pixels, 1)).index_fill_(0, behind, torch.inf)

    for _ in map_in_order(carry, range(len(vectors)), vectors.device):
        on_frame()


def _projection(views: Views, frame: int) -> Tensor:
    """`[3,4]`: from (x, y, 1, 1/z) in frame 0 to (x', y', 1) z'/z in this frame."""
    to_camera = views.poses[frame].double().inverse()[:3]
    from_pixels = torch.block_diag(_lens_matrix(views.lenses[0]).inverse(), torch.ones(1, 1))
    return (_lens_matrix(views.lenses[frame]) @ to_camera @ from_pixels).float()


def _lens_matrix(lens: Tensor) -> Tensor:
    fx, fy, cx, cy = lens.tolist()
    return torch.tensor([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], dtype=torch.float64)
