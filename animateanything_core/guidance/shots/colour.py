"""Colour matching of each part to the original picture, so that a model's tint cannot build up.

Each frame is matched to the renderer's by the linear Monge-Kantorovich transfer (Pitié and
Kokaram, 2007), fitted only where both show the same surface.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import torch
from scipy.interpolate import interp1d
from scipy.ndimage import gaussian_filter1d
from torch import Tensor

from ...motion.size import Size, fit_picture
from ...render.preview import render_frames
from .part import PartFlow

# Colours are compared as the means of cells, which a model's small departures hardly change.
CELLS_ACROSS, CELL_PIXELS = 32, 4
MIN_SHARED = 0.1  # The share of a frame that must show the picture, for a fit of its own.
MIN_SPREAD = 0.02  # Colours that vary by less than this say nothing about contrast.
SMOOTHING = 4  # In frames. Contrast is harder to measure than a tint, and would flicker.


class ColourMap(NamedTuple):
    """Takes a colour c to `matrix @ (c - source) + target`."""

    matrix: np.ndarray
    source: np.ndarray
    target: np.ndarray


def held_colours(frames: Tensor, picture: Tensor, part: PartFlow) -> Iterator[Tensor]:
    """Each of the part's frames `[F,H,W,3]` in turn, corrected.

    Where the camera has left the picture, or the shot turns into the artist's end frame, the
    correction is interpolated between the frames whose colours are known.
    """
    size = Size.of(frames)
    cells, given = size.within(CELLS_ACROSS), part.given_frames
    small = part.fitted(size).resized(cells.scaled(CELL_PIXELS))
    relit = part.lets_go and part.end_frames is not None
    fits: dict[int, ColourMap] = {}
    for index, (frame, drawn) in enumerate(zip(frames, render_frames(picture, small), strict=True)):
        made = _cell_means(frame, cells)
        shared = _cell_means(drawn.uncovered[..., None].float(), cells)[:, 0] == 0
        if index in given:
            fits[index] = _fit(made, _cell_means(fit_picture(given[index], size), cells))
        elif not index or (shared.mean() > MIN_SHARED and not relit):
            shared |= not shared.any()
            fits[index] = _fit(made[shared], _cell_means(drawn.picture, cells)[shared])

    matrices, sources, targets = (
        _at_every_frame(list(fits), np.stack(values), len(frames))
        for values in zip(*fits.values(), strict=True)
    )
    matrices = gaussian_filter1d(matrices, SMOOTHING, axis=0, mode="nearest")
    for frame, matrix, source, target in zip(frames, matrices, sources, targets, strict=True):
        affine = np.column_stack([matrix, target - matrix @ source])
        yield torch.from_numpy(cv2.transform(frame.numpy(), affine)).clamp_(0, 1)


def _cell_means(image: Tensor, cells: Size) -> np.ndarray:
    """`[H,W,C]` to `[N,C]`."""
    means = cv2.resize(image.contiguous().numpy(), cells, interpolation=cv2.INTER_AREA)
    return means.reshape(cells.pixels, -1).astype(float)


def _at_every_frame(known: list[int], values: np.ndarray, frames: int) -> np.ndarray:
    """Linear between the known frames, and constant after the last."""
    between = interp1d([*known, frames], np.concatenate([values, values[-1:]]), axis=0)
    return np.asarray(between(range(frames)))


def _fit(made: np.ndarray, wanted: np.ndarray) -> ColourMap:
    """Fit a colour map from `made` `[N,3]` to `wanted`.

    Cells that show different things are down-weighted by iterated Geman-McClure weights.
    """
    fit = ColourMap(np.eye(3), np.zeros(3), np.median(wanted - made, axis=0))
    for _ in range(4):
        errors = np.linalg.norm((made - fit.source) @ fit.matrix + fit.target - wanted, axis=1)
        weights = (1 + (errors / (3 * np.median(errors) + 1 / 255)) ** 2) ** -2
        before, after = (
            np.cov(colours.T, aweights=weights, bias=True) + MIN_SPREAD**2 * np.eye(3)
            for colours in (made, wanted)
        )
        root, inverse_root = _power(before, 0.5), _power(before, -0.5)
        matrix = inverse_root @ _power(root @ after @ root, 0.5) @ inverse_root
        fit = ColourMap(matrix, *(np.average(each, 0, weights) for each in (made, wanted)))
    return fit


def _power(covariance: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(covariance)
    return np.asarray(vectors * values**exponent @ vectors.T)
