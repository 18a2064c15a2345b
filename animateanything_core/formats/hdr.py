"""HDR video to sRGB: the PQ and HLG curves of ITU-R BT.2100, with BT.2408's reference white."""

from functools import cache

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

PQ, HLG = 16, 18  # Transfer characteristics in ITU-T H.273.
REFERENCE_WHITE = 203.0  # Nits.
HLG_PEAK, HLG_GAMMA = 1000.0, 1.2
KNEE = 0.75  # Of reference white. Brighter colours are compressed, and keep their hue.

_LEVELS = np.linspace(0, 1, 2**16)
_BT2020_LUMINANCE = np.array([[0.2627, 0.6780, 0.0593]], "f4")
_YUV_TO_RGB = np.array([[1, 0, 1.4746], [1, -0.16455, -0.57135], [1, 1.8814, 0]])
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], "f4"
)


def tone_map(frame: av.VideoFrame, transfer: int) -> np.ndarray:
    """A BT.2020 frame, encoded with PQ or HLG, to sRGB `[H,W,3]` uint8."""
    light = _decoding_table(transfer)[_to_rgb48(frame)]
    if transfer == HLG:  # HLG encodes the scene's light, to which a display adds a gamma.
        gain = HLG_PEAK * cv2.transform(light, _BT2020_LUMINANCE) ** (HLG_GAMMA - 1)
        light *= gain[..., None]
    light = cv2.transform(light, _BT2020_TO_BT709 / REFERENCE_WHITE)
    brightest = np.maximum(np.maximum.reduce(cv2.split(light)), KNEE)
    excess = brightest - KNEE
    light *= ((KNEE + excess / (1 + excess / (1 - KNEE))) / brightest)[..., None]
    return _srgb_table()[(light.clip(0, 1) * (len(_LEVELS) - 1)).astype("u2")]


def _to_rgb48(frame: av.VideoFrame) -> np.ndarray:
    """`[H,W,3]` uint16. PyAV 16's own conversion to this gives wrong colours."""
    is_full = frame.color_range == ColorRange.JPEG
    same = ColorRange.MPEG  # The same range for source and target leaves the levels unchanged.
    yuv = frame.to_ndarray(format="yuv444p16le", src_color_range=same, dst_color_range=same)
    black, spans = (0, (255, 255, 255)) if is_full else (16, (219, 224, 224))
    matrix = _YUV_TO_RGB * 256 / spans
    return cv2.transform(yuv, np.c_[matrix, -256 * matrix @ (black, 128, 128)])


@cache
def _decoding_table(transfer: int) -> np.ndarray:
    """For each 16-bit level: nits for PQ, and scene light in 0..1 for HLG."""
    if transfer == PQ:
        root = _LEVELS ** (1 / 78.84375)
        ratio = (root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)
        return (10_000 * ratio ** (1 / 0.1593017578125)).astype("f4")
    bright = (np.exp((_LEVELS - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(_LEVELS <= 0.5, _LEVELS**2 / 3, bright).astype("f4")


@cache
def _srgb_table() -> np.ndarray:
    encoded = np.where(_LEVELS <= 0.0031308, 12.92 * _LEVELS, 1.055 * _LEVELS ** (1 / 2.4) - 0.055)
    return (255 * encoded).round().astype("u1")
