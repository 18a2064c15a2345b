"""A plate as image models return one, and what is taken for a shadow."""

from dataclasses import replace

import cv2
import pytest
import torch
from skimage import data
from support.scenes import RED, arrow, box, brush, drawing, flow_of, lawn, render_preview

from animateanything_core.decompose.picture import decompose
from animateanything_core.decompose.plate import plate_request, with_plate
from animateanything_core.errors import InputError
from animateanything_core.motion.masks import grow, shrink
from animateanything_core.motion.region import Region
from animateanything_core.motion.size import Size, resize_picture

THING, AWAY = box(20, 30, 50, 60), arrow((30, 40), (120, 40))
POOL, EVERYWHERE = box(18, 60, 52, 66), box(0, 0, 160, 96)


def photograph(name):
    return resize_picture(torch.from_numpy(getattr(data, name)()) / 255, Size(320, 192))


def zoomed(picture):
    matrix = cv2.getRotationMatrix2D((150, 90), 0, 1.03)
    return torch.from_numpy(cv2.warpAffine(picture.contiguous().numpy(), matrix, (320, 192)))


@pytest.fixture(scope="module")
def staged():
    true, hole = photograph("astronaut"), THING.repeat_interleave(2, 0).repeat_interleave(2, 1)
    picture = torch.where(hole[..., None], torch.tensor([0.0, 1, 0]), true)
    return true, hole, picture, flow_of(2, picture=picture, drawing=drawing(AWAY, mask=hole))


@pytest.mark.parametrize(
    "returned",
    [
        lambda true: true[3:-5, 4:-4],
        zoomed,
        lambda true: resize_picture(zoomed(true), Size(512, 320)),
        lambda true: true * torch.tensor([0.8, 0.9, 0.85]),
    ],
    ids=["cropped", "zoomed", "larger and stretched", "tinted"],
)
def test_a_plate_that_is_not_exact_changes_only_the_hole(staged, returned):
    true, hole, picture, flow = staged
    last = render_preview(picture, with_plate(flow, picture, returned(true))).picture[-1]
    error = (last - true).abs().amax(2)
    assert error[~grow(hole | hole.roll(180, 1), 14)].max() < 1e-4 and error[hole].mean() < 0.02


def test_another_pictures_plate_is_refused_and_one_with_the_thing_in_it_is_named(staged, caplog):
    true, _, picture, flow = staged
    with pytest.raises(InputError, match="another picture's"):
        with_plate(flow, picture, photograph("coffee"))
    with_plate(flow, picture, true)
    assert not caplog.text
    with_plate(flow, picture, picture)
    assert "still shows a thing that moves" in caplog.text


def table(*things):
    return lawn((EVERYWHERE, (0.7, 0.6, 0.5)), (THING, RED), *things)


def shadow_of(picture, flow):
    shadows = [c.shadow for c in decompose(picture, flow).cutouts if c.shadow]
    return flow.window.rect.cut(shadows[0].area, shadows[0].rect) if shadows else ~EVERYWHERE


@pytest.mark.parametrize("plated", [False, True])
@pytest.mark.parametrize(
    ("colour", "travels"),
    [((0.33, 0.3, 0.28), True), ((0.07, 0.07, 0.08), False), ((0.1, 0.2, 0.5), False)],
    ids=["a shadow", "a black phone", "a blue book"],
)
def test_only_the_ground_with_less_light_on_it_is_a_shadow(colour, travels, plated):
    picture, flow = table((POOL, colour)), flow_of(drawing=drawing(AWAY, mask=THING))
    if plated:
        flow = with_plate(flow, picture, table((THING, (0.7, 0.6, 0.5))))
    found = shadow_of(picture, flow)
    assert found[shrink(POOL, 1)].all() if travels else not found.any()


@pytest.mark.parametrize("plated", [False, True])
@pytest.mark.parametrize("how", ["held", "switched off"])
def test_a_shadow_that_is_held_or_switched_off_stays_and_is_not_doubled(how, plated):
    picture = table((POOL, (0.33, 0.3, 0.28)))
    holds = [{"edits": [brush((18, 64), (52, 64), radius=4)]}] * (how == "held")
    flow = flow_of(drawing=drawing(AWAY, holds=holds, mask=THING))
    scene = flow.scene.changed(lambda layer: replace(layer, auto_shadow=how == "held"))
    flow = replace(flow, source=scene)
    if plated:
        flow = with_plate(flow, picture, table((THING, (0.7, 0.6, 0.5))))
    last = render_preview(picture, flow).picture[-1]
    assert (last - picture)[63:].abs().max() < 0.03


LEG = box(54, 10, 60, 66)


def test_a_neighbours_leg_that_the_plate_cuts_off_stays():
    picture, flow = table((LEG, (0.3, 0.26, 0.22))), flow_of(drawing=drawing(AWAY, mask=THING))
    masked = plate_request(picture, flow)[1] > 0
    plate = torch.where(masked[..., None], torch.tensor([0.7, 0.6, 0.5]), picture)
    assert masked[LEG].any() and not shadow_of(picture, with_plate(flow, picture, plate)).any()


def test_the_plates_mask_spares_a_bystander():
    flow = flow_of(drawing=drawing(AWAY, mask=THING))
    flow = replace(flow, source=replace(flow.scene, bystanders=Region.of(LEG)))
    mask = plate_request(table(), flow)[1] > 0
    assert mask[POOL].any() and not mask[LEG].any()
