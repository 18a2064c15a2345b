import cv2
import numpy as np
import pytest
import torch
from support.footage import SIZE, Scene
from support.keypoints import face, face_landmarks, pose, pose_keypoints

from animateanything_core.errors import InputError
from animateanything_core.footage import Take, Target, flow_from_footage
from animateanything_core.footage.faces import FaceMotion
from animateanything_core.formats.keypoints import read_keypoints
from animateanything_core.motion.face import EYELIDS, LOWER_LIP, UPPER_LIP
from animateanything_core.motion.size import Size
from animateanything_core.perception.analysis import Analyser
from animateanything_core.render.preview import render_frames

SQUARE = Size(300, 300)
GREY = torch.full((300, 300, 3), 0.7)


def paired(payload, clip, rest):
    return read_keypoints(payload(clip, SIZE), "clip"), read_keypoints(
        payload([rest], SQUARE), "still"
    )


def lip_gaps(motion):
    """`[T]`, how far the picture's lower lip is below its upper one."""
    lips = motion.rest[[UPPER_LIP[5], LOWER_LIP[5]]] + [-0.01j, 0.01j]
    move, still = motion.on(lips), np.zeros(468)
    frames = range(len(motion.mouth.openings))
    return np.array([np.diff(lips + move(frame, still))[0].imag for frame in frames])


def talking(eyes, gaps, rest):
    clip = [face(50 + 80j, 28, *each) for each in zip(eyes, gaps, strict=True)]
    return FaceMotion(np.stack(clip)[:, :468], rest[:468])


def test_a_small_eyes_blink_shuts_a_large_one_and_does_not_crush_it():
    motion = talking([0.05, 0], [0, 0], face(150 + 150j, 100, eyes=0.2))
    (upper, lower), _ = EYELIDS
    assert motion.closures.tolist() == [[0, 1], [0, 1]]
    assert np.abs(motion.on(motion.rest[[upper[3], lower[3]]])(1, np.zeros(468))).max() < 0.1


def test_a_clip_that_starts_in_a_blink_still_blinks():
    motion = talking([0, 0.08, 0.08, 0.01, 0.08], [0] * 5, face(150 + 150j, 100))
    assert motion.closures[0].tolist() == [0, 0, 0, 1, 0]


def test_a_clip_that_starts_open_mouthed_shuts_the_lips_without_crossing_them():
    motion = talking([0.08] * 6, [0.15, 0.15, 0.15, 0, 0.1, 0], face(150 + 150j, 100))
    assert lip_gaps(motion)[[0, 3, 5]] == pytest.approx(0, abs=0.1)
    assert np.abs(motion.mouth.openings)[2:] == pytest.approx([15, 0, 10, 0], abs=0.5)


def test_lips_that_close_farther_than_the_pictures_are_apart_only_meet():
    motion = talking([0.08] * 3, [0.06, 0.06, 0], face(150 + 150j, 100, gap=0.04))
    assert lip_gaps(motion) == pytest.approx([4, 4, 0], abs=0.2)


@pytest.mark.weights
def test_a_mouth_opens_on_an_invented_inside_while_the_head_moves(analyser):
    scene = Scene(5, speed=(2, 0))
    clip = [face(50 + 2 * frame + 80j, 25, gap=0.15 * (frame > 1)) for frame in range(5)]
    keypoints = paired(face_landmarks, clip, face(150 + 150j, 100))
    head = torch.hypot(*(SQUARE.grid() - 150)) < 115
    take = Take(
        subject=torch.from_numpy(scene.subject),
        target=Target(GREY, head, keypoints=keypoints),
        analyser=analyser,
    )
    first, *_, last = render_frames(GREY, flow_from_footage(scene.footage(), 5, SQUARE, take))
    assert first.picture.sub(GREY).abs().max() < 0.01 and not first.uncovered.any()
    dark = last.picture[..., 1] < 0.3
    assert dark.nonzero().float().mean(0).tolist() == pytest.approx([206, 182], abs=2)
    assert dark[:, 182].sum() == pytest.approx(15, abs=2)
    assert last.uncovered[dark].all() and last.subject[170:240, 140:225].all()


def test_a_pose_turns_the_pictures_own_bones():
    rest = pose(150 + 40j, 260)
    figure = np.zeros(SQUARE.shape, "u1")
    for chain in ([4, 3, 2, 5, 6, 7], [10, 9, 8, 1, 11, 12, 13], [2, 8], [5, 11]):
        cv2.polylines(figure, [np.c_[rest.real, rest.imag][chain].astype("i4")], False, 1, 16)
    clip = [pose(120 + 3 * frame + 20j, 130, -0.25 * min(frame, 4)) for frame in range(9)]
    target = Target(
        GREY, torch.from_numpy(figure > 0), keypoints=paired(pose_keypoints, clip, rest)
    )
    take = Take(motion="subject", quality="draft", target=target, analyser=Analyser())
    flow = flow_from_footage(Scene(9).footage(), 9, SQUARE, take)
    wanted = pose(150 + 40j + 2 * 3 * 6, 260, -1.0)
    joints = [3, 4, 7, 10]
    moves = flow.vectors[6][:, rest.imag[joints].round(), rest.real[joints].round()]
    assert rest[joints] + torch.complex(*moves).numpy() == pytest.approx(wanted[joints], abs=3)


def test_the_largest_person_is_kept_across_a_gap_whatever_the_order():
    near, far = (pose_keypoints([pose(*at)] * 3, SIZE) for at in ((60 + 9j, 140), (200 + 9j, 50)))
    near[0]["people"] += far[0]["people"]
    near[1]["people"] = []
    near[2]["people"] = far[2]["people"] + near[2]["people"]
    necks = read_keypoints(near, "clip").at(np.arange(3), 0.1)[:, 1]
    assert necks.real * SIZE.width == pytest.approx([60] * 3)


STANDING, FACING = pose(100 + 20j, 100), face(100 + 80j, 30)


@pytest.mark.parametrize(
    ("clip", "still", "message"),
    [
        (pose_keypoints([STANDING] * 20, SIZE), pose_keypoints([STANDING], SIZE), "have 20"),
        (pose_keypoints([STANDING] * 4, SIZE), face_landmarks([FACING], SIZE), "same detector"),
        (face_landmarks([FACING] * 4, SIZE), face_landmarks([], SIZE), "holds no face"),
        ([{"people": [{}]}], None, "holds no person"),
        ([{"animals": []}], None, "neither face landmarks nor pose"),
    ],
)
def test_wrong_keypoints_are_explained(clip, still, message):
    with pytest.raises(InputError, match=message):
        keypoints = read_keypoints(clip, "clip"), read_keypoints(still, "still")
        take = Take(target=Target(GREY, keypoints=keypoints), analyser=Analyser())
        flow_from_footage(Scene(4).footage(), 4, SQUARE, take)
