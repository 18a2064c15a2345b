"""Curves, regions and cameras as lists of points that a page can draw."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from ..motion.arrows import Arrow
from ..motion.camera import CameraPath
from ..motion.size import Size
from ..motion.timing import Timing
from ..motion.tracks import Path, sample_tracks, trace_curve

TIME_SAMPLES = 49
OUTLINE_TOLERANCE = 0.75  # Pixels. It takes out the staircase and leaves the shape.
CONE_LENGTH = 0.28  # As a fraction of the pivot's distance, at the first focal length.


def _listed(points: Tensor) -> list[Any]:
    return points.double().round(decimals=5).tolist()


def _fractions(pixels: Tensor, size: Size) -> list[Any]:
    return _listed(size.to_fractions(pixels))


def arrow_shapes(arrows: Sequence[Arrow], size: Size) -> list[dict[str, Any]]:
    """Each arrow's `curve`, and its `track` at even times, as fractions of the picture.

    Its `timing` has the `times` at which it passes its points, and `Timing.way_out`.
    """
    return [
        {
            "timing": _timing(arrow, size),
            "curve": _fractions(trace_curve(arrow, size), size),
            "track": _fractions(sample_tracks([arrow], TIME_SAMPLES, size).positions[:, 0], size),
        }
        for arrow in arrows
    ]


def _timing(arrow: Arrow, size: Size) -> dict[str, Any]:
    times = arrow.times or Path(arrow, size).times_of_points()
    return {"times": times, "way_out": Timing(replace(arrow, times=times)).way_out}


def outline(region: Tensor) -> list[Any]:
    """The outline polygons of a region `[H,W]` and its holes, as fractions of the picture."""
    # Contours join the centres of edge pixels. At twice the size, that is nearly the true edge.
    doubled = region.numpy().astype(np.uint8).repeat(2, axis=0).repeat(2, axis=1)
    size = Size(doubled.shape[1], doubled.shape[0])
    rings, _ = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    smooth = (cv2.approxPolyDP(ring, 2 * OUTLINE_TOLERANCE, closed=True) for ring in rings)
    return [_fractions(torch.from_numpy(ring[:, 0]), size) for ring in smooth if len(ring) > 2]


def camera_diagram(path: CameraPath, size: Size) -> dict[str, Any]:
    """A camera path's diagram, in the first camera's axes and with the pivot at distance 1.

    `card` is the picture's four corners at that distance, clockwise from the top left. Each of
    `cones` is the camera's centre and then its four corners, at even times.
    """
    views = path.views(TIME_SAMPLES, size)
    spots = torch.tensor([(0, 0), (1, 0), (1, 1), (0, 1), path.pivot or (0.5, 0.5)])
    pixels = size.to_pixels(spots).T[:, None]
    rays = torch.stack([views.rays(frame, pixels)[:, 0].T for frame in range(TIME_SAMPLES)])
    # A cone keeps its width, and its length is proportional to the focal length.
    lengths = CONE_LENGTH * views.intrinsics[:, 0] / views.intrinsics[0, 0]
    axes, centres = views.poses[:, :3, :3], views.poses[:, None, :3, 3]
    corners = centres + (rays[:, :4] * lengths[:, None, None]) @ axes.mT
    return {
        "card": _listed(rays[0, :4]),
        "pivot": _listed(rays[0, 4]),
        "pivot_on_picture": path.pivot,
        "cones": _listed(torch.cat([centres, corners], dim=1)),
    }
