"""Shadows and reflections, as a factor on whatever they fall on."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from ..motion.fill import fill_smoothly
from ..motion.layer import Layer
from ..motion.layered import BLACK, Shadow, darken
from ..motion.masks import distance_to, grow, islands
from ..motion.rect import Rect
from ..motion.size import Size
from .leftovers import reconstructed
from .matte import Matte
from .source import Source

SHADOW_RUNS_ON = 0.2  # In long sides.
DEEP, FAINT = 0.2, 0.06  # A shadow is this much darker somewhere, and ends where it is this faint.
BLUR = 0.003  # In long sides. A plate's own grain differs from the picture's.
BRIGHTEST = 4.0
REACH = 0.5  # How far from its object a shadow is looked for, in that object's heights.
FOOT = 0.15  # How far from its object's lowest point a shadow begins, in the same.
FLAT = 0.35  # How tall it is at most in the picture, in the same: the ground is foreshortened.
CORE = 0.4  # How much darker than the ground a shadow with no plate must be, as a logarithm.
STANDS_OUT = 2.0  # How many times as much darkness it holds as all else on that ground.
ZONE_SIDE = 160  # The pixels along the ground that is searched.


def shadow_areas(mattes: list[Matte], source: Source, plate: Tensor | None) -> dict[Matte, Tensor]:
    """`[H,W]` for each layer with a shadow: as painted, or as a plate or the ground shows it."""
    planes, picture = source.colour, source.rect
    casting = [matte for matte in mattes if matte.leaves_hole]
    areas = {m: m.layer.shadow.on(picture) > 0.5 for m in casting if m.layer.shadow}
    if plate is not None and casting:
        found = find_shadows(planes, plate, [matte.support_on(picture) for matte in casting])
        areas |= {m: area | areas.get(m, False) for m, area in zip(casting, found, strict=True)}
    elif plate is None:
        for matte in (m for m in casting if m not in areas and _travels(m.layer)):
            if (pool := ground_shadow(planes, matte.layer.region.on(picture) > 0.5)) is not None:
                areas[matte] = pool
    return {matte: area for matte, area in areas.items() if area.any()}


def _travels(layer: Layer) -> bool:
    """Whether a layer goes along the ground. A limb's shadow stays, and so does a jumper's."""
    spots, anchor = layer.region.points(50), layer.warp.anchor
    # A thing that shrinks as it goes has a spot that stays, but not the one that it hangs on.
    if anchor is not None:
        spots = torch.cat([spots, torch.tensor([[anchor.real], [anchor.imag]])], 1)
    probes = layer.lift(spots)
    trajectory = layer.warp.track(probes)
    moves = torch.stack([trajectory(time)[:2] - probes[:2] for time in (0, 0.25, 0.5, 0.75, 1)])
    across, up = moves[:, 0].abs().amax(0), -moves[:, 1].amin(0)
    return bool((across.min() if anchor is None else across[-1]) > 2 and across.mean() > up.mean())


def cast_shadow(
    source: Source, composite: Tensor, area: Tensor, holes: Tensor, soft: bool
) -> Shadow:
    """The shadow in `area`, which is also cast on `composite`, in place.

    If it is `soft`, that leaves a residual.
    """
    planes, picture = source.colour, source.rect
    rect = picture.around_mask(area).grown(5) & picture
    own, lit, area, holes = (rect.cut(each, picture) for each in (planes, composite, area, holes))
    change = shadow_factor(own, lit, area, holes)
    if soft:
        change = softened(change, max(picture.size)) * (area | holes)
    darken(lit, change)
    # Where the picture's side cuts it, it runs on and fades.
    run_on = round(SHADOW_RUNS_ON * max(picture.size))
    longer = Rect(
        rect.left - run_on * (rect.left == picture.left),
        rect.top,
        rect.right + run_on * (rect.right == picture.right),
        rect.bottom,
    )
    x = torch.arange(longer.left, longer.right)
    fade = 1 - (x - x.clamp(rect.left, rect.right - 1)).abs() / run_on
    return Shadow(longer, longer.cut(change, rect, True) * fade, longer.cut(area, rect))


def find_shadows(picture: Tensor, plate: Tensor, objects: Sequence[Tensor]) -> list[Tensor]:
    """For each object `[H,W]`, the area joined to it where the picture `[3,H,W]` is darker than
    its clean plate."""
    covered = torch.stack(list(objects)).any(0)
    sigma = max(1.0, BLUR * max(covered.shape))

    def blurred(plane: Tensor) -> Tensor:
        return torch.from_numpy(cv2.GaussianBlur((plane * ~covered).numpy(), (0, 0), sigma))

    log_ratio = ((plate + BLACK) / (picture + BLACK)).log()
    log_ratio -= log_ratio[:, ::4, ::4].flatten(1).median(1).values[:, None, None]
    darkening = blurred(log_ratio.amax(0)) / blurred(torch.ones(covered.shape)).clamp(min=0.1)
    labels, _ = islands((darkening > FAINT) & ~covered)
    # A thing in the air is some way from its shadow.
    near = distance_to(covered) < max(3 * sigma, 0.25 * float(covered.sum()) ** 0.5)
    seeds = labels[(darkening > DEEP) & near].unique()
    area = grow(torch.isin(labels, seeds[seeds > 0]), round(2 * sigma))
    nearest = torch.stack([distance_to(each) for each in objects]).argmin(0)
    return [area & (nearest == index) for index in range(len(objects))]


def ground_shadow(picture: Tensor, solid: Tensor) -> Tensor | None:
    """`[H,W]`: the shadow at the foot of an object `[H,W]`, if it stands out on even ground.

    A shadow is a basin of brightness, which a flood fill finds (Zhu and Woodcock, 2012). A railing
    or a dark verge runs on out of the zone, and drains.
    """
    whole = Rect.of(Size(*solid.shape[::-1]))
    left, top, right, bottom = whole.around_mask(solid)
    reach = max(6, round(REACH * (bottom - top)))
    zone = Rect(left - reach, (top + bottom) // 2, right + reach, bottom + reach) & whole
    if zone.bottom < bottom + 6 or right - left < 8:
        return None
    size = zone.size.within(ZONE_SIDE)
    grey, own = (
        cv2.resize(plane.numpy(), size, interpolation=cv2.INTER_AREA)
        for plane in (zone.cut(picture, whole).mean(0), zone.cut(solid, whole).float())
    )
    walls = torch.from_numpy(own > 0)
    # The picture's side holds a shadow in, but only one of them, or a kerb across it would count.
    open_left, open_right = zone.left > 0, zone.right < whole.right
    if not (open_left or open_right or left == 0 or right == whole.right):
        open_left = left > whole.right - right
        open_right = not open_left
    darkening = _basins(grey, walls, open_left, open_right)

    # In the object's heights: how far above its lowest point each row is, and each pixel from it.
    height = (bottom - top) * size.height / zone.size.height
    above = (bottom - zone.top) / (bottom - top) - (torch.arange(size.height)[:, None] + 1) / height
    pool = _pool(darkening, walls, above.expand_as(walls), distance_to(walls) / height)
    if pool is None:
        return None
    # The penumbra, and what a lighter ground hides of it.
    area = cv2.resize(distance_to(pool).numpy(), zone.size) <= max(1.5, FOOT * height / 2)
    return whole.cut(torch.from_numpy(area), zone)


def _pool(darkening: Tensor, walls: Tensor, above: Tensor, away: Tensor) -> Tensor | None:
    """`[h,w]`: the basins that make up a shadow. A wrong one would tear up the scene, so any doubt
    gives None."""
    labels, _ = islands(darkening > DEEP)
    low = above <= FOOT
    if not (cores := labels * (low & (away <= FOOT) & (darkening > CORE))).any():
        return None
    # It is mostly one basin, with the pieces that wheels or feet cut off.
    masses = torch.bincount(labels.flatten(), (darkening * (labels > 0)).flatten())
    main = cores.take(masses[cores].argmax())
    pool = (labels == main) | torch.isin(labels, cores[grow(walls, 1)]) & (labels > 0)
    held = darkening[pool].sum()
    is_whole = 2 * masses[main] >= held
    stands_out = held > STANDS_OUT * darkening[(labels > 0) & low & ~pool].sum()
    is_under = 3 * (pool.any(0) & walls.any(0)).sum() >= walls.any(0).sum()
    # A wall or a hedge behind the object ends above its feet.
    lowest, highest = above[pool].aminmax()
    lies_flat = above[pool].mean() < FOOT / 2 and lowest < FOOT / 5 and highest - lowest < FLAT
    return pool if is_whole and stands_out and is_under and lies_flat else None


def _basins(grey: np.ndarray, walls: Tensor, open_left: bool, open_right: bool) -> Tensor:
    """`[h,w]`: the logarithm of how much darker each pixel is than where it would drain."""
    log = np.log(grey.clip(0) + BLACK)
    depth = (log.max() + 1 - log) * ~walls.numpy()
    outlets = np.zeros_like(depth)
    outlets[[0, -1]], outlets[1:-1, 0], outlets[1:-1, -1] = 1, open_left, open_right
    drained = reconstructed(depth * outlets, depth, max(depth.shape))
    return torch.from_numpy((depth - drained) * (drained > 0))


def shadow_factor(picture: Tensor, lit: Tensor, area: Tensor, under: Tensor) -> Tensor:
    """The factor less 1 `[3,h,w]` that turns `lit` into the picture within `area`.

    It runs on `under` the object, so that no bright line shows along its outline.
    """
    change = (((picture + BLACK) / (lit + BLACK)).clamp(max=BRIGHTEST) - 1) * area
    return fill_smoothly(change, ~under, relaxations=2) * grow(area, 4)


def softened(change: Tensor, scale: int) -> Tensor:
    """A `shadow_factor` over invented ground, without the difference between the two grounds.

    `scale` is the picture's long side.
    """
    planes = [cv2.GaussianBlur(plane.numpy(), (0, 0), BLUR * scale) for plane in change]
    blurred = torch.from_numpy(np.stack(planes))
    return blurred.clamp(max=0) * (-blurred.mean(0) / DEEP).clamp(0, 1)
