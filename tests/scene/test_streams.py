import cv2
import pytest
import torch
from safetensors.torch import load_file
from support.scenes import (
    RED,
    SIZE,
    NoModels,
    arrow,
    box,
    brush,
    drawing,
    flow_of,
    lawn,
    render_preview,
)

from animateanything_core.errors import InputError
from animateanything_core.formats.flow_file import read_flow, write_flow
from animateanything_core.guidance.noise import warp_noise
from animateanything_core.guidance.reference import Reference
from animateanything_core.guidance.summary import MotionSummary
from animateanything_core.guidance.tracks import point_tracks
from animateanything_core.motion.depth import Depth
from animateanything_core.motion.notation import parse_moves
from animateanything_core.motion.size import Size
from animateanything_core.scene import edit
from animateanything_core.scene.build import Controls, unify

RIVER = box(0, 16, 160, 80)
MIDSTREAM = (slice(28, 68), slice(40, 120))
EAST = (20, 48), (60, 48)


def water(mask=RIVER):
    """Green grain that is smooth over a few pixels, between red banks."""
    picture = lawn((~mask, RED))
    grain = torch.from_numpy(cv2.GaussianBlur(lawn()[..., 1].numpy(), (0, 0), 1))
    picture[..., 1] = (0.5 + 4 * (grain - 0.55)) * mask
    return picture


def stream_flow(*arrows, mask=RIVER, frames=16, path=EAST, controls=(), holds=(), **fields):
    drawn = drawing(*arrows, streams=[arrow(*path, **fields)], mask=mask, holds=holds)
    return flow_of(frames, picture=water(mask), drawing=drawn, loop=True, **dict(controls))


def velocity(flow):
    """`[2,H,W]` in pixels per clip."""
    return flow.vectors[1] * flow.frames


def shift_between(before, after):
    """How many pixels to the right midstream's texture has moved."""
    errors = {
        shift: (before[..., 1].roll(shift, 1) - after[..., 1])[MIDSTREAM].abs().mean()
        for shift in range(-6, 7)
    }
    return min(errors, key=errors.get)


def test_texture_runs_on_through_the_seam_and_the_banks_stay_out_of_it():
    clip = render_preview(water(), stream_flow(speed=0.2)).picture
    assert torch.allclose(clip[0], water(), atol=1e-6)
    assert (clip[:, ~RIVER] == water()[~RIVER]).all()
    assert clip[:, RIVER][..., 0].max() < 1e-6
    assert {shift_between(*pair) for pair in zip(clip, clip.roll(-1, 0), strict=True)} == {2}


@pytest.mark.parametrize("speed", [0.01, 0.1, 1])
def test_detail_is_kept_all_through_the_loop(speed):
    clip = render_preview(water(), stream_flow(speed=speed, frames=40)).picture
    detail = clip[(slice(None), *MIDSTREAM, 1)].flatten(1).std(1)
    assert (detail / detail[0] - 1).abs().max() < 0.1


def test_fast_water_round_a_bend_is_renewed_before_it_stretches():
    bend = (20, 70), (80, 25), (140, 70)
    slow, fast = (stream_flow(path=bend, speed=speed, frames=49) for speed in (0.05, 1))
    assert slow.scene.background.currents[0].cycles == 1
    assert fast.scene.background.currents[0].cycles >= 8


def test_water_goes_round_a_rock_and_sky_passes_behind_it():
    x, y = SIZE.grid()
    mask = RIVER & (torch.hypot(x - 100, y - 48) > 12)
    river, sky = (velocity(stream_flow(mask=mask, kind=kind)) for kind in ("water", "sky"))
    assert river[1, 37, 89] < -3 and river[1, 59, 89] > 3
    assert sky[1].abs().max() < 0.1
    assert river[0, 48, 140] == pytest.approx(16, rel=0.05)


def test_water_turns_with_its_banks():
    x, y = SIZE.grid()
    channel = (y - 20 - 0.6 * (x - 60).clamp(min=0)).abs() < 10
    across, down = velocity(stream_flow(mask=channel, path=((10, 20), (40, 20))))[:, 50, 110]
    assert down / across == pytest.approx(0.6, abs=0.15)


def test_strokes_in_one_region_blend():
    strokes = [arrow((20, 30), (140, 30), speed=0.1), arrow((20, 66), (140, 66), speed=0.3)]
    flow = flow_of(16, drawing=drawing(streams=strokes, mask=RIVER), loop=True)
    assert velocity(flow)[0, [30, 48, 66], 80].tolist() == pytest.approx([16, 32, 48], rel=0.1)


def test_water_slows_with_distance():
    depth = Depth(1 / (SIZE.grid()[1] + 1))
    far, drawn, near = velocity(stream_flow(controls={"depth": depth}))[0, [24, 48, 72], 80]
    assert far < 0.65 * drawn and near > 1.35 * drawn
    assert drawn == pytest.approx(16, rel=0.05)


@pytest.mark.parametrize("kind", ["smoke", "ripples"])
def test_eddies_and_ripples_loop_and_follow_their_seed(kind):
    flow, again, other = (stream_flow(kind=kind, seed=seed) for seed in (1, 1, 2))
    assert flow.vectors[:, 1].abs().max() > 0.3
    assert flow.vectors.equal(again.vectors) and not flow.vectors.equal(other.vectors)
    clip = render_preview(water(), flow).picture
    steps = (clip - clip.roll(1, 0)).abs().flatten(1).mean(1)
    assert torch.allclose(clip[0], water(), atol=1e-6)
    assert 0 < steps[0] < 1.3 * steps[1:].max()
    assert (flow.vectors[-1, 0][RIVER].mean() > 10) == (kind == "smoke")


def test_a_hold_stays_still_and_is_not_dragged_in():
    hold = {"edits": [brush((80, 48), radius=8)]}
    picture = water()
    picture[44:53, 76:85] = torch.tensor(RED)
    flow = stream_flow(holds=[hold])
    clip = render_preview(picture, flow).picture
    assert not flow.vectors[:, :, 48, 80].any()
    assert torch.allclose(clip[:, RIVER][..., 0], picture[RIVER][:, 0], atol=1e-5)


def test_a_mask_is_shared_out_between_arrows_and_streams():
    ball, puddle = box(10, 2, 20, 10), box(100, 84, 140, 94)
    flow = stream_flow(arrow((15, 6), (45, 6), repeat="return"), mask=RIVER | ball | puddle)
    assert flow.subject.equal(ball)
    assert flow.vectors[8, 0, [6, 48, 90], [15, 80, 120]].tolist() == pytest.approx(
        [30, 8, 8], abs=0.2
    )


def test_water_runs_where_a_boat_has_left():
    boat = arrow((80, 48), (80, 4), extent="painted", edits=[brush((80, 48), radius=12)], end=0.1)
    river = arrow(*EAST, extent="painted", edits=[brush((0, 48), (160, 48), radius=30)])
    river["edits"].append(brush((80, 48), radius=12, subtract=True))
    flow = flow_of(9, drawing=drawing(boat, streams=[river]))
    left_behind = render_preview(water(), flow).picture[:, 44:52, 76:84]
    assert (left_behind[4] - left_behind[6]).abs().mean() > 0.01


def test_a_stroke_off_the_mask_is_named():
    with pytest.raises(InputError, match="Stream 1 has nothing to move"):
        stream_flow(path=((20, 3), (60, 3)))


def test_a_dolly_sees_the_same_water():
    controls = {"depth": Depth(1 / (SIZE.grid()[1] + 30)), "camera": parse_moves("dolly:1")}
    flow = stream_flow(speed=0.2, kind="sky", controls=controls)
    clip = render_preview(water(), flow).picture
    assert {shift_between(*pair) for pair in zip(clip, clip.roll(-1, 0), strict=True)} == {2}
    assert flow.vectors[8, 0, 48, 72] == pytest.approx(16, abs=0.5)


def test_tracks_travel_with_the_water_until_it_runs_out():
    flow = stream_flow(mask=box(0, 16, 120, 80), speed=0.2)
    tracks = point_tracks(flow, 16, SIZE, torch.tensor([[40.0, 48], [111, 48]]))
    assert torch.allclose(tracks.positions[:, 0, 0], 40 + 2 * torch.arange(16.0), atol=0.2)
    assert tracks.seen[:, 0].all()
    assert tracks.seen[:, 1].tolist() == [True] * 5 + [False] * 11


def test_noise_travels_with_the_water():
    noise = warp_noise(stream_flow(speed=0.2), 16, torch.Generator().manual_seed(0))

    def likeness(one, other):
        return torch.corrcoef(torch.stack([one.flatten(), other.flatten()]))[0, 1]

    assert likeness(noise[0, :, 3:9, 4:12], noise[12, :, 3:9, 7:15]) > 0.95
    assert likeness(noise[0, :, :2], noise[12, :, :2]) > 0.95


def test_samplers_hold_a_wide_river_as_ambient_motion_and_not_as_a_camera_move():
    flow = stream_flow()
    assert not MotionSummary.of(flow).camera_moves and not flow.subject.any()
    held = Reference.of(water(), flow).held
    assert held[:, RIVER].all() and not held[:, :8].any()


def test_edits_keep_a_stream_and_its_loop():
    flow = stream_flow()
    east = box(80, 0, 160, 96)
    for changed, speeds in (
        (flow.retimed(24), [16, 16]),
        (edit.scaled(flow, 2), [32, 32]),
        (edit.replayed(flow, 16, direction="reverse"), [-16, -16]),
        (edit.masked(flow, east), [0, 16]),
        (edit.added(flow_of(16, camera=parse_moves("zoom:0"), loop=True), flow), [16, 16]),
    ):
        assert changed.loops
        assert velocity(changed)[0, 48, [40, 120]].tolist() == pytest.approx(speeds, abs=0.2)
        assert torch.allclose(render_preview(water(), changed).picture[0], water(), atol=1e-5)
    assert velocity(flow.resized(Size(320, 192)))[0, 96, 160] == pytest.approx(32, abs=0.2)


@pytest.mark.parametrize("camera", [None, parse_moves("pan:2")])
def test_a_saved_stream_plays_and_loops_as_it_did(camera, tmp_path):
    flow = stream_flow(kind="smoke", controls={"camera": camera}).cropped(8, 4, Size(140, 88))
    write_flow(flow, file := tmp_path / "flow.safetensors")
    stored, again = load_file(file), read_flow(file)
    assert stored["flow"].equal(flow.vectors) and again.loops
    before, after = (render_preview(water(), each).picture for each in (flow, again))
    assert (before - after)[:, 20:60, 40:100].abs().mean() < 0.005


def test_a_stream_outside_the_window_is_named(caplog):
    drawn = drawing(streams=[arrow((2, 48), (15, 48))], mask=box(0, 16, 20, 80))
    unify(water(), Controls(drawn), 8, Size(96, 96), NoModels())
    assert "A stream lies outside" in caplog.text


@pytest.mark.parametrize("kind", ["water", "smoke", "ripples"])
@pytest.mark.parametrize(
    "case",
    [
        {"mask": box(40, 48, 41, 49)},
        {"mask": box(0, 48, 160, 49), "speed": 4},
        {"mask": box(0, 0, 160, 96), "frames": 2, "path": ((-900, 48), (900, 48))},
        {"speed": 0},
    ],
)
def test_extreme_regions_and_speeds_give_sound_frames(kind, case):
    flow = stream_flow(kind=kind, **{"frames": 4, **case})
    clip = render_preview(water(), flow).picture
    assert flow.vectors.isfinite().all() and 0 <= clip.min() <= clip.max() <= 1
    assert torch.allclose(clip[0], water(), atol=1e-5)
