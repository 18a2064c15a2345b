"""The costliest strokes, each beside the plainest of its kind, from the drawing to its frames."""

from collections import deque
from functools import partial

import cv2
import numpy as np
import torch
from skimage import data

from animateanything_core.motion.arrows import Arrow, Drawing, Sway
from animateanything_core.motion.flow import Flow
from animateanything_core.motion.size import Size
from animateanything_core.perception.analysis import Analyser
from animateanything_core.render.preview import prepare, render_pictures
from animateanything_core.scene.build import Controls, unify
from animateanything_core.threads import map_in_order

from .rows import Row, median_seconds

SIZE, FRAMES = Size(720, 480), 49
PICTURE = torch.from_numpy(cv2.resize(data.coffee(), SIZE)) / 255
SHOULDER, ELBOW, HAND = (0.42, 0.35), (0.53, 0.47), (0.64, 0.56)


def run() -> list[Row]:
    one, many = (median_seconds(partial(_animate, _meadow(count))) for count in (1, 100))
    slide = Arrow(((0.35, 0.5), (0.6, 0.45)))
    wave = Arrow((HAND, (0.62, 0.15)), joints=(ELBOW, SHOULDER))
    plain, limb = (_frame_seconds(Drawing((each,), mask=_figure())) for each in (slide, wave))
    return [
        Row(f"100 sways in one region, {SIZE}, {FRAMES} frames", many, "one sway", one),
        Row(f"A bent limb's frames, {SIZE}, {FRAMES} frames", limb, "a plain arrow's", plain),
    ]


def _meadow(count: int) -> Drawing:
    roots = np.random.default_rng(0).uniform((0.05, 0.7), (0.95, 0.98), (count, 2)).tolist()
    sways = tuple(Sway(((x, y), (x, y - 0.2))) for x, y in roots)
    return Drawing(mask=SIZE.grid()[1] > 0.45 * SIZE.height, sways=sways)


def _figure() -> torch.Tensor:
    """A mask `[H,W]` of a trunk with one arm."""
    mask = cv2.ellipse(np.zeros(SIZE.shape, "u1"), (250, 260), (70, 170), 0, 0, 360, (1,), -1)
    arm = (np.array([SHOULDER, ELBOW, HAND]) * SIZE).astype("i4")
    return torch.from_numpy(cv2.polylines(mask, [arm], False, (1,), 40) > 0)


def _flow(drawing: Drawing) -> Flow:
    return unify(PICTURE, Controls(drawing), FRAMES, SIZE, Analyser())


def _animate(drawing: Drawing) -> None:
    deque(render_pictures(PICTURE, _flow(drawing)), maxlen=0)


def _frame_seconds(drawing: Drawing) -> float:
    """The time to draw all frames, once the picture has been taken apart."""
    flow = _flow(drawing)
    renderer = prepare(PICTURE, flow)
    return median_seconds(lambda: deque(map_in_order(renderer.picture, flow.times), maxlen=0), 7)
