"""Picture, depth and camera to an mp4 through the command line, beside the usual way to do it."""

import contextlib
import io
import tempfile
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image
from skimage import data

from animateanything_core.cli import main
from animateanything_core.motion.size import Size

from .rows import Row, median_seconds

TRAVEL = np.array([0.2, 0, 0.3], np.float32)  # Metres, right and forward.


def run() -> list[Row]:
    rows = []
    for size, frames, runs in ((Size(720, 480), 49, 3), (Size(1920, 1080), 81, 1)):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_inputs(folder, size, frames)
            rows.append(
                Row(
                    f"Picture, depth and camera to mp4, {size}, {frames} frames",
                    median_seconds(partial(_ours, folder, size, frames), runs),
                    "splatting and inpainting each frame",
                    median_seconds(partial(_usual, folder, frames), 1),
                )
            )
    return rows


def write_inputs(folder: Path, size: Size, frames: int) -> None:
    """Middlebury's motorcycle (Scharstein et al.), whose measured depth scikit-image ships."""
    picture, _, disparity = data.stereo_motorcycle()
    cv2.imwrite(str(folder / "picture.png"), cv2.resize(picture[..., ::-1], size))
    metres = 192 / (np.nan_to_num(disparity, posinf=0) + 31)
    np.save(folder / "depth.npy", cv2.resize(metres, size, interpolation=cv2.INTER_NEAREST))
    lens = f"1 {size.width / size.height} 0.5 0.5 0 0"
    places = -TRAVEL * np.linspace(0, 1, frames)[:, None]
    rows = (f"0 {lens} 1 0 0 {x} 0 1 0 {y} 0 0 1 {z}" for x, y, z in places)
    (folder / "camera.txt").write_text("\n".join(rows))


def _ours(folder: Path, size: Size, frames: int) -> None:
    files = {"--camera": "camera.txt", "--depth": "depth.npy", "-o": "ours.mp4"}
    arguments = [part for flag, name in files.items() for part in (flag, str(folder / name))]
    arguments += ["--frames", str(frames), "--size", str(size)]
    with contextlib.redirect_stdout(io.StringIO()):
        if main(["animate", str(folder / "picture.png"), *arguments]):
            raise RuntimeError("The command failed.")


def _usual(folder: Path, frames: int) -> None:
    """Each pixel to the nearest pixel, far to near, then Telea's inpainting of every frame."""
    picture = np.array(Image.open(folder / "picture.png"))
    depth = np.load(folder / "depth.npy")
    height, width = depth.shape
    order = np.argsort(-depth, axis=None)
    centre = np.array([width - 1, height - 1], np.float32) / 2
    z, colours = depth.ravel()[order, None], picture.reshape(-1, 3)[order]
    across = (np.stack([order % width, order // width], 1).astype(np.float32) - centre) / width * z
    with av.open(str(folder / "usual.mp4"), "w") as container:
        stream = container.add_stream("libx264", 16, {"preset": "veryfast"})
        stream.width, stream.height = width, height
        for moved in TRAVEL * np.linspace(0, 1, frames, dtype=np.float32)[:, None]:
            x, y = np.rint((across - moved[:2]) / (z - moved[2]) * width + centre).astype(int).T
            inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
            frame, holes = np.zeros_like(picture), np.ones(depth.shape, np.uint8)
            frame[y[inside], x[inside]], holes[y[inside], x[inside]] = colours[inside], 0
            filled = cv2.inpaint(frame, holes, 3, cv2.INPAINT_TELEA).astype(np.uint8, copy=False)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(filled, "rgb24")))
        container.mux(stream.encode())
