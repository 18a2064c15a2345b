"""See a moved scene through a moving camera."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..motion.views import Views

# Points nearer than this share of their first distance count as behind the camera.
NEAR_LIMIT = 0.02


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
    point = torch.cat([grid, torch.ones_like(grid[:1]), inverse_distance.reshape(1, -1)])
    stacked_pixels, screen_pixels = (
        mask.flatten().nonzero()[:, 0] for mask in (stacked, on_screen)
    )
    for frame, (moves, order) in enumerate(zip(vectors.flatten(2), depth.flatten(1), strict=True)):
        on_frame()
        projection = _projection(views, frame)
        if torch.allclose(projection, torch.eye(3, 4), atol=1e-7, rtol=0):
            continue  # A camera at rest leaves still pixels exactly still.
        torch.add(grid, moves, out=point[:2])
        seen = projection @ point
        seen[2, screen_pixels] = 1
        approach = seen[2].masked_fill_(seen[2] == 0, -1e-9)
        torch.div(seen[:2], approach, out=moves).sub_(grid)
        moves[:, screen_pixels] = 0
        behind = approach < NEAR_LIMIT
        order.mul_(approach.index_fill_(0, stacked_pixels, 1)).masked_fill_(behind, torch.inf)


def _projection(views: Views, frame: int) -> Tensor:
    """`[3,4]`: from (x, y, 1, 1/z) in frame 0 to (x', y', 1) z'/z in this frame."""
    to_camera = views.poses[frame].double().inverse()[:3]
    from_pixels = torch.block_diag(_lens_matrix(views.lenses[0]).inverse(), torch.ones(1, 1))
    return (_lens_matrix(views.lenses[frame]) @ to_camera @ from_pixels).float()


def _lens_matrix(lens: Tensor) -> Tensor:
    fx, fy, cx, cy = lens.tolist()
    return torch.tensor([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], dtype=torch.float64)
