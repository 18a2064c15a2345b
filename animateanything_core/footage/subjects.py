"""Track each subject through a shot as one deforming lattice, so that it cannot tear.

Dense flow advects the lattice from frame to frame. At each keyframe it is registered to SAM's mask
by DINOv2 features, and the correction is spread over the frames since the last keyframe.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import NamedTuple

import cv2
import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from threadpoolctl import threadpool_limits

from ..motion.masks import grow
from ..motion.rect import Rect, Reframing
from ..motion.size import Size
from ..perception.analysis import Analyser
from ..perception.models import SAM_VIDEO_SIDE
from ..perception.propagation import propagate_masks
from .crop import Crop
from .fields import Still, grid, length, mismatch, scale_picture, size_of, working_size
from .lattice import Lattice, Targets, as_pairs, points_in, read_at
from .registration import POINTS, Silhouette, Template, in_frame
from .steps import FlowStep
from .tracker import FOUND_MISMATCH, LOST_MISMATCH, Sighting, Tracker

PIXELS = 50_000  # The tracking resolution, shared between the subjects.
PATCHES = 300  # The number of DINOv2 patches over a subject at each keyframe.
FLOW_POINTS = 1200
STEP_STIFFNESSES = (0.04, 0.002)  # A stiff first fit exposes outliers for the second.
STEP_OUTLIER = 0.02  # In radii of the subject.
ANCHOR_WEIGHT = 15.0  # The weight of confident dense flow, where DINOv2's matches have 1.
OCCLUDED = 0.6  # A subject with less than this share of it in sight is not registered.
DETAIL_PIXELS = 3.0  # How far dense flow may differ from the lattice, and be kept as detail.
MARGIN = 4
DOUBT_RAMP = (
    0.2,
    0.45,
)  # The shares of a subject's points that no longer match frame 0 at which its doubt is 0 and 1.
SIMPLE_STIFFNESS = 0.008
# The limit on a doubtful subject's magnification, beyond which its pixels blur and break up.
MAX_GROWTH = 2.5

StepsOf = Callable[[Sequence[Still]], Iterator[FlowStep]]


@dataclass(frozen=True, eq=False)
class Subject:
    """One thing's smooth motion, in the pixels of the picture that `mask` `[H,W]` is on.

    Attributes:
        field: gives a frame's vectors `[h,w,2]` on a coarser grid round the mask.
        origin, spacing: the (x, y) of that grid's first node, and from one node to the next.
        occluded: `[T]` bool, the frames in which much of it is behind something.
        doubts: `[T]` in 0..1, how unreliable each frame is, by occlusion or changed colours.
    """

    mask: np.ndarray
    field: Callable[[int], np.ndarray]
    origin: np.ndarray
    spacing: np.ndarray
    occluded: np.ndarray
    doubts: np.ndarray

    @property
    def nodes(self) -> np.ndarray:
        """`[h,w,2]`, the pixels that `field` is at."""
        return (grid(size_of(self.field(0))) * self.spacing + self.origin).astype("f4")

    def moves(self, frame: int, pixels: np.ndarray) -> np.ndarray:
        """The vectors `[h,w,2]` of pixels `[h,w,2]` on or near the mask."""
        nodes = ((pixels - self.origin) / self.spacing).astype("f4")
        field, border = self.field(frame), cv2.BORDER_REPLICATE
        return cv2.remap(field, nodes, None, cv2.INTER_LINEAR, borderMode=border)


def follow_subjects(
    pictures: Sequence[np.ndarray],
    masks: Sequence[np.ndarray],
    keyframes: int,
    steps_of: StepsOf,
    analyser: Analyser,
    on_progress: Callable[[float], object],
) -> list[Subject]:
    """Track the subjects that `masks` `[H,W]` mark in the first of `pictures` `[H,W,3]`."""
    if not masks:
        return []
    keys = np.unique(np.linspace(0, len(pictures) - 1, keyframes).round().astype(int)).tolist()
    square = Size(SAM_VIDEO_SIDE, SAM_VIDEO_SIDE)
    frames = np.stack([scale_picture(pictures[key], square) for key in keys])
    firsts = np.stack([Crop().mask(mask, square) for mask in masks])
    # Cycled, since propagation restarts on the CPU if the GPU runs out of memory.
    shares = cycle(np.linspace(0, 0.55, len(keys) + 1)[1:])
    clip, objects = torch.from_numpy(frames), torch.from_numpy(firsts)
    logits = propagate_masks(analyser, clip, objects, lambda: on_progress(next(shares)))

    def follow(index: int) -> Subject:
        def on_frame(frame: int) -> None:
            on_progress(0.55 + 0.45 * (index + frame / len(pictures)) / len(masks))

        size = size_of(masks[index])
        seen = {
            key: cv2.resize(each[index].numpy(), size) > 0
            for key, each in zip(keys, logits, strict=True)
        }
        view = _View.around(seen | {0: masks[index]}, pictures, len(masks), analyser)
        # The matrices are small, and BLAS's idle threads would take cores from the dense flow.
        with threadpool_limits(1, "blas"):
            return _finished(masks[index], view, _followed(view, steps_of, on_frame))

    return list(map(follow, range(len(masks))))


class _View(NamedTuple):
    """The part `rect` of a shot that one subject stays in, on a grid of its own.

    `masks` are the subject's at the keyframes. `silhouettes` adds features to those in sight.
    """

    rect: Rect
    stills: list[Still]
    masks: dict[int, np.ndarray]
    silhouettes: dict[int, Silhouette]

    @classmethod
    def around(
        cls,
        seen: dict[int, np.ndarray],
        pictures: Sequence[np.ndarray],
        subject_count: int,
        analyser: Analyser,
    ) -> "_View":
        whole = Rect.of(size_of(pictures[0]))
        rect = whole.around_mask(torch.from_numpy(np.any(list(seen.values()), 0)))
        rect = rect.grown(max(16, round(0.4 * seen[0].sum() ** 0.5))) & whole
        part, size = rect.within(whole), working_size(rect.size, PIXELS / subject_count)
        stills = [Still.of(picture[part], size) for picture in pictures]

        def on_grid(mask: np.ndarray) -> np.ndarray:
            shares = cv2.resize(mask[part].astype("f4"), size, interpolation=cv2.INTER_AREA)
            return shares > shares.max() / 2

        masks = {key: on_grid(mask) for key, mask in seen.items()}
        # DINOv2 runs before the dense flow starts, since their threads would slow each other down.
        silhouettes = {
            key: Silhouette.of(mask, stills[key].source, analyser, PATCHES)
            for key, mask in masks.items()
            if mask.any()
        }
        return cls(rect, stills, masks, silhouettes)

    def min_area(self, frame: int) -> int:
        """A lower bound on the unoccluded area at `frame`, from earlier and later keyframes.

        It is 0 where the subject meets the frame's edge, since it may be leaving.
        """
        mask = self.masks[frame]
        if mask.sum() > mask[1:-1, 1:-1].sum():
            return 0
        areas = {key: int(each.sum()) for key, each in self.masks.items()}
        before = max(area for key, area in areas.items() if key <= frame)
        return min(before, max(area for key, area in areas.items() if key >= frame))


class _Followed(NamedTuple):
    """For each frame, the lattice's pose, the dense track, and whether the subject is occluded."""

    lattice: Lattice
    poses: list[np.ndarray]
    sightings: list[Sighting]
    occluded: np.ndarray


def _followed(view: _View, steps_of: StepsOf, on_frame: Callable[[int], object]) -> _Followed:
    first, template = view.stills[0], Template(view.silhouettes[0])
    lattice, tracker = template.lattice, Tracker(first, thorough=True)
    advector = _LatticeAdvector(lattice, points_in(view.masks[0], FLOW_POINTS), first)
    poses, sightings = [lattice.rest], [tracker.latest]
    occluded, last = np.zeros(len(view.stills), bool), 0
    for frame, step in enumerate(steps_of(view.stills), 1):
        sightings.append(tracker.advance(step.after, step.field, on_tripod=False))
        poses.append(advector.advance(poses[-1], view.stills[frame - 1], step))
        on_frame(frame)
        if (mask := view.masks.get(frame)) is None:
            continue
        if mask.sum() <= OCCLUDED * max(advector.area_in_frame(poses[-1]), view.min_area(frame)):
            occluded[last + 1 : frame + 1] = True
            advector.restart(poses[-1], mask)
            continue
        silhouette = view.silhouettes[frame]
        shares = np.linspace(0, 1, frame - last + 1)[:, None]
        # The flow since the last keyframe followed the occluder, so register afresh and interpolate
        # the poses between.
        if occluded[last + 1]:
            shift = points_in(mask).mean() - (template.basis @ poses[last]).mean()
            pose = template.register(poses[last] + shift, silhouette)
            poses[last:] = poses[last] + shares * (pose - poses[last])
            occluded[last + 1 : frame] = True
        else:
            anchors = advector.anchors(sightings[-1], step.after, mask)
            pose = template.register(poses[-1], silhouette, [anchors])
            poses[last:] = poses[last:] + shares * (pose - poses[-1])
        last = frame
        advector.restart(pose, mask)
    return _Followed(lattice, poses, sightings, occluded)


class _LatticeAdvector:
    """Moves a lattice by the dense flow at the subject's `points` `[P]`, weighted by confidence."""

    def __init__(self, lattice: Lattice, points: np.ndarray, first: Still):
        self._lattice, self._points, self._first = lattice, points, first
        self._basis = lattice.basis(points)
        self._on_subject = np.ones(len(points))

    def restart(self, pose: np.ndarray, mask: np.ndarray) -> None:
        self._on_subject = read_at(mask.astype("f4"), self._basis @ pose)

    def area_in_frame(self, pose: np.ndarray) -> float:
        return self._lattice.area(pose) * in_frame(self._basis @ pose, self._first.size).mean()

    def advance(self, start: np.ndarray, before: Still, step: FlowStep) -> np.ndarray:
        lattice, spots = self._lattice, self._basis @ start
        ends = spots + read_at(step.field, spots) @ [1, 1j]
        cost = read_at(mismatch(before.colour, step.after.colour, step.field, radius=2), spots)
        confidence = self._on_subject * np.exp(-((cost / (2 * FOUND_MISMATCH)) ** 2))
        confidence *= in_frame(spots, before.size) & in_frame(ends, before.size)
        flow = targets = Targets(self._basis, ends, confidence / len(spots))
        # A weak prior keeps the system solvable when no vector is reliable.
        prior = Targets.evenly(self._basis, spots, 1e-3)
        pose = start
        for stiffness in STEP_STIFFNESSES:
            edges = lattice.edges_like(start, pose)
            pose = lattice.solve(pose, edges, stiffness, [targets, prior])
            targets = flow.robust(pose, STEP_OUTLIER * lattice.radius)
        return pose

    def anchors(self, sighting: Sighting, still: Still, mask: np.ndarray) -> Targets:
        """Targets from the dense track, weighted by how well they match frame 0."""
        points = self._points
        spots = points + read_at(sighting.vectors, points) @ [1, 1j]
        weights = read_at(_match_confidence(self._first, still, sighting), points)
        weights *= read_at(mask.astype("f4"), spots)
        return Targets(self._basis, spots, ANCHOR_WEIGHT * weights / len(points))


def _match_confidence(first: Still, still: Still, sighting: Sighting) -> np.ndarray:
    """`[H,W]` in 0..1: how well each pixel of frame 0 matches its tracked position in `still`."""
    cost = mismatch(first.colour, still.colour, sighting.vectors, radius=3)
    return np.exp(-((cost / (1.2 * FOUND_MISMATCH)) ** 2)) * ~sighting.lost


def _finished(mask: np.ndarray, view: _View, followed: _Followed) -> Subject:
    """The lattice's motion with the dense track's detail, such as a blink, in the shot's pixels."""
    first, own, lattice = view.stills[0], view.masks[0], followed.lattice
    frame = Rect.of(first.size)
    box = frame.around_mask(grow(torch.from_numpy(own), MARGIN))
    part, nodes = box.within(frame), box.grid().permute(1, 2, 0).numpy()
    basis = lattice.basis((nodes @ [1, 1j]).ravel())
    to_shot = Reframing(first.size, view.rect.size, *view.rect[:2])
    doubts, fields = _doubts(view, followed), []
    frames = zip(followed.poses, followed.sightings, view.stills, doubts, strict=True)
    for pose, sighting, still, doubt in frames:
        if doubt > 0:
            pose = pose + doubt * (_simplified(lattice, pose, own) - pose)
        field = as_pairs(basis @ (pose - lattice.rest)).astype("f4").reshape(nodes.shape)
        detail = sighting.vectors[part] - field
        weight = (_match_confidence(first, still, sighting) * own)[part]
        weight *= np.exp(-((length(detail) / DETAIL_PIXELS) ** 4))
        spread = cv2.GaussianBlur(np.dstack([detail * weight[..., None], weight]), (0, 0), 1.5)
        field += spread[..., :2] / (spread[..., 2:] + 0.05)
        fields.append(field * np.array(to_shot.scale, "f4"))
    spacing = np.array(to_shot.scale)
    origin, doubts = spacing * box[:2] + to_shot.shift, np.maximum(doubts, followed.occluded)
    return Subject(mask, fields.__getitem__, origin, spacing, followed.occluded, doubts)


def _doubts(view: _View, followed: _Followed) -> np.ndarray:
    """`[T]` in 0..1, smooth in time: rises with the share of points whose colour has changed."""
    points = points_in(view.masks[0], FLOW_POINTS)
    basis, shares = followed.lattice.basis(points), []
    colours = (cv2.blur(still.colour, (3, 3)).astype("f4") for still in view.stills)
    first = read_at(next(colours), points)
    for pose, colour in zip(followed.poses[1:], colours, strict=True):
        spots = basis @ pose
        unlike = np.abs(read_at(colour, spots) - first).mean(1) > LOST_MISMATCH
        seen = in_frame(spots, size_of(colour))
        shares.append(unlike[seen].sum() / max(1, seen.sum()))
    smooth = gaussian_filter1d(np.r_[0, shares], 1 + len(shares) / 24, mode="nearest")
    return np.r_[0, np.interp(smooth[1:], DOUBT_RAMP, (0, 1))]


def _simplified(lattice: Lattice, pose: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """A stiffer pose near `pose`, shrunk until most edges stretch by at most `MAX_GROWTH`."""
    points = points_in(mask, POINTS)
    basis, lengths = lattice.basis(points), np.abs(lattice.edges(pose)) / lattice.step
    growth = np.quantile(lengths, 0.8)
    spots = basis @ pose
    if growth > MAX_GROWTH:
        middle = np.average(spots, weights=in_frame(spots, size_of(mask)) + 1e-3)
        pose = middle + (pose - middle) * MAX_GROWTH / growth
    near = Targets.evenly(basis, basis @ pose)
    edges = lattice.edges_like(lattice.stretched(pose), pose)
    return lattice.solve(pose, edges, SIMPLE_STIFFNESS, [near])
