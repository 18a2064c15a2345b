"""Shadows and reflections, as a factor on whatever they fall on."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from ..motion.fill import fill_smoothly
from ..motion.layer import Layer
from ..motion.layered import DARK_OFFSET, Shadow, darken
from ..motion.masks import bounds, distance_to, grow, islands, nearest_in, shrink
from ..motion.rect import Rect
from ..motion.size import Size
from .leftovers import reconstructed
from .matte import Matte
from .plate import plate_colour
from .source import Source

SHADOW_RUNS_ON = 0.2  # In long sides.
DEEP, FAINT = 0.2, 0.06  # A shadow is this much darker somewhere, and ends where it is this faint.
BLUR = 0.003  # In long sides. A plate's own grain differs from the picture's.
NOISE = 4.0  # In median differences between the two: what a plate's redrawn detail can explain.
MOST_CUT = 0.05  # The share of a shadow's outline at which the picture may stay as dark.
AMBIENT = 0.25  # The least share of the ground's brightness that a shadow's outer part keeps.
HUE_SHIFT = 15  # In degrees of RGB. Skylight tints a shadow by less than this.
BRIGHTEST = 4.0
REACH = 0.5  # How far from its object a shadow is looked for, in that object's heights.
FOOT = 0.15  # How far from its object's lowest point a shadow begins, in the same.
FLAT = 0.35  # How tall it is at most in the picture, in the same: the ground is foreshortened.
CORE = 0.4  # How much darker than the ground a shadow with no plate must be, as a logarithm.
STANDS_OUT = 2.0  # How many times as much darkness it holds as all else on that ground.
ZONE_SIDE = 160  # The pixels along the ground that is searched.


def shadow_areas(mattes: list[Matte], source: Source) -> dict[Matte, Tensor]:
    """`[H,W]` for each layer with a shadow: as painted, or as a plate or the ground shows it.

    Nothing that is held is part of one.
    """
    rect, plate = source.rect, source.flow.scene.plate
    casting = [matte for matte in mattes if matte.leaves_hole]
    areas = {m: m.layer.shadow.on(rect) > 0.5 for m in casting if m.layer.shadow}
    if plate and casting:
        lit = rect.cut(plate_colour(plate, source), plate.rect, replicate=True)
        objects = [matte.support_on(rect) for matte in casting]
        found = plate_shadows(source.colour, lit, objects, source.held)
        for matte, area in zip(casting, found, strict=True):
            areas[matte] = area & matte.layer.auto_shadow | areas.get(matte, False)
    for matte in casting:
        if not matte.layer.shadow and matte.layer.auto_shadow and _travels(matte.layer):
            solid = matte.layer.region.on(rect) > 0.5
            others = source.held | source.holes & ~grow(solid, 2)
            if (pool := ground_shadow(source.colour, solid, others)) is not None:
                areas[matte] = pool | areas.get(matte, False)
    areas = {matte: area & ~source.held for matte, area in areas.items()}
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
    change = shadow_factor(own, lit, area, holes | rect.cut(source.held, picture))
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


def plate_shadows(
    picture: Tensor, plate: Tensor, objects: Sequence[Tensor], held: Tensor
) -> list[Tensor]:
    """For each object `[H,W]`, its shadow: where the picture `[3,H,W]` is darker than its clean
    plate beside it, if that can be a shadow."""
    covered = torch.stack(list(objects)).any(0)
    free, sigma = ~covered & ~held, max(1.0, BLUR * max(covered.shape))
    share = cv2.GaussianBlur(free.float().numpy(), (0, 0), sigma).clip(0.1)
    shown, lit = (
        np.log(cv2.GaussianBlur((each.mean(0) * free).numpy(), (0, 0), sigma) / share + DARK_OFFSET)
        for each in (picture, plate)
    )
    darkening = torch.from_numpy(lit - shown) * free
    # A model redraws every detail a little, and a shadow must stand out from that.
    noise = NOISE * float(darkening[::4, ::4].abs().median())
    labels, _ = islands(darkening > max(FAINT, noise))
    # A thing in the air is some way from its shadow.
    near = distance_to(covered) < max(3 * sigma, 0.25 * float(covered.sum()) ** 0.5)
    radius, shadows = round(2 * sigma), torch.zeros_like(covered)
    # Against the darkest of the plate nearby, so that a blurred or shifted edge starts none.
    surely = torch.from_numpy(cv2.erode(lit, np.ones((radius | 1,) * 2, np.uint8)) - shown) * free
    for label in labels[(surely > DEEP + noise) & near].unique():
        box = bounds(labels == label, margin=3 * radius)
        piece = labels[box] == label
        rim = grow(piece, radius) & ~grow(piece, radius - 1) & free[box]
        if can_be_shadow(picture[(..., *box)], plate[(..., *box)], piece) and _ends_at(
            rim, piece, torch.from_numpy(shown[box]), darkening[box], radius
        ):
            shadows[box] |= piece
    area = grow(shadows, radius)
    nearest = torch.stack([distance_to(each) for each in objects]).argmin(0)
    return [area & (nearest == index) for index in range(len(objects))]


def _ends_at(rim: Tensor, piece: Tensor, shown: Tensor, darkening: Tensor, radius: int) -> bool:
    """Whether the picture's log brightness `shown` rises from a `piece` to the `rim` round it.

    Where it does not, the plate has cut through something dark, such as a neighbour's leg.
    """
    if not (rim.any() and (inner := shrink(piece, radius)).any()):
        return False
    inside = nearest_in(inner)[0][rim]
    step = darkening.take(inside)
    is_cut = (step > DEEP) & (shown[rim] - shown.take(inside) < step / 3)
    return bool(is_cut.float().mean() < MOST_CUT)


def can_be_shadow(picture: Tensor, lit: Tensor, area: Tensor) -> bool:
    """Whether `area` `[h,w]` of a picture `[3,h,w]` can be the ground `lit` with less light on it.

    A shadow keeps the ground's hue, and the light from all around reaches at least its outer part.
    """
    shown, ground = picture[:, area] + DARK_OFFSET, lit[:, area] + DARK_OFFSET
    outer = float(np.quantile((shown.mean(0) / ground.mean(0)).numpy(), 0.7))
    cosine = torch.cosine_similarity(shown.mean(1), ground.mean(1), dim=0)
    return outer > AMBIENT and float(cosine) > math.cos(math.radians(HUE_SHIFT))


def ground_shadow(picture: Tensor, solid: Tensor, others: Tensor) -> Tensor | None:
    """`[H,W]`: the shadow at the foot of an object `[H,W]`, if it stands out on even ground
    and is not one of the `others` `[H,W]`.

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
    planes = *zone.cut(picture, whole), zone.cut(solid, whole), zone.cut(others, whole)
    small = [cv2.resize(p.float().numpy(), size, interpolation=cv2.INTER_AREA) for p in planes]
    colour, own, taken = torch.from_numpy(np.stack(small[:3])), small[3], small[4] > 0.5
    walls = torch.from_numpy(own > 0)
    # The picture's side holds a shadow in, but only one of them, or a kerb across it would count.
    open_left, open_right = zone.left > 0, zone.right < whole.right
    if not (open_left or open_right or left == 0 or right == whole.right):
        open_left = left > whole.right - right
        open_right = not open_left
    darkening = _basins(colour.mean(0).numpy(), walls, open_left, open_right)

    # In the object's heights: how far above its lowest point each row is, and each pixel from it.
    height = (bottom - top) * size.height / zone.size.height
    above = (bottom - zone.top) / (bottom - top) - (torch.arange(size.height)[:, None] + 1) / height
    pool = _pool(darkening, walls, above.expand_as(walls), distance_to(walls) / height)
    if pool is None or taken[pool].mean() > 0.25:
        return None
    if not can_be_shadow(colour, fill_smoothly(colour, ~grow(pool | walls, 1), 1), pool):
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
    log = np.log(grey.clip(0) + DARK_OFFSET)
    depth = (log.max() + 1 - log) * ~walls.numpy()
    outlets = np.zeros_like(depth)
    outlets[[0, -1]], outlets[1:-1, 0], outlets[1:-1, -1] = 1, open_left, open_right
    drained = reconstructed(depth * outlets, depth, max(depth.shape))
    return torch.from_numpy((depth - drained) * (drained > 0))


def shadow_factor(picture: Tensor, lit: Tensor, area: Tensor, under: Tensor) -> Tensor:
    """The factor less 1 `[3,h,w]` that turns `lit` into the picture within `area`.

    It runs on `under` the object, so that no bright line shows along its outline.
    """
    change = (((picture + DARK_OFFSET) / (lit + DARK_OFFSET)).clamp(max=BRIGHTEST) - 1) * area
    return fill_smoothly(change, ~under, relaxations=2) * grow(area, 4)


def softened(change: Tensor, scale: int) -> Tensor:
    """A `shadow_factor` over invented ground, without the difference between the two grounds.

    `scale` is the picture's long side.
    """
    planes = [cv2.GaussianBlur(plane.numpy(), (0, 0), BLUR * scale) for plane in change]
    blurred = torch.from_numpy(np.stack(planes))
    return blurred.clamp(max=0) * (-blurred.amin(0) / DEEP).clamp(0, 1)
