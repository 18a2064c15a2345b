"""A thing that travels is scored by its path."""

import cv2
import numpy as np
import pytest
from support.footage import Scene, loose

from animateanything_core.footage.score import score_video

pytestmark = pytest.mark.weights

FRAMES, STEP = 4, 24


def rolling(step):
    """The cut-out rolls along, as a video model would have it, where the flow only slides it."""
    scene, empty = Scene(1), Scene(1, radius=0).pictures()[0]
    cutout = np.dstack([scene.pictures()[0], scene.subject.astype("u1")])
    for frame in range(FRAMES):
        move = cv2.getRotationMatrix2D(scene.centre, -np.degrees(frame * step / scene.radius), 1)
        move[0, 2] += frame * step
        moved = cv2.warpAffine(cutout, move, empty.shape[1::-1])
        yield np.where(moved[..., 3:], moved[..., :3], empty)


@pytest.mark.parametrize("share", [1, 0.5])
def test_a_rolling_thing_scores_by_how_far_it_gets(analyser, share):
    asked = Scene(FRAMES, speed=(STEP, 0)).flow()
    score = score_video(loose(list(rolling(share * STEP))), asked, analyser=analyser)
    assert score.match == pytest.approx(share, abs=0.1)
    assert not score.doubt


def test_a_thing_that_vanishes_scores_badly_and_is_said_to_be_lost(analyser):
    pictures = Scene(1).pictures() + Scene(FRAMES - 1, radius=0).pictures()
    score = score_video(loose(pictures), Scene(FRAMES, speed=(STEP, 0)).flow(), analyser=analyser)
    assert score.match < 0.2 and "unsure" in score.doubt
