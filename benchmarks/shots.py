"""What ten parts of a shot cost beside one, in a real ComfyUI. Needs COMFYUI_DIR.

A stand-in takes the video model's place, so that the pack's own time and memory show.
"""

import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import psutil
from PIL import Image
from skimage import data

from tests.support.comfy_server import REPOSITORY, Comfy, serve
from tests.support.prompts import node, preview_prompt

from .rows import Row

SIZE, LENGTH, OVERLAP = (832, 480), 81, 5


def run() -> list[Row]:
    if "COMFYUI_DIR" not in os.environ:
        print("Shots are not timed: COMFYUI_DIR names no ComfyUI checkout.")
        return []
    with tempfile.TemporaryDirectory() as folder:
        (packs := Path(folder, "custom_nodes")).mkdir()
        shutil.copy(REPOSITORY / "tests/support/shot_nodes.py", packs)
        with serve(Path(folder)) as comfy:
            Image.fromarray(data.coffee()).resize(SIZE).save(comfy.base / "input/coffee.png")
            return [_shot(comfy, parts) for parts in (1, 2, 10)]


def _shot(comfy: Comfy, parts: int) -> Row:
    """The server's CPU time and peak memory, from queueing to Save Video."""
    frames = LENGTH + (parts - 1) * (LENGTH - OVERLAP)
    prompt = preview_prompt("coffee.png", frames=frames)
    del prompt["preview"]
    part = {"flow": 1, "start": 2, "length": 4, "part": 5}
    links = {name: ["begin", output] for name, output in part.items()}
    saving = {"filename_prefix": "shot", "format": "auto", "codec": "auto"}
    prompt |= {
        "begin": node("AABeginShot", image=["picture", 0], flow=["flow", 0], length=LENGTH),
        "sample": node("Sample", model="", seed=1, **links),
        "end": node("AAEndShot", shot=["begin", 0], frames=["sample", 0]),
        "save": node("SaveVideo", video=["end", 1], **saving),
    }
    server, peak = psutil.Process(comfy.process.pid), 0
    start = sum(server.cpu_times()[:2])
    with ThreadPoolExecutor(1) as thread:
        job = thread.submit(comfy.run, prompt)
        while not wait([job], 0.02).done:
            peak = max(peak, server.memory_info().rss)
        job.result()
    work = f"Shot of {parts} x {LENGTH} frames at 832x480, CPU time; peak {peak / 1e9:.2f} GB"
    return Row(work, sum(server.cpu_times()[:2]) - start)
