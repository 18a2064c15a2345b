"""How a shot is cut into parts, each as long as one pass of a video model."""

import logging
from dataclasses import dataclass, fields

from torch import Tensor

from ...errors import InputError
from ...motion.flow import Flow
from ...motion.rect import Rect
from ...motion.size import Size, fit_picture
from ...motion.window import Window
from .part import PartFlow

log = logging.getLogger("animateanything")

DEFAULT_OVERLAP = 5  # Two of Wan's latent frames, the fewest from which it can see a velocity.


@dataclass(frozen=True, eq=False)
class Shot:
    """One motion of one picture, to be sampled in parts.

    Attributes:
        picture: `[H,W,3]`, the whole of it.
        length: frames in each part.
        overlap: how many of those a part takes over from the one before.
        end_frame: `[H,W,3]`, the artist's last picture, at the flow's size.
    """

    picture: Tensor
    flow: Flow
    length: int
    overlap: int = DEFAULT_OVERLAP
    end_frame: Tensor | None = None

    @classmethod
    def of(
        cls,
        picture: Tensor,
        flow: Flow,
        length: int,
        overlap: int = DEFAULT_OVERLAP,
        end_frame: Tensor | None = None,
    ) -> "Shot":
        """A flow that is shorter than one part is retimed to fill it."""
        if flow.loops and end_frame is not None:
            raise InputError(
                "A loop ends on its own first frame. Turn loop off, or take the end frame away."
            )
        if flow.frames < (fills := length - flow.loops):
            log.info(f"The flow's {flow.frames} frames are retimed to {fills}, to fill one part.")
            flow = flow.retimed(fills)
        if end_frame is not None:
            end_frame = _through_window(end_frame, flow.window)
        shot = cls(picture, flow, length, overlap, end_frame)
        if shot.span > length and not 1 <= overlap <= (most := (length - 1) // (1 + flow.loops)):
            raise InputError(
                f"An overlap of {overlap} frames does not fit in parts of {length}. Set it from 1 "
                f"to {most}, or raise the length."
            )
        return shot

    @property
    def seam(self) -> int:
        """How many of its first frames a loop samples again at its end. 0 unless it loops."""
        if not self.flow.loops:
            return 0
        return 1 if self.flow.frames < self.length else self.overlap

    @property
    def span(self) -> int:
        """The frames from the first part's start to the last one's end."""
        return self.flow.frames + self.seam

    @property
    def starts(self) -> list[int]:
        """Each part's first frame. The last part starts early, so that it ends with the shot."""
        last = self.span - self.length
        return [*range(0, last, max(1, self.length - self.overlap)), last]

    @property
    def description(self) -> str:
        count, kind = len(self.starts), "A loop" if self.seam else "A shot"
        parts = "one part" if count == 1 else f"{count} parts"
        text = f"{kind} of {self.flow.frames} frames, in {parts} of {self.length}."
        most = self.length + (count - 1) * (self.length - self.overlap) - self.seam
        return text + (f" As many parts would make {most}." if most > self.flow.frames else "")

    def part(
        self, index: int, start_frames: Tensor | None = None, end_frames: Tensor | None = None
    ) -> PartFlow:
        start, flow = self.starts[index], self.flow
        values = {field.name: getattr(flow, field.name) for field in fields(Flow)}
        values["times"] = (2 * flow.times)[start : start + self.length]
        return PartFlow(
            **values, start_frames=start_frames, end_frames=end_frames, lets_go=not flow.loops
        )


def _through_window(picture: Tensor, window: Window) -> Tensor:
    """A picture of the first one's shape is cut as that is. Any other is cut about its middle."""
    if Size.of(picture).covering(window.whole) != window.whole:
        return fit_picture(picture, window.size)
    return fit_picture(picture, window.whole)[window.rect.within(Rect.of(window.whole))]
