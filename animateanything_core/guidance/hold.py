"""Time-to-Move's hold, applied to a model's estimate of the clean latent.

Singer et al. (https://github.com/time-to-move/TTM) put the noised reference back after each early
step. Under Euler or DDIM that equals replacing the estimate, which needs no noise and no state.
Latents here are `[...,C,T,h,w]`, at the model's own scale.
"""

from dataclasses import dataclass, fields

import torch
from torch import Tensor
from torch.nn import functional

from ..motion.fill import fill_smoothly
from ..motion.latent import LatentGeometry
from ..motion.masks import distance_to, islands
from .reference import Reference, thin_components

FOLLOWING = ("closely", "loosely")


@dataclass(frozen=True, eq=False)
class HoldMasks:
    """Which latent cells are held, and how. Every attribute is `[T,h,w]`.

    Attributes:
        held: bool, cells that take the reference's value.
        parts: long, from 1, loosely held parts of the subject. A part takes the reference's mean
            value, and its detail is the model's.
        subject, background: bool, cells whose real pixels show what each of them looks like.
        vacant: bool, free cells in which the subject must not appear.
    """

    held: Tensor
    parts: Tensor
    subject: Tensor
    background: Tensor
    vacant: Tensor

    @classmethod
    def of(
        cls,
        reference: Reference,
        geometry: LatentGeometry,
        loosely: bool = False,
        prevent_copies: bool = True,
    ) -> "HoldMasks":
        spans = geometry.spans(geometry.latent_frames(len(reference.clip)))

        def share(mask: Tensor) -> Tensor:
            groups = mask.expand_as(reference.subject).split(spans)
            means = torch.stack([group.float().mean(0) for group in groups])
            return functional.avg_pool2d(means, geometry.spatial_stride)

        real, touched = share(reference.invented) == 0, share(reference.subject) > 0
        subject = torch.stack([_well_inside(each) for each in share(reference.inside) * real])
        background = share(~reference.outside) == 0
        loose = torch.stack([group.any() for group in (reference.unsure | loosely).split(spans)])
        for frame in loose.nonzero()[:, 0]:
            touched[frame] = _with_margin(touched[frame])
        loose = loose[:, None, None]
        parts = _quarters(subject & loose)
        held = background & (share(reference.fixed) > 0) & ~touched | subject & ~loose
        return cls(held, parts, subject, background, ~held & ~touched & prevent_copies)

    def without_subject(self) -> "HoldMasks":
        """Only the background's hold, for a model that moves the subject by other means."""
        nothing = torch.zeros_like(self.held)
        return HoldMasks(self.held & ~self.subject, nothing.long(), nothing, nothing, nothing)


@dataclass(frozen=True, eq=False)
class LatentHold:
    """An encoded reference, and the constraints that it puts on an estimate.

    A model may leave a copy of the subject where the first frame shows it, since the disoccluded
    region is inpainted and so cannot be held. There the estimate is projected onto a half-space:
    its difference from the background may have no component toward the subject.

    Attributes:
        reference, background: `[C,T,h,w]`. The second is interpolated from real background alone.
        toward_subject: `[C,T,h,w]`, unit vectors from the background; zero where not vacant.
        held, parts: as in `HoldMasks`.
    """

    reference: Tensor
    background: Tensor
    toward_subject: Tensor
    held: Tensor
    parts: Tensor

    @classmethod
    def of(cls, reference: Tensor, masks: HoldMasks) -> "LatentHold":
        pairs = zip(reference.unbind(1), masks.background, strict=True)
        background = torch.stack([fill_smoothly(*pair, relaxations=2) for pair in pairs], 1)
        # Over the whole clip, so that a thing which has left the frame is still known.
        counts = masks.subject.sum(0)
        mean_subject = (reference * masks.subject).sum(1) / counts.clamp(min=1)
        contrast = fill_smoothly(mean_subject, counts > 0, relaxations=2)[:, None] - background
        known = masks.background.flatten(1).any(1)[:, None, None] & counts.any()
        toward_subject = functional.normalize(contrast, dim=0) * (masks.vacant & known)
        return cls(reference, background, toward_subject, masks.held, masks.parts)

    def to(self, device: torch.device) -> "LatentHold":
        return LatentHold(*(getattr(self, field.name).to(device) for field in fields(self)))

    def apply(self, estimate: Tensor) -> Tensor:
        component = ((estimate - self.background) * self.toward_subject).sum(-4, keepdim=True)
        estimate = estimate - component.clamp(min=0) * self.toward_subject
        return torch.where(self.held, self.reference, estimate + self._part_errors(estimate))

    def _part_errors(self, estimate: Tensor) -> Tensor:
        """In each part, the mean of the reference less that of the estimate."""
        parts = self.parts.flatten()
        errors = ((self.reference - estimate) * (self.parts > 0)).flatten(-3)
        counts = parts.bincount()
        sums = errors.new_zeros(*errors.shape[:-1], len(counts)).index_add_(-1, parts, errors)
        return (sums / counts.clamp(min=1))[..., parts].view_as(estimate)


def _well_inside(share: Tensor) -> Tensor:
    """The cells `[h,w]` that lie wholly on the subject, given how much of each does.

    A thing too small or too fast to fill cells gets those that it covers best, or it could not be
    steered at all.
    """
    whole = share > 0.999
    best = share >= _component_maximum(share) / 2
    return torch.where(thin_components(share, whole), best, whole)


def _component_maximum(values: Tensor) -> Tensor:
    """For each cell `[h,w]`, the greatest value in its connected component of positive ones."""
    labels, areas = islands(values > 0)
    peaks = values.new_zeros(len(areas))
    return peaks.scatter_reduce_(0, labels.flatten(), values.flatten(), "amax")[labels]


def _thickness(mask: Tensor) -> Tensor:
    """How far inside the mask `[h,w]` each cell lies. The frame's edge counts as an outline."""
    return distance_to(~functional.pad(mask, (1, 1, 1, 1)))[1:-1, 1:-1]


def _with_margin(subject: Tensor) -> Tensor:
    """The subject `[h,w]`, and room round it for limbs and cloth: half its greatest thickness."""
    return distance_to(subject) <= _thickness(subject).max() / 2


def _quarters(subject: Tensor) -> Tensor:
    """`[T,h,w]` labels for the four quarters of each piece's torso. Limbs are thin, and get 0."""
    parts, count = torch.zeros_like(subject, dtype=torch.long), 0
    for frame, mask in zip(parts, subject, strict=True):
        thickness = _thickness(mask)
        labels, areas = islands(mask & (thickness > _component_maximum(thickness) / 3))
        for label in range(1, len(areas)):
            cells = (labels == label).nonzero()
            below, right = (cells > cells.float().mean(0)).unbind(1)
            frame[cells.unbind(1)] = count + 1 + 2 * below + right
            count += 4
    return parts
