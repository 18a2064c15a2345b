"""Continue straight edges across a hole, by multidirectional interpolation (Kwok and Sun, 1993)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

# Horizons, kerbs and rails are nearly level, so slopes near 0 are sampled most densely.
ROW_SLOPES = (0, 0.05, -0.05, 0.12, -0.12, 0.25, -0.25, 0.5, -0.5, 1, -1)
COLUMN_SLOPES = (0, 0.2, -0.2, 0.5, -0.5)
ACROSS = np.arange(-2, 3)  # In pixels: the window in which an edge is read at a hole's side.
OUTWARD = np.array([[-1], [1]]) * np.arange(4)
NOISE = 0.002  # The noise floor of a squared colour difference.
GAIN = 10.0  # The weight of an edge with a signal-to-noise ratio of 1. The smooth fill has 1.
MIN_WEIGHT = 0.1  # Most lines have less, and are skipped since they would change little.


def bridge_edges(image: Tensor, known: Tensor) -> Tensor:
    """A smoothly filled `image` `[h,w,C]`, with each edge that enters and leaves a hole drawn in.

    The first three channels are colour. Each pixel outside `known` `[h,w]` lies on several lines.
    It is interpolated between the known ends of those lines that show the same edge at both ends.
    """
    pixels, seen = image.numpy(), known.numpy()
    total, weight = pixels.copy(), np.ones(known.shape, np.float32)
    _add_lines(pixels, seen, ROW_SLOPES, total, weight)
    _add_lines(pixels.swapaxes(0, 1), seen.T, COLUMN_SLOPES, total.swapaxes(0, 1), weight.T)
    return torch.from_numpy(total / weight[..., None])


def _add_lines(
    image: np.ndarray,
    known: np.ndarray,
    slopes: Sequence[float],
    total: np.ndarray,
    weight: np.ndarray,
) -> None:
    """Add each slope's weighted interpolation to `total` and `weight`, in place."""
    height, width = known.shape
    columns, flat = np.arange(width), image.reshape(height * width, -1)
    for slope in slopes:
        # The image is sheared, so that each line is a row of `index`.
        rise = np.round(slope * columns).astype(int)
        rows = np.arange(-max(rise.max(), 0), height - min(rise.min(), 0))[:, None] + rise
        inside = (rows >= 0) & (rows < height)
        index = rows.clip(0, height - 1) * width + columns
        line, ends = _gaps(known.take(index) & inside, inside)

        beside = (line[:, None] + ACROSS).clip(0, len(rows) - 1)[:, :, None]
        behind = (ends[..., None] + OUTWARD[:, None]).clip(0, width - 1)[:, :, None]
        evidence = _evidence(flat[index[beside, behind], :3])
        line, ends, evidence = (each[..., evidence > MIN_WEIGHT] for each in (line, ends, evidence))

        lengths = ends[1] - ends[0] - 1
        gap = np.repeat(np.arange(len(line)), lengths)
        step = np.arange(len(gap)) - (lengths.cumsum() - lengths)[gap] + 1
        first, last = flat[index[line, ends]][:, gap]
        between = first + (step / (lengths[gap] + 1))[:, None] * (last - first)
        where = rows[line[gap], ends[0, gap] + step], ends[0, gap] + step
        total[where] += evidence[gap, None] * between
        weight[where] += evidence[gap]


def _gaps(known: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row `[N]` of each gap between two known pixels, and their columns `[2,N]`."""
    changes = np.diff((inside & ~known).view(np.int8), axis=1, prepend=0, append=0)
    (row, start), (_, stop) = np.nonzero(changes > 0), np.nonzero(changes < 0)
    ends = np.stack([start - 1, stop])
    closed = known[row, ends.clip(0, known.shape[1] - 1)].all(0)
    return row[closed], ends[:, closed]


def _evidence(windows: np.ndarray) -> np.ndarray:
    """`[N]`: how well colours `[2,N,across,along,3]` at two ends show one edge between them."""
    profiles = windows.mean(3)
    edge = profiles.var(2).sum(-1).min(0)
    along_variance = windows.var(3).sum(-1).mean((0, 2))
    ends_variance = profiles.var(0).sum(-1).mean(1)
    return GAIN * (edge / (along_variance + 2 * ends_variance + NOISE)) ** 2
