"""The sound that a model makes with each part, joined as the frames are."""

import logging
from collections.abc import Sequence

import torch
from torch import Tensor

from ...formats.sound import Sound
from .plan import Shot

log = logging.getLogger("animateanything")


def join_sounds(sounds: Sequence[Sound], shot: Shot, fps: float) -> Sound:
    """Join the parts' sounds. They are uncorrelated, so overlaps get an equal-power fade."""
    rate, channels = sounds[0].rate, len(sounds[0].waveform)
    own_fps = shot.length * rate / sounds[0].waveform.shape[1]
    if abs(own_fps / fps - 1) > 0.1:
        log.warning(f"The sound fits about {own_fps:.0f} frames a second, not {fps:g}. Set fps.")

    def samples(frames: int) -> int:
        return round(frames * rate / fps)

    track = torch.zeros(channels, samples(shot.span))
    for start, sound in zip(shot.starts, sounds, strict=True):
        rest = track[:, samples(start) :]
        tail = rest[:, : samples(shot.overlap) if start else 0].clone()
        own = sound.waveform[:, : rest.shape[1]]
        rest.zero_()[:, : own.shape[1]] = own
        _fade_in(rest, tail)
    end = samples(shot.flow.frames)
    _fade_in(track, track[:, end:])
    return Sound(track[:, :end], rate)


def _fade_in(track: Tensor, tail: Tensor) -> None:
    """Fade the start of `track` in over `tail`, in place."""
    angles = torch.linspace(0, torch.pi / 2, tail.shape[1])
    track[:, : len(angles)].mul_(angles.sin()).addcmul_(tail, angles.cos())
