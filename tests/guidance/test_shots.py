"""Shots in parts, with the renderer standing in for a video model."""

import av
import pytest
import torch
from skimage import data
from support.scenes import BLUE, RED, SIZE, arrow, box, drawing, flow_of, lawn

from animateanything_core.errors import InputError
from animateanything_core.formats.sound import Sound, add_sound
from animateanything_core.formats.video_out import write_clip
from animateanything_core.guidance.shots import store
from animateanything_core.guidance.shots.continuation import reference_frames
from animateanything_core.guidance.shots.job import ShotJob
from animateanything_core.guidance.shots.plan import Shot
from animateanything_core.guidance.shots.sound import join_sounds
from animateanything_core.motion.depth import Depth
from animateanything_core.motion.flow import Flow
from animateanything_core.motion.notation import parse_moves
from animateanything_core.motion.size import fit_picture
from animateanything_core.render.preview import render_pictures

BODY, ARM = box(20, 30, 40, 70), box(40, 36, 52, 42)
PICTURE = lawn((BODY | ARM, RED))
PHOTOGRAPH = fit_picture(torch.from_numpy(data.coffee()) / 255, SIZE) * 0.6 + 0.2


def walk(frames=21, pixels=((30, 50), (130, 50)), **controls):
    """The red figure goes right, by 5 pixels a frame."""
    arrows = drawing(arrow(*pixels, pace="points"), mask=(BODY | ARM).float())
    return flow_of(frames, picture=PICTURE, drawing=arrows, **controls)


def pan(frames, move="pan:12"):
    return flow_of(frames, picture=PHOTOGRAPH, camera=parse_moves(move), depth=Depth.flat())


def drawn(picture, flow):
    return torch.stack([*render_pictures(picture, flow)])


def reference(picture, part):
    return torch.stack([frame.picture for frame in reference_frames(picture, part)])


def made(shot, folder, model=reference, recipe="", **options):
    """The finished frames, and how many parts were sampled."""
    job = ShotJob(shot, folder, recipe, **options)
    while job.advance():
        job.keep(model(shot.picture, job.part), 16)
    return torch.stack([*job.frames()]), len(job.finished) - job.reused


def red(frame):
    return frame[..., 0] > 0.5


@pytest.mark.parametrize(
    ("frames", "loop", "starts", "length"),
    [
        (21, False, [0, 6, 12], 21),
        (22, False, [0, 6, 12, 13], 22),
        (9, False, [0], 9),
        (5, False, [0], 9),
        (18, True, [0, 6, 12], 18),
        (9, True, [0, 3], 9),
        (5, True, [0], 8),
    ],
)
def test_the_parts_add_up_to_the_motion(tmp_path, frames, loop, starts, length):
    shot = Shot.of(PICTURE, walk(frames, loop=loop), 9, 3)
    assert shot.starts == starts and shot.flow.frames == length
    video, _ = made(shot, tmp_path, drawn)
    assert (video - drawn(PICTURE, shot.flow)).abs().mean((1, 2, 3)).max() < 0.004


def posed_part(astray=0):
    """The second part, after a model has raised the arm and painted the uncovered ground blue."""
    body, arm = box(60 + astray, 30, 80 + astray, 70), box(66 + astray, 18, 72 + astray, 30)
    last = lawn((BODY, BLUE), (body | arm, RED))
    return Shot.of(PICTURE, walk(), 9, 3).part(1, last.expand(3, -1, -1, -1)), body | arm


def test_a_part_goes_on_from_the_pose_and_the_ground_that_the_model_made():
    part, figure = posed_part()
    frames = [*reference_frames(PICTURE, part)]
    assert frames[0].picture.equal(part.start_frames[0])
    for step, frame in enumerate(frames[2:]):
        expected = figure.roll(5 * step, 1)
        assert (red(frame.picture) ^ expected).sum() < 10 and (frame.subject ^ expected).sum() < 10
        assert frame.picture[BODY][:, 2].min() > 0.9 and not frame.uncovered[BODY].any()


def test_a_parts_own_vectors_start_at_its_first_frame():
    vectors = Shot.of(PICTURE, walk(), 9, 3).part(1).own_vectors
    assert not vectors[0].any()
    assert vectors[-1, 0, 50, [10, 60, 100]].tolist() == pytest.approx([0, 40, 0], abs=0.01)


def test_a_thing_that_has_strayed_eases_back_to_its_path():
    part, _ = posed_part(astray=-4)
    lefts = [int(red(frame)[50].nonzero()[0]) for frame in reference(PICTURE, part)[2:]]
    assert (lefts[0], lefts[-1]) == (56, 90) and set(torch.tensor(lefts).diff().tolist()) <= {
        5,
        6,
        7,
    }


def test_a_thing_that_the_model_has_lost_comes_back_slowly():
    part = Shot.of(PICTURE, walk(), 9, 3).part(1, lawn().expand(3, -1, -1, -1))
    redness = reference(PICTURE, part)[2:, 50, 70:101:5, 0].diagonal()
    assert redness[0] == 0 and redness.diff().max() < 0.5 and redness[-1] > 0.99


def test_fine_motion_within_a_thing_goes_on_in_a_later_part():
    face, lid = box(40, 10, 120, 90), box(50, 20, 58, 24)
    picture, vectors = lawn((face, RED), (lid, BLUE)), torch.zeros(21, 2, *SIZE.shape)
    vectors[:, 0, face] = torch.arange(21.0)[:, None]
    vectors[9, 1, lid] = 4
    flow = Flow.of(vectors, 1 / (1.0 + face + lid)[None], face)
    truth = drawn(picture, flow)
    blink = reference(picture, Shot.of(picture, flow, 9, 3).part(1, truth[6:9]))[3]
    assert truth[9, 26, 63, 2] > 0.9 and (blink - truth[9])[15:85, 55:120].abs().max() < 0.05


def test_what_the_last_frame_does_not_show_comes_from_the_picture():
    flow = walk(pixels=((30, 50), (200, 50), (30, 50)))
    part = Shot.of(PICTURE, flow, 13, 3).part(1, drawn(PICTURE, flow)[8:11])
    assert not red(part.start_frames[-1]).any()
    assert (red(reference(PICTURE, part)[-1]) ^ (BODY | ARM)).sum() < 10


def test_ground_painted_beyond_the_picture_moves_with_the_camera():
    shot = Shot.of(PHOTOGRAPH, pan(21, "pan:20"), 9, 3)
    plain = [*reference_frames(PHOTOGRAPH, shot.part(1))]
    start = torch.stack([f.picture.where(~f.uncovered[..., None], 1.0) for f in plain[:3]])
    last = reference(PHOTOGRAPH, shot.part(1, start))[-1]
    painted, (before, after) = last[48].amin(1) > 0.95, (f.uncovered[48] for f in plain[2::6])
    assert abs(painted.sum() - before.sum()) < 0.2 * before.sum()
    assert abs(painted.nonzero()[0] - after.nonzero()[0]) <= 2
    assert (last - plain[-1].picture)[~plain[-1].uncovered].abs().mean() < 0.005


def test_steering_lets_go_toward_an_end_frame(tmp_path):
    end = lawn((box(120, 30, 140, 70), BLUE))
    job = ShotJob(Shot.of(PICTURE, walk(), 9, 3, end), tmp_path, "")
    for _ in range(2):
        assert job.advance() and job.part.end_frames is None
        job.keep(reference(PICTURE, job.part), 16)
    frames = [*reference_frames(PICTURE, job.part)]
    assert [bool(frame.uncovered.all()) for frame in frames[3:8]] == 4 * [False] + [True]
    job.keep(reference(PICTURE, job.part), 16)
    assert ([*job.frames()][-1] - end).abs().max() < 0.02


def test_a_loop_closes_on_the_frames_that_the_model_made(tmp_path):
    def model(picture, part):
        frames = reference(picture, part)
        if part.start_frames is None:
            frames[:, 80:, :20] = 1  # It paints something of its own.
        return frames

    video, _ = made(Shot.of(PICTURE, walk(18, loop=True), 9, 3), tmp_path, model)
    assert len(video) == 18 and video[:, 82:, :18].min() > 0.95
    steps = (video.roll(-1, 0) - video).abs().mean((1, 2, 3))
    assert 0 < steps[-1] < 1.3 * steps[0]


@pytest.mark.parametrize("move", ["pan:12", "pan:80"])
def test_a_tint_does_not_build_up(tmp_path, move):
    """The second move leaves the picture behind."""
    shot = Shot.of(PHOTOGRAPH, pan(39, move), 9, 3)
    truth = drawn(PHOTOGRAPH, shot.flow)

    def model(_, part):
        frames = truth[shot.flow.times.index(part.times[0]) :][:9].clone()
        if part.start_frames is not None:  # A model keeps the colours that it is started with.
            frames += (part.start_frames - frames[:3]).mean((0, 1, 2))
        return frames * torch.tensor([1.04, 1, 0.96]) + torch.tensor([0.02, -0.01, 0])

    held, free = (made(shot, tmp_path, model, hold_colour=hold)[0] for hold in (True, False))
    assert (free - truth)[-1].abs().mean() > 0.08
    assert (held - truth).abs().mean((1, 2, 3)).max() < 0.01


def test_only_parts_whose_inputs_changed_are_sampled_again(tmp_path):
    path = [(30 + 10 * step, 50) for step in range(11)]

    def sampled(pixels=path, picture=PICTURE, end=None, **options):
        return made(Shot.of(picture, walk(pixels=pixels), 9, 3, end), tmp_path, drawn, **options)[1]

    assert [sampled(), sampled()] == [3, 0]
    assert sampled([*path[:-1], (130, 70)]) == 1
    assert sampled(end=PICTURE) == 1
    assert sampled([path[0], (40, 55), *path[2:]]) >= 1
    assert sampled(recipe="another seed") == sampled(picture=PICTURE * 0.99) == 3
    for file in tmp_path.iterdir():
        file.write_bytes(b"damaged")
    assert sampled() == 3


def test_other_shots_parts_are_deleted_when_they_take_too_much_room(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "SPARE_BYTES", 0)
    for recipe in "ab":
        made(Shot.of(PICTURE, walk(), 9, 3), tmp_path, drawn, recipe)
    assert len([*tmp_path.iterdir()]) == 3


@pytest.mark.parametrize("loop", [False, True])
def test_sound_is_cross_faded_and_as_long_as_the_video(tmp_path, loop):
    shot = Shot.of(PICTURE, walk(22, loop=loop), 9, 3)
    levels = [0.1 * (number + 1) for number in range(len(shot.starts))]
    sound = join_sounds([Sound(torch.full((2, 9000), level), 16000) for level in levels], shot, 16)
    assert sound.waveform.shape == (2, 22000) and sound.waveform.diff().abs().max() < 0.001
    assert sound.waveform[0, [5000, 11000]].tolist() == pytest.approx([0.1, 0.2])
    assert sound.waveform[0, 0] == pytest.approx(levels[-1] if loop else 0.1)
    write_clip(drawn(PICTURE, shot.flow), tmp_path / "a.mp4", 16)
    add_sound(tmp_path / "a.mp4", sound)
    with av.open(tmp_path / "a.mp4") as file:
        (track,) = file.streams.audio
        assert float(track.duration * track.time_base) == pytest.approx(22 / 16, abs=0.05)
        assert len([*file.decode(video=0)]) == 22


def test_what_cannot_join_is_refused(tmp_path):
    shot = Shot.of(PICTURE, walk(), 9, 3)
    job, frames = ShotJob(shot, tmp_path, ""), drawn(PICTURE, shot.part(0))
    job.keep(frames, 16)
    refusals = {
        "from 1 to 8": lambda: Shot.of(PICTURE, walk(), 9, 9),
        "Turn loop off": lambda: Shot.of(PICTURE, walk(loop=True), 9, 3, PICTURE),
        "Set that to 13": lambda: job.part.retimed(13),
        "has 8 frames": lambda: job.keep(frames[1:], 16),
        "fixed size": lambda: job.keep(frames[:, 2:], 16),
        "NaN": lambda: job.keep(frames * torch.nan, 16),
    }
    for message, call in refusals.items():
        with pytest.raises(InputError, match=message):
            call()
