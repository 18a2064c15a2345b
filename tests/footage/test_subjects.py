"""Subjects found, followed and transferred with the real SAM 2.1 and DINOv2."""

import logging

import cv2
import huggingface_hub
import numpy as np
import pytest
import torch
from skimage import data
from support.footage import SIZE, Scene, loose

from animateanything_core.errors import InputError
from animateanything_core.footage import Memo, Take, Target, flow_from_footage, pipeline
from animateanything_core.formats.flow_file import read_flow, write_flow
from animateanything_core.guidance.hold import HoldMasks
from animateanything_core.guidance.reference import Reference
from animateanything_core.motion.flow import Flow
from animateanything_core.motion.latent import LatentGeometry
from animateanything_core.motion.masks import grow, shrink
from animateanything_core.motion.size import Size
from animateanything_core.perception.analysis import Analyser

PANNED = Scene(5, speed=(9, 2), pan=(-2, 0.5))


def misses(flow, truth, region, frame=-1):
    return torch.hypot(*(flow.vectors[frame] - truth.vectors[frame]))[region]


def iou(one, other):
    return (one & other).sum() / (one | other).sum()


@pytest.fixture(scope="module")
def take_panned(analyser):
    memo, footage = Memo(), PANNED.footage()

    def take(size=SIZE, **settings):
        return flow_from_footage(footage, 5, size, Take(analyser=analyser, **settings), memo=memo)

    return take


@pytest.mark.weights
class TestRealModels:
    def test_the_subject_is_found_and_moves_in_one_piece(self, take_panned):
        flow, truth = take_panned(), PANNED.flow()
        assert iou(flow.subject, truth.subject) > 0.9 and not flow.unsure.any()
        assert misses(flow, truth, shrink(truth.subject, 2)).max() < 1.5
        assert (misses(flow, truth, ~grow(truth.subject, 2)) < 1).float().mean() > 0.95

    def test_the_subject_alone_is_not_tracked_again(self, take_panned, monkeypatch):
        take_panned()
        monkeypatch.setattr(pipeline, "track_subjects", None)
        flow = take_panned(motion="subject")
        assert flow.vectors[-1, :, 80, 50].tolist() == pytest.approx([44, 6], abs=1)
        assert not flow.vectors[:, :, ~flow.subject].any()

    def test_a_restyled_first_frame_takes_the_motion_as_it_is(self, take_panned):
        restyled = (torch.from_numpy(PANNED.pictures()[0]) / 255).flip(2) ** 0.7
        assert take_panned(target=Target(restyled)).vectors.equal(take_panned().vectors)

    def test_the_pictures_own_subject_is_found_and_moved_at_its_own_scale(self, take_panned):
        size = Size(240, 240)
        picture = np.dstack([data.brick()[:240, :240]] * 3)
        disc = torch.hypot(*(size.grid() - torch.tensor([140, 150])[:, None, None])) < 56
        larger = cv2.warpAffine(PANNED.pictures()[0], np.array([[2.0, 0, 40], [0, 2, -10]]), size)
        picture[disc] = larger[disc]
        flow = take_panned(size, motion="subject", target=Target(torch.from_numpy(picture) / 255))
        assert iou(flow.subject, disc) > 0.85
        assert flow.vectors[-1, :, 150, 140].tolist() == pytest.approx([88, 12], rel=0.2)

    def test_it_is_kept_through_a_full_occlusion(self, analyser):
        pole = slice(95, 160)
        scene = Scene(25, speed=(6.6, 0), pole=pole)
        truth = scene.flow()
        flow = flow_from_footage(
            scene.footage(), 25, SIZE, Take(subject=truth.subject, analyser=analyser)
        )
        inside = shrink(truth.subject, 3)
        assert (misses(flow, truth, inside) < 2).float().mean() > 0.9
        x = SIZE.grid()[0] + truth.vectors[11, 0]
        behind = inside & (x > pole.start + 3) & (x < pole.stop - 3)
        assert flow.hidden[11][behind].float().mean() > 0.8 and flow.unsure[11]
        assert misses(flow, truth, behind, 11).median() < 4
        assert flow.depth[11][behind].median() > flow.depth[11][:20, pole].median()

    def test_a_step_longer_than_the_subject_is_wide(self, analyser):
        scene = Scene(3, speed=(75, 12))
        truth = scene.flow()
        flow = flow_from_footage(
            scene.footage(), 3, SIZE, Take(subject=truth.subject, analyser=analyser)
        )
        assert (misses(flow, truth, shrink(truth.subject, 3)) < 2).float().mean() > 0.9

    def test_a_blank_wall_does_not_go_with_the_subject(self, analyser):
        scene = Scene(3, speed=(5, 0), centre=(100, 80), radius=45)
        pictures, (x, y) = scene.pictures(), SIZE.grid().numpy()
        for frame, picture in enumerate(pictures):
            picture[np.hypot(x - 100 - 5 * frame, y - 80) >= 45] = 40, 160, 200
        take = Take(subject=torch.from_numpy(scene.subject), analyser=analyser)
        flow = flow_from_footage(loose(pictures), 3, SIZE, take)
        assert flow.vectors[-1, :, 80, 100].tolist() == pytest.approx([10, 0], abs=0.5)
        assert not flow.vectors[:, :, ~grow(flow.subject, 12)].any()

    def test_two_subjects_go_their_own_ways(self, analyser):
        upper = Scene(5, speed=(8, 0), centre=(50, 40), radius=24)
        lower = Scene(5, speed=(-6, 0), centre=(200, 120), radius=24)
        halves = zip(upper.pictures(), lower.pictures(), strict=True)
        clip = loose([np.vstack([top[:80], bottom[80:]]) for top, bottom in halves])
        marked = torch.from_numpy(upper.subject | lower.subject)
        flow = flow_from_footage(clip, 5, SIZE, Take(subject=marked, analyser=analyser))
        moves = flow.vectors[-1, 0, [40, 120], [50, 200]]
        assert moves.tolist() == pytest.approx([32, -24], abs=1)
        assert [layer.region.rect.left for layer in flow.scene.layers] == [27, 177]


def test_offline_with_no_models_it_is_a_draft_and_says_so(monkeypatch, caplog):
    def refuse(*_):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    draft = flow_from_footage(PANNED.footage(), 5, SIZE, Take(quality="draft", analyser=Analyser()))
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]
    flow = flow_from_footage(PANNED.footage(), 5, SIZE, Take(analyser=Analyser()))
    assert flow.vectors.equal(draft.vectors) and "This is a draft" in caplog.text


def test_a_draft_cannot_find_the_clips_subject_for_a_marked_one():
    target = Target(torch.zeros(8, 8, 3), torch.ones(8, 8, dtype=torch.bool))
    with pytest.raises(InputError, match="only at standard quality"):
        Take(quality="draft", target=target, analyser=Analyser())


def test_unsure_frames_survive_a_file_and_are_steered_loosely(tmp_path):
    scene = Scene(9, speed=(4, 0), radius=40)
    sure = scene.flow()
    write_flow(
        Flow.of(sure.vectors, sure.depth, sure.subject, unsure=torch.arange(9) > 5), tmp_path / "a"
    )
    picture = torch.from_numpy(scene.pictures()[0]) / 255
    masks = HoldMasks.of(Reference.of(picture, read_flow(tmp_path / "a")), LatentGeometry(16, 8, 4))
    assert masks.things.flatten(1).any(1).tolist() == [False, False, True]
