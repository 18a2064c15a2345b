import numpy as np
import pytest
import torch
from support.footage import SIZE, Scene, loose, write_video
from support.scenes import render_preview

from animateanything_core.errors import InputError
from animateanything_core.footage import Take, Target, flow_from_clip, flow_from_footage
from animateanything_core.footage.crop import Crop
from animateanything_core.footage.pipeline import first_frame
from animateanything_core.footage.score import captioned, score_video
from animateanything_core.motion.masks import grow, shrink
from animateanything_core.motion.size import Size


def track(scene, **take):
    return flow_from_footage(scene.footage(), scene.frames, SIZE, Take(**take))


def errors(flow, truth, frame=-1):
    return torch.hypot(*(flow.vectors[frame] - truth.vectors[frame]))


def share_within(pixels, flow, truth, region, frame=-1):
    return (errors(flow, truth, frame)[region] < pixels).float().mean()


@pytest.fixture(scope="module")
def panned():
    scene = Scene(13, speed=(6, 1), pan=(-2, 0.5))
    return scene, track(scene), scene.flow()


def test_subject_and_scene_are_followed(panned):
    _, flow, truth = panned
    assert not flow.vectors[0].any()
    assert share_within(1, flow, truth, shrink(truth.subject, 2)) > 0.95
    assert share_within(1, flow, truth, ~grow(truth.subject, 3)) > 0.9
    assert (flow.subject & truth.subject).sum() / (flow.subject | truth.subject).sum() > 0.75


def test_covered_scenery_is_hidden_and_not_dragged_along(panned):
    _, flow, truth = panned
    covered = shrink(truth.subject.roll((6, 96), (0, 1)), 4)
    assert flow.hidden[-1][covered].float().mean() > 0.9
    assert share_within(2, flow, truth, covered) > 0.9
    assert flow.hidden[-1][:, :20].all(), "this strip has left the frame"
    assert flow.hidden[-1][:, 190:][:140].float().mean() < 0.05


def test_the_preview_replays_the_clip(panned):
    scene, flow, _ = panned
    pictures = torch.from_numpy(np.stack(scene.pictures())) / 255
    clip = render_preview(pictures[0], flow)
    assert (clip.picture[-1] - pictures[-1]).abs()[~clip.uncovered[-1]].mean() < 0.025


def test_the_camera_alone(panned):
    flow = track(panned[0], motion="camera")
    assert (flow.vectors[-1] - torch.tensor([-24, 6])[:, None, None]).abs().max() < 2
    assert not flow.subject.any()


def test_the_subject_alone(panned):
    scene, _, truth = panned
    flow = track(scene, motion="subject")
    assert flow.vectors[-1][:, truth.subject].median(1).values.tolist() == pytest.approx(
        [96, 6], abs=1
    )
    assert not flow.vectors[:, :, ~grow(truth.subject, 12)].any()


def test_a_mask_says_what_the_subject_is():
    scene = Scene(4, speed=(4, 0))
    upper = torch.from_numpy(scene.subject) & (SIZE.grid()[1] < 80)
    flow = track(scene, motion="subject", subject=upper[::2, ::2])
    assert flow.vectors[-1, 0, 68, 50] == pytest.approx(12, abs=0.5)
    assert not flow.vectors[:, :, 84:].any()


@pytest.mark.parametrize("pan", [(2, 0), (3, 0), (-5, 3), (7, 0)], ids=str)
def test_no_subject_is_refused_when_it_alone_is_wanted(pan):
    with pytest.raises(InputError, match="Nothing in this stretch moves"):
        track(Scene(4, pan=pan, radius=0), motion="subject")


def test_a_draft_follows_too(panned):
    scene, _, truth = panned
    assert share_within(2, track(scene, quality="draft"), truth, shrink(truth.subject, 3)) > 0.9


@pytest.mark.parametrize("size", [Size(16, 16), Size(640, 16), Size(17, 301)], ids=str)
@pytest.mark.parametrize("quality", ["standard", "draft"])
def test_blank_footage_of_any_shape_is_still(size, quality):
    blank = loose([np.full((*size.shape, 3), 90, "u1")] * 3)
    flow = flow_from_footage(blank, 4, size, Take(quality=quality))
    assert flow.size == size and flow.vectors.abs().max() < 0.01 and not flow.hidden.any()


def test_a_blank_wall_stays_exactly_still_while_the_exposure_wanders():
    scene, random = Scene(7, speed=(3, 0)), np.random.default_rng(0)
    pictures = scene.pictures()
    x, y = SIZE.grid().numpy()
    for frame, picture in enumerate(pictures):
        wall = (np.hypot(x - 50 - 3 * frame, y - 80) >= 28) & (y < 130)
        picture[wall] = (120 + x / 8 + 2 * frame + random.normal(0, 1, x.shape))[wall, None]
    flow = flow_from_footage(loose(pictures), 7, SIZE, Take())
    assert flow.vectors[-1, 0, 80, 50] == pytest.approx(18, abs=0.5)
    assert not flow.vectors[:, :, :120, 120:].any() and not flow.subject[:, 120:].any()


def test_a_portrait_before_a_blank_wall_moves_by_itself():
    scene = Scene(7, speed=(3, 0), centre=(120, 120), radius=60)
    pictures = scene.pictures()
    x, y = SIZE.grid().numpy()
    for frame, picture in enumerate(pictures):
        picture[np.hypot(x - 120 - 3 * frame, y - 120) >= 60] = 40, 160, 200
    flow = flow_from_footage(loose(pictures), 7, SIZE, Take(motion="subject"))
    assert flow.vectors[-1, :, 110, 120].tolist() == pytest.approx([18, 0], abs=0.5)
    assert not flow.subject[:, :40].any()


def test_a_cut_to_unrelated_pictures_gives_a_finite_flow():
    noise = np.random.default_rng(0).integers(0, 256, (6, 64, 96, 3), "u1")
    flow = flow_from_footage(loose(noise), 6, Size(96, 64), Take())
    assert flow.vectors.isfinite().all() and flow.hidden[-1].float().mean() > 0.8


@pytest.mark.parametrize(
    ("crop", "expected"), [(None, [12, 6]), (Crop(), [7.5, 6])], ids=["crop", "stretch"]
)
def test_a_picture_of_another_shape(crop, expected):
    scene = Scene(4, pan=(2, 1), radius=0)
    flow = flow_from_footage(scene.footage(), 4, Size(320, 320), Take(crop=crop))
    assert flow.vectors[-1].flatten(1).median(1).values.tolist() == pytest.approx(expected, abs=0.3)


def test_one_subject_is_laid_on_another():
    scene, size = Scene(4, speed=(4, 0)), Size(200, 200)
    subject, (x, y) = torch.from_numpy(scene.subject), size.grid()
    target = torch.hypot(x - 120, y - 60) < 42
    take = Take(subject=subject, target=Target(torch.zeros(200, 200, 3), target, "position"))
    flow = flow_from_footage(scene.footage(), 4, size, take)
    assert (flow.subject & target).sum() / (flow.subject | target).sum() > 0.9
    assert flow.vectors[-1, :, 60, 120].tolist() == pytest.approx([18, 0], abs=0.7)
    assert first_frame(scene.footage(), size, take).shape == (200, 200, 3)


def travel(flow):
    return flow.vectors[:, 0].flatten(1).median(1).values.tolist()


def test_trimming_and_retiming_go_by_real_time(tmp_path):
    """The camera pans 10 pixels a second, and the file's frames come unevenly."""
    pictures = Scene(21, pan=(1, 0), radius=0).pictures()
    kept = [0, 1, 2, 3, 4, 5, 6, 10, 14, 15, 16, 20]
    times = [100 * frame for frame in kept]
    path = write_video(tmp_path / "a.mp4", [pictures[i] for i in kept], 10, times)
    flow = flow_from_clip(path, 5, SIZE, start=0.4, duration=1.2, quality="draft")
    assert travel(flow) == pytest.approx([0, 3, 6, 9, 12], abs=0.4)


def test_a_start_between_two_frames_still_begins_at_rest():
    footage = Scene(6, pan=(2, 0), radius=0).footage()
    flow = flow_from_footage(footage, 3, SIZE, Take(start=0.1, duration=0.125, quality="draft"))
    assert not flow.vectors[0].any() and travel(flow) == pytest.approx([0, 2, 4], abs=0.2)


def test_a_long_video_plays_at_its_real_speed_and_a_short_one_whole(tmp_path):
    path = write_video(tmp_path / "a.mp4", Scene(17, pan=(1, 0), radius=0).pictures(), fps=32)
    assert travel(flow_from_clip(path, 3, SIZE, quality="draft"))[-1] == pytest.approx(4, abs=0.4)
    assert travel(flow_from_clip(path, 17, SIZE, quality="draft"))[-1] == pytest.approx(16, abs=0.5)


class FixedRaft(torch.nn.Module):
    """Called as torchvision's RAFT is, and always sees a move of a 32nd of the width."""

    def __init__(self):
        super().__init__()
        self.direction = torch.nn.Parameter(torch.tensor([1.0, 0.0]))

    def forward(self, first, second):
        height, width = first.shape[2:]
        assert first.shape == second.shape and height % 8 == width % 8 == 0 and height >= 128
        assert first.min() == second.max() == -1
        flow = (self.direction * width / 32)[None, :, None, None].expand(1, 2, height, width)
        return [0 * flow, flow]


def test_raft_measures_the_steps_when_it_is_given():
    black = loose([np.zeros((50, 96, 3), "u1")] * 3)
    flow = flow_from_footage(black, 3, Size(96, 50), Take(raft=FixedRaft()))
    assert travel(flow) == pytest.approx([0, 3, 6], abs=0.05)


def test_the_score_ranks_videos_and_shows_where_they_stray():
    asked = Scene(7, speed=(8, 0)).flow().retimed(13)
    speeds = (8, 0), (4, 0), (0, 0)
    right, slow, still = (score_video(Scene(7, speed).footage(), asked) for speed in speeds)
    assert right.match > 0.9 and slow.match == pytest.approx(0.5, abs=0.08) and still.match < 0.02
    assert still.parts["subject"] == pytest.approx(28, abs=0.5) and still.parts["scene"] < 0.1
    redness = still.picture[..., 0] - still.picture[..., 2]
    assert redness[asked.subject].min() > 0.5 and redness[~asked.subject].max() < 0.05
    assert "worst at frame 6" in str(still) and captioned(still).shape[1:] == (SIZE.width, 3)
