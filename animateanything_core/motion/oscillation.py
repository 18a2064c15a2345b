"""Periodic displacements about the rest pose: wind, ripples and eddies."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

WAVES = 12


@dataclass(frozen=True, eq=False)
class Oscillation:
    """The sum of Re(mode * (exp(2πi * cycles * time) - 1)) over a few modes.

    It is zero at time 0, so that a clip starts on its picture, and whole `cycles` make it loop.

    Attributes:
        modes: `[K,2,2,...]`, each mode's real and imaginary part as (dx, dy) in pixels.
        cycles: per clip, for each mode.
    """

    modes: Tensor
    cycles: tuple[float, ...]

    @classmethod
    def of(cls, modes: list[tuple[float, Tensor]]) -> "Oscillation":
        """From pairs of cycles and a complex mode `[2,...]`."""
        parts = [torch.stack([mode.real, mode.imag]) for _, mode in modes]
        return cls(torch.stack(parts), tuple(cycles for cycles, _ in modes))

    def at(self, time: float) -> Tensor:
        """The displacement `[2,...]` in pixels."""
        angles = [math.tau * (cycles * time % 1) for cycles in self.cycles]
        weights = self.modes.new_tensor([(math.cos(a) - 1, -math.sin(a)) for a in angles])
        return torch.tensordot(weights, self.modes, 2)


def plane_waves(
    points: Tensor, generator: torch.Generator, heading: float = 0.0, spread: float = math.pi
) -> tuple[Tensor, Tensor]:
    """Random waves whose sum is smooth noise of unit variance, at points `[2,...]` in wavelengths.

    They travel within `spread` radians of `heading`. Returns their complex values `[WAVES,...]`
    and their directions `[WAVES,2]`.
    """
    turns, lengths, phases = torch.rand(3, WAVES, generator=generator).to(points.device)
    angles = heading + spread * (2 * turns - 1)
    directions = torch.stack([angles.cos(), angles.sin()], 1)
    along = (directions * (0.6 + 0.8 * lengths[:, None])) @ points.flatten(1)
    angles = math.tau * (phases[:, None] - along)
    waves = torch.complex(angles.cos(), angles.sin()) / WAVES**0.5
    return waves.unflatten(1, points.shape[1:]), directions
