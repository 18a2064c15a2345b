"""Re-centring: the model's own rendering of each thing is translated onto its path.

Overwriting a thing with the reference would freeze its pose. Here the reference only says where
the thing belongs. Latents are `[C,T,h,w]` with the background subtracted, and lengths are in cells.
"""

import torch
from torch import Tensor
from torch.nn import functional

from ..motion.masks import bounds
from ..motion.size import Size

# Whitening mistakes part of a misplaced torso for limb motion, so one round undershoots.
ROUNDS = 4
RIDGE = 0.03  # Added to the covariance of the channels, as a share of their mean variance.
BINOMIAL = torch.tensor([0.25, 0.5, 0.25])
# Subtracted from the correlation at the search's edge, so that ties favour no shift.
FAR_PENALTY = 0.02


def recentred(
    estimate: Tensor, reference: Tensor, things: Tensor, torso: Tensor, room: Tensor
) -> Tensor:
    """The estimate, with each thing moved to where the reference shows its torso.

    `things`, `torso` and `room` are as in `HoldMasks`.
    """
    height, width = things.shape[1:]
    source, slid = Size(width, height).grid().movedim(0, -1), estimate
    for _ in range(ROUNDS):
        source = source + _offset_field(slid, reference, things, torso) * room[..., None]
        grid = (2 * source + 1) / torch.tensor([width, height]) - 1
        slid = functional.grid_sample(
            estimate.transpose(0, 1), grid, "bicubic", align_corners=False
        ).transpose(0, 1)
    return torch.where(room > 0, slid, estimate)


def _offset_field(estimate: Tensor, reference: Tensor, things: Tensor, torso: Tensor) -> Tensor:
    """`[T,h,w,2]`: at each cell, how far the estimate shows its thing from the reference's."""
    offsets = torch.zeros(*things.shape, 2)
    for label in things[torso > 0].unique():
        own = things == label
        whiten = _whitening((estimate - reference)[:, own])
        for frame, (cells, weights) in enumerate(zip(own, torso * own, strict=True)):
            if weights.any():
                box = ..., *bounds(cells)
                seen, wanted = (
                    _blurred(torch.tensordot(whiten, each[:, frame][box] * cells[box], 1))
                    for each in (estimate, reference)
                )
                # An asymmetric peak biases the fit. Matching the reference to itself measures that.
                found, bias = (_match_offset(each, wanted, weights[box]) for each in (seen, wanted))
                offsets[frame][cells] = found - bias
    return offsets


def _whitening(residuals: Tensor) -> Tensor:
    """The whitening matrix `[C,C]` of the residuals `[C,N]` between estimate and reference.

    The residuals are mostly limbs. Without whitening, a swinging leg would bias the match.
    """
    covariance = residuals.double() @ residuals.double().T
    covariance /= covariance.diagonal().mean().clamp(min=1e-12)
    ridge = RIDGE * torch.eye(len(covariance))
    return torch.linalg.cholesky(covariance + ridge).inverse().float()


def _blurred(planes: Tensor) -> Tensor:
    """Planes `[C,h,w]` under a binomial blur, which keeps matches from locking to whole cells."""
    return functional.conv2d(planes[:, None], BINOMIAL.outer(BINOMIAL)[None, None], padding=1)[:, 0]


def _match_offset(seen: Tensor, wanted: Tensor, weights: Tensor) -> Tensor:
    """The (x, y) from the torso in `wanted` to its match in `seen`, both `[C,h,w]`.

    It is the peak of their normalised cross-correlation under `weights` `[h,w]`, within half the
    torso's width and two cells.
    """
    rows, columns = bounds(weights > 0)
    weights, wanted = weights[rows, columns], wanted[:, rows, columns]
    reach = max(weights.shape) // 2 + 2
    around = functional.pad(seen, 4 * [reach])[
        :, rows.start : rows.stop + 2 * reach, columns.start : columns.stop + 2 * reach
    ]
    products = functional.conv2d(around, (wanted * weights)[None])[0]
    energies = functional.conv2d(around.square().sum(0, keepdim=True), weights[None, None])[0]
    own_energy = (wanted.square() * weights).sum()
    # The floor keeps a faint trace of the thing from matching as well as the thing itself.
    scores = products / (energies.clamp(min=own_energy) * own_energy + 1e-12).sqrt()
    steps = torch.linspace(-1, 1, 2 * reach + 1).square()
    y, x = divmod(int((scores - FAR_PENALTY * (steps + steps[:, None])).argmax()), len(steps))
    return torch.tensor([_subpixel_peak(scores[y], x), _subpixel_peak(scores[:, x], y)]) - reach


def _subpixel_peak(scores: Tensor, index: int) -> float:
    """Where a parabola through `scores[index]` and its neighbours is highest."""
    if not 0 < index < len(scores) - 1:
        return index
    before, at, after = scores[index - 1 : index + 2].tolist()
    return index + min(max((after - before) / max(4 * at - 2 * (before + after), 1e-6), -0.5), 0.5)
