"""The nodes in a real ComfyUI, from queueing to the finished output. Needs COMFYUI_DIR.

Every run changes one value, so that ComfyUI's cache cannot answer it.
"""

import itertools
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from PIL import Image
from skimage import data

from animateanything_core.motion.size import Size
from tests.support.comfy_server import Comfy, serve
from tests.support.prompts import node, preview_prompt

from .footage import write_sample_clip
from .preview import write_inputs
from .rows import Row, median_seconds

Prompt = dict[str, Any]

SIZE, FRAMES = Size(720, 480), 49


def run() -> list[Row]:
    if "COMFYUI_DIR" not in os.environ:
        print("The nodes are not timed: COMFYUI_DIR names no ComfyUI checkout.")
        return []
    usual, large = (partial(_arrows, name) for name in ("usual.png", "large.jpg"))
    jobs: list[tuple[str, Callable[[int], Prompt], int]] = [
        (f"first run, with SAM loading, {SIZE}, {FRAMES} frames", usual, 1),
        ("an arrow's tip moved, to the finished preview", usual, 3),
        ("its start moved, so that its object is found again", partial(usual, start=True), 3),
        ("first run on a 24-megapixel picture, at 1280x853", large, 1),
        ("an arrow's tip moved on that picture", large, 3),
        ("its start moved", partial(large, start=True), 3),
        ("picture, depth and camera to the finished preview", _orbit, 3),
        ("Flow to Noise", _noise, 3),
        ("Flow From Video again on a tracked clip, standard", partial(_footage, "standard"), 3),
        ("Flow From Video again on a tracked clip, draft", partial(_footage, "draft"), 3),
    ]
    edits = itertools.count(1)
    with tempfile.TemporaryDirectory() as folder, serve(Path(folder)) as comfy:
        _write_files(comfy.base / "input")

        def queue(prompt: Callable[[int], Prompt]) -> None:
            comfy.run(prompt(next(edits)))

        saved = _long_video(comfy)  # First, so that the peak holds nothing of the other jobs.
        rows = (
            Row(f"ComfyUI: {work}", median_seconds(partial(queue, prompt), runs))
            for work, prompt, runs in jobs
        )
        return [*rows, saved]


def _long_video(comfy: Comfy) -> Row:
    """Picture, depth and camera to Save Video, with the server's peak memory."""
    prompt = _orbit(0)
    prompt["flow"]["inputs"] |= {"frames": 241, "width": 1920, "height": 1080}
    saving = {"filename_prefix": "long", "format": "auto", "codec": "auto"}
    prompt["save"] = node("SaveVideo", video=["preview", 3], **saving)
    server, peak, start = psutil.Process(comfy.process.pid), 0, time.perf_counter()
    with ThreadPoolExecutor(1) as thread:
        job = thread.submit(comfy.run, prompt)
        while not wait([job], 0.05).done:
            peak = max(peak, server.memory_info().rss)
        job.result()
    work = f"ComfyUI: 1920x1080, 241 frames to Save Video; peak {peak / 1e9:.1f} GB"
    return Row(work, time.perf_counter() - start)


def _write_files(folder: Path) -> None:
    picture = Image.fromarray(data.astronaut()[:341])
    picture.resize(SIZE).save(folder / "usual.png")
    picture.resize((6000, 4000)).save(folder / "large.jpg")
    write_inputs(folder, SIZE, FRAMES)
    nearness = 1 / np.load(folder / "depth.npy")
    Image.fromarray((255 * nearness / nearness.max()).astype("u1")).save(folder / "depth.png")
    write_sample_clip(folder / "clip.mp4", SIZE, FRAMES)


def _arrows(picture: str, edit: int, start: bool = False) -> Prompt:
    """Two arrows under a pan."""
    arrows = [
        {"points": [[0.8 + start * edit / 1000, 0.45], [0.7 + edit / 1000, 0.2]]},
        {"points": [[0.44, 0.33], [0.4, 0.33]]},
    ]
    return preview_prompt(picture, arrows, FRAMES)


def _orbit(edit: int) -> Prompt:
    prompt = preview_prompt("picture.png", frames=FRAMES, move="orbit", amount=5 + edit / 1000)
    prompt["flow"]["inputs"]["depth"] = ["depth", 0]
    return prompt | {"depth": node("LoadImage", image="depth.png")}


def _noise(edit: int) -> Prompt:
    """Of a flow that ComfyUI has cached after the first run."""
    video = {"width": SIZE.width, "height": SIZE.height, "frames": FRAMES, "layout": "comfyui"}
    return _orbit(0) | {
        "noise": node("AAFlowToNoise", flow=["flow", 0], seed=edit, strength=0.5, **video),
        "preview": node("SaveLatent", samples=["noise", 1], filename_prefix="noise"),
    }


def _footage(quality: str, edit: int) -> Prompt:
    # A VIDEO brings its own times, so the frame rate changes nothing but the cache's key.
    take = {"start": 0, "duration": 0, "motion": "all", "fit": "crop", "frame_rate": edit}
    return {
        "clip": node("LoadVideo", file="clip.mp4"),
        "flow": node("AAFlowFromVideo", video=["clip", 0], frames=FRAMES, quality=quality, **take),
        "preview": node("PreviewImage", images=["flow", 1]),
    }
