"""Stream strokes become currents: velocity fields that follow them and run along the banks."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import splu
from torch import Tensor

from ..errors import InputError
from ..motion.arrows import Stream
from ..motion.current import Current
from ..motion.masks import extend_into, islands
from ..motion.oscillation import Oscillation, plane_waves
from ..motion.rect import Rect, Reframing
from ..motion.region import Region
from ..motion.scene import Scene
from ..motion.size import Size
from .strokes import StrokeRegion, tangents, trace

CELLS = 64  # Along the longer side of a region.
STROKE_WEIGHT = 50.0  # The weights are relative to smoothness within the water, which has 1.
BANK_WEIGHT = 4.0
LAND_WEIGHT = 0.01
INERTIA = 0.02  # Keeps the strokes' heading, so that a bank steers only the cells near it.
# Over this range of squared cosines between the current and a bank's normal, the bank changes from
# a wall to an open boundary.
OPENING_RANGE = (0.5, 0.85)
MAX_ROCK_AREA = 0.15  # Of the water's area. A smaller island is a rock, which is always a wall.
DEPTH_RANGE = (0.1, 3.0)  # How far depth may change a speed.

MAX_TRAVEL = 0.12  # In one cycle, in long sides.
MIN_TRAVEL = 0.025
MAX_STRETCH = 1.2  # In one cycle.
MAX_INFLOW = 1 / 3  # The share of a region that shows mirrored texture at mid-cycle.
MIN_CYCLE_FRAMES = 4  # With fewer, the texture would flicker or seem to stand still.

RIPPLE_LENGTH, RIPPLE_HEIGHT = 0.035, 0.004  # In long sides, nearest the camera.
FAR_RIPPLE_SCALE = 0.35  # Their size at the top of the region.
EDDY_STRAIN = 0.3


def with_streams(
    scene: Scene,
    streams: Sequence[Stream],
    patches: Sequence[StrokeRegion],
    held: Tensor,
    inverse: Tensor | None,
    frames: int,
) -> Scene:
    """The scene with each patch's current on the layer that shows it, but not where it is `held`.

    `held` and the inverse depth are `[H,W]`.
    """
    whole, layers = Rect.of(scene.size), [scene.background, *scene.layers]
    moved = torch.zeros_like(held)
    for layer in scene.layers:
        if layer.leaves_hole_in(scene.background):
            moved |= layer.region.on(whole) > 0.5
    taken = held.clone()
    # Where regions overlap, as smoke does the sky, the smaller keeps the pixels.
    for patch in sorted(patches, key=lambda patch: int(patch.region.sum())):
        patch.refuse_if_still("Stream", streams, held)
        if not (mask := patch.region & ~taken).any():
            raise InputError(
                f"A stream of another kind has all of stream {patch.strokes[0] + 1}'s region. "
                "Give both the same kind, or paint a region for each."
            )
        taken |= mask
        region = Region.of(mask)
        shares = (layer.region.overlap(region) / region.area for layer in layers)
        if rank := max((n for n, share in enumerate(shares) if share > 0.5), default=0):
            mask &= layers[rank].region.on(whole) > 0.5
        else:  # It also runs behind what moves in front of it.
            mask = extend_into(mask & ~moved, moved)
        current = _current([streams[index] for index in patch.strokes], mask, inverse, frames)
        layers[rank] = replace(layers[rank], currents=(*layers[rank].currents, current))
    return replace(scene, background=layers[0], layers=tuple(layers[1:]))


def _current(
    strokes: Sequence[Stream], mask: Tensor, inverse: Tensor | None, frames: int
) -> Current:
    size, region = Size(*mask.shape[::-1]), Region.of(mask)
    max_cycles = max(1, frames // MIN_CYCLE_FRAMES)
    first, speed = strokes[0], max(size) * sum(each.speed for each in strokes) / len(strokes)
    curves = [trace(stroke, size) for stroke in strokes]
    x, y = sum((curve[:, -1] - curve[:, 0] for curve in curves), torch.zeros(2)).tolist()
    if first.kind == "ripples":
        wobble = _ripples(first, region.rect, max(size), y, speed, max_cycles)
        return Current(region, region.rect, torch.zeros(2, 1, 1), wobble=wobble)

    step = max(2, math.ceil(max(region.rect.size) / CELLS))
    count = Size(*(-(-side // step) + 4 for side in region.rect.size))
    rect = Rect.of(count.scaled(step), *region.rect.grown(2 * step)[:2])

    def on_cells(plane: Tensor) -> np.ndarray:
        part = rect.cut(plane, Rect.of(size), replicate=True).float().contiguous()
        return cv2.resize(part.numpy(), count, interpolation=cv2.INTER_AREA)

    cover = on_cells(mask)
    points = Reframing(count, rect.size, *rect[:2]).backward(torch.cat(curves, 1))
    cells = Rect.of(count).flat_index(points).numpy()
    speeds = np.repeat([max(size) * each.speed for each in strokes], curves[0].shape[1])
    directions = torch.cat([tangents(curve) for curve in curves], 1).numpy()
    rocks = on_cells(_rocks(mask)) if first.kind == "water" else None
    velocity = _field(cover, cells, directions, speeds, rocks)
    if inverse is not None and first.kind != "sky":  # A sky's depth is mostly noise.
        near = on_cells(inverse * mask) / cover.clip(1e-6)
        near = near + 0.05 * near.max()
        # The speeds hold at the strokes' mean depth.
        if (on_water := cover.ravel()[cells] > 0).any():
            factor = (near / near.ravel()[cells[on_water]].mean()).clip(*DEPTH_RANGE)
            velocity *= _spread(cover, factor)

    current = Current(region, rect, torch.from_numpy(velocity).float())
    current = replace(current, cycles=min(_cycles(current, max(size)), max_cycles))
    if first.kind == "smoke":
        return replace(current, wobble=_eddies(first, current, math.atan2(y, x), speed, max_cycles))
    return current


def _rocks(mask: Tensor) -> Tensor:
    labels, areas = islands(~mask)
    small = areas < MAX_ROCK_AREA * mask.sum()
    small[torch.cat([labels[0], labels[-1], labels[:, 0], labels[:, -1]])] = False
    return small[labels] & ~mask


def _laplacian(cover: np.ndarray) -> sparse.csr_array:
    """The graph Laplacian of cells `[h,w]`, each edge weighted by its cells' lesser `cover`."""
    index = np.arange(cover.size).reshape(cover.shape)
    one = np.r_[index[:, :-1].ravel(), index[:-1].ravel()]
    other = np.r_[index[:, 1:].ravel(), index[1:].ravel()]
    weights = np.minimum(cover.ravel()[one], cover.ravel()[other]) + LAND_WEIGHT
    links = sparse.coo_array((weights, (one, other)), shape=(cover.size,) * 2, dtype=float)
    return sparse.csr_array(sparse.csgraph.laplacian(links + links.T))


def _solve(matrix: sparse.sparray, known: np.ndarray) -> np.ndarray:
    return np.asarray(splu(sparse.csc_array(matrix), permc_spec="MMD_AT_PLUS_A").solve(known))


def _spread(cover: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Values `[h,w]` that are valid only under `cover`, smoothed and extended to other cells."""
    weights = cover.ravel().astype(float)
    system = _laplacian(cover) + sparse.diags_array(weights)
    return _solve(system, weights * values.ravel()).reshape(cover.shape)


def _field(
    cover: np.ndarray,
    cells: np.ndarray,
    directions: np.ndarray,
    speeds: np.ndarray,
    rocks: np.ndarray | None,
) -> np.ndarray:
    """The velocity `[2,h,w]` that is smoothest within the water, of which each cell has `cover`.

    Samples of the strokes lie in `cells` `[S]`, with `directions` `[2,S]` and `speeds` `[S]`. If
    `rocks` `[h,w]` are given, flow across a bank is penalised too. A bank that the current meets
    head on stays open: the water comes over a lip there, or passes behind something.
    """
    samples = np.bincount(cells, minlength=cover.size)
    sums = np.array([np.bincount(cells, each, cover.size) for each in (*directions, speeds)])
    pulls = STROKE_WEIGHT * sums / samples.clip(1)
    system = _laplacian(cover) + sparse.diags_array(STROKE_WEIGHT * (samples > 0))
    solved = _solve(system, pulls.T).T
    heading, speed = solved[:2], solved[2]

    speed = speed * (4 * np.hypot(*heading)).clip(max=1)  # Opposed currents slow where they meet.

    def unit(vectors: np.ndarray) -> np.ndarray:
        return np.asarray(vectors / np.hypot(*vectors).clip(1e-6))

    if rocks is not None:
        slope = np.array(np.gradient(cv2.GaussianBlur(cover, (0, 0), 1))[::-1]).reshape(2, -1)
        normal = unit(slope)
        closed = (cv2.GaussianBlur(rocks, (0, 0), 1.5).ravel() > 0.02).astype(float)
        inertia = INERTIA * (cover.ravel() + LAND_WEIGHT)
        both = sparse.block_diag(2 * [system + sparse.diags_array(inertia)])
        for _ in range(2):  # The second pass uses the heading that the banks have bent.
            facing = (unit(heading) * normal).sum(0) ** 2
            weights = np.maximum(np.interp(facing, OPENING_RANGE, (1, 0)), closed) * np.hypot(
                *slope
            )
            across = sparse.hstack([sparse.diags_array(side) for side in normal])
            banks = across.T @ sparse.diags_array(BANK_WEIGHT * weights) @ across
            heading = _solve(both + banks, (pulls[:2] + inertia * unit(heading)).ravel())
            heading = heading.reshape(2, -1)
    return np.asarray(unit(heading) * speed).reshape(2, *cover.shape)


def _cycles(current: Current, scale: int) -> int:
    """The fewest cycles in which texture neither stretches into streaks nor mostly flows out."""
    points = current.region.points(1000)
    velocity = current.read(current.velocity, points)
    steps = torch.eye(2)[..., None]
    slopes = torch.cat([current.read(current.velocity, points + step) - velocity for step in steps])
    travel = float(velocity.norm(dim=0).quantile(0.9)) / scale
    stretch = float(slopes.norm(dim=0).quantile(0.8))
    cycles = max(1, math.ceil(max(travel / MAX_TRAVEL, stretch / MAX_STRETCH) - 1e-3))
    while travel / (cycles + 1) > MIN_TRAVEL:
        upstream = points - velocity / (2 * cycles)
        if current.region.contains(upstream).float().mean() > 1 - MAX_INFLOW:
            break
        cycles += 1
    return cycles


def _nodes(rect: Rect, spacing: float) -> Tensor:
    """Pixels `[2,h,w]` over `rect`, about `spacing` apart."""
    count = rect.size.scaled(1 / max(1, int(spacing)))
    return Reframing(count, rect.size, *rect[:2]).forward(count.grid())


def _eddies(
    stream: Stream, current: Current, heading: float, speed: float, max_cycles: int
) -> Oscillation:
    """Two octaves of transverse waves, which are divergence-free and travel with the current."""
    generator, modes = torch.Generator().manual_seed(stream.seed), []
    largest = max(16, current.region.area**0.5 / 1.5)
    nodes = _nodes(current.rect, largest / 16)
    for octave in (1, 2):
        length = largest / octave
        waves, directions = plane_waves(nodes / length, generator, heading, 1.1)
        sideways = torch.stack([-directions[:, 1], directions[:, 0]]).to(waves.dtype)
        height = stream.strength * EDDY_STRAIN * length / math.tau
        cycles = min(round(speed / length) + octave, max_cycles)
        modes.append((float(cycles), height * torch.tensordot(sideways, waves, 1)))
    return Oscillation.of(modes)


def _ripples(
    stream: Stream, rect: Rect, scale: int, downward: float, speed: float, max_cycles: int
) -> Oscillation:
    """Horizontal ripples that grow toward the camera. They distort texture but do not advect it."""
    generator, modes = torch.Generator().manual_seed(stream.seed), []
    x, y = _nodes(rect, RIPPLE_LENGTH * FAR_RIPPLE_SCALE * scale / 4)
    growth = (1 - FAR_RIPPLE_SCALE) / rect.size.height
    near = FAR_RIPPLE_SCALE + growth * (y - rect.top)
    # On the water's own plane, where the waves are all of one size.
    plane = torch.stack([(x - x.mean()) / near / 3, near.log() / growth])
    for shortness in (1, 1.5):
        length = RIPPLE_LENGTH * scale / shortness
        waves, _ = plane_waves(plane / length, generator, math.copysign(math.pi / 2, downward), 0.9)
        swing = stream.strength * RIPPLE_HEIGHT * scale / shortness**2 * near * waves.sum(0)
        cycles = min(max(round(speed / length), round(shortness)), max_cycles)
        modes.append((float(cycles), torch.stack([swing, 0.4j * swing])))
    return Oscillation.of(modes)
