"""Which things in a clip's first frame are its subjects.

Motion and DINOv2's attention say roughly where they are, and SAM says what is there.
"""

from itertools import pairwise

import cv2
import numpy as np
import torch

from ..motion.masks import convex_hull, grow, islands, nearest_in, shrink
from ..motion.rect import Rect
from ..motion.size import Size
from ..perception.analysis import Analyser, Analysis
from ..perception.features import Features
from ..perception.segments import UNSTABLE, cleaned, stability, to_mask
from .fields import leaves_frame, length, size_of
from .layers import camera_motion
from .tracker import Track

MIN_OWN_TRAVEL = 0.006  # Of the long side. Below it, a pixel's own motion is taken for noise.
EDGE_PIXELS = 3  # How far from an edge its false motion reaches.
# Step counts at which travel is read, besides the last, since fast objects are soon lost.
SPANS = (2, 6)
WHOLE_PATCHES = 900
RIDGE = 2.0
PROMPTS = 5
MIN_GAIN = 0.03  # The share of the evidence that a segment must add to be accepted.
# Of the long side. Masks are dilated by this, since SAM leaves out motion blur.
BLUR_MARGIN = 0.0015
MAX_SUBJECTS = 4
MERGE_RADIUS = 0.012  # Of the long side. Pieces closer than twice this are one subject.
MIN_PIECE_SHARE = 0.06  # Of the largest piece's area.


def motion_cue(track: Track) -> np.ndarray:
    """`[H,W]` in 0..1: each pixel's motion relative to the camera's, averaged over time spans.

    The tracker drags occluded background along with the subject, so a pixel counts only until it is
    lost.
    """
    own = np.zeros_like(track.sightings[0].vectors)
    travel, lost, spans = np.zeros(own.shape[:2], "f4"), ~track.first.textured, []
    steps = zip(pairwise(track.sightings), track.cameras, strict=True)
    for count, ((before, after), camera) in enumerate(steps, 1):
        carried = before.vectors + camera_motion(camera, before.vectors)
        # Scenery that the camera carries to the frame's edge sticks there, and would seem to move.
        lost = lost | after.lost | leaves_frame(carried, EDGE_PIXELS)
        own += after.vectors - carried
        travel = np.maximum(travel, length(own) * ~lost)
        spans += [travel] * (count in SPANS)
    spans = [cv2.medianBlur(each, 5) for each in (*spans, travel)]
    minimum = MIN_OWN_TRAVEL * max(travel.shape)
    return np.mean([_normalised(each, minimum / 2) for each in spans], 0) * (spans[-1] > minimum)


def moving_pixels(track: Track) -> np.ndarray:
    """`[H,W]` bool on the track's grid: the subject as motion alone shows it, with no model."""
    cue = motion_cue(track)
    moved = cue > _otsu(cue)
    pieces, areas = islands(solid := torch.from_numpy(moved))
    # Components are ranked by their eroded area, since the aperture problem gives thin strips of
    # false motion along straight edges.
    cores = pieces[shrink(solid, EDGE_PIXELS)].bincount(minlength=len(areas))
    subject = moved & (cores >= MIN_PIECE_SHARE * cores.max())[pieces].numpy()
    for label in (cores > MIN_PIECE_SHARE * cores.max()).nonzero()[
        :, 0
    ]:  # Textureless patches show no motion, so add those inside each component's convex hull.
        subject |= convex_hull(pieces == label).numpy() & ~track.first.textured
    return subject


def find_subjects(picture: np.ndarray, track: Track, analyser: Analyser) -> np.ndarray:
    """`[H,W]` bool on the first frame `[H,W,3]`: the things that move by themselves, if any."""
    cue, pixels = motion_cue(track), torch.from_numpy(picture)
    if not cue.any():
        return np.zeros(picture.shape[:2], bool)
    features = whole_features(pixels, analyser)
    motion = cv2.resize(cue, features.grid, interpolation=cv2.INTER_AREA)
    # Parallax makes near scenery look like a moving object. Saliency suppresses it.
    evidence = spread_over_features(motion * saliency(features), features)
    found = segments_over(evidence, analyser.of(pixels / 255), size_of(picture))
    return grow(torch.from_numpy(found), int(BLUR_MARGIN * max(found.shape))).numpy()


def spread_over_features(cue: np.ndarray, features: Features) -> np.ndarray:
    """Extend a rough cue `[h,w]` to similar patches, by ridge regression on their features."""
    cue = _normalised(cue)
    inputs = np.c_[features.planes.flatten(1).T.numpy(), np.ones(cue.size, "f4")]
    normal = inputs.T @ inputs + RIDGE * np.eye(inputs.shape[1])
    fitted = inputs @ np.linalg.solve(normal, inputs.T @ cue.ravel())
    return 0.7 * _normalised(fitted.reshape(cue.shape)) + 0.3 * cue


def whole_features(picture: torch.Tensor, analyser: Analyser) -> Features:
    """The DINOv2 features of a whole picture `[H,W,3]` uint8."""
    return Features.of(analyser, picture, Rect.of(Size.of(picture)), WHOLE_PATCHES)


def saliency(features: Features) -> np.ndarray:
    """`[h,w]` in 0..1: where DINOv2's class token attends, which is on objects."""
    return _normalised(cv2.GaussianBlur(features.attention.numpy(), (0, 0), 0.8))


def segments_over(evidence: np.ndarray, analysis: Analysis, size: Size) -> np.ndarray:
    """`[H,W]` bool at `size`: the union of SAM's segments that best covers `evidence` `[h,w]`.

    It is a greedy set cover, in which a cell with little evidence counts against a segment.
    """
    evidence = _normalised(evidence)
    level, side = _otsu(evidence), 256
    cells = cv2.resize(evidence, (side, side))
    unprompted = cv2.GaussianBlur(cells, (0, 0), 3)
    spacing, candidates = max(4, round((cells > level).sum() ** 0.5 / 3)), []
    for _ in range(PROMPTS):
        _, peak, _, (x, y) = cv2.minMaxLoc(unprompted)
        if peak <= level:
            break
        cv2.circle(unprompted, (x, y), spacing, (0,), cv2.FILLED)
        point = (x + 0.5) / side, (y + 0.5) / side
        answers = analysis.candidates((point,))
        candidates += [cleaned(each, point) for each in answers[stability(answers) > UNSTABLE]]
    votes = torch.from_numpy(np.tanh(5 * (cells - 0.7 * level)))
    union, minimum = torch.full((side, side), -32.0), MIN_GAIN * votes.clamp(min=0).sum()
    while candidates:
        gains = torch.stack([votes[(each > 0) & (union <= 0)].sum() for each in candidates])
        if gains.max() < minimum:
            break
        union = torch.maximum(union, candidates.pop(int(gains.argmax())))
    return to_mask(union, size).numpy()


def split_subjects(mask: np.ndarray) -> list[np.ndarray]:
    """A mask `[H,W]` as its separate things, largest first. Small pieces join the nearest thing."""
    solid = torch.from_numpy(mask)
    if not solid.any():
        return []
    pieces = islands(grow(solid, round(MERGE_RADIUS * max(mask.shape))))[0] * solid
    areas, labels = pieces[solid].bincount().sort(descending=True)
    labels = labels[areas >= MIN_PIECE_SHARE * areas[0]][:MAX_SUBJECTS]
    nearest = pieces.flatten()[nearest_in(torch.isin(pieces, labels))[0]]
    return [(solid & (nearest == label)).numpy() for label in labels]


def _normalised(values: np.ndarray, minimum: float = 1e-6) -> np.ndarray:
    """Scale to 0..1 by a robust maximum, which is at least `minimum`."""
    top = max(float(np.quantile(values, 0.99)), float(values.max()) / 3, minimum)
    return (values / top).clip(0, 1).astype("f4")


def _otsu(values: np.ndarray) -> float:
    """Otsu's threshold between the low and the high of `values` in 0..1."""
    return cv2.threshold((values * 255).astype("u1"), 0, 1, cv2.THRESH_OTSU)[0] / 255
