"""Actions of a face, on a drawn one whose figure a mask marks."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from support.keypoints import face, face_landmarks

from animateanything_core.actions import Action, perform
from animateanything_core.actions.faces import FACE_ACTIONS
from animateanything_core.errors import InputError
from animateanything_core.formats.flow_file import read_flow, write_flow
from animateanything_core.formats.keypoints import read_faces, read_landmarks
from animateanything_core.motion.arrows import Arrow, Drawing
from animateanything_core.motion.document import parse_document
from animateanything_core.motion.document_out import write_document
from animateanything_core.motion.face import EYELIDS, NOSE
from animateanything_core.motion.size import Size
from animateanything_core.perception.analysis import Analyser
from animateanything_core.render.preview import render_frames
from animateanything_core.scene.build import Controls, unify

SIZE = Size(240, 320)
MESH = face(120 + 110j, 70, eyes=0.16)
FACES = read_faces(face_landmarks([MESH + 0.5 + 0.5j], SIZE), "faces")
SKIN, IRIS = (0.8, 0.6, 0.5), (0.1, 0.3, 0.9)
EYE, CHEST, NOSE_TIP = 92 + 88j, 120 + 290j, MESH[NOSE]


def portrait():
    figure, picture = np.zeros(SIZE.shape, "u1"), np.full((*SIZE.shape, 3), 0.3, "f4")
    cv2.circle(figure, (120, 110), 80, 1, -1)
    figure[170:, 90:150] = figure[230:, 30:210] = 1
    picture[figure > 0] = SKIN
    for upper, lower in EYELIDS:
        eye = MESH[upper + lower[::-1]]
        cv2.fillPoly(picture, [np.c_[eye.real, eye.imag].round().astype("i4")], IRIS)
    return torch.from_numpy(picture), torch.from_numpy(figure).float()


PICTURE, FIGURE = portrait()


def drawing_of(*actions, arrows=()):
    drawing = Drawing(arrows, mask=FIGURE, faces=FACES)
    for action in actions:
        drawing = perform(PICTURE, action, drawing, Analyser()).drawing
    return drawing


def flow_of(drawing, frames=3, loop=False):
    return unify(PICTURE, Controls(drawing, loop=loop), frames, SIZE, Analyser())


def moves(flow, spot):
    return torch.complex(*flow.vectors[:, :, round(spot.imag), round(spot.real)].T).numpy()


def iris_rows(picture):
    return (picture[:, round(EYE.real), 2] > 0.7).nonzero()[:, 0].tolist()


@pytest.mark.parametrize("name", FACE_ACTIONS)
def test_a_face_action_starts_and_ends_on_the_picture_and_is_a_document(name, caplog):
    drawing = replace(parse_document(write_document(drawing_of(Action(name)))), mask=FIGURE)
    flow = replace(flow_of(drawing, loop=True), times=(0, 0.37, 0.49, 1))
    first, *between, last = (frame.picture - PICTURE for frame in render_frames(PICTURE, flow))
    assert max(first.abs().max(), last.abs().max()) < 0.02 and not caplog.records
    assert flow.vectors.abs().max() > 1 or between[1].abs().max() > 0.3


def test_a_lid_comes_down_over_an_eye_that_keeps_its_place():
    half, shut = (flow_of(drawing_of(Action("blink", amount))) for amount in (0.5, 1))
    opened, (_, half, _), (_, shut, _) = (
        iris_rows(PICTURE),
        *map(list, (render_frames(PICTURE, each) for each in (half, shut))),
    )
    assert iris_rows(half.picture)[-1] == opened[-1]
    assert len(iris_rows(half.picture)) == pytest.approx(len(opened) / 2, abs=2)
    assert not iris_rows(shut.picture) and shut.uncovered[opened, round(EYE.real)].all()
    assert shut.picture[opened[2], round(EYE.real)].tolist() == pytest.approx(SKIN, abs=0.03)


@pytest.mark.parametrize("seconds", [1, 3.1, 15])
def test_a_blink_takes_a_third_of_a_second_in_any_clip(seconds):
    lid, _ = flow_of(drawing_of(Action("blink", seconds=seconds))).scene.layers
    shown = sum(lid.opacity(time) > 0 for time in np.linspace(0, 1, 400))
    assert shown / 400 * seconds == pytest.approx(0.33, abs=0.04)


@pytest.mark.parametrize(
    ("action", "spot", "way"),
    [
        (Action("smile"), MESH[61], -1j),
        (Action("raise brows"), MESH[105], -1j),
        (Action("look"), EYE, -1),
        (Action("look", side="right"), EYE, 1),
        (Action("look", side="top"), EYE, -1j),
        (Action("nod"), NOSE_TIP, 1j),
    ],
)
def test_a_feature_moves_its_way_and_the_body_stays(action, spot, way):
    flow = flow_of(drawing_of(action))
    assert (moves(flow, spot)[1] / way).real > 1 and not moves(flow, CHEST).any()


def test_a_face_rides_on_its_figure():
    alone = flow_of(drawing_of(Action("nod"), Action("blink")))
    drawn = Arrow(((0.5, 0.9), (0.6, 0.9)))
    riding = flow_of(drawing_of(Action("nod"), Action("blink"), arrows=(drawn,)))
    for spot in (NOSE_TIP, CHEST):
        assert moves(riding, spot) - moves(alone, spot) == pytest.approx([0, 12, 24], abs=0.05)
    still, moved = (list(render_frames(PICTURE, flow))[1].picture for flow in (alone, riding))
    assert moved[70:130, 72:192].sub(still[70:130, 60:180]).abs().max() < 0.05


def test_with_landmarks_a_drawn_arrow_turns_a_head_that_no_cascade_would_find():
    flow = flow_of(drawing_of(arrows=(Arrow(((0.5, 0.36), (0.56, 0.36))),)))
    assert moves(flow, 120 + 115j)[-1] == pytest.approx(14.4, abs=0.5)
    assert abs(moves(flow, 42 + 110j)[-1]) < 7 and not moves(flow, CHEST).any()


def test_idling_follows_its_seed_and_blinks_more_in_a_longer_clip():
    def blinks(drawing):
        return sum(key.blink == 1 for arrow in drawing.arrows for key in arrow.keys) // 2

    one, again, other = (drawing_of(Action("idle", seed=seed)) for seed in (1, 1, 2))
    assert one.arrows == again.arrows != other.arrows
    long, rushed = (drawing_of(Action("idle", seconds=seconds)) for seconds in (16, 0.05))
    assert blinks(one) == 1 and blinks(long) == 5
    assert len(parse_document(write_document(rushed)).arrows) == len(one.arrows)


def test_a_saved_scene_keeps_the_lids(tmp_path):
    flow = flow_of(drawing_of(Action("blink"), Action("smile")))
    write_flow(flow, tmp_path / "blink.safetensors")
    saved = read_flow(tmp_path / "blink.safetensors")
    ours, theirs = (list(render_frames(PICTURE, each))[1].picture for each in (flow, saved))
    assert not iris_rows(theirs) and ours.sub(theirs).abs().max() < 0.05


def test_an_expression_needs_a_face_under_it():
    with pytest.raises(InputError, match="no known face"):
        flow_of(drawing_of(arrows=(Arrow(((0.5, 0.9),), smile=1),)))
    with pytest.raises(InputError, match="No face lies on the mask"):
        perform(PICTURE, Action("nod"), Drawing(mask=1 - FIGURE, faces=FACES), Analyser())


def test_landmarks_are_read_from_json(tmp_path):
    value = face_landmarks([MESH + 0.5 + 0.5j], SIZE)
    (tmp_path / "face.json").write_text(json.dumps(value, default=np.ndarray.tolist))
    assert read_landmarks(tmp_path / "face.json") == FACES
