"""A smooth warp of one subject: a bilinear lattice, fitted as rigidly as possible.

The energy is that of Sorkine and Alexa (2007), solved by their alternation of local rotations and
one sparse linear system. Points are complex numbers, x + iy, in pixels.
"""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
from scipy import sparse
from scipy.linalg import solveh_banded

NODES = 300  # About this many nodes lie on the subject.
MAX_NODES_ACROSS = 44  # The limit along the subject's longer side.
EMPTY_STIFFNESS = 0.004  # Of cells outside the mask. It is low so that two legs can move apart.


class Targets(NamedTuple):
    """Position constraints on P points: `Lattice.basis` `[P,N]`, spots `[P]`, weights `[P]`.

    With weights that sum to 1, a stiffness of s smooths over about sqrt(s) of the subject's radius.
    """

    basis: sparse.csr_array
    spots: np.ndarray
    weights: np.ndarray

    @classmethod
    def evenly(cls, basis: sparse.csr_array, spots: np.ndarray, weight: float = 1.0) -> "Targets":
        return cls(basis, spots, np.full(len(spots), weight / len(spots)))

    def robust(self, pose: np.ndarray, scale: float) -> "Targets":
        """Reweighted by the Cauchy loss: a target `scale` pixels from `pose` counts half."""
        residuals = np.abs(self.basis @ pose - self.spots) / scale
        return self._replace(weights=self.weights / (1 + residuals**2))


class Lattice:
    """N nodes over the box of a non-empty mask `[H,W]`. A pose is their positions, `[N]`."""

    def __init__(self, mask: np.ndarray):
        left, top, width, height = cv2.boundingRect(mask.view("u1"))
        self.radius = float(np.sqrt(mask.sum()))
        self.step = max(self.radius / NODES**0.5, max(width, height) / MAX_NODES_ACROSS, 1.5)
        self.shape = rows, columns = tuple(int(side / self.step) + 2 for side in (height, width))
        self.origin = complex(left - 0.5, top - 0.5)
        y, x = np.mgrid[:rows, :columns]
        self.rest = self.origin + self.step * (x + 1j * y).ravel()

        share = self.basis(points_in(mask)).sum(0) / self.step**2
        self._mass = share / share.sum()
        index = np.arange(rows * columns).reshape(self.shape)
        pairs = (index[:, :-1], index[:, 1:]), (index[:-1], index[1:])
        tails, heads = (np.concatenate([pair[end].ravel() for pair in pairs]) for end in (0, 1))
        nodes = sparse.csr_array(sparse.identity(index.size))
        self._edges, self._ends = nodes[heads] - nodes[tails], nodes[heads] + nodes[tails]
        self._stiffness = EMPTY_STIFFNESS + np.sqrt(share[tails] * share[heads])
        self._laplacian = self._edges.T @ (self._edges * self._stiffness[:, None])

    def basis(self, points: np.ndarray) -> sparse.csr_array:
        """Bilinear weights `[P,N]` from a pose to the positions of `points`. They extrapolate."""
        rows, columns = self.shape
        cells = (points - self.origin) / self.step
        x, y = np.floor(cells.real).clip(0, columns - 2), np.floor(cells.imag).clip(0, rows - 2)
        across, down = cells.real - x, cells.imag - y
        shares = np.c_[1 - down, down][:, :, None] * np.c_[1 - across, across][:, None]
        nodes = (y * columns + x).astype(int)[:, None] + [0, 1, columns, columns + 1]
        starts = np.arange(0, nodes.size + 1, 4)
        shape = len(points), rows * columns
        return sparse.csr_array((shares.ravel(), nodes.ravel(), starts), shape)

    def edges(self, pose: np.ndarray) -> np.ndarray:
        """`[E]`, from each node to its neighbours on the right and below."""
        return self._edges @ pose

    def edges_like(self, like: np.ndarray, pose: np.ndarray, reach: int = 2) -> np.ndarray:
        """ARAP's local step: the edges `[E]` of the pose `like`, rotated to match `pose`.

        Each rotation is averaged over a neighbourhood of `reach` edges.
        """
        wanted = self._edges @ like
        turns = (self._edges @ pose) * wanted.conj()
        for _ in range(reach):
            turns = self._ends @ (self._ends.T @ (turns * self._stiffness))
        return wanted * np.exp(1j * np.angle(turns))

    def solve(
        self, pose: np.ndarray, edges: np.ndarray, stiffness: float, targets: Iterable[Targets]
    ) -> np.ndarray:
        """ARAP's global step: the least-squares pose for `edges` `[E]` and `targets`.

        Unconstrained nodes stay as in `pose`.
        """
        system = stiffness * self._laplacian
        force = stiffness * self._edges.T @ (self._stiffness * (edges - self._edges @ pose))
        for basis, spots, weights in targets:
            system = system + basis.T @ (basis * weights[:, None])
            force += basis.T @ (weights * (spots - basis @ pose))
        upper = sparse.triu(system, format="coo")
        bands = np.zeros((self.shape[1] + 2, len(pose)))
        bands[len(bands) - 1 + upper.row - upper.col, upper.col] = upper.data
        bands[-1] += 1e-6 / len(pose)
        return pose + solveh_banded(bands, as_pairs(force)) @ [1, 1j]

    def area(self, pose: np.ndarray) -> float:
        """The subject's area in `pose`, in pixels."""
        across, down = self._slopes(pose)
        return self.radius**2 * float(self._mass @ (across.conj() * down).imag.clip(0))

    def _slopes(self, pose: np.ndarray) -> np.ndarray:
        """`[2,N]`: a pose's derivatives by x and by y."""
        return np.stack(np.gradient(pose.reshape(self.shape), self.step)[::-1]).reshape(2, -1)

    def stretched(self, pose: np.ndarray) -> np.ndarray:
        """The rest pose under the mean stretch of `pose`, without its rotation.

        It models a subject that comes closer or turns side on.
        """
        slopes = self._slopes(pose)
        lengths, axes = np.linalg.eigh(((slopes * self._mass) @ slopes.conj().T).real)
        lengths = np.sqrt(lengths.clip(0))
        x, y = (axes * lengths) @ axes.T @ [self.rest.real, self.rest.imag]
        return x + 1j * y


def as_pairs(points: np.ndarray) -> np.ndarray:
    """Complex points `[P]` as (x, y) `[P,2]`."""
    return np.c_[points.real, points.imag]


def points_in(mask: np.ndarray, about: float = np.inf) -> np.ndarray:
    """Pixels `[P]` of a mask `[H,W]`: all of them, or `about` so many, evenly spread."""
    step = max(1.0, float(np.sqrt(mask.sum() / about)))
    rows, columns = (np.arange(step / 2, side, step).astype(int) for side in mask.shape)
    y, x = np.nonzero(mask[np.ix_(rows, columns)])
    return columns[x] + 1j * rows[y] if len(x) or step == 1 else points_in(mask)


def read_at(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """An image `[H,W]` or `[H,W,C]`, read bilinearly at `points` `[P]`. Its edges extend."""
    if not len(points):
        return image[0, :0]
    x, y = (part[None].astype("f4") for part in (points.real, points.imag))
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0]
