"""Time and peak memory of the command line on large inputs, each in a process of its own."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np
import psutil
from PIL import Image
from skimage import data

from animateanything_core.motion.size import Size

from .footage import write_sample_clip
from .rows import Row

USUAL = "usual.png --size 720x480"
MOVES = "--motion two.json --mask mask.png --camera orbit:10 --depth depth.png"
JOBS = {
    "720x480, 49 frames": f"{USUAL} {MOVES}",
    "720x480, 490 frames": f"{USUAL} {MOVES} --frames 490",
    "2280x1520, 49 frames": f"large.jpg --size 2280x1520 {MOVES}",
    "1920x1080, 161 frames": f"wide.png --size 1920x1080 {MOVES} --frames 161",
    "1920x1080, 49 frames": f"wide.png --size 1920x1080 {MOVES}",
    "24-megapixel picture, at 1280x853": f"large.jpg {MOVES}",
    "200 arrows on a mask": f"{USUAL} --motion many.json --mask mask.png",
    "200 arrows, objects found by SAM": f"{USUAL} --motion many.json",
    "A transfer from a clip, 75 frames": f"{USUAL} --video clip.mp4 --frames 75",
    "One picture floats": f"{USUAL} --action float --loop",
    "A folder of five pictures floats": "folder --action float --loop",
    "All of a ten-minute clip": f"{USUAL} --video long.mp4 --duration 599",
}
COMMAND = "import sys; from animateanything_core.cli import main; sys.exit(main())"


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        _write_inputs(Path(name))
        return [_measure(title, job, Path(name)) for title, job in JOBS.items()]


def _measure(title: str, job: str, folder: Path) -> Row:
    command = [sys.executable, "-c", COMMAND, "animate", *job.split(), "-o", "out-{}.mp4"]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"'{job}' failed.")
    return Row(f"{title}; peak {peak / 1e9:.1f} GB", time.perf_counter() - start)


def _write_inputs(folder: Path) -> None:
    picture = Image.fromarray(data.astronaut()[:341])
    sizes = {"usual.png": (720, 480), "wide.png": (1920, 1080), "large.jpg": (6000, 4000)}
    for name, size in sizes.items():
        picture.resize(size).save(folder / name)
    y, x = np.mgrid[:480, :720]
    person = np.hypot(x - 310, (y - 300) * 0.8) < 200
    Image.fromarray(person).save(folder / "mask.png")
    Image.fromarray(np.where(person, 220, y // 4).astype(np.uint8)).save(folder / "depth.png")

    (folder / "folder").mkdir()
    for sample in (data.coffee, data.chelsea, data.rocket, data.camera, data.astronaut):
        Image.fromarray(sample()).resize((720, 480)).save(folder / f"folder/{sample.__name__}.png")
    write_sample_clip(folder / "clip.mp4", Size(720, 480), 75)

    starts = np.random.default_rng(0).uniform((0.25, 0.3), (0.6, 0.9), (200, 2))
    paths = np.stack([starts, starts + 0.04 * np.sin(6 * starts[:, ::-1])], axis=1).tolist()
    for name, count in (("two.json", 2), ("many.json", 200)):
        arrows = [{"points": points} for points in paths[:count]]
        (folder / name).write_text(json.dumps({"version": 1, "arrows": arrows}))

    wide = np.array(picture.resize((760, 360)))
    with av.open(str(folder / "long.mp4"), "w") as container:
        stream = container.add_stream("libx264", 24, {"preset": "ultrafast"})
        stream.width, stream.height = 640, 360
        for index in range(600 * 24):
            view = np.ascontiguousarray(wide[:, index // 120 :][:, :640])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(view, "rgb24")))
        container.mux(stream.encode())
