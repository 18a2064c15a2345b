import json
import math

import cv2
import numpy as np
import pytest
import torch
from skimage import data
from support.footage import SIZE, Scene, loose, write_video

from animateanything_core.cli import main
from animateanything_core.errors import InputError
from animateanything_core.footage import (
    Memo,
    Take,
    camera_from_footage,
    flow_from_footage,
    pipeline,
)
from animateanything_core.footage.crop import Crop
from animateanything_core.footage.score import rotation_error, score_camera, translation_error
from animateanything_core.formats.cameras import read_camera
from animateanything_core.motion.depth import Depth
from animateanything_core.motion.notation import parse_moves
from animateanything_core.motion.size import Size
from animateanything_core.scene.build import Controls, unify

FRAMES, CLIP = 9, Size(320, 200)
WALLS = [(2, 1.8), (1, 0.3), (0, -0.55), (0, 0.6)]  # Each is normal to an axis, at a coordinate.


def filmed(moves):
    """The pictures of a room, ray-traced from a known camera, and that camera."""
    path = parse_moves(moves)
    views = path.views(FRAMES, CLIP)
    texture = cv2.addWeighted(data.astronaut(), 0.5, np.dstack([data.gravel()] * 3), 0.5, 0)
    texture, pictures = cv2.GaussianBlur(texture, (0, 0), 1), []
    for frame, pose in enumerate(views.poses.numpy()):
        rays = views.rays(frame, CLIP.grid()).permute(1, 2, 0).numpy() @ pose[:3, :3].T
        reach = np.stack([(at - pose[axis, 3]) / (rays[..., axis] + 1e-9) for axis, at in WALLS])
        x, y, z = (pose[:3, 3] + rays * np.where(reach > 0, reach, 99).min(0)[..., None]).T
        spots = np.dstack([(x + z).T, (y - z).T]).astype("f4") * 170
        pictures.append(cv2.remap(texture, spots, None, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP))
    return pictures, path, views


def solved(pictures, **take):
    return camera_from_footage(loose(pictures), len(pictures), Take(**take))


def degrees_off(recording, views):
    return math.degrees(rotation_error(recording.poses, views.poses.double()) / FRAMES)


@pytest.mark.parametrize("moves", ["orbit:20", "dolly:25+pan:-6", "truck:-15+pedestal:8+roll:5"])
def test_a_travelling_camera_comes_out_as_its_path(moves):
    pictures, _, views = filmed(moves)
    found = solved(pictures)
    assert degrees_off(found, views) < 0.5
    assert translation_error(found.poses, views.poses) / FRAMES < 0.04
    travel = found.poses[-1, :3, 3].norm() / found.scene_distance
    assert travel == pytest.approx(float(views.poses[-1, :3, 3].norm()) / 1.8, rel=0.15)


@pytest.mark.parametrize(("moves", "zoom"), [("pan:14+tilt:4", 1), ("zoom:30", 1.3), ("pan:0", 1)])
def test_a_tripod_does_not_travel(moves, zoom):
    pictures, _, views = filmed(moves)
    found = solved(pictures)
    assert not found.poses[:, :3, 3].any() and degrees_off(found, views) < 0.3
    assert found.intrinsics[-1, 0] / found.intrinsics[0, 0] == pytest.approx(
        zoom, abs=0.01 * (zoom > 1)
    )


def test_the_lens_is_measured_and_not_assumed():
    pictures, _, views = filmed("pan:20")
    found = camera_from_footage(loose(pictures), FRAMES, Take(), focal=1.6)
    assert found.intrinsics[0, 0] * CLIP.width == pytest.approx(
        float(views.intrinsics[0, 0]), rel=0.03
    )


def test_a_marked_subject_has_no_say_in_the_camera():
    scene = Scene(6, speed=(-3, 0), pan=(2, 0), centre=(128, 80), radius=92)
    found = solved(scene.pictures(), subject=torch.from_numpy(scene.subject))
    shift = -found.poses[-1, 0, 2] * found.intrinsics[0, 0] * SIZE.width
    assert shift == pytest.approx(10, abs=2)


def test_scenery_that_cannot_be_followed_is_named_by_its_time():
    pictures = filmed("pan:10")[0]
    pictures[4] = np.full_like(pictures[4], 90)
    with pytest.raises(InputError, match=r"cannot be followed at 0\.25 s"):
        solved(pictures, screened=False)


class NoModels:
    def of(self, picture):
        raise InputError("No model is on disk.")


def test_a_borrowed_move_has_the_parallax_of_the_picture(caplog):
    flow = flow_from_footage(loose(filmed("truck:12")[0]), FRAMES, CLIP, Take(motion="camera"))
    picture, distance = torch.zeros(*CLIP.shape, 3), torch.ones(CLIP.shape)
    distance[:, 160:] = 4
    controls = Controls(reference=flow, depth=Depth(distance, in_camera_units=True))
    near, far = unify(picture, controls, FRAMES, CLIP, None).vectors[-1, 0, 100, [100, 220]]
    assert near == pytest.approx(-0.12 / 1.8 * 307, rel=0.15) and 3.5 < near / far < 4.5
    flat = unify(picture, Controls(reference=flow), FRAMES, CLIP, NoModels())
    assert flat.vectors.equal(flow.vectors) and "copied as a flat flow" in caplog.text


def test_the_score_tells_the_right_move_from_its_mirror_image():
    pictures, path, _ = filmed("orbit:16")
    right, wrong = (score_camera(loose(pictures), p) for p in (path, parse_moves("orbit:-16")))
    assert right.rotation < 0.06 and right.translation < 0.3
    assert wrong.rotation == pytest.approx(FRAMES * math.radians(16), rel=0.05)


def test_the_command_saves_a_camera_and_scores_a_video_by_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pictures, _, views = filmed("orbit:16")
    write_video("clip.mp4", pictures)
    cv2.imwrite("a.png", pictures[0])

    def run(line):
        return main(f"animate a.png --frames {FRAMES} {line}".split())

    assert run("--video clip.mp4 --save-camera found.txt") == 0
    assert degrees_off(read_camera("found.txt"), views) < 0.5
    assert run("--camera orbit:16 --save-camera found.txt") == 0, "our own file is replaced"
    assert degrees_off(read_camera("found.txt"), views) < 0.01
    assert {file.name for file in tmp_path.iterdir()} == {"a.png", "clip.mp4", "found.txt"}
    capsys.readouterr()
    assert main(["evaluate", "--video", "clip.mp4", "--true-camera", "found.txt"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures["rotation_error"] < 0.08 and figures["translation_error"] < 0.4

    edited = (tmp_path / "found.txt").read_text() + "# Mine.\n"
    (tmp_path / "found.txt").write_text(edited)
    assert run("--camera pan --save-camera found.txt") == run("--save-camera b.txt") == 2
    assert (tmp_path / "found.txt").read_text() == edited


def test_another_picture_or_transfer_does_not_track_again(monkeypatch):
    scene, memo, runs, follow = (
        Scene(4, speed=(4, 0), centre=(120, 80)),
        Memo(),
        [],
        pipeline.track_shot,
    )
    monkeypatch.setattr(pipeline, "track_shot", lambda *args: runs.append(1) or follow(*args))

    def take(size, memo=memo, **settings):
        return flow_from_footage(scene.footage(), 4, size, Take(**settings), memo=memo)

    take(SIZE)
    take(Size(90, 160), motion="camera")
    take(Size(64, 64), crop=Crop(), subject=torch.from_numpy(scene.subject))
    again = take(Size(200, 200), motion="subject")
    assert len(runs) == 1
    assert again.vectors.equal(take(Size(200, 200), None, motion="subject").vectors)
    take(SIZE, start=0.07)
    assert len(runs) == 3
