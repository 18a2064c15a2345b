"""The window on a scene: what it leaves out, and how far it must zoom to show no border."""

import logging
from dataclasses import replace

import cv2
import numpy as np
import torch

from ..errors import InputError
from ..limits import check_whole
from ..motion.flow import Flow
from ..motion.layer import Layer
from ..motion.rect import Rect, Reframing
from ..motion.size import Size
from ..motion.warp import STILL
from ..motion.window import Window

MAX_ZOOM = 4
LONG_SIDE = 1024  # The window is searched for at this resolution.
EDGE_POINTS = 64  # On each side of the picture.
BORDER_TOLERANCE = 0.005  # The share of a window that may show a border before the window is moved.

log = logging.getLogger("animateanything")


def without_borders(flow: Flow) -> Flow:
    """The flow through the largest part of its window that the picture fills in every frame."""
    if not flow.scene_moves():
        return flow
    small = Reframing(flow.size, flow.size.within(LONG_SIDE))
    empty = cv2.integral(1 - _always_filled(flow, small))

    def places(width: int) -> np.ndarray:
        """The (row, column) `[N,2]` of each window of this width with nothing missing."""
        rows = max(1, -(-width * small.new.height // small.new.width))
        return np.argwhere(_sums(empty, Size(width, rows)) == 0)

    fits, too_wide = small.new.width // MAX_ZOOM, small.new.width + 1
    if not len(places(fits)):
        raise InputError(
            f"The camera leaves so much of the picture that even a {MAX_ZOOM}x zoom shows its "
            "edge. Make the move smaller, outpaint the picture, or stop hiding the borders."
        )
    while too_wide - fits > 1:
        middle = (fits + too_wide) // 2
        fits, too_wide = (middle, too_wide) if len(places(middle)) else (fits, middle)
    if fits == small.new.width:
        return flow
    zoom, found = small.new.width / fits, places(fits)
    centred = np.array(small.new.shape) * (1 - 1 / zoom) / 2
    top, left = found[np.abs(found - centred).sum(1).argmin()] * flow.size.width / fits
    zoomed = flow.resized(flow.size.scaled(zoom))
    check_whole(zoomed.window.whole)
    log.info(f"Zoomed in by {zoom - 1:.0%}, so that no border shows.")
    spare = (side - own for side, own in zip(zoomed.size, flow.size, strict=True))
    left, top = map(min, (round(left), round(top)), spare)
    return zoomed.cropped(left, top, flow.size)


def kept_on_picture(flow: Flow, before: Flow) -> Flow:
    """A flow that was played backward or from later on, with its window moved if need be.

    A window at the left that panned right must start from the right to pan back. It moves the least
    distance at which it shows as much of the picture as `before`'s window did.
    """
    whole, rect = flow.window
    if rect == Rect.of(whole) or not flow.scene_moves():
        return flow
    small = Reframing(whole, whole.within(LONG_SIDE))
    box, scale = small.rect(rect) & Rect.of(small.new), np.array(small.scale[::-1])

    def missing(each: Flow) -> np.ndarray:
        """The share of the window that is ever off the picture, for each place of the window."""
        filled = _always_filled(replace(each, window=Window.of(whole, whole)), small)
        return _sums(cv2.integral(1 - filled), box.size) / box.size.pixels

    shares, place = missing(flow), np.array([box.top, box.left])
    allowed = max(missing(before)[box.top, box.left], shares.min()) + BORDER_TOLERANCE
    if shares[box.top, box.left] <= allowed:
        return flow
    found = np.argwhere(shares <= allowed)
    top, left = (found[np.abs(found - place).sum(1).argmin()] / scale).round().astype(int).tolist()
    left, top = min(left, whole.width - flow.size.width), min(top, whole.height - flow.size.height)
    log.warning(
        "The window now starts elsewhere on the picture, or this move would leave it. "
        "A video model's start image must be this flow's first frame."
    )
    return replace(flow, window=Window(whole, Rect.of(flow.size, left, top)))


def _sums(integral: np.ndarray, size: Size) -> np.ndarray:
    """From an integral image, the sum over a box of `size` at each place where it fits."""
    columns = integral[:, size.width :] - integral[:, : -size.width]
    return columns[size.height :] - columns[: -size.height]


def _always_filled(flow: Flow, small: Reframing) -> np.ndarray:
    """uint8 over the reframed window: 1 where the picture's own area lies in every frame."""
    scene = flow.scene
    left, top, right, bottom = scene.plate.rect if scene.plate else Rect.of(scene.size)
    corners = torch.tensor([[left, right, right, left], [top, top, bottom, bottom]]) - 0.5
    shares = torch.arange(EDGE_POINTS) / EDGE_POINTS
    outline = torch.lerp(corners[..., None], corners.roll(-1, 1)[..., None], shares).flatten(1)
    trajectory = scene.background.place(scene.background.lift(outline))
    filled = np.ones(small.new.shape, np.uint8)
    for time in flow.times:
        moved = trajectory(time)
        moved = moved[:2, moved[2] > 0] - flow.window.rect.corner(moved)
        shown = np.zeros_like(filled)
        if moved.shape[1] > 2:
            polygon = small.forward(moved).T.clamp(-3e4, 3e4).round().int().contiguous()
            cv2.fillPoly(shown, [polygon.numpy()], 1)
        filled &= shown
    return cv2.erode(filled, np.ones((5, 5), np.uint8))


def check_in_view(flow: Flow) -> None:
    """Warn if the window never shows something that moves, and refuse if it shows no motion."""
    if flow.window.rect == Rect.of(flow.window.whole):
        return
    moving = [layer for layer in flow.scene.layers if layer.warp is not STILL]
    unseen = sum(not _is_ever_in_view(layer, flow) for layer in moving)
    remedy = "Move the window to it, or set a size of the picture's own shape."
    streams = [
        current.region.on(flow.window.rect).any() for current in flow.scene.background.currents
    ]
    if not all(streams) and not flow.scene_moves():
        log.warning(f"A stream lies outside the {flow.size} window. {remedy}")
    if unseen and unseen == len(moving) and not (flow.scene_moves() or any(streams)):
        raise InputError(f"All that the arrows move lies outside the {flow.size} window. {remedy}")
    if unseen:
        log.warning(f"An object that an arrow moves stays outside the {flow.size} window. {remedy}")


def _is_ever_in_view(layer: Layer, flow: Flow) -> bool:
    trajectory = layer.place(layer.lift(layer.region.points(200)))
    times = flow.times[:: max(1, flow.frames // 24)]
    return any(flow.window.rect.contains(trajectory(time)).any() for time in times)
