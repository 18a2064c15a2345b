"""Time-to-Move's hold, applied to a model's estimate of the clean latent.

Singer et al. (https://github.com/time-to-move/TTM) put the noised reference back after each early
step. Under Euler or DDIM that equals replacing the estimate, which needs no noise and no state.
A thing that is followed loosely is re-centred instead. Latents here are `[...,C,T,h,w]` on the CPU,
at the model's own scale.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from ..motion.fill import fill_smoothly
from ..motion.latent import LatentGeometry
from ..motion.masks import distance_to, islands
from ..motion.rect import Rect
from ..motion.size import Size
from .recentre import recentred
from .reference import Reference, thin_components
from .things import Thing

FOLLOWING = ("closely", "loosely")
# Loosely followed objects are redrawn as many times as the sampler has steps, within these limits.
MIN_REDRAWS, MAX_REDRAWS = 4, 6
# As fractions of an object's size: its torso's radius, and the reach of its limbs and shadow.
TORSO_RADIUS, LIMB_REACH = 0.4, 0.5
CORE_WEIGHT = 0.92  # Torso cells with more weight than this are held, not just re-centred.


@dataclass(frozen=True, eq=False)
class HoldMasks:
    """Which latent cells are held, and how. Every attribute is `[T,h,w]`.

    Attributes:
        held: bool, cells that take the reference's value.
        given: bool, held cells of frames that are already finished. They are held at every step.
        things: long, which loosely followed thing each cell is near, from 1. 0 is none.
        torso: float, each cell's weight in the template match that locates its thing.
        room: float, how much of its thing's re-centring shift a cell takes: 1 nearby, fading out.
        subject, background: bool, cells that show only the subject, or only real background.
        still: bool, cells whose background does not move.
        vacant: bool, free cells in which the subject must not appear.
    """

    held: Tensor
    given: Tensor
    things: Tensor
    torso: Tensor
    room: Tensor
    subject: Tensor
    background: Tensor
    still: Tensor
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
        subject = torch.stack([_interior_cells(each) for each in share(reference.inside) * real])
        background = share(~reference.outside) == 0
        frames = torch.arange(len(reference.clip)).split(spans)
        size, stride = Size(*touched.shape[:0:-1]), geometry.spatial_stride
        maps = (_loose_cells(reference.things, each, size, stride, loosely) for each in frames)
        things, torso, room = map(torch.stack, zip(*maps, strict=True))
        # The torso's core is held, so that there is something to re-centre if the model drops it.
        firm = subject & ((things == 0) | (torso > CORE_WEIGHT))
        touched |= room == 1
        given = share(reference.given[:, None, None]) == 1
        held = background & (share(reference.fixed) > 0) & ~touched | firm | given
        torso *= (share(reference.invented) < 1) & ~given
        vacant = ~held & ~touched & prevent_copies
        still = share(reference.still) == 1
        return cls(held, given, things, torso, room, subject, background, still, vacant)

    def without_subject(self) -> "HoldMasks":
        """Only the background's hold, for a model that moves the subject by other means."""
        held, none = self.held & ~self.subject | self.given, torch.zeros_like(self.held)
        return replace(self, held=held, torso=none.float(), subject=none, vacant=none)


@dataclass(frozen=True, eq=False)
class LatentHold:
    """An encoded reference, and the constraints that it puts on an estimate.

    A model may leave a copy of the subject where the first frame shows it, since the disoccluded
    region is inpainted and so cannot be held. There the estimate is projected onto a half-space:
    its difference from the background may have no component toward the subject.

    Attributes:
        reference, background: `[C,T,h,w]`. The second is interpolated from real background alone.
        toward_subject: `[C,T,h,w]`, unit vectors from the background; zero where not vacant.
    """

    reference: Tensor
    background: Tensor
    toward_subject: Tensor
    masks: HoldMasks

    @classmethod
    def of(cls, reference: Tensor, masks: HoldMasks) -> "LatentHold":
        # A still background that the subject covers in one frame is known from the others.
        shown = masks.background.sum(0)
        elsewhere = (reference * masks.background).sum(1) / shown.clamp(min=1)
        seen = torch.where(masks.background, reference, elsewhere[:, None])
        pairs = zip(seen.unbind(1), masks.background | masks.still & (shown > 0), strict=True)
        background = torch.stack([fill_smoothly(*pair, relaxations=2) for pair in pairs], 1)
        # Over the whole clip, so that a thing which has left the frame is still known.
        counts = masks.subject.sum(0)
        mean_subject = (reference * masks.subject).sum(1) / counts.clamp(min=1)
        contrast = fill_smoothly(mean_subject, counts > 0, relaxations=2)[:, None] - background
        known = masks.background.flatten(1).any(1)[:, None, None] & counts.any()
        toward_subject = functional.normalize(contrast, dim=0) * (masks.vacant & known)
        return cls(reference, background, toward_subject, masks)

    @property
    def is_loose(self) -> bool:
        """Whether anything is re-centred."""
        return bool(self.masks.torso.any())

    def apply(self, estimate: Tensor) -> Tensor:
        masks, foreground = self.masks, estimate - self.background
        if self.is_loose:
            wanted = self.reference - self.background
            slid = torch.stack(
                [
                    recentred(video, wanted, masks.things, masks.torso, masks.room)
                    for video in foreground.reshape(-1, *wanted.shape)
                ]
            ).view_as(estimate)
            estimate, foreground = estimate + (slid - foreground), slid
        component = (foreground * self.toward_subject).sum(-4, keepdim=True).clamp(min=0)
        return torch.where(masks.held, self.reference, estimate - component * self.toward_subject)

    def redrawn(self, denoise: Callable[[Tensor], Tensor], steps: int) -> Tensor:
        """The starting latent: the reference, with the model's poses in place of the cut-outs'.

        `denoise` adds fresh noise to a latent, at the level where sampling starts, and gives the
        model's estimate. Each round loses more of the frozen pose, and the hold keeps the path.
        """
        video = self.reference
        for _ in range(min(max(steps, MIN_REDRAWS), MAX_REDRAWS)):
            video = self.apply(denoise(video))
        return video


def _loose_cells(
    things: tuple[Thing, ...], frames: Tensor, size: Size, stride: int, loosely: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """`HoldMasks`' things, torso and room `[h,w]`, for the latent frame that holds `frames`.

    Each cell is assigned to the nearest thing. Ties go to the one in front.
    """
    labels, (torso, room) = torch.zeros(size.shape, dtype=torch.long), torch.zeros(2, *size.shape)
    if not (loosely or any(thing.unsure[frames].any() for thing in things)):
        return labels, torso, room
    nearest, whole = torch.full(size.shape, torch.inf), Rect.of(size)

    def distance(points: Tensor) -> Tensor:
        covered = torch.zeros(size.pixels, dtype=torch.bool)
        covered[whole.flat_index(points)[whole.contains(points)]] = True
        return distance_to(covered.view(size.shape))

    for label, thing in enumerate(things, 1):
        points = (thing.points[frames].transpose(0, 1) + 0.5) / stride - 0.5
        firm = (thing.posed | (not loosely)) & ~thing.unsure[frames].any()
        to_thing = distance(points)
        own = to_thing <= nearest
        nearest = torch.minimum(nearest, to_thing)
        # A thing that fills the frame must leave some background to follow the camera by.
        extent = min(max(float(thing.sizes[frames].mean()) / stride, 2), min(size) / 2)
        share = (2 - to_thing / (LIMB_REACH * extent)).clamp(0, 1)
        share *= distance(points[:, :, firm]) > to_thing
        centre = points[:, :, thing.torso].mean(1)[:, None, None]
        spread = (whole.grid() - centre).norm(dim=0) / (TORSO_RADIUS * extent)
        weights = (-(spread**2) / 2).exp() * (spread < 2) * (share > 0)
        labels[own], torso[own], room[own] = label * (share > 0)[own], weights[own], share[own]
    return labels, torso, room


def _interior_cells(share: Tensor) -> Tensor:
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
