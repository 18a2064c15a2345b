"""A picture's subject: DINOv2 says roughly where it is, and SAM says what is there."""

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
from ..perception.analysis import Analyser
from ..perception.features import Features
from ..scene.bodies import start_pixels

LONG_SIDE = 256  # Of the mask, as fine as SAM's own.
PATCHES = 600
PROMPTS = 3
PICTURES_KEPT = 48  # About 30 MB each.
LEVEL = 0.35  # A pixel with less evidence than this counts against a thing.
LEAST_GAIN = 0.15  # The share of the evidence that one more thing must explain.
PEER = 0.8  # And how strong its evidence must be, beside that of the first.
SCENERY = 0.6  # What lines this share of the picture's edge is no subject.
NONE_UNDER, CLEAR_FROM = 0.3, 0.8  # Shares of the evidence that the subject explains.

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
        """From alpha `[H,W]` at any resolution."""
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
    """The thing that stands out in a picture `[H,W,3]`, with any others that do so as much."""
    found = _FOUND.get(picture) or (*_search(picture, analyser), analyser.of(picture))
    if len(_FOUND) < PICTURES_KEPT:
        _FOUND[picture] = found
    actor, explained, _ = found
    if actor is None or explained < NONE_UNDER:
        raise InputError(
            "This picture has no clear subject. Give a mask of what should move, draw an arrow on "
            "it, or move the camera instead."
        )
    if explained < CLEAR_FROM:
        log.warning("No one subject stands out clearly. If the wrong thing moves, give a mask.")
    return actor


def _search(picture: Tensor, analyser: Analyser) -> tuple[Actor | None, float]:
    """A greedy cover of the evidence by SAM's things, and the share of it that they explain."""
    size, analysis = Size.of(picture).within(LONG_SIDE), analyser.of(picture)
    votes = cv2.resize(_evidence(picture, analyser), size) - LEVEL
    total, unasked, things = votes.clip(0).sum(), votes.clip(0), []
    for _ in range(PROMPTS):
        if unasked.sum() <= LEAST_GAIN * total:
            break
        # Blurred by its own size, since attention is strongest on outlines, where SAM is unsure.
        blurred = cv2.GaussianBlur(unasked, (0, 0), np.count_nonzero(unasked) ** 0.5 / 6)
        x, y = cv2.minMaxLoc(blurred * (unasked > 0))[3]
        spot = _fractions(x, y, size)
        thing = analysis.thing_at(spot, "whole", size)
        cv2.circle(unasked, (x, y), round(0.05 * LONG_SIDE), (0,), cv2.FILLED)
        if not _is_scenery(thing):
            things.append((spot, shape := thing.numpy()))
            # A thing that took some scenery along may come out clean from another spot.
            unasked[shape] *= votes[shape].sum() < 0.8 * votes[shape].clip(0).sum()
    region, spots = np.zeros(size.shape, bool), []
    for spot, shape in sorted(things, key=lambda each: -votes[each[1]].sum()):
        new = votes[shape & ~region]
        if not spots or (
            new.sum() > LEAST_GAIN * total and new.mean() > PEER * votes[region].mean()
        ):
            region |= shape
            spots.append(spot)
    if not spots:
        return None, 0
    actor = Actor(torch.from_numpy(region), spots[0], tuple(map(Click, spots[1:])))
    # On a plain ground, the evidence spills over the outline by a patch or so.
    near = grow(actor.region, round((size.pixels / PATCHES) ** 0.5)).numpy()
    return actor, float(votes[near].clip(0).sum() / total)


def _is_scenery(thing: Tensor) -> bool:
    """Whether a mask `[h,w]` surrounds the picture or is a band across it. A bust is neither."""
    across = thing[:, 0].any() and thing[:, -1].any()
    return border_share(thing) > SCENERY or bool(across and thing.any(1).float().mean() < 0.5)


def _evidence(picture: Tensor, analyser: Analyser) -> np.ndarray:
    """`[h,w]`, 0 to 1: DINOv2's attention, on patches that look unlike the picture's edge.

    That is a ridge regression on its features, between the edge and what it attends to.
    """
    small = torch.from_numpy(to_bytes(resize_picture(picture, Size.of(picture).within(448))))
    features = Features.of(analyser, small, Rect.of(Size.of(small)), PATCHES)
    attention = saliency(features)
    edge = np.ones_like(attention)
    edge[1:-1, 1:-1] = 0
    likes, unlikes = (1 - edge) * attention**2, edge * (1 - attention) + 0.05 * (1 - attention) ** 4
    likes, unlikes = (each.ravel() / (each.sum() + 1e-6) for each in (likes, unlikes))
    inputs = np.c_[features.planes.flatten(1).T.numpy(), np.ones(attention.size, "f4")]
    normal = (inputs.T * (likes + unlikes)) @ inputs + 0.03 * np.eye(inputs.shape[1])
    likeness = (inputs @ np.linalg.solve(normal, inputs.T @ likes)).reshape(attention.shape)
    return (likeness.clip(0, 1) ** 2 * attention**0.5).astype("f4")


def _deepest(mask: np.ndarray) -> Point:
    """The point of a mask `[h,w]` that is farthest from its outline and the picture's edge."""
    depth = distance_to(torch.from_numpy(~np.pad(mask, 1)))[1:-1, 1:-1]
    row, column = divmod(int(depth.argmax()), mask.shape[1])
    return _fractions(column, row, Size(*mask.shape[::-1]))


def _fractions(column: int, row: int, size: Size) -> Point:
    """Rounded, so that SAM is asked about the very same point once it is in a document."""
    return round((column + 0.5) / size.width, 4), round((row + 0.5) / size.height, 4)
