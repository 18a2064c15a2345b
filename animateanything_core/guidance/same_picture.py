"""Checks that the flow, the reference and the video model all start from one picture."""

import logging

import torch
from torch import Tensor
from torch.nn import functional

from ..errors import InputError
from ..motion.flow import THUMBNAIL, Flow
from ..motion.size import Size, resize_picture

SAME_SHAPE = 0.02  # Aspect ratios this close are one shape, rounded in two ways.
SAME_COLOUR = 0.1  # A thumbnail's pixel changes by less when a picture is resized or compressed.
# Thresholds on `_mismatch`. Above the first, the user is warned; above the second, refused.
DIFFERENT, UNRELATED = 0.15, 0.6
COMPARED_CELLS = 12  # Along a side. Resampling and compression change only finer detail.

log = logging.getLogger("animateanything")


def check_flows_picture(picture: Tensor, flow: Flow) -> None:
    """Check that `picture` `[H,W,3]` is the one that the flow was made for.

    The flow's own first frame is refused, and any other picture gets a warning.
    """
    whole, size = flow.window.whole, Size.of(picture)
    is_first_frame = _same_shape(size, flow.size) and not _same_shape(size, whole)
    # A camera move alone suits any picture.
    cuts_out = flow.scene.layers or flow.scene.background.currents or flow.scene.has_depth
    differs = False
    if flow.thumbnail is not None and cuts_out:
        change = (resize_picture(picture.cpu(), THUMBNAIL) - flow.thumbnail).abs().amax(2)
        differs = bool(change.max() > SAME_COLOUR)
        # A thing that flies in is missing from the first frame, and the rest is untouched.
        arrives = not all(layer.starts_as_pictured() for layer in flow.scene.layers)
        is_first_frame |= differs and arrives and bool(change.median() < 1 / 255)
    if is_first_frame:
        raise InputError(
            "This image is the flow's first frame, and not the whole picture that the flow moves. "
            "Wire the picture that Generate Unified Flow was given. Its first_frame is for the "
            "video model's start image."
        )
    if differs:
        log.warning(
            "This is not the picture that the flow was drawn on, so the flow may cut out the wrong "
            "parts of it. Wire the picture that Generate Unified Flow was given."
        )


def check_first_frames(reference: Tensor, given: Tensor) -> None:
    """Compare the first latent frames `[C,h,w]` of the reference and of the model's video."""
    remedy = (
        "Use one VAE for both, and give the model Generate Unified Flow's first_frame, at the "
        "video's width and height, as its start image."
    )
    mismatch = _mismatch(reference, given)
    if mismatch > UNRELATED:
        raise InputError(
            "The video model starts from another picture than the one that is steered, or from "
            f"one that another VAE encoded. {remedy}"
        )
    if mismatch > DIFFERENT:
        log.warning(f"The video model's first frame differs from the steered picture. {remedy}")


def _same_shape(size: Size, other: Size) -> bool:
    return abs(size.width * other.height / (size.height * other.width) - 1) < SAME_SHAPE


def _mismatch(one: Tensor, other: Tensor) -> float:
    """Their squared distance over their summed variances: 0 if equal, and about 1 if unrelated."""
    cells = min(one.shape[1], COMPARED_CELLS), min(one.shape[2], COMPARED_CELLS)
    one, other = (functional.adaptive_avg_pool2d(each, cells) for each in (one, other))
    # A little of the mean square, so that two flat pictures are not compared by their rounding.
    both = torch.cat([one, other])
    spread = 2 * (both.var((1, 2), correction=0).mean() + 0.01 * both.square().mean())
    return float((one - other).square().mean() / (spread + 1e-12))
