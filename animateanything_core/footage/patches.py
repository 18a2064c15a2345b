"""Affine alignment of each corner to its first patch, against drift (Shi and Tomasi 1994)."""

from typing import NamedTuple

import cv2
import numpy as np

RADIUS = 9
_OFFSETS = np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1][::-1].reshape(2, -1).astype("f4")
_HOMOGENEOUS = np.r_[_OFFSETS, np.ones_like(_OFFSETS[:1])]
# Damps the affine terms, since stretching along an edge is unconstrained.
_DAMPING = np.diag(np.array([0.05, 0.05, 1e-4] * 2, "f4"))


class CornerPatches(NamedTuple):
    """N patches of P pixels, for inverse compositional alignment (Baker and Matthews 2004).

    Attributes:
        warps: `[N,3,3]`, from each patch's own pixels to the latest frame's.
        templates: `[N,P]`, the first grey levels, with a mean of 0 and a norm of 1.
        solvers: `[N,6,P]`, which map a residual against the template to an update of the warp.
    """

    warps: np.ndarray
    templates: np.ndarray
    solvers: np.ndarray

    @classmethod
    def at(cls, grey: np.ndarray, spots: np.ndarray) -> "CornerPatches":
        """Cut from a float32 picture around `spots` `[N,2]`."""
        warps = np.tile(np.eye(3, dtype="f4"), (len(spots), 1, 1))
        warps[:, :2, 2] = spots
        templates = _sampled(grey, warps)
        side = 2 * RADIUS + 1
        slopes = np.stack(np.gradient(templates.reshape(-1, side, side), axis=(2, 1)), 1)
        descent = (slopes.reshape(-1, 2, 1, side**2) * _HOMOGENEOUS).reshape(-1, 6, side**2)
        descent -= descent.mean(2, keepdims=True)
        normal = descent @ descent.transpose(0, 2, 1) + _DAMPING
        return cls(warps, templates, np.linalg.inv(normal) @ descent)

    @property
    def spots(self) -> np.ndarray:
        """`[N,2]`, their centres."""
        return np.ascontiguousarray(self.warps[:, :2, 2])

    def where(self, chosen: np.ndarray) -> "CornerPatches":
        return CornerPatches(*(column[chosen] for column in self))

    def joined(self, other: "CornerPatches") -> "CornerPatches":
        return CornerPatches(*map(np.concatenate, zip(self, other, strict=True)))

    def aligned(
        self, grey: np.ndarray, near: np.ndarray, steps: int = 4
    ) -> tuple["CornerPatches", np.ndarray]:
        """Fitted to a picture, starting at `near` `[N,2]`, and each one's correlation `[N]`."""
        warps = self.warps.copy()
        warps[:, :2, 2] = near
        step = np.zeros_like(warps)
        for _ in range(steps):
            seen = _sampled(grey, warps)
            step[:, :2] = (self.solvers @ (seen - self.templates)[..., None]).reshape(-1, 2, 3)
            warps -= warps @ step  # The inverse of the step, to first order.
        return self._replace(warps=warps), (seen * self.templates).sum(1)


def _sampled(grey: np.ndarray, warps: np.ndarray) -> np.ndarray:
    """Patches `[N,P]`, normalised to mean 0 and norm 1 for invariance to exposure."""
    if not len(warps):
        return np.zeros((0, _OFFSETS.shape[1]), "f4")
    x, y = warps[:, 0] @ _HOMOGENEOUS, warps[:, 1] @ _HOMOGENEOUS
    values = cv2.remap(grey, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    values -= values.mean(1, keepdims=True)
    return values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-3)
