"""The frames of a stretch of footage, with their real times, from a file, a folder or a tensor."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass
from io import BytesIO
from itertools import dropwhile
from pathlib import Path
from typing import IO, Any, NamedTuple

import av
import cv2
import numpy as np
import torch
from PIL import Image, ImageSequence
from torch import Tensor

from ..errors import InputError
from ..motion.flow import DEFAULT_FPS
from ..motion.size import Size
from .files import numbered_files, reading
from .hdr import HLG, PQ, tone_map
from .pictures import PICTURE_SUFFIXES, read_picture, to_bytes

SEEK_BEYOND = 5.0  # Seconds. Decoding through a shorter gap is faster than seeking.
TIME_SLACK = 1e-3  # Containers round their timestamps, some to milliseconds.
MIN_FRAME_MS = 10  # In an animation, a shorter duration means that none was set.
# Cameras write tags that are not UTF-8. Before release 19, PyAV must be told to accept them.
ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__[:2]) < 19 else {}

Shrink = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Excerpt:
    """The frames that were read from a stretch of footage.

    Attributes:
        pictures: two or more `[H,W,3]` uint8, from the one on show at the start to `end` or beyond.
        times: each picture's, in seconds from the clip's first frame.
    """

    pictures: list[np.ndarray]
    times: list[float]
    end: float


class Footage:
    """A clip that is read only as far as it is needed.

    Attributes:
        size: as it is shown, after rotation and with square pixels.
        length: seconds from the first frame to the last, as far as its header tells.
        timed: whether `fps` is the clip's own, and not one that was given for loose pictures.
    """

    size: Size
    fps: float
    length: float
    timed = False

    @property
    def frames(self) -> int:
        """How many it has, as far as its header tells."""
        return round(self.length * self.fps) + 1

    def excerpt(self, start: float, end: float, most: int, shrink: Shrink) -> Excerpt:
        """About `most` frames or fewer, evenly spread, each passed through `shrink`."""
        if not 0 <= start < self.length:
            raise InputError(
                f"The clip is {self.length:.2f} s long and the start is at {start:g} s. "
                "Start earlier, or give a clip with at least two frames."
            )
        end = min(end, self.length)
        stride = math.ceil((end - start) * self.fps / (most - 1) - TIME_SLACK)
        wanted = np.r_[np.arange(start, end, max(stride, 1) / self.fps), end]
        times, pictures = [], []
        for time, picture in self._frames(wanted):
            times.append(time)
            pictures.append(shrink(picture))
        if len(times) < 2 or times[-1] <= start:
            raise InputError(
                f"The clip has fewer than two frames from {start:g} s on. Start earlier, or give "
                "a longer clip."
            )
        return Excerpt(pictures, times, min(times[0] + end - start, times[-1]))

    def _frames(self, wanted: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
        """The frame on show at each time, once each, and the first frame at or after the last."""
        raise NotImplementedError


class Pictures(Footage):
    """Loose pictures, fetched by their index."""

    def __init__(self, fetch: Callable[[int], Tensor], count: int, fps: float):
        if count < 2:
            raise InputError(f"Motion needs at least two frames, and there are {count}. Give more.")
        self._fetch, self.fps, self.length = fetch, fps, (count - 1) / fps
        self.size = Size.of(fetch(0))

    def _frames(self, wanted: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
        places = wanted * self.fps
        indices = {*np.floor(places + TIME_SLACK), np.ceil(places[-1] - TIME_SLACK)}
        for index in sorted(map(int, indices)):
            picture = self._fetch(index)
            if Size.of(picture) != self.size:
                raise InputError(
                    f"Picture {index + 1} is {Size.of(picture)} and the first is {self.size}. "
                    "Keep only the clip's frames in the folder."
                )
            yield index / self.fps, to_bytes(picture)


class _Frame(NamedTuple):
    """A decoded frame, its time on the container's clock, and its H.273 transfer code."""

    time: float
    pixels: av.VideoFrame
    transfer: int


class VideoFile(Footage):
    """A video that FFmpeg decodes. The arguments are those of `open_video`."""

    timed = True

    def __init__(self, source: str | IO[bytes], offset: float = 0, duration: float = 0):
        self._source = source
        with self._open() as container:
            stream = container.streams.video[0]
            first = next(_decode(container), None)
            if first is None:
                raise InputError("The video has no frame that can be read. Export it again.")
            self.fps = float(stream.average_rate or stream.guessed_rate or DEFAULT_FPS)
            self._first_time = first.time
            self._origin = first.time + math.ceil(offset * self.fps - TIME_SLACK) / self.fps
            self._aspect = float(stream.sample_aspect_ratio or 1)
            height, width = self._upright(first).shape[:2]
            self.size = Size(width, height)
            whole = _last_time(container, first.time) - self._origin
            self.length = max(0, min(whole, duration - 1 / self.fps) if duration else whole)

    @contextmanager
    def _open(self) -> Iterator[av.container.InputContainer]:
        if not isinstance(self._source, str):
            self._source.seek(0)
        # A playlist that poses as a video must not make FFmpeg fetch anything. As options for
        # the streams too, these would crash PyAV 16 on MPEG files.
        options = {"protocol_whitelist": "file"}
        try:
            with av.open(self._source, "r", container_options=options, **ANY_TAGS) as container:
                if not container.streams.video or not container.streams.video[0].codec_context:
                    raise InputError(
                        "The file holds no video that can be read. Give one that does."
                    )
                container.streams.video[0].codec_context.thread_type = "AUTO"
                yield container
        except av.FFmpegError as error:
            raise InputError(
                f"The video cannot be read ({error.strerror}). Export it again, as an H.264 .mp4."
            ) from error

    def _upright(self, frame: _Frame) -> np.ndarray:
        """sRGB `[H,W,3]` uint8, as a player shows it."""
        if frame.transfer in (HLG, PQ):
            picture = tone_map(frame.pixels, frame.transfer)
        else:
            picture = frame.pixels.to_ndarray(format="rgb24")
        if self._aspect != 1:
            picture = cv2.resize(picture, None, fx=self._aspect, fy=1)
        if (matrix := frame.pixels.side_data.get("DISPLAYMATRIX")) is not None:
            # It takes (x, y) to (ax + cy, bx + dy). An angle alone cannot tell a mirror.
            a, b, _, c, d = np.frombuffer(bytes(matrix), "i4")[:5]
            if abs(b) > abs(a):
                picture, a, d = picture.swapaxes(0, 1), c, b
            picture = picture[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
        return np.ascontiguousarray(picture)

    def _decode_from(self, time: float) -> Generator[_Frame, None, None]:
        """The frames from a key frame at or before `time`, or else from the first."""
        # MPEG streams have no index and land on the next key frame, however late that is.
        margin = 1.0
        while time - margin > self._first_time:
            with self._open() as container:
                container.seek(int((time - margin) * av.time_base))
                frames = dropwhile(lambda frame: not frame.pixels.key_frame, _decode(container))
                if (first := next(frames, None)) and first.time <= time + TIME_SLACK:
                    yield first
                    yield from frames
                    return
            margin *= 2
        with self._open() as container:
            yield from _decode(container)

    def _frames(self, wanted: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
        with ExitStack() as decoder:
            frames = decoder.enter_context(closing(self._decode_from(self._first_time)))
            shown, ahead, given = None, next(frames, None), -math.inf
            for index, time in enumerate(wanted + self._origin):
                if ahead is not None and time - ahead.time > SEEK_BEYOND:
                    decoder.close()
                    frames = decoder.enter_context(closing(self._decode_from(time)))
                    shown, ahead = None, next(frames, None)
                while ahead is not None and ahead.time <= time + TIME_SLACK:
                    shown, ahead = ahead, next(frames, None)
                early = shown is not None and shown.time < time - TIME_SLACK
                one_more = shown is None or (early and index == len(wanted) - 1)
                for frame in (shown, ahead if one_more else None):
                    if frame is not None and frame.time > given:
                        given = frame.time
                        yield given - self._origin, self._upright(frame)


def open_video(source: str | IO[bytes], offset: float = 0, duration: float = 0) -> Footage:
    """A video file or buffer, or the `duration` seconds of it from `offset` on (0 is all)."""
    with Path(source).open("rb") if isinstance(source, str) else nullcontext(source) as file:
        file.seek(0)
        if (start := file.read(12))[:4] + start[8:] == b"RIFFWEBP":  # FFmpeg reads only still ones.
            return _animated_webp(start + file.read(), offset, duration)
    return VideoFile(source, offset, duration)


def _animated_webp(data: bytes, offset: float, duration: float) -> Footage:
    """An animated WebP, resampled to a constant rate, since encoders merge equal frames."""
    durations = []
    try:
        animation = Image.open(BytesIO(data))
        for frame in ImageSequence.Iterator(animation):
            frame.load()
            durations.append(frame.info["duration"])
    except (OSError, EOFError, Image.DecompressionBombError) as error:
        raise InputError("The WebP is damaged. Export it again.") from error
    durations = [each if each >= MIN_FRAME_MS else 1000 / DEFAULT_FPS for each in durations]
    ends, fps = np.cumsum(durations) / 1000, 1000 / min(durations)
    times = np.arange(0.5 / fps, ends[-1], 1 / fps)[math.ceil(offset * fps - TIME_SLACK) :]
    indices = np.searchsorted(ends, times[: round(duration * fps) or None])

    def fetch(index: int) -> Tensor:
        animation.seek(int(indices[index]))
        return torch.from_numpy(np.array(animation.convert("RGB"))) / 255

    footage = Pictures(fetch, len(indices), fps)
    footage.timed = True
    return footage


def open_footage(path: str | Path) -> Footage:
    """A video file, or a folder of pictures in the order of their names."""
    path = Path(path)
    with reading(path):
        if not path.is_dir():
            return open_video(str(path.resolve(strict=True)))
        files = numbered_files(path, PICTURE_SUFFIXES)
        return Pictures(lambda index: read_picture(files[index]), len(files), DEFAULT_FPS)


def _has_no_pts(container: av.container.InputContainer) -> bool:
    """AVI stores no presentation times, and FFmpeg's guesses are out of order with B-frames."""
    return container.format.name == "avi"


def _decode(container: av.container.InputContainer) -> Iterator[_Frame]:
    stream, stamp = container.streams.video[0], -1
    for frame in container.decode(stream):
        if _has_no_pts(container):
            # The decoding time lags by a constant. The frames that are flushed last have none.
            stamp = stamp + max(1, frame.duration) if frame.dts is None else frame.dts
        elif frame.pts is None:
            raise InputError("The video has no timestamps. Put it in a container, such as .mp4.")
        else:
            stamp = frame.pts
        yield _Frame(float(stamp * (stream.time_base or 0)), frame, stream.codec_context.color_trc)


def _last_time(container: av.container.InputContainer, first_time: float) -> float:
    """The last frame's time. Headers count the sound too, and browsers' recordings have none."""
    start = container.start_time or 0
    if container.duration and (seconds := container.duration / av.time_base) > 2 * SEEK_BEYOND:
        container.seek(start + int((seconds - SEEK_BEYOND) * av.time_base))
    else:
        container.seek(start)
    packets = container.demux(video=0)
    if _has_no_pts(container):
        stamps = (float(p.dts * p.time_base) for p in packets if p.dts is not None)
        return first_time + max(stamps, default=0.0) - start / av.time_base
    return max((float(p.pts * p.time_base) for p in packets if p.pts is not None), default=0.0)
