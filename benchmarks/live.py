"""From letting go of the mouse to the picture moving, in a real ComfyUI. Needs COMFYUI_DIR."""

import os
import statistics
import tempfile
from pathlib import Path

from PIL import Image
from skimage import data

from tests.support.comfy_server import serve
from tests.support.studio import CAMERA, DRAG, UNIFY, Editor, Studio, chromium

from .rows import Row

RUNS = 7
DRAG_MILLISECONDS = 500  # A brisk hand. The editor asks for the region meanwhile.

# The scrubber moves only through frames that have arrived, and leaves 0 with the first that moves.
STOPWATCH = """(scrubber) => {
  window.milliseconds = new Promise((resolve) =>
    addEventListener("pointerup", ({ timeStamp }) => {
      const look = () =>
        scrubber.value > 0
          ? resolve(performance.now() - timeStamp)
          : requestAnimationFrame(look);
      look();
    }, { once: true, capture: true }),
  );
}"""


def run() -> list[Row]:
    if "COMFYUI_DIR" not in os.environ:
        print("The editor is not timed: COMFYUI_DIR names no ComfyUI checkout.")
        return []
    with tempfile.TemporaryDirectory() as base, serve(Path(base)) as comfy, chromium() as browser:
        picture = Image.fromarray(data.astronaut()[:341])
        picture.resize((720, 480)).save(comfy.base / "input/usual.png")
        picture.resize((6000, 4000)).save(comfy.base / "input/large.jpg")
        studio = Studio(browser, comfy.url)
        cases = {
            "720x480": ("usual.png", False, DRAG_MILLISECONDS),
            "720x480, drawn in no time": ("usual.png", False, 0),
            "720x480, under a pan": ("usual.png", True, DRAG_MILLISECONDS),
            "24 megapixels": ("large.jpg", False, DRAG_MILLISECONDS),
        }
        return [
            Row(f"Editor: new arrow to moving picture, {name}", _wait(studio, *case, shift))
            for shift, (name, case) in enumerate(cases.items())
        ]


def _wait(studio: Studio, picture: str, pans: bool, drag_milliseconds: int, shift: int) -> float:
    """The median seconds, for arrows on the person. No two start at one spot, so none is cached."""
    nodes = [
        ("LoadImage", (80, 130), {"image": picture}),
        (DRAG, (400, 130), {}),
        (UNIFY, (1000, 200), {}),
        (CAMERA, (1500, 200), {"move": "pan", "amount": 4}),
    ]
    links = [(0, 0, 1, "image"), (1, 0, 2, "arrows"), *([(3, 0, 2, "camera")] if pans else [])]
    studio.start_afresh()
    editor = Editor(studio, studio.build(nodes, links)[1])
    times = []
    for index in range(RUNS):
        editor.wait_for_preview()
        editor.drag((0.4 + index / 100, 0.3 + shift / 100), (0.6, 0.35), release=False)
        editor.control("Time").evaluate(STOPWATCH)
        studio.page.wait_for_timeout(drag_milliseconds)
        studio.page.mouse.up()
        times.append(studio.page.evaluate("milliseconds") / 1000)
        editor.wait_for_preview()
        editor.press("Delete")
    return statistics.median(times)
