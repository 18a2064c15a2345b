"""A camera path as the cameras of a video, and as the Plücker embedding of Wan's camera models."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from ..errors import InputError
from ..limits import check_clip
from ..motion.camera import CameraPath
from ..motion.latent import WAN_2_1
from ..motion.size import Size
from ..motion.views import Views


def video_views(
    camera: CameraPath, frames: int, size: Size, picture: Size, distance: float
) -> Views:
    """The cameras of a video of `size` that shows the middle of a picture.

    `distance` is the distance to the pivot, in the unit that the poses will have.
    """
    check_clip(frames, size)
    cover = picture.covering(size)
    views = camera.views(frames, cover, distance)
    corner = torch.tensor([0, 0, *size.centred_in(cover)])
    return replace(views, intrinsics=views.intrinsics - corner, size=size)


def wan_embedding(views: Views, on_frame: Callable[[], object] = lambda: None) -> Tensor:
    """WAN_CAMERA_EMBEDDING: `[1,24,(F+3)/4,H,W]`, whose channel is 4 * component + frame of 4."""
    frames = len(views.poses)
    length = WAN_2_1.latent_frames(frames)
    if WAN_2_1.frames(length) != frames:
        longer = WAN_2_1.frames(length + 1)
        raise InputError(f"Wan takes 4n+1 frames, not {frames}. Use {longer}, for example.")
    rays = torch.empty(6, WAN_2_1.temporal_stride, length, *views.size.shape)
    rays[:, :, 0] = views.plucker(0)[:, None]
    for frame in range(1, frames):
        group, place = divmod(frame - 1, WAN_2_1.temporal_stride)
        rays[:, place, group + 1] = views.plucker(frame)
        on_frame()
    return rays.flatten(0, 1)[None]
