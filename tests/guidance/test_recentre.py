from dataclasses import replace

import pytest
import torch
from skimage import data
from torch.nn import functional

from animateanything_core.guidance.hold import HoldMasks, LatentHold
from animateanything_core.guidance.reference import Reference
from animateanything_core.guidance.things import things_in
from animateanything_core.motion.flow import Flow
from animateanything_core.motion.latent import LatentGeometry
from animateanything_core.motion.size import Size, resize_picture

SIZE, FRAMES = Size(320, 192), 3
GEOMETRY = LatentGeometry(16, 8, 1)
BOXES = (slice(48, 112), slice(32, 88)), (slice(88, 144), slice(192, 256))
TRAVELS = (24, 16), (16, -24)


def photograph(name, size):
    return resize_picture(torch.from_numpy(getattr(data, name)()) / 255, size)


def picture():
    """A face and a cat, before a blurred rocket."""
    picture = resize_picture(photograph("rocket", Size(20, 12)), SIZE)
    for box, name in zip(BOXES, ("astronaut", "chelsea"), strict=True):
        picture[box] = photograph(name, Size.of(picture[box]))
    return picture


def flow_of(travels=TRAVELS, pan=(0, 0), pose=lambda x, y: 0):
    """`pose` adds to the first thing's motion, given offsets from its middle."""
    end = torch.tensor(pan).float()[:, None, None].repeat(1, *SIZE.shape)
    subject = torch.zeros(SIZE.shape, dtype=torch.bool)
    for box, travel in zip(BOXES, travels, strict=True):
        subject[box], end[(..., *box)] = True, torch.tensor(travel)[:, None, None]
    x, y = SIZE.grid()[(..., *BOXES[0])]
    end[(..., *BOXES[0])] += pose(x - x.mean(), y - y.mean())
    vectors = torch.linspace(0, 1, FRAMES)[:, None, None, None] * end
    return Flow.of(vectors, torch.where(subject, 1.0, 2.0)[None], subject)


def raised_arm(x, y):
    return torch.stack([0 * x, -(x - 12).relu()])


def encode(clip):
    """A random and non-linear VAE, which keeps nothing of where things lie inside a cell."""
    weights = torch.randn(16, 3, 1, 1, generator=torch.Generator().manual_seed(0))
    features = functional.conv2d(4 * clip.movedim(-1, 1) - 2, weights).tanh()
    return functional.avg_pool2d(features, 8).transpose(0, 1)


def hold_of(flow, loosely=True):
    reference = Reference.of(picture(), flow)
    masks = HoldMasks.of(reference, GEOMETRY, loosely, prevent_copies=False)
    return LatentHold.of(encode(reference.clip), masks)


@pytest.mark.parametrize("pan", [(0, 0), (-16, 8)], ids=["still", "pan"])
def test_each_thing_is_slid_back_onto_its_own_path(pan):
    hold = hold_of(flow_of(pan=pan))
    astray = hold_of(flow_of([(24 + 13, 16 - 10), (16 - 16, -24 + 5)], pan)).reference
    steered = hold.apply(astray)
    for label in (1, 2):
        cells = (hold.masks.subject & ~hold.masks.held & (hold.masks.things == label))[-1]
        before, after = (
            (x - hold.reference)[:, -1, cells].square().mean() for x in (astray, steered)
        )
        assert cells.sum() > 20 and after < 0.2 * before
    torch.testing.assert_close(hold.apply(hold.reference), hold.reference, atol=1e-4, rtol=0)


def test_what_the_model_added_goes_with_its_thing_and_the_far_background_stays():
    hold = hold_of(flow_of())
    estimate, limb = hold_of(flow_of([(24 + 16, 16), TRAVELS[1]])).reference, 3 * torch.eye(16)[0]
    estimate[:, -1, 17, 12] += limb
    estimate[:, -1, 0, -1] += limb
    steered = hold.apply(estimate)
    added = (steered - hold.reference)[0, -1]
    assert added[17, 10] > 2 and added[17, 12].abs() < 0.5
    assert steered[:, -1, 0, -1].equal(estimate[:, -1, 0, -1])


def test_the_background_that_a_thing_has_covered_is_known_from_other_frames():
    hold = hold_of(flow_of())
    covered = hold.masks.subject[-1] & hold.masks.background[0]
    assert covered.any()
    torch.testing.assert_close(hold.background[:, -1, covered], hold.reference[:, 0, covered])


def test_under_a_moving_camera_limbs_have_room_and_the_rest_is_held():
    masks = hold_of(flow_of(pan=(-16, 8))).masks
    assert not masks.held[-1, 16:19, 8:13].any() and masks.held[-1, 2:4, 20:24].all()


@pytest.mark.parametrize(
    ("pose", "share"),
    [
        (lambda x, y: 0.3 * torch.stack([x, y]), (0, 0)),
        (raised_arm, (0.15, 0.35)),
        (lambda x, y: 0.3 * torch.stack([-y, x]), (1, 1)),
    ],
    ids=["nearer", "a limb", "a turn"],
)
def test_a_pose_is_told_from_travel(pose, share):
    first, second = things_in(flow_of(pose=pose))
    assert share[0] <= first.posed.float().mean() <= share[1] and not second.posed.any()


def test_loosely_a_posed_limb_and_a_pinned_thing_are_still_held():
    flow = flow_of([TRAVELS[0], (0, 0)], pose=raised_arm)
    loosely, closely = (hold_of(flow, each).masks.held[-1] for each in (True, False))
    limb, rest, pinned = (slice(None), slice(12, 14)), (slice(None), 8), (..., slice(24, None))
    for part in (limb, pinned):
        assert closely[part].any() and loosely[part].equal(closely[part])
    assert closely[rest].any() and not loosely[rest].any()


def test_a_thing_that_leaves_the_frame_or_that_the_model_lost_slides_nothing():
    hold = hold_of(flow_of([TRAVELS[0], (400, 0)]))
    hold = replace(hold, masks=replace(hold.masks, held=torch.zeros_like(hold.masks.held)))
    assert not (hold.masks.things[-1] == 2).any()
    torch.testing.assert_close(hold.apply(hold.background), hold.background)
