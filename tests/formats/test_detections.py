"""Keypoints as detectors really give them."""

import numpy as np
import pytest
from support.keypoints import face, face_landmarks, pose, pose_keypoints

from animateanything_core.formats.keypoints import read_keypoints
from animateanything_core.motion.keypoints import PAIRS
from animateanything_core.motion.size import Size

SIZE, FRAMES = Size(640, 360), 24
DANCE = np.array([pose(200 + 2 * t + 40j, 280, np.sin(t / 3)) for t in range(FRAMES)])


def followed(value, frames=range(FRAMES)):
    points = read_keypoints(value, "clip").at(np.array(frames), 0.01)
    return points.real * SIZE.width + 1j * points.imag * SIZE.height


def worst(value, truth=DANCE):
    return np.abs(followed(value) - truth)[:, 1:14].max()


@pytest.mark.parametrize("missed", [[0], [7], [0, 1, 2], [9, 10, 11, 12], [23]])
@pytest.mark.parametrize("bystander", [(520 + 90j, 150), (480 + 40j, 280), (260 + 90j, 120)])
@pytest.mark.parametrize("always_seen", [True, False])
def test_a_bystander_does_not_stand_in_for_a_missed_dancer(missed, bystander, always_seen):
    clip, (other,) = pose_keypoints(DANCE, SIZE), pose_keypoints([pose(*bystander)], SIZE)
    for index, frame in enumerate(clip):
        own = [] if index in missed else frame["people"]
        frame["people"] = other["people"] * (always_seen or not own) + own
    errors = np.abs(followed(clip) - DANCE)[:, 1:14].max(1)
    assert np.delete(errors, missed).max() < 0.01 and errors.max() < 60


def test_the_main_person_is_that_of_the_stretch_taken():
    later = [pose(500 + 90j, 120)] * 8
    clip = pose_keypoints([*DANCE, *later], SIZE)
    assert followed(clip, range(26, 32))[:, 1] == pytest.approx(500 + 90j)


@pytest.mark.parametrize("frames", [[0], [5], [8, 9, 10], [22, 23]])
@pytest.mark.parametrize("pairs", [PAIRS, PAIRS[3:], PAIRS[2:3]])
def test_left_and_right_are_put_back(frames, pairs):
    swapped = DANCE.copy()
    for pair in pairs:
        swapped[np.ix_(frames, pair)] = DANCE[np.ix_(frames, pair[::-1])]
    assert worst(pose_keypoints(swapped, SIZE)) < 0.01


def test_a_lone_wrist_with_the_wrong_label_is_put_back():
    swapped = DANCE.copy()
    swapped[6, [4, 7]] = np.nan, DANCE[6, 4]
    assert worst(pose_keypoints(swapped, SIZE)) < 0.01


@pytest.mark.parametrize("period", [8, 13, 24])
def test_feet_that_really_cross_keep_their_labels(period):
    walk, stride = DANCE.copy(), 50 * np.sin(2 * np.pi * (np.arange(FRAMES) + 0.4) / period)
    walk[:, 10], walk[:, 13] = (DANCE[:, 1] + 250j + way * stride for way in (1, -1))
    assert worst(pose_keypoints(walk, SIZE), walk) < 0.01


@pytest.mark.parametrize(
    "gap",
    [None, {}, {"people": None}]
    + [{"people": [body]} for body in (None, {})]
    + [{"people": [{"pose_keypoints_2d": rows}]} for rows in (None, [], [0] * 54, [None] * 54)],
)
def test_a_null_or_empty_body_is_a_missed_frame(gap):
    clip = pose_keypoints(DANCE, SIZE)
    clip[3] = gap
    assert worst(clip) < 5


@pytest.mark.parametrize("gap", [None, [], [None], [{"landmarks_xy": None}]])
def test_a_null_or_empty_face_is_a_missed_frame(gap):
    clip = face_landmarks([face(100 + 4 * t + 90j, 40) for t in range(3)], SIZE)
    clip["frames"][1] = gap
    assert followed(clip, [1])[0] == pytest.approx(face(104 + 90j, 40)[:468], abs=0.01)


@pytest.mark.parametrize(
    "joints",
    [
        [*range(9), *range(8, 18), *[10] * 6],  # BODY_25, whose ninth joint is between the hips.
        [0, 15, 14, 17, 16, 5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10],  # COCO
    ],
)
def test_other_layouts_give_the_same_body(joints):
    assert worst(pose_keypoints(DANCE[:, joints], SIZE)) < 0.01


def test_a_bare_dict_is_one_frame():
    (frame,) = pose_keypoints(DANCE[:1], SIZE)
    assert followed(frame, [0])[0, 1:14] == pytest.approx(DANCE[0, 1:14])
