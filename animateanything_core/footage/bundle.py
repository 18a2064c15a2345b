"""Bundle adjustment: Levenberg-Marquardt with the Schur complement (Triggs et al. 2000).

Points are parametrised by inverse depth (Civera et al. 2008), so points at infinity and a camera
that only rotates need no special case. Pixels are measured from the frame's centre.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.transform import Rotation

NOISE_PIXELS = 1.0  # The scale of the Cauchy loss, once the median error is below it.
DEPTH_PRIOR = 0.03  # The weight that draws inverse depths to 1. It fixes the scene's scale.
# Prior weights on the log focal length, the distortion and the readout time, for camera moves that
# leave them unconstrained. The distortion's is high, or it would absorb unrelated errors.
LENS_PRIORS = np.array([10.0, 6000.0, 10.0])
FOCAL_RANGE = 0.3, 30.0  # As factors on the expected focal length.
CONVERGED = 1e-3  # Stop once a step lowers the cost by less than this share.
POINTS_PER_BLOCK = 256
# The layout of one camera's parameters in a step or a Jacobian.
ROTATION, CENTRE, FOCAL, DISTORTION, READOUT, UNKNOWNS = slice(0, 3), slice(3, 6), 6, 7, 8, 9


class Freedom(NamedTuple):
    """Which camera parameters may vary between frames, besides rotation."""

    travels: bool
    zooms: bool


class Observations(NamedTuple):
    """M observations of points by cameras.

    Attributes:
        camera, point: `[M]`, their indices.
        pixel: `[M,2]`, where it was seen.
        skew: `[M,2]`, its rolling-shutter displacement for a readout time of one frame.
    """

    camera: np.ndarray
    point: np.ndarray
    pixel: np.ndarray
    skew: np.ndarray

    def where(self, chosen: np.ndarray) -> "Observations":
        return Observations(*(column[chosen] for column in self))


@dataclass(frozen=True, eq=False)
class Cameras:
    """K cameras.

    Attributes:
        turns: `[K,3,3]`, world-to-camera.
        centres: `[K,3]`, in the world.
        focals: `[K]`, in pixels.
        distortions: `[K]`, radial: a ray of slope r lands at f r (1 + k r^2).
        readouts: `[K]`, the time from the top row's exposure to the bottom's, in frames.
    """

    turns: np.ndarray
    centres: np.ndarray
    focals: np.ndarray
    distortions: np.ndarray
    readouts: np.ndarray

    @classmethod
    def at_rest(cls, count: int, focal: float) -> "Cameras":
        turns = np.tile(np.eye(3), (count, 1, 1))
        return cls(turns, np.zeros((count, 3)), np.full(count, focal), *np.zeros((2, count)))

    def __len__(self) -> int:
        return len(self.focals)

    def take(self, index: np.ndarray | list[int]) -> "Cameras":
        return Cameras(*(column[index] for column in vars(self).values()))

    @classmethod
    def joined(cls, *parts: "Cameras") -> "Cameras":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def stepped(self, step: np.ndarray) -> "Cameras":
        """The cameras after a parameter update `step` `[K,9]`."""
        turns = Rotation.from_rotvec(step[:, ROTATION]).as_matrix() @ self.turns
        zoom = np.exp(step[:, FOCAL].clip(-0.5, 0.5))
        lens_terms = self.distortions + step[:, DISTORTION], self.readouts + step[:, READOUT]
        return Cameras(turns, self.centres + step[:, CENTRE], self.focals * zoom, *lens_terms)


@dataclass(frozen=True, eq=False)
class Points:
    """N points, each in the fixed frame of the camera that first saw it.

    Attributes:
        axes, origins: `[N,3,3]` and `[N,3]`, that frame in the world.
        coordinates: `[N,3]`, (x/z, y/z, 1/z) in it.
    """

    axes: np.ndarray
    origins: np.ndarray
    coordinates: np.ndarray


@dataclass(frozen=True, eq=False)
class Bundle:
    """Cameras and the points that they see."""

    cameras: Cameras
    points: Points

    def errors(self, seen: Observations) -> np.ndarray:
        """Reprojection errors `[M]`, in pixels."""
        return np.linalg.norm(self._project(seen)[0] - self._unskewed(seen), axis=1)

    def _unskewed(self, seen: Observations) -> np.ndarray:
        return seen.pixel - self.cameras.readouts[seen.camera, None] * seen.skew

    def _project(self, seen: Observations) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Pixels `[M,2]`, rays in the camera `[M,3]`, and baselines in the world `[M,3]`."""
        points, cameras = self.points, self.cameras
        slopes, inverse = points.coordinates[:, :2], points.coordinates[:, 2:]
        directions = np.einsum("nij,nj->ni", points.axes[..., :2], slopes) + points.axes[..., 2]
        baselines = points.origins[seen.point] - cameras.centres[seen.camera]
        world = directions[seen.point] + inverse[seen.point] * baselines
        rays = np.einsum("mij,mj->mi", cameras.turns[seen.camera], world)
        rays[:, 2] = rays[:, 2].clip(min=1e-3)
        slopes = rays[:, :2] / rays[:, 2:]
        radial = 1 + cameras.distortions[seen.camera] * np.square(slopes).sum(1)
        return slopes * (radial * cameras.focals[seen.camera])[:, None], rays, baselines

    def linearised(self, seen: Observations) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Residuals `[M,2]`, and their Jacobians by camera `[M,2,9]` and by point `[M,2,3]`."""
        pixels, rays, baselines = self._project(seen)
        focal = self.cameras.focals[seen.camera, None, None]
        distortion = self.cameras.distortions[seen.camera, None, None]
        slopes = (rays[:, :2] / rays[:, 2:])[..., None]
        squared = np.square(slopes).sum(1, keepdims=True)
        outward = 2 * slopes * slopes.transpose(0, 2, 1)
        by_slope = focal * (np.eye(2) + distortion * (squared * np.eye(2) + outward))
        by_ray = np.dstack([by_slope, -by_slope @ slopes]) / rays[:, 2, None, None]
        by_world = by_ray @ self.cameras.turns[seen.camera]
        by_centre = -by_world * self.points.coordinates[seen.point, 2, None, None]
        by_turn = np.cross(rays[:, None], by_ray)
        by_camera = np.dstack([by_turn, by_centre, pixels, focal * squared * slopes, seen.skew])
        by_point = by_world @ np.dstack([self.points.axes[seen.point, :, :2], baselines])
        return pixels - self._unskewed(seen), by_camera, by_point


def resect(start: Bundle, seen: Observations, freedom: Freedom, steps: int = 6) -> Cameras:
    """Camera resection: fit the bundle's single camera to its points, which stay fixed."""
    free = np.r_[[True] * 3, [freedom.travels] * 3, freedom.zooms, False, False]
    for _ in range(steps):
        residuals, by_camera, _ = start.linearised(seen)
        weights = _weights(residuals)[0][:, None]
        jacobian = (by_camera[..., free] * weights[..., None]).reshape(-1, free.sum())
        normal = jacobian.T @ jacobian
        step = np.zeros((1, UNKNOWNS))
        damped = normal + np.diag(1e-5 * normal.diagonal() + 1e-6)
        step[0, free] = np.linalg.solve(damped, -jacobian.T @ (residuals * weights).ravel())
        start = replace(start, cameras=start.cameras.stepped(step))
    return start.cameras


def adjust(
    bundle: Bundle, seen: Observations, freedom: Freedom, focal: float, steps: int
) -> Bundle:
    """Optimise all cameras and points jointly. The first camera's pose stays fixed.

    `seen` is sorted by point, and `focal` is the focal length to expect.
    """
    basis, damping = _basis(len(bundle.cameras), freedom), 1e-4

    def cost(candidate: Bundle, scale: float) -> float:
        reprojection = scale**2 * np.log1p(np.square(candidate.errors(seen) / scale)).sum()
        depths = DEPTH_PRIOR * np.square(candidate.points.coordinates[:, 2] - 1).sum()
        return reprojection + depths + LENS_PRIORS @ _lens_offsets(candidate.cameras, focal) ** 2

    for _ in range(steps):
        system = _NormalEquations(bundle, seen, focal)
        before = cost(bundle, system.scale)
        while True:
            camera_step, point_step = system.solve(basis, damping)
            coordinates = bundle.points.coordinates + point_step
            coordinates[:, 2] = coordinates[:, 2].clip(min=0)  # Inverse depth 0 is infinity.
            cameras = bundle.cameras.stepped(camera_step)
            cameras = replace(cameras, focals=cameras.focals.clip(*np.multiply(FOCAL_RANGE, focal)))
            trial = Bundle(cameras, replace(bundle.points, coordinates=coordinates))
            if (after := cost(trial, system.scale)) < before:
                break
            if (damping := damping * 10) > 10:
                return bundle
        bundle, damping = trial, max(damping / 10, 1e-8)
        if before - after < CONVERGED * before:
            break
    return bundle


def _lens_offsets(cameras: Cameras, focal: float) -> np.ndarray:
    """`[3]`: the first camera's log focal length, distortion and readout, less their priors."""
    return np.array(
        [np.log(cameras.focals[0] / focal), cameras.distortions[0], cameras.readouts[0]]
    )


def _weights(residuals: np.ndarray) -> tuple[np.ndarray, float]:
    """Square roots `[M]` of the Cauchy weights, and their scale, which follows the median error."""
    errors = np.linalg.norm(residuals, axis=1)
    scale = max(NOISE_PIXELS, float(np.median(errors)))
    return 1 / np.hypot(1, errors / scale), scale


def _basis(cameras: int, freedom: Freedom) -> sparse.csr_array:
    """The matrix `[9K,P]` that expands the P free parameters to nine for each camera.

    Fixed parameters have a zero row, and those that all cameras share have one column.
    """
    unknown = np.arange(cameras * UNKNOWNS).reshape(cameras, UNKNOWNS)
    unknown[0, :FOCAL] = -1
    unknown[:, DISTORTION:] = DISTORTION, READOUT
    if not freedom.travels:
        unknown[:, CENTRE] = -1
    if not freedom.zooms:
        unknown[:, FOCAL] = FOCAL
    rows = np.flatnonzero(unknown >= 0)
    columns = np.unique(unknown.ravel()[rows], return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)))


def _summed(values: np.ndarray, index: np.ndarray, count: int) -> np.ndarray:
    """`[count,...]`: the sums of the rows of `values` that share an index."""
    ones = sparse.csc_array(
        (np.ones(len(index)), index, np.arange(len(index) + 1)), (count, len(index))
    )
    return (ones @ values.reshape(len(index), -1)).reshape(count, *values.shape[1:])


class _NormalEquations:
    """The blocks of J'J and J'r at one bundle."""

    def __init__(self, bundle: Bundle, seen: Observations, focal: float):
        residuals, by_camera, by_point = bundle.linearised(seen)
        weights, self.scale = _weights(residuals)
        rows = np.dstack([by_camera, by_point, residuals]) * weights[:, None, None]
        products = np.ascontiguousarray(rows.transpose(0, 2, 1)) @ rows
        camera, point = slice(UNKNOWNS), slice(UNKNOWNS, -1)
        inverse_depths = bundle.points.coordinates[:, 2]
        cameras = _summed(products[:, camera], seen.camera, len(bundle.cameras))
        points = _summed(products[:, point, UNKNOWNS:], seen.point, len(inverse_depths))
        self._seen, self._cross = seen, products[:, point, camera]
        self._cameras, self._camera_gradient = cameras[..., camera], cameras[..., -1]
        self._points, self._point_gradient = points[..., :3], points[..., 3]
        self._points[:, 2, 2] += DEPTH_PRIOR
        self._point_gradient[:, 2] += DEPTH_PRIOR * (inverse_depths - 1)
        self._cameras[0, FOCAL:, FOCAL:] += np.diag(LENS_PRIORS)
        self._camera_gradient[0, FOCAL:] += LENS_PRIORS * _lens_offsets(bundle.cameras, focal)

    def solve(self, basis: sparse.csr_array, damping: float) -> tuple[np.ndarray, np.ndarray]:
        """The cameras' step `[K,9]` and the points' `[N,3]`."""

        def damped(blocks: np.ndarray) -> np.ndarray:
            identity = np.eye(blocks.shape[1])
            return blocks * (1 + damping * identity) + 1e-6 * identity

        seen, count = self._seen, len(self._cameras)
        whiten = np.linalg.inv(np.linalg.cholesky(damped(self._points)))
        cross = whiten[seen.point] @ self._cross
        gradient = np.einsum("nij,nj->ni", whiten, self._point_gradient)
        reduced = sparse.block_diag(damped(self._cameras)).toarray()
        # Consecutive points are seen by a short run of cameras, so the Schur complement is built
        # from small dense blocks, in time linear in the clip's length.
        starts = np.searchsorted(
            seen.point, np.arange(POINTS_PER_BLOCK, len(gradient), POINTS_PER_BLOCK)
        )
        for group in filter(len, np.split(np.arange(len(cross)), starts)):
            camera, point = seen.camera[group], seen.point[group]
            block = np.zeros((POINTS_PER_BLOCK, 3, np.ptp(camera) + 1, UNKNOWNS))
            block[point % POINTS_PER_BLOCK, :, camera - camera.min()] = cross[group]
            flat = block.reshape(3 * POINTS_PER_BLOCK, -1)
            run = slice(camera.min() * UNKNOWNS, (camera.max() + 1) * UNKNOWNS)
            reduced[run, run] -= flat.T @ flat
        pushed = _summed(np.einsum("mij,mi->mj", cross, gradient[seen.point]), seen.camera, count)
        target = basis.T @ (pushed - self._camera_gradient).ravel()
        cameras = (basis @ np.linalg.solve(basis.T @ reduced @ basis, target)).reshape(count, -1)
        moved = _summed(
            np.einsum("mij,mj->mi", cross, cameras[seen.camera]), seen.point, len(gradient)
        )
        return cameras, -np.einsum("nji,nj->ni", whiten, gradient + moved)
