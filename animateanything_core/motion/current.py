"""A current: a steady velocity field that carries texture through a fixed outline."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from .oscillation import Oscillation
from .rect import Rect, Reframing
from .region import Region
from .sampling import sample
from .size import Size
from .warp import Clock, Trajectory

MAX_STEPS = 256


@dataclass(frozen=True, eq=False)
class Current:
    """An Eulerian motion field, as in Holynski et al., "Animating Pictures with Eulerian Motion
    Fields" (2021).

    Attributes:
        rect: what `velocity` and `wobble` are stretched over, each at its own resolution.
        velocity: `[2,h,w]` in pixels per clip.
        cycles: how often in a clip the texture is renewed, before it has stretched far.
        wobble: ripples or eddies on top of the velocity.
    """

    region: Region
    rect: Rect
    velocity: Tensor
    cycles: int = 1
    wobble: Oscillation | None = None
    clock: Clock = float

    def elapsed(self, time: float) -> float:
        """How long it has run at a scene time, in clip lengths. This is always 0 at time 0."""
        return self.clock(time) - self.clock(0.0)

    def read(self, field: Tensor, pixels: Tensor) -> Tensor:
        """A field `[C,h,w]` over `rect`, at pixels `[2,...]`."""
        return sample(field, self._stretch(field).backward(pixels))

    def _stretch(self, field: Tensor) -> Reframing:
        return Reframing(Size(*field.shape[:0:-1]), self.rect.size, *self.rect[:2])

    def integrate(self, pixels: Tensor, duration: float, steps: int) -> Tensor:
        """Where pixels `[2,...]` are carried, by the midpoint rule: `[steps+1,2,...]`."""
        path, step = [pixels], duration / steps
        for _ in range(steps):
            middle = path[-1].add(self.read(self.velocity, path[-1]), alpha=step / 2)
            path.append(path[-1].add(self.read(self.velocity, middle), alpha=step))
        return torch.stack(path)

    @cached_property
    def _displacements(self) -> Tensor:
        """The displacement `[S,2,h,w]` of each of the field's cells, at even times from -1 to 1."""
        stretch = self._stretch(self.velocity)
        steps = math.ceil(self.velocity.abs().max() / min(stretch.scale))
        cells = stretch.forward(stretch.old.grid())
        back, on = (self.integrate(cells, way, min(steps + 4, MAX_STEPS)) for way in (-1, 1))
        return torch.cat([back.flip(0), on[1:]]) - cells

    def carry(self, pixels: Tensor) -> Trajectory:
        """The trajectory of particles at pixels `[2,N]`. Unlike the texture, they do not loop."""

        def at(time: float) -> Tensor:
            elapsed = self.elapsed(time)
            moved = pixels + self.read(between(self._displacements, (elapsed + 1) / 2), pixels)
            return moved + self.read(self.wobble.at(elapsed), moved) if self.wobble else moved

        return at

    def scaled(self, x: float, y: float) -> "Current":
        """With every displacement multiplied along each axis."""
        factors = torch.tensor([x, y])[:, None, None]
        wobble = self.wobble and replace(self.wobble, modes=self.wobble.modes * factors)
        return replace(self, velocity=self.velocity * factors, wobble=wobble)

    def within(self, mask: Region) -> "Current":
        """This current, restricted to a mask."""
        own = self.region
        return replace(self, region=Region(own.alpha * mask.on(own.rect), own.rect))

    def retimed(self, clock: Clock) -> "Current":
        return replace(self, clock=lambda time: self.clock(clock(time)))

    def reframed(self, reframing: Reframing) -> "Current":
        region, rect = self.region.reframed(reframing), reframing.rect(self.rect)
        return replace(self.scaled(*reframing.scale), region=region, rect=rect)


def between(keys: Tensor, share: float) -> Tensor:
    """Evenly spaced `keys` `[S,...]`, read linearly at `share`, from 0 to 1."""
    place = min(max(share, 0), 1) * (len(keys) - 1)
    first = min(int(place), len(keys) - 2)
    return keys[first].lerp(keys[first + 1], place - first)
