"""Flow visualisation: as colours, or as arrows and tracks over the frames."""

from collections.abc import Iterable, Iterator, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from ..motion.arrows import Arrow
from ..motion.flow import Flow
from ..motion.size import blank_clip
from ..motion.tracks import trace_curve

TRACKS_ACROSS = 18
TRAIL = 0.3  # The share of the clip that a track's tail shows.
SHIFT = 4  # OpenCV takes sub-pixel positions as fixed-point numbers.
MAX_COORD = 1e5  # Pixels; keeps those numbers from overflowing.
ARROW_COLOUR = (255, 200, 40)


def flow_colours(flow: Flow) -> Tensor:
    """`[F,H,W,3]`: hue is direction, and white is still. One scale serves the whole clip."""
    paths = _paths(flow, max(1, min(flow.size) // 48))
    lengths = torch.hypot(*(paths - paths[0]).unbind(1)).amax(0)
    moving = lengths[lengths > 0]
    scale = max(1.0, float(moving.quantile(0.98))) if len(moving) else 1.0
    colours = blank_clip(flow.frames, *flow.size.shape, 3)
    full = np.ones(flow.size.shape, np.float32)
    for out, ((dx, dy), _) in zip(colours.numpy(), flow.dense_frames(), strict=True):
        length, degrees = cv2.cartToPolar(dx.numpy(), dy.numpy(), angleInDegrees=True)
        hsv = cv2.merge([degrees, np.minimum(length / scale, 1), full])
        cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB, dst=out)
    return colours


def with_arrows(frames: Iterable[Tensor], arrows: Sequence[Arrow], flow: Flow) -> Iterator[Tensor]:
    """A flow's frames `[H,W,3]`, with the arrows as they were drawn on its picture."""
    lines = []
    for arrow in arrows:
        curve = trace_curve(arrow, flow.window.whole).numpy() - flow.window.rect[:2]
        lines += [curve, _arrowhead(curve, 0.022 * max(flow.size))]
    return (_with_lines(frame, lines, [ARROW_COLOUR] * len(lines)) for frame in frames)


def with_tracks(frames: Iterable[Tensor], flow: Flow) -> Iterator[Tensor]:
    """A flow's frames `[H,W,3]`, with the recent path of a grid of moving pixels."""
    positions = _paths(flow, max(1, min(max(flow.size) // TRACKS_ACROSS, *flow.size)))
    paths = positions.permute(2, 0, 1)[(positions - positions[0]).abs().amax((0, 1)) > 0.5].numpy()
    if not len(paths):
        yield from frames
        return
    hues = (255 * paths[:, 0, 1] / flow.size.height).astype(np.uint8)
    colours = cv2.applyColorMap(hues[:, None], cv2.COLORMAP_SPRING)[:, 0, ::-1].tolist()
    for index, frame in enumerate(frames):
        first = max(0, index - round(TRAIL * flow.frames))
        yield _with_lines(frame, list(paths[:, [first, *range(first, index + 1)]]), colours)


def _paths(flow: Flow, stride: int) -> Tensor:
    """`[F,2,N]`: where every `stride`th pixel is in each frame."""
    every = slice(stride // 2, None, stride)
    track = flow.track(flow.size.grid()[:, every, every].flatten(1))
    return torch.stack([track(frame)[:2] for frame in range(flow.frames)])


def _arrowhead(curve: np.ndarray, length: float) -> np.ndarray:
    """The barbs `[3,2]` at a curve's end, or a small ring for a pin."""
    tip = complex(*curve[-1])
    away = [complex(*point) - tip for point in curve[::-1] if abs(complex(*point) - tip) > 1]
    if away:
        points = tip + away[0] / abs(away[0]) * length * np.array([np.exp(0.5j), 0, np.exp(-0.5j)])
    else:
        points = tip + length / 3 * np.exp(1j * np.linspace(0, 2 * np.pi, 17))
    return np.stack([points.real, points.imag], axis=1)


def _with_lines(frame: Tensor, lines: list[np.ndarray], colours: Sequence[Sequence[int]]) -> Tensor:
    """The frame with outlined, antialiased lines. OpenCV antialiases only 8-bit images."""
    canvas = (frame * 255).round().byte().cpu().contiguous().numpy()
    width = max(2, round(max(canvas.shape) / 400))
    fixed = [(line.clip(-MAX_COORD, MAX_COORD) * 2**SHIFT).astype(np.int32) for line in lines]
    cv2.polylines(canvas, fixed, False, (20, 20, 20), width + 2, cv2.LINE_AA, SHIFT)
    for line, colour in zip(fixed, colours, strict=True):
        cv2.polylines(canvas, [line], False, colour, width, cv2.LINE_AA, SHIFT)
    return torch.from_numpy(canvas) / 255
