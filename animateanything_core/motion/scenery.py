"""The scenery: the background over all that the camera brings into view, and its overall motion."""

from dataclasses import dataclass

import cv2
import torch
from torch import Tensor

from .flow import Flow
from .rect import Rect
from .sampling import dehomogenised
from .texture import Texture, sampled_times
from .warp import STILL, apply_affine, fit_affine

MAX_MARGIN = 0.5  # The picture is continued this share of its side past an edge.


@dataclass(frozen=True, eq=False)
class Rim:
    """The pixels along depth edges, whose colours mix a near and a far surface.

    They move with the near surface, and their transparency is the far one's share of the mix. This
    is the boundary layer of Zitnick et al. (2004).

    Attributes:
        inverse_depth: `[h,w]` over the scenery, with each near surface dilated to cover its rim.
        under: the background with the far surface's colour in the rim. Its alpha is transparency.
        width: in pixels, how far the rim reaches past an outline.
    """

    inverse_depth: Tensor
    under: Texture
    width: int


@dataclass(frozen=True, eq=False)
class Scenery:
    """The background, ready to draw. Each texture's last channel is 1 where it is invented.

    Attributes:
        shown: the background, continued past the picture's edges.
        behind: the same with its near parts inpainted, for disocclusions. It may be `shown` itself.
        front: `[h,w]` bool over the same rectangle, those near parts.
        rim: the boundary layer, if a camera translates past depth edges.
    """

    shown: Texture
    behind: Texture
    front: Tensor
    rim: Rim | None = None

    def is_front(self, source: Tensor) -> Tensor:
        """`front` at pixels `[2,...]` of the textures."""
        return self.front.take(Rect.of(self.shown.rect.size).flat_index(source))


class BackgroundMotion:
    """The background's global motion, which gives a source to pixels that nothing lands on."""

    def __init__(self, flow: Flow):
        self._flow, self._layer = flow, flow.scene.background
        self._probes = self._layer.lift(self._layer.region.points(400))
        self._trajectory = self._layer.warp.track(self._probes)
        levels = self._probes[2].quantile(torch.tensor([0.0, 0.3, 1.0])).tolist()
        self._farthest, self._typical, self._nearest = levels

    @property
    def is_planar(self) -> bool:
        """Whether `backward` is all of its motion: it has no warp of its own and no parallax."""
        layer = self._layer
        travels = (layer.camera.matrix(time)[:3, 3].any() for time in self._flow.times)
        return layer.warp is STILL and (layer.inverse_depth is None or not any(travels))

    def backward(self, time: float, inverse_depth: float | None = None) -> Tensor:
        """The homography `[3,3]` from a frame to the picture, through the camera and the warp."""
        level = self._typical if inverse_depth is None else inverse_depth
        homography = _plane_homography(self._layer.camera.matrix(time), level)
        if self._layer.warp is not STILL:
            moved = self._trajectory(time)
            if (seen := moved[2] > 0).any():
                homography[:2] = fit_affine(moved[:, seen], self._probes[:, seen]) @ homography
        return homography

    def reach(self, picture: Rect) -> Rect:
        """The part of the scene that ever comes into view, as far as the picture is continued."""
        window = self._flow.window.rect
        if not self._flow.scene_moves():
            return window
        corners = torch.cartesian_prod(*torch.tensor(window).view(2, 2).T).T.float()
        sources = [
            dehomogenised(apply_affine(self.backward(time, level), corners))
            for time in sampled_times(self._flow, 13)
            for level in {self._farthest, self._nearest}
        ]
        slack = 2 if self._layer.warp is STILL else max(window.size) // 16
        x, y = (round(MAX_MARGIN * side) for side in picture.size)
        most = Rect(picture.left - x, picture.top - y, picture.right + x, picture.bottom + y)
        return (Rect.around(torch.cat(sources, 1).clamp(-1e5, 1e5)).grown(slack) | window) & most


def _plane_homography(matrix: Tensor, inverse_depth: float) -> Tensor:
    """`[3,3]`: from a frame's pixels back through a camera's `matrix`, if all lay at one depth."""
    homography = matrix[:3, :3].numpy().copy()
    homography[:, 2] += inverse_depth * matrix[:3, 3].numpy()
    return torch.from_numpy(cv2.invert(homography, flags=cv2.DECOMP_SVD)[1]).float()
