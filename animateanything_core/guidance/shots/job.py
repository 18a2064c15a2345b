"""A shot while it is made: which part is next, and the finished ones joined into one clip."""

import logging
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from pathlib import Path

import torch
from torch import Tensor

from ...errors import InputError
from ...formats.pictures import to_bytes
from ...formats.sound import Sound
from ...motion.size import Size
from ...render.preview import first_frame
from .colour import held_colours
from .part import PartFlow
from .plan import Shot
from .sound import join_sounds
from .store import PartFile, digest, paths_of, prune

log = logging.getLogger("animateanything")


class ShotJob:
    """The state of a shot that is being sampled, part by part.

    Call `advance`, sample `part` and `keep` its frames, until `advance` returns False. Finished
    parts are stored in `folder`, so only one is in memory, and a restarted job reuses those whose
    picture, motion and start frames are unchanged.

    Attributes:
        finished: the parts so far. `reused` of them were not sampled by this job.
    """

    def __init__(self, shot: Shot, folder: Path, recipe: str, hold_colour: bool = True):
        """`recipe` must differ whenever the model, prompt, seed or any other setting does."""
        self.shot, self._folder, self._hold_colour = shot, folder, hold_colour
        self._recipe = digest([recipe, hold_colour, shot.picture, shot.flow.window])
        self.finished: list[PartFile] = []
        self.reused = 0

    def advance(self) -> bool:
        """Skip the parts that are already on disk, and return whether one is left to sample."""
        while len(self.finished) < len(self.shot.starts):
            file, paths = self._identify(self.part)
            if not file.follows(paths):
                return True
            self.finished.append(file)
            self.reused += 1
        return False

    @property
    def part(self) -> PartFlow:
        """The first part that is not finished."""
        shot, index, starts = self.shot, len(self.finished), self.shot.starts
        if not index:
            return first_part(shot)
        taken_from = starts[index] - starts[index - 1]
        start_frames = torch.stack([*self.finished[-1].frames(taken_from, shot.overlap)])
        if shot.seam and index == len(starts) - 1:
            return shot.part(index, start_frames, torch.stack([*islice(self._joined(), shot.seam)]))
        return shot.part(index, start_frames, _artists_end(shot, index))

    def keep(self, frames: Tensor, fps: float, sound: Sound | None = None) -> None:
        """Finish `part` with its decoded frames `[F,H,W,3]`."""
        part = self.part
        _check_frames(frames, part)
        held = held_colours(frames, self.shot.picture, part) if self._hold_colour else iter(frames)
        joined = held if part.start_frames is None else _faded_in(held, part.start_frames)
        kept = torch.empty(frames.shape, dtype=torch.uint8)
        for slot, frame in zip(kept, joined, strict=True):
            slot.copy_(torch.from_numpy(to_bytes(frame)))
        file, paths = self._identify(part)
        prune(self._folder, self.finished)
        file.write(kept, paths, fps, sound)
        self.finished.append(file)

    def frames(self) -> Iterator[Tensor]:
        """The finished shot, one frame `[H,W,3]` at a time."""
        shot = self.shot
        if self.reused:
            log.info(f"Kept from an earlier run: {self.reused} of {len(self.finished)} parts.")
        tail = [*self.finished[-1].frames(shot.length - shot.seam, shot.seam)]
        return _faded_in(islice(self._joined(), shot.flow.frames), tail)

    def sound(self, fps: float) -> Sound | None:
        sounds = [sound for part in self.finished if (sound := part.sound())]
        return join_sounds(sounds, self.shot, fps) if sounds else None

    def _joined(self) -> Iterator[Tensor]:
        """The frames of each finished part, up to where the next one starts."""
        counts = [stop - start for start, stop in pairwise(self.shot.starts[: len(self.finished)])]
        pairs = zip(self.finished, [*counts, self.shot.length], strict=True)
        return chain.from_iterable(part.frames(0, count) for part, count in pairs)

    def _identify(self, part: PartFlow) -> tuple[PartFile, Tensor]:
        """The file that a part belongs in, and the paths that it must have followed."""
        inputs = self._recipe, len(self.finished), part.scene, part.start_frames, part.end_frames
        name = digest([*inputs, part.frames], part.times)
        return PartFile(self._folder / f"{name}.safetensors"), paths_of(part)


def first_part(shot: Shot) -> PartFlow:
    """The first part's flow, which does not depend on any sampled frame."""
    if shot.seam and len(shot.starts) == 1:
        return shot.part(0, end_frames=first_frame(shot.picture, shot.flow)[None])
    return shot.part(0, end_frames=_artists_end(shot, 0))


def _artists_end(shot: Shot, index: int) -> Tensor | None:
    is_last = index == len(shot.starts) - 1
    return shot.end_frame[None] if is_last and shot.end_frame is not None else None


def _check_frames(frames: Tensor, part: PartFlow) -> None:
    if len(frames) != part.frames:
        raise InputError(
            f"This part has {len(frames)} frames, and Begin Shot's length is {part.frames}. Make "
            "them equal, with a batch size of 1, and interpolate frames after End Shot."
        )
    if part.start_frames is not None and Size.of(frames) != Size.of(part.start_frames):
        raise InputError(
            f"This part is {Size.of(frames)} and the one before is {Size.of(part.start_frames)}. "
            "Give the video a fixed size, and upscale after End Shot."
        )
    if not all(frame.sum().isfinite() for frame in frames):
        raise InputError("This part's frames hold NaN or infinity. Check the model and its VAE.")


def _faded_in(frames: Iterable[Tensor], earlier: Tensor | list[Tensor]) -> Iterator[Tensor]:
    """The frames, cross-faded at their start from an `earlier` version of the same frames."""
    for index, frame in enumerate(frames):
        share = (index + 1) / (len(earlier) + 1)
        yield earlier[index].lerp(frame, share) if share < 1 else frame
