"""Clips written as an .mp4, a looping .gif or .webp, or a folder of numbered pictures.

Each file is signed, so that a later run can tell its own output from the user's work.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace
from torch import Tensor

from ..errors import InputError
from .animations import is_our_animation, write_gif, write_webp
from .files import SOFTWARE, check_replaceable, frame_files, writing, writing_frames
from .pictures import to_bytes
from .png import is_our_png, signed_png
from .video_in import ANY_TAGS

FRAMES_IN_FLIGHT = 4
# One shot has no cuts or fades. Not looking for them saves a tenth to a third of the time.
X264 = {"preset": "superfast", "crf": "18", "x264-params": "scenecut=0:weightp=0:b-adapt=0"}
_BT709, _SRGB_CURVE = 1, 13  # Codes of ITU-T H.273.


def write_clip(frames: Iterable[Tensor], path: str | Path, fps: float) -> None:
    """Write pictures `[H,W,3]` as they come. `path` is one of `FORMATS`, or a folder."""
    path = Path(path)
    check_destination(path)
    if known := FORMATS.get(path.suffix.lower()):
        known[0](frames, path, fps)
    else:
        _write_folder(frames, path)


def check_destination(path: Path) -> None:
    """Refuse a name that promises another kind of file, such as out.avi, or would lose work."""
    if known := FORMATS.get(path.suffix.lower()):
        check_replaceable([path], known[1])
    elif re.fullmatch(r"\.[a-z]\w{2,3}", path.suffix.lower()) and not path.is_dir():
        raise InputError(
            f"{path.name} cannot be written. Name an .mp4, .gif or .webp file, or a folder."
        )
    else:
        check_replaceable(frame_files(path, ".png"), is_our_png)


def _write_in_background(
    frames: Iterable[Tensor], write: Callable[[int, np.ndarray], None]
) -> None:
    """Run `write` on another thread, so that the next frames are made meanwhile."""
    with ThreadPoolExecutor(1) as thread:
        pending: deque[Future[None]] = deque()
        for index, frame in enumerate(frames):
            pending.append(thread.submit(write, index, to_bytes(frame)))
            if len(pending) > FRAMES_IN_FLIGHT:
                pending.popleft().result()
        for future in pending:
            future.result()


def _write_mp4(frames: Iterable[Tensor], path: Path, fps: float) -> None:
    frames = iter(frames)
    first = next(frames)
    # H.264's 4:2:0 has even sides only, so an odd side repeats its last row or column.
    height, width = first.shape[:2]
    border = 0, height % 2, 0, width % 2
    with (
        writing(path) as draft,
        av.open(str(draft), "w", "mp4", options={"movflags": "+faststart"}) as container,
    ):
        container.metadata["encoding_tool"] = SOFTWARE  # An editor puts its own name here.
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream("libx264", rate, X264)
        codec = stream.codec_context
        codec.width, codec.height = width + width % 2, height + height % 2
        codec.pix_fmt = "yuv420p"
        codec.colorspace = codec.color_primaries = _BT709
        codec.color_trc, codec.color_range = _SRGB_CURVE, ColorRange.MPEG
        reformatter = av.video.reformatter.VideoReformatter()

        def encode(index: int, picture: np.ndarray) -> None:
            if any(border):
                picture = cv2.copyMakeBorder(picture, *border, cv2.BORDER_REPLICATE)
            frame = reformatter.reformat(
                av.VideoFrame.from_numpy_buffer(picture, "rgb24"),
                format="yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
            )
            frame.pts = index
            container.mux(stream.encode(frame))

        _write_in_background(chain([first], frames), encode)
        container.mux(stream.encode())


def _write_folder(frames: Iterable[Tensor], folder: Path) -> None:
    with writing_frames(folder, ".png", is_our_png) as file_of:

        def save(index: int, picture: np.ndarray) -> None:
            file_of(index).write_bytes(signed_png(picture))

        _write_in_background(frames, save)


def _is_our_mp4(file: Path) -> bool:
    try:
        with av.open(str(file.absolute()), format="mp4", **ANY_TAGS) as container:
            return container.metadata.get("encoder") == SOFTWARE
    except av.FFmpegError:
        return False


# For each suffix, what writes such a file and what recognises one that it wrote.
FORMATS = {
    ".mp4": (_write_mp4, _is_our_mp4),
    ".gif": (write_gif, is_our_animation),
    ".webp": (write_webp, is_our_animation),
}
