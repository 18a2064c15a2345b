"""The reference clip that a video model is steered by, and which of its pixels can be trusted."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ..limits import check_clip, check_memory
from ..motion.flow import Flow
from ..motion.masks import grow, islands, shrink
from ..motion.rect import Rect
from ..motion.size import Size, blank_clip
from .shots.continuation import reference_frames
from .shots.part import PartFlow
from .summary import MotionSummary
from .things import Thing, things_in

CUT_EDGE = 0.003  # The width of matting artefacts on each side of an outline, in long sides.
SMALL_CORE = 1 / 3  # A piece whose interior is less than this share of it is kept whole.
MAX_CROPPED_SHARE = 0.1  # A video may leave out this share of the drawn motion without a warning.

log = logging.getLogger("animateanything")


@dataclass(frozen=True, eq=False)
class Reference:
    """The picture moved by a flow. Masks are `[F,H,W]` bool.

    Attributes:
        clip: `[F,H,W,3]` in 0..1.
        invented: where the picture has nothing to show.
        subject: where the flow's subject is, up to its outline.
        inside: the subject's real pixels, without the edge along which it was cut out.
        outside: the background's real pixels, likewise.
        fixed: `[H,W]`, where the background must follow the clip and is not left to the model.
        still: `[H,W]`, where the background does not move.
        things: the subject's separate pieces.
        given: `[F]`, the frames of a shot's part that are fixed before it is sampled.
    """

    clip: Tensor
    invented: Tensor
    subject: Tensor
    inside: Tensor
    outside: Tensor
    fixed: Tensor
    still: Tensor
    things: tuple[Thing, ...]
    given: Tensor

    @classmethod
    def of(
        cls,
        picture: Tensor,
        flow: Flow,
        hold_background: bool = False,
        on_frame: Callable[[], object] = lambda: None,
    ) -> "Reference":
        """Render it at the flow's size and length. `picture` is whole, whatever the window is."""
        check_memory(flow.frames, flow.size, 16, "The reference clip")
        shape = flow.frames, *flow.size.shape
        clip = blank_clip(*shape, 3)
        invented, subject, inside, outside = blank_clip(4, *shape, dtype=bool)
        for index, frame in enumerate(reference_frames(picture, flow)):
            clip[index], invented[index] = frame.picture, frame.uncovered
            subject[index] = frame.subject
            edge = round(CUT_EDGE * max(flow.size)) if index else 0  # Frame 0 is not yet cut.
            real = subject[index] & ~invented[index]
            inside[index] = torch.where(
                thin_components(real, core := shrink(real, edge)), real, core
            )
            outside[index] = ~grow(subject[index] | invented[index], edge)
            on_frame()
        summary = MotionSummary.of(flow)
        still = ~(summary.swept(summary.ambient, flow.size) | summary.camera_moves)
        fixed = ~still | hold_background
        given = flow.given if isinstance(flow, PartFlow) else torch.zeros(flow.frames).bool()
        return cls(clip, invented, subject, inside, outside, fixed, still, things_in(flow), given)

    @property
    def held(self) -> Tensor:
        """`[F,H,W]` bool, Time-to-Move's mask: the pixels that the video must follow."""
        return self.inside | self.outside & self.fixed


def fitted_to_video(flow: Flow, frames: int, size: Size) -> Flow:
    """The flow retimed, and centre-cropped as ComfyUI's video nodes crop their first picture.

    It logs both changes, and refuses a crop that leaves out a whole object.
    """
    check_clip(frames, size)
    fitted = flow.fitted(size).retimed(frames)
    if frames != flow.frames:
        log.info(f"The flow's {flow.frames} frames are retimed to {frames}.")
    shown = size.scaled(min(side / other for side, other in zip(flow.size, size, strict=True)))
    if shown != flow.size:
        summary, view = MotionSummary.of(flow), Rect.of(shown, *shown.centred_in(flow.size))
        remedy = (
            "Give the video the picture's shape, or give Generate Unified Flow the video's size "
            "and move its window."
        )
        if not isinstance(flow, PartFlow):  # What one part leaves out, another may show.
            summary.check_in_view(view, flow.size, remedy)
        sides = "left and right" if shown.width < flow.size.width else "top and bottom"
        cut = f"The video shows the middle {shown} of the flow's {flow.size}, without its {sides}."
        # By a later part of a shot, the camera itself may have left things behind.
        is_later = isinstance(flow, PartFlow) and flow.start_frames is not None
        if not is_later and (lost := summary.share_outside(view, flow.size)) > MAX_CROPPED_SHARE:
            log.warning(f"{cut} That leaves out {lost:.0%} of the motion that you drew. {remedy}")
        else:
            log.info(cut)
    return fitted


def thin_components(amount: Tensor, core: Tensor) -> Tensor:
    """`[H,W]` bool: the connected components of `amount` that have little of it in their `core`."""
    labels, areas = islands(amount > 0)
    whole, kept = (
        torch.bincount(labels.flatten(), part.flatten().float(), len(areas))
        for part in (amount, amount * core)
    )
    return (kept < SMALL_CORE * whole)[labels]
