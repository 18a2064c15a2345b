"""A part's reference frames, which continue the previous part and lead to the end frame."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from ...motion.flow import Flow
from ...motion.masks import grow
from ...motion.size import fit_picture
from ...render.preview import prepare, render_frames
from ...render.renderer import Frame
from ...threads import map_in_order
from .keyframe import Keyframe
from .part import PartFlow

# Fractions of a part's new frames: the first, over which drifted objects return to their paths, and
# the last, over which the part blends into its end frames.
SETTLING, APPROACH = 0.5, 0.5


def reference_frames(picture: Tensor, flow: Flow) -> Iterator[Frame]:
    """As `render_frames`, but a part of a shot agrees with its start and end frames."""
    if not (isinstance(flow, PartFlow) and flow.given_frames):
        return render_frames(picture, flow)
    return map_in_order(Continuation(picture, flow).frame, range(flow.frames))


class Continuation:
    """Moves the last start frame forward and the first end frame backward, and blends the two."""

    def __init__(self, picture: Tensor, flow: PartFlow):
        self._flow, self._renderer = flow, prepare(picture, flow)
        self._given = {at: fit_picture(each, flow.size) for at, each in flow.given_frames.items()}
        starts, ends = flow.start_frames, flow.end_frames
        self._first = 0 if starts is None else len(starts) - 1
        self._last = flow.frames - (1 if ends is None else len(ends))
        self._start = None if starts is None else self._keyframe(self._first)
        self._end = None if ends is None else self._keyframe(self._last)

    def frame(self, index: int) -> Frame:
        time, progress = self._flow.times[index], (index - self._first) / (self._last - self._first)
        frame, ground = drawn, _ = self._drawn(time)
        if self._start:
            frame = self._start.draw(time, drawn, ground, _smoothstep(progress / SETTLING))
        if self._end and (share := _smoothstep((progress - 1) / APPROACH + 1)):
            ending = self._end.draw(time, drawn, ground, _smoothstep((1 - progress) / SETTLING))
            frame = _blended(frame, ending, share)
            if self._flow.lets_go and share > 0.5:  # What counts as invented is not held.
                frame = replace(frame, uncovered=torch.ones_like(frame.uncovered))
        if index in self._given:
            return Frame(self._given[index], torch.zeros_like(frame.uncovered), frame.subject)
        return frame

    def _keyframe(self, index: int) -> Keyframe:
        time = self._flow.times[index]
        return Keyframe(self._given[index], time, self._flow, *self._drawn(time))

    def _drawn(self, time: float) -> tuple[Frame, Frame]:
        """The renderer's frame, and the same without its layers but with their shadows."""
        drawn, empty = self._renderer.frame(time), self._renderer.background(time)
        covered = grow(drawn.subject, 2)[..., None]
        return drawn, replace(empty, picture=torch.where(covered, empty.picture, drawn.picture))


def _smoothstep(progress: float) -> float:
    """Smoothstep, clamped. Its slope is zero at both ends, so speed is continuous at a join."""
    progress = min(max(progress, 0), 1)
    return progress * progress * (3 - 2 * progress)


def _blended(first: Frame, second: Frame, share: float) -> Frame:
    """A cross-fade. Where only one frame has the subject, it ghosts and counts as invented."""
    nearer = second if share > 0.5 else first
    uncovered = nearer.uncovered | (first.subject ^ second.subject) & (share < 1)
    return Frame(first.picture.lerp(second.picture, share), uncovered, nearer.subject)
