"""Mask files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..motion.arrows import Point
from ..motion.cutouts import AUTO, to_alpha, white_on_thing
from .pictures import decode_picture, read_picture


def read_mask(path: Path, marks: str = AUTO, spots: Sequence[Point] = ()) -> Tensor:
    """Alpha `[H,W]`: the opaque part of a cut-out, or the white part of a black-and-white file.

    `marks` and `spots` are as for `white_on_thing`, which sees transparent pixels as white.
    """
    brightness = read_picture(path).amax(2)
    alpha = torch.from_numpy(np.array(decode_picture(path).convert("RGBA"))[..., 3]) / 255
    shown = brightness[alpha > 0.5]
    black, white = ((shown - level).abs().lt(0.05).float().mean() for level in (0, 1))
    is_cut_out = alpha.min() < 0.5 and not (black and white and black + white > 0.95)
    mask = 1 - alpha if is_cut_out else brightness * alpha
    return to_alpha(white_on_thing(mask, marks, bool(is_cut_out), spots))
