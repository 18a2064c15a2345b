"""A video's motion, measured from its pixels by the estimator of Flow From Video."""

import math

from torch import Tensor

from ..footage import Take, flow_from_footage
from ..formats.video_in import Pictures
from ..motion.flow import DEFAULT_FPS, Flow
from ..motion.size import Size, resize_picture

MIN_SIDE = 64  # A smaller video is enlarged, or the estimator's patches would span objects.


def motion_of(video: Tensor) -> Flow:
    """The estimated flow of a video `[F,H,W,3]` in 0..1."""
    size = Size.of(video)
    large = size.scaled(math.ceil(MIN_SIDE / min(size)))
    footage = Pictures(lambda index: resize_picture(video[index], large), len(video), DEFAULT_FPS)
    return flow_from_footage(footage, len(video), large, Take(screened=False)).resized(size)
