from functools import cache

import pytest
import torch
from support.video import block_flow, smooth_picture
from torch.nn import functional

from animateanything_core.errors import InputError
from animateanything_core.guidance.hold import HoldMasks, LatentHold
from animateanything_core.guidance.reference import Reference, fitted_to_video
from animateanything_core.guidance.summary import MotionSummary
from animateanything_core.motion.flow import Flow
from animateanything_core.motion.latent import WAN_2_1, LatentGeometry
from animateanything_core.motion.size import Size

SIZE = Size(384, 256)
BOX = (44, 60, 164, 180)
LTX = LatentGeometry(128, 32, 8)


@cache
def reference_of(box=BOX, travel=(128, 0), pan=(0, 0), hold_background=False):
    flow = block_flow(SIZE, 17, box, travel, pan)
    return Reference.of(smooth_picture(SIZE), flow, hold_background)


def touched(mask, geometry):
    groups = mask.float().split(geometry.spans(geometry.latent_frames(len(mask))))
    peaks = torch.stack([group.amax(0) for group in groups])
    return functional.max_pool2d(peaks, geometry.spatial_stride) > 0


def random_latent(seed):
    return torch.randn(WAN_2_1.shape(17, SIZE), generator=torch.Generator().manual_seed(seed))


def with_noise(flow, pixels):
    noise = torch.randn(flow.vectors.shape, generator=torch.Generator().manual_seed(0))
    noise[0] = 0
    return Flow.of(flow.vectors + pixels * noise, flow.depth, flow.subject)


def test_geometry_counts_frames_as_each_vae_does():
    assert WAN_2_1.shape(81, Size(832, 480)) == (16, 21, 60, 104)
    assert LTX.shape(126, Size(640, 360)) == (128, 16, 11, 20) and LTX.frames(16) == 121
    chunked = LatentGeometry(24, 16, 4, chunk=5)
    assert chunked.spans(7) == [1, 4, 4, 4, 4, 1, 4] and chunked.latent_frames(124) == 37


@pytest.mark.parametrize("size", [SIZE, Size(832, 480), Size(250, 170)], ids=str)
def test_under_a_still_camera_only_the_subject_is_held_at_any_size(size):
    flow = fitted_to_video(block_flow(SIZE, 3, (100, 100, 160, 150)), 3, size)
    reference = Reference.of(smooth_picture(SIZE), flow)
    assert 0.025 < reference.held.float().mean() < 0.04
    assert not (reference.held & ~reference.subject).any()


def test_an_estimates_noise_is_neither_a_camera_move_nor_motion():
    assert not MotionSummary.of(with_noise(block_flow(SIZE, 49), 0.5)).camera_moves
    assert MotionSummary.of(with_noise(block_flow(SIZE, 49, pan=(4, 0)), 0.5)).camera_moves
    with pytest.raises(InputError, match="too slight to see"):
        MotionSummary.of(with_noise(block_flow(SIZE, 49, box=(0, 0, 0, 0)), 0.5)).check_steers()


def test_what_moves_without_being_the_subject_is_held_too():
    flow = block_flow(SIZE, 9, BOX, travel=(8, 0))
    flow = Flow.of(flow.vectors, flow.depth, torch.zeros_like(flow.subject))
    held = Reference.of(smooth_picture(SIZE), flow).held[-1]
    assert held[70:170, 70:160].all() and not held[:, 200:].any()


def test_a_video_of_another_shape_may_not_drop_an_object():
    with pytest.raises(InputError, match="shows 144x256 of the flow's 384x256"):
        fitted_to_video(block_flow(SIZE, 3, (10, 10, 60, 60), travel=(20, 0)), 9, Size(288, 512))


@pytest.mark.parametrize("geometry", [WAN_2_1, LTX], ids=["wan", "ltx"])
@pytest.mark.parametrize("pan", [(0, 0), (-40, 0)], ids=["still", "pan"])
@pytest.mark.parametrize("loosely", [False, True])
def test_invented_pixels_are_never_held(geometry, pan, loosely):
    reference = reference_of(pan=pan, hold_background=True)
    cells = HoldMasks.of(reference, geometry, loosely)
    steered = cells.held
    assert not (steered & touched(reference.invented, geometry)).any()
    assert (steered & touched(reference.subject, geometry)).flatten(1).any(1).all()


def test_cut_edges_are_not_held():
    reference = reference_of(hold_background=True)
    outline = reference.subject[..., 1:] ^ reference.subject[..., :-1]
    assert not (outline & reference.held[..., 1:])[1:].any()
    mixed = touched(reference.subject, WAN_2_1) & touched(~reference.subject, WAN_2_1)
    assert mixed.any() and not (HoldMasks.of(reference, WAN_2_1).held & mixed).any()


def test_a_thing_smaller_than_a_cell_is_still_steered():
    cells = HoldMasks.of(reference_of(box=(40, 40, 50, 50), travel=(256, 0)), LTX)
    assert cells.held.flatten(1).any(1).all() and cells.held[2, 1, 6:].any()


def test_a_copy_is_removed_from_where_the_subject_was_and_all_else_may_grow_there():
    pixels = reference_of()
    cells, hole = HoldMasks.of(pixels, WAN_2_1), (..., 4, 15, 8)
    thing, other = torch.eye(16)[:2]
    reference = touched(pixels.subject, WAN_2_1) * thing[:, None, None, None]
    estimate = reference.clone()
    estimate[hole] = thing + other
    steered = LatentHold.of(reference, cells).apply(estimate)
    torch.testing.assert_close(steered[hole], other)
    repainted = torch.where(touched(pixels.invented, WAN_2_1), random_latent(2), reference)
    assert LatentHold.of(repainted, cells).apply(estimate).equal(steered)
    plain = HoldMasks.of(pixels, WAN_2_1, prevent_copies=False)
    assert LatentHold.of(reference, plain).apply(estimate)[hole].equal(thing + other)
