"""Cropping or letterboxing a picture of any shape to the model's canvas, and undoing that."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ..errors import InputError
from ..guidance.summary import MotionSummary
from ..limits import MIN_SIDE
from ..motion.flow import Flow
from ..motion.masks import bounds
from ..motion.rect import Rect, Reframing
from ..motion.size import Size, fit_picture, resize_picture

FITS = ("auto", "pad", "crop")
MAX_CROPPED = 0.35  # The most that "auto" crops off, about that of a square on a 3:2 canvas.


def snapped(length: float, step: int) -> int:
    return round(length / step) * step


@dataclass(frozen=True)
class Framing:
    """The part of a flow that the video shows, and its place in the model's frame.

    Attributes:
        source: the flow's size.
        window: the part of the source that is used, and so the size of the finished video.
        canvas: the size at which the model works.
        box: where the window lies on the canvas, on whole latent cells. Around it is black.
        vae_stride: pixels along each side of a latent cell.
    """

    source: Size
    window: Rect
    canvas: Size
    box: Rect
    vae_stride: int

    @classmethod
    def of(
        cls, source: Size, canvas: Size, vae_stride: int, fit: str, summary: MotionSummary | None
    ) -> "Framing":
        """Choose the crop or the letterbox.

        With `fit` "pad" all of the source is kept, and with "crop" all of the canvas is filled.
        "auto" crops if little is lost and all that moves stays in view. With no `summary` of the
        motion, a crop is centred, and "auto" pads.
        """
        scale, crop_scale = sorted(c / s for c, s in zip(canvas, source, strict=True))
        action = torch.zeros(source.shape, dtype=torch.bool)
        if summary:
            action = summary.swept(summary.subject | summary.ambient, source)
        window = _window_on(action, canvas.scaled(1 / crop_scale))
        in_view = window.cut(action, Rect.of(source)).sum() == action.sum()
        harmless = in_view and scale >= crop_scale * (1 - MAX_CROPPED)
        if fit == "crop" or (fit == "auto" and summary and harmless):
            if summary:
                summary.check_in_view(window, source, "Set fit to auto or pad.")
            return cls(source, window, canvas, Rect.of(canvas), vae_stride)
        size = Size(*(snapped(side * scale, vae_stride) for side in source))
        if min(size) < MIN_SIDE:
            raise InputError(
                f"A {source} picture is too narrow for the model's {canvas}. "
                "Crop it, or set fit to crop."
            )
        corner = (spare // vae_stride * vae_stride for spare in size.centred_in(canvas))
        return cls(source, Rect.of(source), canvas, Rect.of(size, *corner), vae_stride)

    def in_box(self, picture: Tensor, flow: Flow) -> tuple[Tensor, Flow]:
        """The flow through a window of the box's size, and the whole picture at its scale."""
        fitted = flow.cropped(*self.window[:2], self.window.size).resized(self.box.size)
        # The box is on whole cells, so it may be slightly stretched. The picture stretches with it.
        scaled = flow.window.whole.scaled(self.box.size.width / self.window.size.width)
        return resize_picture(fit_picture(picture, scaled), fitted.window.whole), fitted

    def padded(self, planes: Tensor, value: float) -> Tensor:
        """Planes `[...,h,w]` of pixels or cells that fill the box, extended to the canvas."""
        left, top, right, bottom = (
            abs(a - b) for a, b in zip(self.box, Rect.of(self.canvas), strict=True)
        )
        step = self.box.size.width // planes.shape[-1]
        return functional.pad(planes, [n // step for n in (left, right, top, bottom)], value=value)

    def unpadded(self, frame: Tensor) -> Tensor:
        """The box's part of a frame `[H,W,3]` that shows the canvas at any resolution."""
        size = Size.of(frame)
        return frame[Reframing(self.canvas, size).rect(self.box).within(Rect.of(size))]

    def restored(self, frames: Tensor) -> Tensor:
        """Frames `[F,H,W,3]` of the canvas, with the bars removed and resized to the window."""
        video = torch.empty(len(frames), *self.window.size.shape, 3)
        for out, frame in zip(video, frames, strict=True):
            out.copy_(resize_picture(self.unpadded(frame), self.window.size))
        return video


def _window_on(action: Tensor, size: Size) -> Rect:
    """The box of `size` nearest the middle that holds `action` `[H,W]`, or is centred on it."""
    whole = Size(*action.shape[::-1])
    if not action.any():
        return Rect.of(size, *size.centred_in(whole))
    corner = []
    for span, middle, side, limit in zip(
        bounds(action)[::-1], size.centred_in(whole), size, whole, strict=True
    ):
        low, high = span.stop - side, span.start
        start = min(max(middle, low), high) if low <= high else (low + high) // 2
        corner.append(min(max(start, 0), limit - side))
    return Rect.of(size, *corner)
