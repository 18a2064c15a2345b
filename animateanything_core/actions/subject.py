"""Find a picture's subject: DINOv2 locates it roughly, and SAM segments it."""

import logging
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from ..errors import InputError
from ..footage.discovery import saliency
from ..formats.pictures import to_bytes
from ..motion.arrows import Arrow, Click, Point
from ..motion.cutouts import border_share
from ..motion.masks import distance_to, grow
from ..motion.overlay import Overlay
from ..motion.rect import Rect
from ..motion.size import Size, resize_picture
from ..perception.analysis import Analyser, Analysis
from ..perception.features import Features
from ..scene.bodies import start_pixels

LONG_SIDE = 256  # Of the mask, as fine as SAM's own.
PATCHES = 600
PROMPTS = 5
NEIGHBOURS = 4  # A patch is compared with this many of the most similar border patches.
PICTURES_KEPT = 48  # About 30 MB each.
EVIDENCE_THRESHOLD = 0.35  # A pixel with more evidence votes for a segment.
LIKENESS_THRESHOLD = 0.55  # A pixel with less likeness votes against it.
MIN_GAIN = 0.15  # The share of the evidence that each further segment must explain.
MIN_RELATIVE_EVIDENCE = 0.6  # Its mean evidence, relative to that of the segments kept so far.
MAX_BORDER_SHARE = 0.6  # A segment that covers this share of the picture's border is no subject.
MIN_EXPLAINED, CLEARLY_EXPLAINED = 0.3, 0.8  # Shares of the evidence that the subject explains.

log = logging.getLogger("animateanything")

# A batch goes through one node before the next begins. Each picture's subject is kept for the next
# action, and its analysis for the flow, which would otherwise run SAM on it again.
_FOUND = WeakIdKeyDictionary()


@dataclass(frozen=True, eq=False)
class Actor:
    """What an action moves.

    Attributes:
        region: `[h,w]` bool, over the whole picture and of its shape.
        spot, clicks: an arrow that starts at `spot`, with these edits, selects that region.
    """

    region: Tensor
    spot: Point
    clicks: tuple[Click, ...] = ()

    @classmethod
    def marked(cls, mask: Tensor, picture: Size) -> "Actor":
        """The actor under a mask, which is alpha `[H,W]` at any resolution."""
        size = picture.scaled(max(mask.shape) / max(picture)).within()
        region = resize_picture(mask.float()[..., None], size)[..., 0] > 0.5
        if not region.any():
            raise InputError("The mask is empty. Paint the subject white, or unplug the mask.")
        return cls(region, _deepest(region.numpy()))

    @classmethod
    def added(cls, overlay: Overlay) -> "Actor":
        alpha = overlay.region.on(Rect.of(overlay.size))
        return cls.marked(alpha / alpha.max(), overlay.size)

    def has(self, point: Point) -> bool:
        return bool(self.region[start_pixels([Arrow((point,))], Size(*self.region.shape[::-1]))])


def find_subject(picture: Tensor, analyser: Analyser) -> Actor:
    """The most salient object in a picture `[H,W,3]`, with any others that are about as salient."""
    found = _FOUND.get(picture) or (*_search(picture, analyser), analyser.of(picture))
    if len(_FOUND) < PICTURES_KEPT:
        _FOUND[picture] = found
    actor, explained, _ = found
    if actor is None or explained < MIN_EXPLAINED:
        raise InputError(
            "This picture has no clear subject. Give a mask of what should move, draw an arrow on "
            "it, or move the camera instead."
        )
    if explained < CLEARLY_EXPLAINED:
        log.warning("No one subject stands out clearly. If the wrong thing moves, give a mask.")
    return actor


def _search(picture: Tensor, analyser: Analyser) -> tuple[Actor | None, float]:
    """The subject, and the share of the evidence that it explains."""
    size, analysis = Size.of(picture).within(LONG_SIDE), analyser.of(picture)
    attention, likeness = (cv2.resize(each, size) for each in _cues(picture, analyser))
    votes = (likeness**2 * attention**0.5 - EVIDENCE_THRESHOLD).clip(0) - (
        LIKENESS_THRESHOLD - likeness
    ).clip(0)
    total = votes.clip(0).sum()
    if not (things := _candidates(votes, analysis)):
        return None, 0
    # A greedy set cover.
    spots = sorted(things, key=lambda spot: -votes[things[spot]].sum())
    region, kept = things[spots[0]], spots[:1]
    for spot in spots[1:]:
        new = votes[things[spot] & ~region]
        if (
            new.sum() > MIN_GAIN * total
            and new.mean() > MIN_RELATIVE_EVIDENCE * votes[region].mean()
        ):
            region, kept = region | things[spot], [*kept, spot]
    actor = Actor(torch.from_numpy(region), kept[0], tuple(map(Click, kept[1:])))
    return actor, float(votes[_with_halo(region)].clip(0).sum() / total)


def _candidates(votes: np.ndarray, analysis: Analysis) -> dict[Point, np.ndarray]:
    """SAM's masks `[h,w]` at the peaks of `votes` `[h,w]`, keyed by their prompt points."""
    remaining, things = votes.clip(0), {}
    enough = MIN_GAIN * remaining.sum()
    for _ in range(PROMPTS):
        if remaining.sum() <= enough:
            break
        x, y = _peak(remaining)
        cv2.circle(
            remaining, (x, y), round(np.count_nonzero(votes > 0) ** 0.5 / 4), (0,), cv2.FILLED
        )
        if found := _thing_at(x, y, analysis, Size(*votes.shape[::-1])):
            things[found[0]] = shape = found[1]
            # A mask that includes background keeps its votes, since another prompt may give a clean
            # one.
            remaining[shape] *= votes[shape].sum() < 0.8 * votes[shape].clip(0).sum()
    return things


def _peak(weights: np.ndarray) -> tuple[int, int]:
    """The column and row of the peak of blurred `weights` `[h,w]`.

    Unblurred peaks lie on outlines, where a SAM prompt is ambiguous.
    """
    blurred = cv2.GaussianBlur(weights, (0, 0), np.count_nonzero(weights) ** 0.5 / 6)
    column, row = cv2.minMaxLoc(blurred * (weights > 0))[3]
    return column, row


def _thing_at(
    column: int, row: int, analysis: Analysis, size: Size
) -> tuple[Point, np.ndarray] | None:
    spot = _fractions(column, row, size)
    thing = analysis.thing_at(spot, "whole", size)
    return None if _is_scenery(thing) else (spot, thing.numpy())


def _with_halo(region: np.ndarray) -> np.ndarray:
    """The region grown by one patch, since DINOv2's response spills that far over an outline."""
    return grow(torch.from_numpy(region), round((region.size / PATCHES) ** 0.5)).numpy()


def _is_scenery(thing: Tensor) -> bool:
    """Whether a mask `[h,w]` surrounds the picture or is a band across it. A bust is neither."""
    across = thing[:, 0].any() and thing[:, -1].any()
    return border_share(thing) > MAX_BORDER_SHARE or bool(
        across and thing.any(1).float().mean() < 0.5
    )


def _cues(picture: Tensor, analyser: Analyser) -> tuple[np.ndarray, np.ndarray]:
    """Two maps `[h,w]` from 0 to 1 of where the subject is: attention and likeness.

    Attention is DINOv2's, weighted toward patches that are unlike the picture's border. Likeness is
    a ridge regression on the features, with attended patches as positives and the border as
    negatives.
    """
    small = torch.from_numpy(to_bytes(resize_picture(picture, Size.of(picture).within(448))))
    features = Features.of(analyser, small, Rect.of(Size.of(small)), PATCHES)
    edge = np.ones(features.grid.shape, "f4")
    edge[1:-1, 1:-1] = 0
    vectors = features.planes.flatten(1).T.numpy()
    cosines = np.sort(vectors @ vectors[edge.ravel() > 0].T)[:, -NEIGHBOURS:]
    novelty = cv2.GaussianBlur(1 - cosines.mean(1).reshape(edge.shape), (0, 0), 0.8)
    attention = saliency(features) * (novelty * (1 - edge)) ** 2
    attention = (attention / (np.quantile(attention, 0.99) + 1e-9)).clip(0, 1)
    likes, unlikes = (1 - edge) * attention**2, edge * (1 - attention) + 0.05 * (1 - attention) ** 4
    likes, unlikes = (each.ravel() / (each.sum() + 1e-6) for each in (likes, unlikes))
    inputs = np.c_[vectors, np.ones(attention.size, "f4")]
    normal = (inputs.T * (likes + unlikes)) @ inputs + 0.03 * np.eye(inputs.shape[1])
    likeness = (inputs @ np.linalg.solve(normal, inputs.T @ likes)).reshape(attention.shape)
    return attention, likeness.clip(0, 1).astype("f4")


def _deepest(mask: np.ndarray) -> Point:
    """The point of a mask `[h,w]` that is farthest from its outline and the picture's edge."""
    depth = distance_to(torch.from_numpy(~np.pad(mask, 1)))[1:-1, 1:-1]
    row, column = divmod(int(depth.argmax()), mask.shape[1])
    return _fractions(column, row, Size(*mask.shape[::-1]))


def _fractions(column: int, row: int, size: Size) -> Point:
    """A pixel as picture fractions, rounded so that a saved document gives SAM the same prompt."""
    return round((column + 0.5) / size.width, 4), round((row + 0.5) / size.height, 4)
