"""Generated scenes with laws that a cut-out breaks: legs stride, wheels roll and shadows follow.

A scene's first frame and its actor's path fix its whole video, so any video can be compared with
the true one for the path that it took. Lengths are in pixels.
"""

import math
from dataclasses import dataclass, replace

import torch
from pack.animateanything_core.motion.size import Size
from torch import Tensor
from torch.nn import functional

SIZE, FRAMES = Size(128, 80), 17
STRIDE, WHEEL, TOP_SPEED = 64.0, 11.0, 4.0
FAR = 24  # An actor that is scored gets at least this far from its start.
WHITE, BLACK = 0.97, 0.04


@dataclass(frozen=True)
class WalkerScene:
    """A walking figure or a rolling cart, before a wall.

    Attributes:
        path: `[F,2]`, where it touches the ground.
        phase: of its stride or its wheels in the first frame, in radians.
        colour: `[3]`, of its torso.
        backdrop: `[8,5]` in 0..1: the wall, the ground, and six waves of brightness.
    """

    path: Tensor
    is_cart: bool
    phase: Tensor
    colour: Tensor
    backdrop: Tensor

    @classmethod
    def of(cls, generator: torch.Generator) -> "WalkerScene":
        def uniform(*shape: int) -> Tensor:
            return torch.rand(shape, generator=generator)

        knots = uniform(1, 2, 1, 3)
        curve = functional.interpolate(knots, (1, FRAMES), mode="bicubic", align_corners=True)
        path = torch.tensor([24, 73]) + torch.tensor([80, 4]) * curve[0, :, 0].T.clamp(-0.05, 1.05)
        pace = (TOP_SPEED / path.diff(dim=0).norm(dim=1).max()).clamp(max=1)
        path = path[0].lerp(path, pace * (1.6 * uniform() - 0.15).clamp(0, 1))
        colour = 0.5 + 0.42 * (2 * math.pi * (uniform() + torch.arange(3) / 3)).cos()
        return cls(path, bool(uniform() < 0.4), 2 * math.pi * uniform(), colour, uniform(8, 5))

    @classmethod
    def moving(cls, seed: int) -> "WalkerScene":
        """The seed's first scene whose actor goes far."""
        generator = torch.Generator().manual_seed(seed)
        while ((scene := cls.of(generator)).path - scene.path[0]).norm(dim=1).max() <= FAR:
            pass
        return scene

    @property
    def torso(self) -> Tensor:
        """`[F,2]`: the path that an artist would draw."""
        return self.path - torch.tensor([0, 32 if self.is_cart else 43])

    def along(self, path: Tensor) -> "WalkerScene":
        return replace(self, path=path)

    def empty(self) -> Tensor:
        """`[H,W,3]`, without the actor."""
        x, y = SIZE.grid()[..., None] + 0.5
        wall, ground = (0.42 + 0.18 * row[0] + 0.07 * row[1:4] for row in self.backdrop[:2])
        picture = wall.lerp(ground, ((y - 52 - 10 * self.backdrop[0, 4]) / 4).clamp(0, 1))
        for across, down, phase, height, _ in self.backdrop[2:]:
            angle = 0.4 * ((across - 0.5) * x + (down - 0.5) * y) + 7 * phase
            picture = picture + 0.05 * height * angle.sin()
        return picture

    def render(self, cutout: bool = False) -> tuple[Tensor, Tensor]:
        """The video `[F,H,W,3]` and the actor's alpha `[F,H,W]`.

        A `cutout` keeps its first pose, and leaves its shadow where it was.
        """
        at = self.path.T[..., None, None, None]
        x, y = SIZE.grid()[:, None, ..., None] + 0.5 - at
        travel, shaded = (at[0] - at[0, 0]) * (not cutout), slice(1 if cutout else None)
        shade = ((x[shaded] - 8) / 24) ** 2 + ((y[shaded] - 1) / 5) ** 2
        video, alpha = self.empty() * (1 - 0.5 * (2.5 - 2 * shade).clamp(0, 1)), torch.zeros_like(x)
        for distance, tint in (self._cart if self.is_cart else self._figure)(x, y, travel):
            cover = (0.5 - distance).clamp(0, 1)
            video, alpha = video + cover * (tint - video), alpha + cover * (1 - alpha)
        return video, alpha[..., 0]

    def _figure(self, x: Tensor, y: Tensor, travel: Tensor) -> list[tuple[Tensor, Tensor | float]]:
        """From back to front: each part's signed distance, and its colour."""
        gait = self.phase + 2 * math.pi * travel / STRIDE
        feet = ((16 * side * gait.sin(), -4 - 7 * (side * gait.cos()).relu()) for side in (-1, 1))
        legs = (_to_segment(x, y, 0, -32, *foot) - 4 for foot in feet)
        return [
            *zip(legs, (WHITE, BLACK), strict=True),
            (_to_segment(x, y, 0, -50, 22 * gait.cos(), -38) - 3.5, BLACK),
            (_to_segment(x, y, 0, -50, 0, -36) - 9, self.colour),
            (torch.hypot(x, y + 65) - 6.5, WHITE),
        ]

    def _cart(self, x: Tensor, y: Tensor, travel: Tensor) -> list[tuple[Tensor, Tensor | float]]:
        turn = self.phase + travel / WHEEL
        parts: list[tuple[Tensor, Tensor | float]] = [
            (_to_segment(x, y, -15, -32, 15, -32) - 9, self.colour)
        ]
        for hub in (-14, 14):
            half = (0.5 + (x - hub) * turn.cos() + (y + WHEEL) * turn.sin()).clamp(0, 1)
            parts.append((torch.hypot(x - hub, y + WHEEL) - WHEEL, BLACK + (WHITE - BLACK) * half))
        return parts


def _to_segment(
    x: Tensor, y: Tensor, x0: float, y0: float, x1: Tensor | float, y1: Tensor | float
) -> Tensor:
    """The distance from (x, y) to the line from (x0, y0) to (x1, y1)."""
    dx, dy = x1 - x0, y1 - y0
    along = (((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy)).clamp(0, 1)
    return torch.hypot(x - x0 - along * dx, y - y0 - along * dy)
