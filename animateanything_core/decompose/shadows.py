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
from .source import SourcePicture

EXTENSION = 0.2  # In long sides: how far a shadow is continued past the picture's side.
# For hysteresis on darkening, which is a difference of log brightness.
HIGH_THRESHOLD, LOW_THRESHOLD = 0.2, 0.06
BLUR = 0.003  # In long sides. A plate's own grain differs from the picture's.
NOISE_FACTOR = 4.0  # In median differences from the plate: the error of its redrawn detail.
MAX_CUT_SHARE = 0.05  # Of a shadow's outline, across which the picture gets no brighter.
MIN_AMBIENT = 0.25  # The least share of the ground's brightness that a shadow's outer part keeps.
MAX_HUE_SHIFT = 15  # In degrees of RGB. Skylight tints a shadow by less than this.
MAX_GAIN = 4.0
REACH = 0.5  # How far from its object a shadow is looked for, in that object's heights.
FOOT_REACH = 0.15  # How far from its object's lowest point a shadow may begin, in object heights.
MAX_HEIGHT = 0.35  # Of a shadow in the picture, in object heights. The ground is foreshortened.
MIN_CORE_DARKENING = 0.4  # In log brightness, for a shadow that is found without a plate.
MIN_DOMINANCE = 2.0  # A shadow's total darkening, over that of all other basins on the ground.
ZONE_SIDE = 160  # The maximum resolution of the zone that is searched, in pixels.


def shadow_areas(mattes: list[Matte], source: SourcePicture) -> dict[Matte, Tensor]:
    """Each layer's shadow `[H,W]`: as painted, or found from a plate or on even ground.

    Held pixels are never part of a shadow.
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
            if (shadow := ground_shadow(source.colour, solid, others)) is not None:
                areas[matte] = shadow | areas.get(matte, False)
    areas = {matte: area & ~source.held for matte, area in areas.items()}
    return {matte: area for matte, area in areas.items() if area.any()}


def _travels(layer: Layer) -> bool:
    """Whether a layer goes along the ground. A limb's shadow stays, and so does a jumper's."""
    spots, anchor = layer.region.points(50), layer.warp.anchor
    # An object that shrinks as it travels has a fixed point, so its anchor is tested instead.
    if anchor is not None:
        spots = torch.cat([spots, torch.tensor([[anchor.real], [anchor.imag]])], 1)
    probes = layer.lift(spots)
    trajectory = layer.warp.track(probes)
    moves = torch.stack([trajectory(time)[:2] - probes[:2] for time in (0, 0.25, 0.5, 0.75, 1)])
    across, up = moves[:, 0].abs().amax(0), -moves[:, 1].amin(0)
    return bool((across.min() if anchor is None else across[-1]) > 2 and across.mean() > up.mean())


def cast_shadow(
    source: SourcePicture, composite: Tensor, area: Tensor, holes: Tensor, soft: bool
) -> Shadow:
    """The shadow in `area`, which is also cast on `composite`, in place.

    If `soft`, the shadow is blurred, so the result does not reproduce the picture exactly.
    """
    planes, picture = source.colour, source.rect
    rect = picture.around_mask(area).grown(5) & picture
    own, lit, area, holes = (rect.cut(each, picture) for each in (planes, composite, area, holes))
    change = shadow_factor(own, lit, area, holes | rect.cut(source.held, picture))
    if soft:
        change = softened(change, max(picture.size)) * (area | holes)
    darken(lit, change)
    # Where the picture's side crops the shadow, it is continued outward and faded.
    extension = round(EXTENSION * max(picture.size))
    longer = Rect(
        rect.left - extension * (rect.left == picture.left),
        rect.top,
        rect.right + extension * (rect.right == picture.right),
        rect.bottom,
    )
    x = torch.arange(longer.left, longer.right)
    fade = 1 - (x - x.clamp(rect.left, rect.right - 1)).abs() / extension
    return Shadow(longer, longer.cut(change, rect, True) * fade, longer.cut(area, rect))


def plate_shadows(
    picture: Tensor, plate: Tensor, objects: Sequence[Tensor], held: Tensor
) -> list[Tensor]:
    """Each object's shadow `[H,W]`, found by comparing the picture `[3,H,W]` with its clean plate.

    A shadow is an area near the object that is darker than the plate and passes `can_be_shadow`.
    """
    covered = torch.stack(list(objects)).any(0)
    free, sigma = ~covered & ~held, max(1.0, BLUR * max(covered.shape))
    share = cv2.GaussianBlur(free.float().numpy(), (0, 0), sigma).clip(0.1)
    shown, lit = (
        np.log(cv2.GaussianBlur((each.mean(0) * free).numpy(), (0, 0), sigma) / share + DARK_OFFSET)
        for each in (picture, plate)
    )
    darkening = torch.from_numpy(lit - shown) * free
    # A model redraws every detail a little, and a shadow must stand out from that.
    noise = NOISE_FACTOR * float(darkening[::4, ::4].abs().median())
    labels, _ = islands(darkening > max(LOW_THRESHOLD, noise))
    # A thing in the air is some way from its shadow.
    near = distance_to(covered) < max(3 * sigma, 0.25 * float(covered.sum()) ** 0.5)
    radius, shadows = round(2 * sigma), torch.zeros_like(covered)
    # Compared with the plate's local minimum, so that a blurred or shifted edge seeds no shadow.
    min_darkening = (
        torch.from_numpy(cv2.erode(lit, np.ones((radius | 1,) * 2, np.uint8)) - shown) * free
    )
    for label in labels[(min_darkening > HIGH_THRESHOLD + noise) & near].unique():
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

    Where it does not, the plate has erased part of a dark object, such as a neighbour's leg.
    """
    if not (rim.any() and (inner := shrink(piece, radius)).any()):
        return False
    inside = nearest_in(inner)[0][rim]
    step = darkening.take(inside)
    is_cut = (step > HIGH_THRESHOLD) & (shown[rim] - shown.take(inside) < step / 3)
    return bool(is_cut.float().mean() < MAX_CUT_SHARE)


def can_be_shadow(picture: Tensor, lit: Tensor, area: Tensor) -> bool:
    """Whether `area` `[h,w]` of a picture `[3,h,w]` can be the ground `lit` with less light on it.

    A shadow keeps the ground's hue, and ambient light reaches at least its outer part.
    """
    shown, ground = picture[:, area] + DARK_OFFSET, lit[:, area] + DARK_OFFSET
    outer = float(np.quantile((shown.mean(0) / ground.mean(0)).numpy(), 0.7))
    cosine = torch.cosine_similarity(shown.mean(1), ground.mean(1), dim=0)
    return outer > MIN_AMBIENT and float(cosine) > math.cos(math.radians(MAX_HUE_SHIFT))


def ground_shadow(picture: Tensor, solid: Tensor, others: Tensor) -> Tensor | None:
    """`[H,W]`: the shadow at the foot of an object `[H,W]` on even ground, or None.

    It must not lie mostly on the `others` `[H,W]`.

    A shadow is a closed basin of brightness, which a flood fill finds (Zhu and Woodcock, 2012). A
    railing or a dark verge reaches the edge of the search zone, so it is no closed basin.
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
    barriers = torch.from_numpy(own > 0)
    # A side of the picture may close a basin. If both did, a kerb across the picture would count as
    # a shadow, so the farther one is left open.
    open_left, open_right = zone.left > 0, zone.right < whole.right
    if not (open_left or open_right or left == 0 or right == whole.right):
        open_left = left > whole.right - right
        open_right = not open_left
    darkening = _basins(colour.mean(0).numpy(), barriers, open_left, open_right)

    # In the object's heights: how far above its lowest point each row is, and each pixel from it.
    height = (bottom - top) * size.height / zone.size.height
    above = (bottom - zone.top) / (bottom - top) - (torch.arange(size.height)[:, None] + 1) / height
    shadow = _shadow_basins(
        darkening, barriers, above.expand_as(barriers), distance_to(barriers) / height
    )
    if shadow is None or taken[shadow].mean() > 0.25:
        return None
    if not can_be_shadow(colour, fill_smoothly(colour, ~grow(shadow | barriers, 1), 1), shadow):
        return None
    # Grown to include the penumbra, and parts on lighter ground that the threshold missed.
    area = cv2.resize(distance_to(shadow).numpy(), zone.size) <= max(1.5, FOOT_REACH * height / 2)
    return whole.cut(torch.from_numpy(area), zone)


def _shadow_basins(
    darkening: Tensor, barriers: Tensor, above: Tensor, away: Tensor
) -> Tensor | None:
    """`[h,w]`: the basins that make up a shadow, or None if they are not clearly one.

    The test is strict, because a false shadow would drag part of the ground along with the object.
    """
    labels, _ = islands(darkening > HIGH_THRESHOLD)
    low = above <= FOOT_REACH
    if not (
        cores := labels * (low & (away <= FOOT_REACH) & (darkening > MIN_CORE_DARKENING))
    ).any():
        return None
    # It is mostly one basin, with the pieces that wheels or feet cut off.
    masses = torch.bincount(labels.flatten(), (darkening * (labels > 0)).flatten())
    main = cores.take(masses[cores].argmax())
    shadow = (labels == main) | torch.isin(labels, cores[grow(barriers, 1)]) & (labels > 0)
    total = darkening[shadow].sum()
    is_whole = 2 * masses[main] >= total
    stands_out = total > MIN_DOMINANCE * darkening[(labels > 0) & low & ~shadow].sum()
    is_under = 3 * (shadow.any(0) & barriers.any(0)).sum() >= barriers.any(0).sum()
    # A wall or a hedge behind the object ends above its feet.
    lowest, highest = above[shadow].aminmax()
    lies_flat = (
        above[shadow].mean() < FOOT_REACH / 2
        and lowest < FOOT_REACH / 5
        and highest - lowest < MAX_HEIGHT
    )
    return shadow if is_whole and stands_out and is_under and lies_flat else None


def _basins(grey: np.ndarray, barriers: Tensor, open_left: bool, open_right: bool) -> Tensor:
    """`[h,w]`: how far each pixel's log brightness lies below the rim of its basin."""
    log = np.log(grey.clip(0) + DARK_OFFSET)
    depth = (log.max() + 1 - log) * ~barriers.numpy()
    outlets = np.zeros_like(depth)
    outlets[[0, -1]], outlets[1:-1, 0], outlets[1:-1, -1] = 1, open_left, open_right
    fill_level = reconstructed(depth * outlets, depth, max(depth.shape))
    return torch.from_numpy((depth - fill_level) * (fill_level > 0))


def shadow_factor(picture: Tensor, lit: Tensor, area: Tensor, under: Tensor) -> Tensor:
    """The factor less 1 `[3,h,w]` that turns `lit` into the picture within `area`.

    It is extended `under` the object, so that no bright line shows along the outline.
    """
    change = (((picture + DARK_OFFSET) / (lit + DARK_OFFSET)).clamp(max=MAX_GAIN) - 1) * area
    return fill_smoothly(change, ~under, relaxations=2) * grow(area, 4)


def softened(change: Tensor, scale: int) -> Tensor:
    """A `shadow_factor` over inpainted ground, blurred and thresholded to remove texture error.

    `scale` is the picture's long side.
    """
    planes = [cv2.GaussianBlur(plane.numpy(), (0, 0), BLUR * scale) for plane in change]
    blurred = torch.from_numpy(np.stack(planes))
    return blurred.clamp(max=0) * (-blurred.amin(0) / HIGH_THRESHOLD).clamp(0, 1)
