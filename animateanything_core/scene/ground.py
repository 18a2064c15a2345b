"""Travel along the ground: a thing shrinks as it goes away, and keeps its foot on the ground."""

import logging
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..errors import InputError
from ..motion.flow import even_times
from ..motion.masks import grow
from ..motion.rect import Rect
from ..motion.region import Region
from ..motion.size import Size
from ..motion.warp import STILL, Trajectory, Wrapper, to_complex, to_points
from .compose import Similarity
from .objects import SceneObject
from .stacking import CLEARANCE

PLANE_TOLERANCE = 0.12  # An inverse depth within this share of the plane's lies on it.
# The least rise in the ground's inverse depth from the picture's top to its bottom, as a share of
# that at the foot.
MIN_SLOPE = 0.2
# The ground's inverse depth at the spot that follows the path, as a share of that at the foot.
MIN_SPOT_NEARNESS = 0.5
MIN_SCALE = 0.05

log = logging.getLogger("animateanything")


@dataclass(frozen=True)
class _Plane:
    """Inverse depth, which is linear in (x, y) on a plane: `level` at `foot`, and its gradient."""

    foot: complex
    level: float
    gradient: complex

    def at(self, positions: Tensor) -> Tensor:
        return self.level + ((positions - self.foot) * self.gradient.conjugate()).real

    def change(self, shift: complex) -> float:
        return (shift * self.gradient.conjugate()).real


@dataclass(frozen=True, eq=False)
class _OnGround(Wrapper):
    """`inner`, scaled about `spot` so that the object's foot stays at the ground's depth.

    Attributes:
        resizes: false where the artist has set the size, and only the depth follows.
    """

    fit: Similarity
    plane: _Plane
    spot: complex
    resizes: bool

    def approach(self, shift: complex) -> float:
        level = self.plane.level + self.plane.change(self.spot - self.plane.foot)
        return max(MIN_SCALE, 1 + self.plane.change(shift) / level)

    def track(self, points: Tensor) -> Trajectory:
        trajectory = self.inner.track(points)

        def at(time: float) -> Tensor:
            moved, shift = trajectory(time), self.fit.at(time)[0]
            approach, positions = self.approach(shift), to_complex(moved)
            if self.resizes:
                positions += (approach - 1) * (positions - (self.spot + shift))
            return to_points(positions, moved[2] * approach)

        return at


def on_ground(thing: SceneObject, inverse: Tensor | None) -> SceneObject:
    """The object moved along the ground in inverse depth `[H,W]`, if set to or if its path fits."""
    layer, choices = thing.layer, {arrow.ground for arrow in thing.arrows}
    if False in choices or layer.warp is STILL:
        return thing
    plane = None if inverse is None else _plane_under(layer.region, inverse)
    if plane is None or inverse is None:
        if True in choices:
            raise InputError(
                "An arrow is set to follow the ground, and the depth shows no ground under its "
                "object. Give a depth map that does, or turn its Ground off."
            )
        return thing
    fit = Similarity(layer.warp, layer.region)
    # Near the horizon, a tiny shift changes distance without bound, so a pivot that high is
    # replaced by a spot nearer the foot.
    drop = -plane.change(fit.pivot - plane.foot) / plane.level
    spot = plane.foot + (fit.pivot - plane.foot) * min(1, (1 - MIN_SPOT_NEARNESS) / max(drop, 1e-6))
    resizes = not any(arrow.changes("grow") for arrow in thing.arrows)
    warp = _OnGround(layer.warp, fit, plane, spot, resizes)
    if True not in choices:
        if any(arrow.is_pin for arrow in thing.arrows) or not _stays_on(warp, inverse):
            return thing
        log.info("An object travels along the ground. If it should rise, turn its Ground off.")
    clearance = layer.clearance if layer.is_stacked else CLEARANCE * (1 + PLANE_TOLERANCE)
    return replace(thing, layer=replace(layer, warp=warp, clearance=clearance))


def _plane_under(region: Region, inverse: Tensor) -> _Plane | None:
    """The ground round a region's foot, by iteratively reweighted least squares."""
    picture, (left, _, right, bottom) = Rect.of(Size(*inverse.shape[::-1])), region.rect
    reach = max(8, region.rect.size.height // 3)
    patch = Rect(left - reach, bottom - reach // 4, right + reach, bottom + reach) & picture
    if patch.is_empty or (free := ~grow(region.on(patch) > 0, 3)).sum() < 30:
        return None
    foot = complex((left + right - 1) / 2, bottom - 1)
    x, y = patch.grid()[:, free].double()
    terms = torch.stack([torch.ones_like(x), x - foot.real, y - foot.imag], 1)
    values, weights = patch.cut(inverse, picture)[free].double(), torch.ones_like(x)
    for _ in range(6):
        weighted = terms.T * weights
        solution = torch.linalg.solve(weighted @ terms + 1e-6 * torch.eye(3), weighted @ values)
        weights = 1 / (1 + ((terms @ solution - values) / (0.03 * values.median())).square())
    level, across, down = solution.tolist()
    if level <= 0 or down * picture.bottom < MIN_SLOPE * level:
        return None
    return _Plane(foot, level, complex(across, down))


def _stays_on(warp: _OnGround, inverse: Tensor) -> bool:
    """Whether the object stands on the ground, does not jump, and travels over visible ground."""
    plane, region = warp.plane, warp.fit.region
    picture = Rect.of(Size(*inverse.shape[::-1]))
    own = region.points(400)
    lowest = own[:, own[1] >= own[1].quantile(0.8)]
    footing = float(inverse.flatten()[picture.flat_index(lowest)].median()) / plane.level
    shifts = torch.tensor([warp.fit.at(time)[0] for time in even_times(25)])
    # A jump comes down again: it is higher on the way than at either end.
    rise = min(shifts.imag[0], shifts.imag[-1]) - shifts.imag.min()
    jumps = rise > 0.25 * (shifts.real.max() - shifts.real.min()) + 1
    if jumps or abs(footing - 1) > 2 * PLANE_TOLERANCE:
        return False
    trajectory = warp.track(to_points(torch.tensor([plane.foot]), torch.ones(1)))
    feet = torch.cat([trajectory(time)[:2] for time in even_times(25)], dim=1)
    index = picture.flat_index(feet)
    inside = picture.contains(feet)
    # Ground that the object hides is not counted, so a short move straight up is a hop.
    in_view = inside & ~region.contains(feet) & ((to_complex(feet) - plane.foot).abs() > 3)
    agrees = (inverse.flatten()[index] / plane.at(to_complex(feet)) - 1).abs() < PLANE_TOLERANCE
    return bool(in_view.sum() >= 3 and agrees[in_view].float().mean() > 0.7)
