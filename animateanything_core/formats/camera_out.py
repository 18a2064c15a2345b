"""Cameras as CameraCtrl's rows, and as a RealEstate10K file."""

import zlib
from pathlib import Path

import torch

from ..motion.size import Size
from ..motion.views import Views
from .files import SOFTWARE, check_replaceable, writing

CAMERACTRL_SOURCE = Size(1280, 720)  # Its readers normalise focal lengths by this frame.


def cameractrl_poses(views: Views) -> list[list[float]]:
    """CAMERACTRL_POSES: a row of 19 numbers a frame."""
    return _rows(views, CAMERACTRL_SOURCE)


def write_camera(views: Views, fps: float, path: Path) -> None:
    """Write RealEstate10K text. The first line, normally a video's URL, holds a checksum."""
    body = "".join(
        f"{round(frame / fps * 1e6)} {_text(row[1:5])} 0 0 {_text(row[7:])}\n"
        for frame, row in enumerate(_rows(views, views.size))
    ).encode()
    check_replaceable([path], is_camera_file)
    with writing(path) as draft:
        draft.write_bytes(_heading(body) + body)


def is_camera_file(path: Path) -> bool:
    """Whether `write_camera` wrote it, and it has not been changed since."""
    with path.open("rb") as file:
        heading = file.readline(100)
        return heading.startswith(SOFTWARE.encode()) and heading == _heading(file.read())


def _heading(body: bytes) -> bytes:
    return f"{SOFTWARE}-camera-{zlib.crc32(body):08x}\n".encode()


def _text(numbers: list[float]) -> str:
    return " ".join(f"{number:.9f}" for number in numbers)


def _rows(views: Views, measured_on: Size) -> list[list[float]]:
    """A row of 19 numbers for each view.

    Focal lengths are normalised by a frame of `measured_on`'s shape that covers the views' size.
    """
    sides, source = (torch.tensor(size).double() for size in (views.size, measured_on))
    focals = views.intrinsics[:, :2] / (source * (sides / source).max())
    centres = (views.intrinsics[:, 2:] + 0.5) / sides
    to_camera = views.poses.double().inverse()[:, :3].flatten(1)
    rows = torch.cat([focals, centres, source.expand(len(focals), 2), to_camera], 1)
    return [[0.0, *row] for row in rows.tolist()]
