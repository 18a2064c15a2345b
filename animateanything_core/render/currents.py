"""Texture advection along currents, in cycles that loop seamlessly.

In each cycle one copy of the texture is carried forward from the start and another backward from
the end, and the first fades into the second (Holynski et al., 2021). A plain cross-fade loses
contrast, so detail is amplified to preserve its variance (Heitz and Neyret, 2018).
"""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from ..motion.current import Current, between
from ..motion.masks import as_bytes, extend_into, flat_indices, nearest_in
from ..motion.rect import Rect, Reframing
from ..motion.size import Size

Place = tuple[slice, slice]
Maps = list[np.ndarray]  # The x and the y `[h,w]`, which OpenCV reads faster apart than in pairs.

FEATHER = 0.008  # In long sides, inward from the outline.
RIM = 0.005  # In long sides. Colours this near the outline may be the bank's, so are not advected.
MAPS_PER_CYCLE = 6  # Backward maps precomputed for each direction of a cycle.
# The shares of a cycle at which the loss of detail is measured.
GAIN_AGES = 0.03, 0.15, 0.3, 0.43, 0.5, 0.57, 0.7, 0.85, 0.97
MAX_GAIN = 1.7
FINE_SCALE = 2  # Pixels. The radius of the detail that reads as sharpness.
REFLECTIONS = 3
STRIDE = 3
SUBSET = np.s_[::STRIDE, ::STRIDE]  # Enough pixels for a statistic.
STRIP_PIXELS = 32_000  # A strip's working arrays stay in the processor's cache.
# Advected textures are 16-bit fixed point from -2 to 2, which is faster to sample than floats.
ONE, ZERO = 2**14, 2**15
# Bilinear sampling keeps 2/3 of the power at a period of 4 pixels, on average. This restores it.
SHARPEN = np.array([[0, -1, 0], [-1, 13, -1], [0, -1, 0]], np.float32) / 9


def flowing(
    currents: Sequence[Current], texture: Tensor, rect: Rect, scale: int, is_plate: bool = False
) -> Callable[[float], Tensor]:
    """A texture `[h,w,4]` over `rect` at each time. `scale` is the picture's long side.

    The last channel is not advected. If `is_plate`, it marks invented pixels, and each current is
    extended into the invented pixels next to it.
    """
    if not currents:
        return lambda time: texture
    still = texture.numpy().copy()
    invented = torch.from_numpy(still[..., 3] > 0.5)
    height = max(1, STRIP_PIXELS // rect.size.width)
    # For each strip of rows: each advection in it, and its part of the texture and of its own box.
    strips: dict[int, list[tuple[_Advection, Place, Place]]] = {
        top: [] for top in range(0, len(still), height)
    }
    advections = []
    for current in currents:
        region = current.region.on(rect) > 0.5
        if is_plate:
            region = extend_into(region, invented)
        if not region.any():
            continue
        box = rect.around_mask(region).grown(1) & rect
        place = box.within(rect)
        advections.append(_Advection(current, still[place], region[place], box, scale))
        for top, parts in strips.items():
            strip = Rect.of(rect.size, rect.left, rect.top + top)
            if not (part := strip.around_mask(region[top : top + height])).is_empty:
                parts.append((advections[-1], part.within(rect), part.within(box)))
    # A strip that one current fills has no still part, so it is written straight into the frame.
    open_strips = {
        top
        for top, parts in strips.items()
        if len(parts) == 1 and parts[0][0].fills(parts[0][2], still[top : top + height])
    }

    def at(time: float) -> Tensor:
        frame = np.empty_like(still)
        paint = {advection: advection.at(time) for advection in advections}
        for top, parts in strips.items():
            rows = frame[top : top + height]
            if top not in open_strips:
                rows[:] = still[top : top + height]
            for advection, place, own in parts:
                paint[advection](frame[place], own, top in open_strips)
            if parts:
                rows.clip(0, 1, out=rows)
        return torch.from_numpy(frame)

    return at


class _Advection:
    """One current over `rect`. It subtracts the flowing part from `still` `[h,w,4]`, in place."""

    def __init__(self, current: Current, still: np.ndarray, region: Tensor, rect: Rect, scale: int):
        self._current = current
        inside = cv2.distanceTransform(as_bytes(region), cv2.DIST_L2, 3).clip(max=scale)
        # The feather narrows with the region, so that the middle of a thin stream still flows.
        widest = cv2.dilate(inside, np.ones((2 * math.ceil(FEATHER * scale) + 1,) * 2, np.uint8))
        alpha = inside / widest.clip(1, FEATHER * scale + 1)
        alpha = alpha.clip(max=1, out=alpha) ** 2 * (3 - 2 * alpha)
        self._alpha = cv2.merge([alpha, alpha, alpha, np.zeros_like(alpha)])
        core = inside > np.minimum(RIM * scale, widest / 2)
        self._rest = _mirrored(still, torch.from_numpy(core))
        torch.from_numpy(still).addcmul_(
            *map(torch.from_numpy, (self._alpha, self._rest)), value=-1
        )

        self._grid = _CurrentGrid(current, current.velocity, rect)
        self._wobble_grid = current.wobble and _CurrentGrid(
            current, current.wobble.modes[0, 0], rect
        )
        self._travel = float(current.velocity.norm(dim=0).mean()) / current.cycles
        # OpenCV reads much faster within an image than past its edge, so the texture has a margin.
        margin = min(math.ceil(current.velocity.abs().max() / current.cycles) + 2, scale // 6)
        nodes = self._grid.nodes
        paths = (current.integrate(nodes, way / current.cycles, MAPS_PER_CYCLE) for way in (-1, 1))
        self._paths = [path.sub_(rect.grown(margin).corner(nodes)) for path in paths]
        # Features larger than the displacement match in both copies, so they lose no contrast.
        radius = max(1, round(min(self._travel / 4, scale / 40)))
        self._detail_axis, detail = _detail(self._rest, core, radius)
        border = margin, margin, margin, margin, cv2.BORDER_REFLECT
        fixed = _fixed_point(self._rest)
        fixed[..., 3] = _fixed_point(detail)
        self._soft = cv2.copyMakeBorder(fixed, *border)
        self._sharp = cv2.filter2D(self._soft, -1, SHARPEN)
        self._gains = self._measured_gains(detail, core)

    def _measured_gains(self, detail: np.ndarray, core: np.ndarray) -> list[float]:
        """The gain at each phase of a cycle that restores the variance of the finest detail.

        The cross-fade loses no variance where the copies agree, as on streaks along the current,
        and half where they are uncorrelated. Stretching loses more.
        """
        weights = core.view(np.uint8)

        def contrast(image: np.ndarray) -> float:
            return (
                float(cv2.meanStdDev(_high_pass(image, FINE_SCALE), mask=weights)[1][0, 0]) + 1e-6
            )

        gains, rest = [], contrast(detail)
        for age in GAIN_AGES:
            first, second = (
                _read(cv2.extractChannel(self._sharpened_for(maps), 3), maps, np.s_[:, :])
                for maps in self._maps(age)
            )
            gains.append(rest / contrast(_cross_faded(first, second, age)))
        return [1, *np.clip(gains, 1, MAX_GAIN), 1]

    def _maps(self, age: float) -> list[Maps]:
        """The backward maps of the copy that fades out, and of any that fades in."""
        shares = (age, 1 - age) if age else (age,)
        return [
            self._grid.enlarged(between(*each)) for each in zip(self._paths, shares, strict=False)
        ]

    def _sharpened_for(self, maps: Maps) -> np.ndarray:
        """The texture, pre-sharpened to offset the blur of bilinear sampling at `maps`.

        The blur depends on the sub-pixel offset of the samples. In a slow, uniform current that
        offset is the same everywhere, so a fixed sharpening would make the texture pulse.
        """
        phases = np.array([each[SUBSET][SUBSET] for each in maps]) % 1
        amount = 6 * float((phases * (1 - phases)).mean())  # 1 for uniformly distributed offsets.
        if abs(amount - 1) < 0.1:
            return self._sharp
        return cv2.addWeighted(self._sharp, amount, self._soft, 1 - amount, 0)

    def fills(self, part: Place, still: np.ndarray) -> bool:
        """Whether a part of the current covers a strip `still` fully, leaving nothing static."""
        alpha = self._alpha[part]
        return bool(alpha.shape == still.shape and alpha[..., 0].min() == 1 and not still.any())

    def at(self, time: float) -> Callable[[np.ndarray, Place, bool], None]:
        """A function that adds a part of the current at `time` to a frame, or overwrites it."""
        current = self._current
        elapsed = current.elapsed(time)
        age = round(elapsed * current.cycles, 9) % 1 if self._travel else 0
        maps, displaced = self._maps(age), age > 0
        if current.wobble and self._wobble_grid:
            wobble = current.read(current.wobble.at(elapsed), self._wobble_grid.nodes)
            shift = self._wobble_grid.enlarged(wobble)
            displaced |= bool(wobble.any())
            maps = [list(map(cv2.subtract, each, shift)) for each in maps]

        textures = [self._sharpened_for(each) for each in maps]
        restore = np.diag(np.array([1, 1, 1, 0], np.float32))
        restore[:3, 3] = (np.interp(age, (0, *GAIN_AGES, 1), self._gains) - 1) * self._detail_axis

        def paint(still: np.ndarray, part: Place, replaces: bool) -> None:
            moved = self._rest[part]
            if displaced:
                copies = [_read(*each, part) for each in zip(textures, maps, strict=True)]
                moved = _cross_faded(copies[0], copies[-1], age)
            moved = cv2.transform(moved, restore, still if replaces else None)
            if not replaces:
                cv2.accumulateProduct(moved, self._alpha[part], still)

        return paint


def _detail(texture: np.ndarray, core: np.ndarray, radius: int) -> tuple[np.ndarray, np.ndarray]:
    """The principal colour axis `[3]` of a texture's detail, and the detail `[h,w]` along it.

    As a single plane, the detail fits in the texture's spare channel and needs no extra sampling.
    """
    samples = _high_pass(texture[SUBSET].copy(), math.ceil(radius / STRIDE))[core[SUBSET]][:, :3]
    hue = np.linalg.eigh(samples.T @ samples)[1][:, -1]
    return hue, _high_pass(cv2.transform(texture, np.append(hue, 0)[None]), radius)


def _high_pass(image: np.ndarray, radius: int) -> np.ndarray:
    window = (2 * radius + 1,) * 2
    return cv2.subtract(image, cv2.blur(cv2.blur(image, window), window))


class _CurrentGrid:
    """Nodes `[2,h,w]` over `rect`, about as dense as one of a current's fields `[2,h,w]`."""

    def __init__(self, current: Current, field: Tensor, rect: Rect):
        step = max(1, current.rect.size.width // field.shape[2])
        # One node beyond each edge, since OpenCV's resize does not extrapolate.
        count = Size(*(-(-side // step) + 2 for side in rect.size))
        self._size = Size(count.width * step, count.height * step)
        stretch = Reframing(count, self._size, rect.left - step, rect.top - step)
        self.nodes = stretch.forward(count.grid())
        self._place = rect.within(rect.grown(step))

    def enlarged(self, values: Tensor) -> Maps:
        """From `[2,h,w]` at the nodes to every pixel of the rectangle."""
        return [cv2.resize(plane, self._size)[self._place] for plane in values.numpy()]


def _fixed_point(values: np.ndarray) -> np.ndarray:
    return cv2.addWeighted(values, ONE, values, 0, ZERO, dtype=cv2.CV_16U)


def _cross_faded(first: np.ndarray, second: np.ndarray, share: float) -> np.ndarray:
    """A mix of two fixed-point images, as floats."""
    return cv2.addWeighted(
        first, (1 - share) / ONE, second, share / ONE, -ZERO / ONE, dtype=cv2.CV_32F
    )


def _read(texture: np.ndarray, maps: Maps, part: Place) -> np.ndarray:
    x, y = maps
    return cv2.remap(texture, x[part], y[part], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def _mirrored(texture: np.ndarray, known: Tensor) -> np.ndarray:
    """`[h,w,4]` with the `known` pixels mirrored outward, so that the bank never flows in."""
    whole, nearest = Rect.of(Size(*known.shape[::-1])), nearest_in(known)[0].flatten()
    unknown = source = flat_indices(~known)
    width = known.shape[1]
    for _ in range(REFLECTIONS):
        mirror = nearest[source]
        x, y = 2 * (mirror % width) - source % width, 2 * (mirror // width) - source // width
        source = whole.flat_index(torch.stack([x, y]).float())
    filled = texture.copy()
    pixels = filled.reshape(-1, 4)
    pixels[unknown.numpy()] = pixels.take(nearest[source].numpy(), axis=0)
    return filled
