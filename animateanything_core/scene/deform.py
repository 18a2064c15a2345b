"""Bend one object so that it follows its arrows and is otherwise as rigid as it can be.

This is rigid moving least squares (Schaefer, McPhail and Warren, 2006), with points as complex
numbers, and with distances measured through the object so that one leg does not drag the other.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from torch import Tensor
from torch.nn import functional

from ..limits import MAX_FRAMES
from ..motion.masks import distance_to, grow, nearest_in
from ..motion.rect import Rect
from ..motion.sampling import sample
from ..motion.size import Size
from ..motion.squash import Squash
from ..motion.tracks import Paths
from ..motion.warp import Trajectory, Warp, to_complex, to_points
from .relief import Relief, swivel_for

VALUES_AT_ONCE = 500_000  # Small enough to stay in the processor's cache.
NEAREST_HANDLES = 12  # A point follows this many. Farther ones have next to no weight.
GRID_CELLS = 64
OUTSIDE_COST = 30.0  # How much longer a step counts outside the object than inside.
ENCLOSED_SHARE = 0.6  # A part that is joined along more of its outline than this has no hinge.
MIN_LEVER = 1.0  # In square roots of the part's area, the unit of the next three too.
SWIVEL_SHARE = 0.15  # Replaces `JOINT_SHARE` for a head that turns, so that the chin follows.
NECK_SHARE = 0.6  # How much of the body bends with a part.
JOINT_SHARE = 0.35  # The length over which a joint bends.


class Deformation(Warp):
    """A `region` `[H,W]` that follows its arrows' `paths`, and is tied to what is `held`.

    With `swivels`, it reaches its path mostly by yaw and pitch. These use `inverse` depth `[H,W]`.
    """

    def __init__(
        self,
        region: Tensor,
        paths: Paths,
        held: Tensor,
        swivels: bool = False,
        inverse: Tensor | None = None,
    ):
        picture = Rect.of(Size(held.shape[1], held.shape[0]))
        self._rect = picture.around_mask(region).grown(2) & picture
        self._origin = complex(*self._rect[:2])
        self._paths, self._swivels = paths, swivels
        region, held = (self._rect.cut(mask, picture) for mask in (region, held))
        moves = torch.view_as_complex(paths.at(np.linspace(0, 1, 49)).positions) - paths.spots
        travel = moves.abs().amax(0)
        self._handles = paths.spots - self._origin
        share = SWIVEL_SHARE if swivels else JOINT_SHARE
        length = max(share * math.sqrt((region & ~held).sum()), float(travel.max()) / 3)
        freedom, hinge = _joint(region & ~held, held, self._handles, length)
        self._anchor = complex(paths.spots[travel.argmin()])
        self._lever = None
        if hinge is not None:
            self._anchor = hinge + self._origin
            if len(self._handles) > 1:
                self._handles = torch.cat([self._handles, self._handles.new_tensor([hinge])])
            elif lever := complex(self._handles[0]) - hinge:
                # It swings as one piece. An arrow close to the hinge must not spin it.
                self._lever = lever * max(1, MIN_LEVER * math.sqrt(region.sum()) / abs(lever))
        self._freedom = None if freedom is None else freedom[None]
        self._geodesic_ratios = (
            _geodesic_ratios(region, self._handles) if len(self._handles) > 1 else None
        )
        self._relief = None
        if swivels or any(p.arrow.changes("yaw") or p.arrow.changes("pitch") for p in paths.all):
            inverse = None if inverse is None else self._rect.cut(inverse, picture)
            self._relief = Relief(region, inverse, max(picture.size), freedom is None)
        self._squashes = [
            (index, Squash(path))
            for index, handle in enumerate(paths.handles)
            for path in handle
            if path.arrow.squashes
        ]
        self._pose = lru_cache(MAX_FRAMES)(self._pose_at)

    @property
    def anchor(self) -> complex:
        return self._anchor

    def _pose_at(self, time: float) -> tuple[Tensor, float, float]:
        """Each handle's displacement and its spin less 1, `[2,N]`; then the yaw and the pitch."""
        times = np.array([time], float)
        tracks = self._paths.at(times)
        moves = torch.view_as_complex(tracks.positions[0]) - self._paths.spots
        yaw = pitch = 0.0
        if self._relief:
            yaw, pitch = (
                math.radians(sum(path.channel(name, times)[0] for path in self._paths.all))
                for name in ("yaw", "pitch")
            )
            if self._swivels:
                arms = self._relief.arms(self._handles[: len(moves)])
                more = swivel_for(complex(moves[0]), float(arms[2, 0]))
                moves = moves - self._relief.turned(arms, *more)
                yaw, pitch = yaw + more[0], pitch + more[1]
        swing = torch.sgn(1 + moves / self._lever) if self._lever else 1
        pose = torch.stack([moves, tracks.spin[0] * swing - 1])
        return functional.pad(pose, (0, len(self._handles) - len(moves))), yaw, pitch

    def track(self, points: Tensor) -> Trajectory:
        device, start = points.device, to_complex(points)
        local = start - self._origin
        freedom = None
        if self._freedom is not None:
            freedom = sample(self._freedom.to(device), torch.view_as_real(local).T)[0]
        handles = self._handles.to(device)
        if len(handles) == 1:
            displacement = _about_handle(local - handles)
        else:
            batches = local.split(max(1000, VALUES_AT_ONCE // len(handles)))
            nearest, weights = map(torch.cat, zip(*map(self._weights, batches), strict=True))
            displacement = _rigid_fit(local, handles, nearest, weights)
        arms = self._relief.arms(local) if self._relief else None

        def at(time: float) -> Tensor:
            pose, yaw, pitch = self._pose(time)
            shifts, spins = pose.to(device)
            moves = displacement(shifts, spins)
            if self._relief and arms is not None:
                moves = moves + self._relief.turned(arms, yaw, pitch) * (1 + spins[0])
            for index, squash in self._squashes:
                moves = moves + squash.displacement(local + moves - (handles + shifts)[index], time)
            return to_points(start + (moves if freedom is None else moves * freedom), points[2])

        return at

    def _weights(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The handles `[P,K]` that each of points `[P]` follows, and their weights."""
        assert self._geodesic_ratios is not None
        handles = self._handles.to(points.device)
        across, down = points.real[:, None] - handles.real, points.imag[:, None] - handles.imag
        ratios = _read(self._geodesic_ratios.to(points.device), points, self._rect.size.shape)
        squared = across.square_().addcmul_(down, down).mul_(ratios.square_())
        if len(handles) <= NEAREST_HANDLES:
            nearest = torch.arange(len(handles), device=points.device).expand_as(squared)
        else:
            squared, nearest = squared.topk(NEAREST_HANDLES + 1, largest=False)
        # The fourth power, so that what lies beyond a pin stays with the pin.
        weights = 1 / (squared + 1e-4).square()
        if len(handles) > NEAREST_HANDLES:
            # Subtracting the first excluded handle's weight makes each handle's influence end
            # smoothly.
            weights, nearest = weights[:, :-1] - 0.999 * weights[:, -1:], nearest[:, :-1]
        return nearest.int(), weights / weights.sum(1, keepdim=True)


def _about_handle(arms: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
    return lambda moves, spin: torch.addcmul(moves, spin, arms)


def _rigid_fit(
    points: Tensor, handles: Tensor, nearest: Tensor, weights: Tensor
) -> Callable[[Tensor, Tensor], Tensor]:
    """A function from the handles' displacements and spins `[N]` to those of points `[P]`."""
    to_handles = handles[nearest] - points[:, None]
    to_centre = (weights * to_handles).sum(1)
    arms = to_handles.sub_(to_centre[:, None])
    along, across = weights * arms.real, weights * arms.imag
    # The small constant keeps the rotation defined when all handles start at one point.
    inertia = (along * arms.real).addcmul_(across, arms.imag).sum(1) + 1e-9

    def blend(values: Tensor, factors: Tensor) -> Tensor:
        """For each point, the sum of its handles' `values` `[N]` times `factors` `[P,K]`."""
        table = torch.view_as_real(values)
        sums = functional.embedding_bag(nearest, table, mode="sum", per_sample_weights=factors)
        return torch.view_as_complex(sums)

    def displacement(moves: Tensor, spin: Tensor) -> Tensor:
        turn = blend(moves, along).add_(blend(-1j * moves, across)).add_(inertia).sgn()
        if spin.any():
            turn *= 1 + blend(spin, weights)
        return blend(moves, weights).addcmul_(1 - turn, to_centre)

    return displacement


def with_neck(part: Tensor, trunk: Tensor) -> tuple[Tensor, Tensor]:
    """A part `[H,W]` with the adjoining trunk that bends, and the trunk that it only touches.

    The joint is where the seam is thick and far from the part's tip. An enclosed part, such as an
    eye, is joined along its whole seam.
    """
    rim = grow(part, 1) & ~part
    joint = seam = rim & grow(trunk, 1)
    if not seam.any():
        return part, seam
    length = min(NECK_SHARE * math.sqrt(part.sum()), 0.3 * math.sqrt(trunk.sum()))
    beyond = trunk
    if seam.sum() <= ENCLOSED_SHARE * rim.sum():
        pixels = to_complex(Size(*part.shape[::-1]).grid())
        tip = pixels.flatten()[(distance_to(seam) * part).argmax()]
        thickness = distance_to(~grow(part | trunk, 1)) * seam
        best = (thickness * (pixels - tip).abs() ** 2).argmax()
        joint = seam & ((pixels - pixels.flatten()[best]).abs() <= 1.3 * thickness.flatten()[best])
        hinge = pixels[joint].mean()
        beyond = trunk & (((pixels - hinge) * torch.sgn(hinge - tip).conj()).real > -length / 2)
    to_joint = _distance_through(part | trunk | seam, joint)
    to_contact = distance_to(seam & ~joint)
    return part | beyond & (to_joint < length), (to_contact < length / 2) & (to_contact < to_joint)


def frame_contact(part: Tensor) -> Tensor:
    """`[H,W]`: where the picture's edge crops a wide section of a part, which anchors it there."""
    contact = torch.zeros_like(part)
    for edge in (np.s_[-1], np.s_[:, 0], np.s_[:, -1]):  # The top edge usually crops only hair.
        if part[edge].sum() > 0.4 * math.sqrt(part.sum()):
            contact[edge] |= part[edge]
    return contact


def _joint(
    moving: Tensor, held: Tensor, handles: Tensor, length: float
) -> tuple[Tensor | None, complex | None]:
    """How freely each pixel `[H,W]` moves, rising to 1 over `length`, and the spot it swings on."""
    seam = grow(moving, 1) & held
    if not seam.any():
        return None, None
    to_still = _distance_through(moving | seam, seam)
    rigid = moving & (to_still > length)
    x, y = torch.view_as_real(handles).round().long().T
    rigid[y.clamp(0, len(rigid) - 1), x.clamp(0, rigid.shape[1] - 1)] = True
    to_still = (to_still - 1).clamp(0, length)
    share = to_still / (to_still + distance_to(rigid) + 1e-6)
    freedom = (share**2 * (3 - 2 * share)).flatten()[nearest_in(moving | seam)[0]]

    # A head swings on its neck. An eye is joined all round, and only slides.
    if seam.sum() > ENCLOSED_SHARE * (grow(moving, 1) & ~moving).sum():
        return freedom, None
    row, column = seam.nonzero().float().mean(0).tolist()
    return freedom, complex(column, row)


def _distance_through(shape: Tensor, sources: Tensor) -> Tensor:
    """Each pixel's geodesic distance `[H,W]` from `sources`, within `shape`."""
    spots = to_complex(sources.nonzero().flip(1).T.float())
    ratios = _geodesic_ratios(shape, spots[:: max(1, len(spots) // 8)]).amin(0)[None, None]
    ratios = functional.interpolate(ratios, shape.shape, mode="bilinear")[0, 0]
    return distance_to(sources) * ratios


def _geodesic_ratios(shape: Tensor, handles: Tensor) -> Tensor:
    """The ratio `[N,h,w]` of geodesic distance through `shape` to straight distance, per handle."""
    size = Size(shape.shape[1], shape.shape[0])
    coarse = size.within(GRID_CELLS)
    inside = functional.adaptive_avg_pool2d(shape[None].float(), coarse.shape)[0] > 0
    cost = torch.where(inside, 1.0, OUTSIDE_COST).flatten()
    cells = torch.arange(coarse.pixels).view(coarse.shape)
    steps = [
        (cells[:, :-1], cells[:, 1:], 1.0),
        (cells[:-1], cells[1:], 1.0),
        (cells[:-1, :-1], cells[1:, 1:], math.sqrt(2)),
        (cells[:-1, 1:], cells[1:, :-1], math.sqrt(2)),
    ]
    tails = torch.cat([tail.flatten() for tail, _, _ in steps])
    heads = torch.cat([head.flatten() for _, head, _ in steps])
    lengths = torch.cat([torch.full((tail.numel(),), length) for tail, _, length in steps])
    x = ((handles.real + 0.5) * coarse.width / size.width).long().clamp(0, coarse.width - 1)
    y = ((handles.imag + 0.5) * coarse.height / size.height).long().clamp(0, coarse.height - 1)

    edges = (tails.int().numpy(), heads.int().numpy())
    costs = (lengths * (cost[tails] + cost[heads]) / 2).numpy()
    graph = coo_array((costs, edges), shape=(coarse.pixels,) * 2)
    through = torch.from_numpy(dijkstra(graph, directed=False, indices=cells[y, x].numpy()))
    # Divided by the octile distance, which cancels the bias of the 8-connected grid.
    across, down = (coarse.grid().flatten(1)[:, None] - torch.stack([x, y])[..., None]).abs()
    straight = across.maximum(down) + (math.sqrt(2) - 1) * across.minimum(down)
    ratio = (through + 1) / (straight + 1)
    ratio = ratio.float().unflatten(1, coarse.shape)
    # Cells just outside take their inner neighbour's value, or the outline would lag behind.
    inner = -functional.max_pool2d(-ratio.masked_fill(~inside, torch.inf), 3, 1, 1)
    return torch.where(inside | inner.isinf(), ratio, inner)


def _read(planes: Tensor, points: Tensor, shape: tuple[int, int]) -> Tensor:
    """Coarse planes `[N,h,w]` that span an image of `shape`, at its pixels `[P]`: `[P,N]`."""
    grid = (torch.view_as_real(points) + 0.5) * 2 / points.real.new_tensor(shape[::-1]) - 1
    values = functional.grid_sample(
        planes[None], grid[None, None], padding_mode="border", align_corners=False
    )
    return values[0, :, 0].T
