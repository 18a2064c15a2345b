"""Sway strokes become layers that bend in the wind."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import torch
from torch import Tensor

from ..motion.arrows import Sway
from ..motion.layer import Layer
from ..motion.masks import distance_to, flat_indices, grow, opened
from ..motion.oscillation import Oscillation, plane_waves
from ..motion.rect import Rect
from ..motion.region import Region
from ..motion.sampling import sample
from ..motion.scene import Scene
from ..motion.size import Size
from ..motion.warp import Trajectory, Warp
from .bodies import SLIVER
from .compose import merged
from .stacking import CLEARANCE
from .strokes import SAMPLES, StrokeRegion, tangents, trace

# In swing amplitudes: the distance over which motion ramps up from a fixed area. The ramp is long
# enough that the warp does not fold.
TIE_FALLOFF = 3.0
SPINE_SAMPLES = 16  # Samples of each stroke.
MAX_ALONG = 1.3  # The swing grows no further beyond this share of a stroke's length.
PHASE_JITTER = 0.5  # Radians of phase between neighbouring parts.
FLUTTER = 0.08  # The amplitude of a faster, finer oscillation, as a share of the swing.
# The swing dies out between these distances behind the root, in stroke lengths.
ROOT_FALLOFF = (0.5, 0.9)
NODES = 32  # Grid nodes of the swing field along the shortest stroke.
MAX_NODES = 256  # Along the region's long side.
MIN_WEIGHT = 0.02  # A stroke with less relative weight at a node is not evaluated there.


@dataclass(frozen=True, eq=False)
class Wind(Warp):
    """Bends what lies along strokes as beams that are fixed at their roots.

    Attributes:
        swing: at nodes that lie `step` pixels apart, from the corner of `rect`.
        freedom: `[H,W]`, which falls to 0 on what stays still. None leaves all free.
    """

    swing: Oscillation
    rect: Rect
    step: int
    freedom: Tensor | None

    @classmethod
    def of(cls, sways: Sequence[Sway], rect: Rect, size: Size, freedom: Tensor | None) -> "Wind":
        """Over `rect` of a picture of `size`. Each node follows the strokes that are near it."""
        curves = [trace(sway, size) for sway in sways]
        step = math.ceil(max(min(map(_length, curves)) / NODES, max(rect.size) / MAX_NODES))
        nodes = rect.grid(step=step)
        pixels = nodes.flatten(1)
        shares = _shares(curves, pixels)
        modes: dict[float, Tensor] = {}
        for sway, curve, share in zip(sways, curves, shares, strict=True):
            near = flat_indices(share > 0)
            for cycles, mode in _bend(sway, curve, pixels[:, near], size):
                if cycles not in modes:
                    modes[cycles] = mode.new_zeros(pixels.shape)
                modes[cycles][:, near] += share[near] * mode
        swing = Oscillation.of([(cycles, mode.view(nodes.shape)) for cycles, mode in modes.items()])
        return cls(swing, rect, step, freedom)

    def track(self, points: Tensor) -> Trajectory:
        pixels = points[:2]
        nodes = (pixels - self.rect.corner(pixels)) / self.step
        freedom = 1 if self.freedom is None else sample(self.freedom[None].to(pixels), pixels)

        def at(time: float) -> Tensor:
            moves = sample(self.swing.at(time).to(pixels), nodes)
            return torch.cat([pixels + moves * freedom, points[2:]])

        return at


def _length(curve: Tensor) -> float:
    return max(float(curve.diff().norm(dim=0).sum()), 1.0)


def _shares(curves: Sequence[Tensor], pixels: Tensor) -> Tensor:
    """`[curves,N]`: each curve's share in the pixels `[2,N]`, by inverse distance weighting."""
    spines = torch.stack([curve[:, :: SAMPLES // 4].T for curve in curves])
    weights = torch.stack(
        [
            _nearness(spine, pixels, _length(c)).sum(0)
            for spine, c in zip(spines, curves, strict=True)
        ]
    )
    weights = (weights / weights.amax(0) - MIN_WEIGHT).clamp_(min=0)
    return weights / weights.sum(0)


def _nearness(spine: Tensor, pixels: Tensor, length: float) -> Tensor:
    """The weights `[S,N]` of samples `[S,2]` of a stroke at pixels `[2,N]`."""
    across, down = pixels[:, None] - spine.T[..., None]
    return across.square_().addcmul_(down, down).add_((0.1 * length) ** 2).square_().reciprocal_()


def _bend(sway: Sway, curve: Tensor, pixels: Tensor, size: Size) -> list[tuple[float, Tensor]]:
    """The cycles and complex modes `[2,N]` of a stroke's `curve` `[2,S]` at pixels `[2,N]`."""
    length = _length(curve)
    picked = torch.linspace(0, curve.shape[1] - 1, SPINE_SAMPLES).round().long()
    spine, forward = curve[:, picked], tangents(curve)[:, picked]
    sideways = torch.stack([-forward[1], forward[0]])
    # Each pixel takes its place along and beside the stroke from the samples that are near it.
    weights = _nearness(spine.T, pixels, length)
    weights /= weights.sum(0)
    along, beside = (
        (weights * (axis.T @ pixels - (axis * spine).sum(0)[:, None])).sum(0) / length
        for axis in (forward, sideways)
    )
    along = along + (picked / picked[-1]).to(weights) @ weights
    # The swing fades out beyond the root end's height. Otherwise a slanted stroke on a head would
    # also swing the feet, which project onto it.
    down = 1 if curve[1, -1] < curve[1, 0] else -1
    behind = (down * pixels[1] - (down * curve[1]).max()) / length
    along = along.clamp(0, MAX_ALONG) * (
        (ROOT_FALLOFF[1] - behind) / (ROOT_FALLOFF[1] - ROOT_FALLOFF[0])
    ).clamp(0, 1)

    # A cantilever's deflection. Its slope turns a crown, so that one side rises as the other dips.
    deflection, slope = along**2 * (3 - along) / 2, 1.5 * along * (2 - along)
    dip = 0.5 * slope * beside * (-((beside / 0.6) ** 2)).exp()
    swing = (
        sway.amount * max(size) * (deflection * (sideways @ weights) - dip * (forward @ weights))
    )

    generator = torch.Generator().manual_seed(sway.seed)
    drift, tremble, tremble_across = (
        plane_waves((pixels - curve[:, -1:]) / (share * length), generator)[0].sum(0)
        for share in (0.9, 0.3, 0.3)
    )
    lag = math.tau * sway.waves * (1 - along) + PHASE_JITTER * drift.real * (3 * beside).tanh()
    # The tip starts as a sine, so that it swings equally to both sides of its rest position.
    main = -1j * swing * torch.polar(torch.ones_like(lag), lag) / (1 + sway.gusts / 2)
    # Gusts modulate the amplitude once a clip as they cross the picture, which gives two sidebands.
    passing = math.tau * (float(torch.rand((), generator=generator)) - 0.3 * pixels[0] / max(size))
    gust = torch.polar(torch.full_like(passing, sway.gusts / 4), passing)
    flutter = FLUTTER * swing.norm(dim=0) * torch.stack([tremble, tremble_across])
    return [
        (sway.cycles, main),
        (sway.cycles + 1, main * gust),
        (sway.cycles - 1, main * gust.conj()),
        (2 * sway.cycles + 1, flutter),
    ]


def with_sways(
    scene: Scene,
    sways: Sequence[Sway],
    patches: Sequence[StrokeRegion],
    held: Tensor,
    in_depth: bool,
) -> Scene:
    """The scene with a layer for each thing that sways, which rides on whatever else moves it.

    A sway is anchored to what is `held` `[H,W]` and to the rest of its object. The layer includes
    that rest, so that no gap opens between, say, hair and a face.
    """
    size, layers, clearance = scene.size, [], CLEARANCE if in_depth else torch.inf
    for patch in patches:
        patch.refuse_if_still("Sway", sways, held)
    for strokes, region, whole in _merged_by_whole(patches):
        own = [sways[index] for index in strokes]
        reach = max(size) * max(sway.amount for sway in own)
        rect = Rect.of(size).around_mask(region).grown(math.ceil(reach))
        wind = Wind.of(own, rect, size, _freedom(region, whole, held, reach))
        layer = Layer(Region.of(whole & ~held), wind, clearance=clearance)
        # An added picture is a layer already, with colours of its own.
        added = [
            each
            for each in scene.layers
            if each.colours is not None
            and each.region.overlap(layer.region) > layer.region.area / 2
        ]
        if added:
            bent = replace(added[-1], warp=wind.then(added[-1].warp))
            scene = replace(
                scene, layers=tuple(bent if e is added[-1] else e for e in scene.layers)
            )
        else:
            layers.append(layer)
    if not layers:
        return scene
    layers.sort(key=lambda layer: layer.region.rect.bottom)
    return merged(scene, replace(scene, layers=tuple(layers)))


def _freedom(region: Tensor, whole: Tensor, held: Tensor, swing: float) -> Tensor | None:
    """`[H,W]`: 1 where a `region` swings freely, falling to 0 at the rest of its `whole`, at what
    is `held` beside it, and all round those. `swing` is in pixels."""
    radius = max(1, round(SLIVER * max(region.shape)))
    rest, beside = whole & ~region, grow(region, 2 * radius)
    # Two SAM outlines never agree exactly, so the slivers between them are not anchors.
    tied = opened(rest, radius) | rest & ~beside | held & beside
    if not tied.any():
        return None
    slack = max(4.0, TIE_FALLOFF * swing)
    distance = (distance_to(tied) - distance_to(beside & ~tied)).clamp(0, 2 * slack)
    blurred = torch.from_numpy(cv2.GaussianBlur(distance.numpy(), (0, 0), radius))
    ramp = (torch.minimum(blurred, distance) / slack).clamp(max=1)
    return ramp * (2 - ramp)


def _merged_by_whole(
    patches: Sequence[StrokeRegion],
) -> list[tuple[tuple[int, ...], Tensor, Tensor]]:
    """Merges regions whose wholes overlap, such as one figure's hair and skirt."""
    things: list[tuple[tuple[int, ...], Tensor, Tensor]] = []
    for patch in patches:
        strokes, region, whole = patch.strokes, patch.region, patch.whole
        apart = []
        for other in things:
            if (other[2] & whole).any():
                strokes, region, whole = other[0] + strokes, other[1] | region, other[2] | whole
            else:
                apart.append(other)
        things = [*apart, (strokes, region, whole)]
    return things
