import dataclasses
import json
import os
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from support.saved_shots import BALL, PICTURE, ROLLS, SHOTS, shot, with_scene
from support.scenes import SIZE, arrow, render_preview

from animateanything_core.errors import InputError
from animateanything_core.formats import records, scene_schema
from animateanything_core.formats.flow_file import is_flow_file, read_flow, write_flow, write_scene
from animateanything_core.formats.packing import packed, unpacked
from animateanything_core.motion.layer import Layer
from animateanything_core.motion.rect import Rect
from animateanything_core.motion.scene import Plate
from animateanything_core.motion.size import Size
from animateanything_core.motion.views import Recording
from animateanything_core.scene import edit


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Gives a shot by its name, and its scene file."""
    folder = tmp_path_factory.mktemp("scenes")

    @cache
    def of(name):
        write_scene(flow := SHOTS[name](), folder / name)
        return flow, folder / name

    return of


def changed_share(one, other):
    before, after = (render_preview(PICTURE, flow).picture for flow in (one, other))
    return float(((before - after).abs().amax(-1) > 12 / 255).float().mean())


@pytest.mark.parametrize("name", SHOTS)
def test_a_scene_file_plays_as_the_same_video(saved, name):
    flow, file = saved(name)
    again = read_flow(file)
    assert (again.times, again.window) == (flow.times, flow.window)
    assert changed_share(flow, again) < 0.0005
    assert again.unsure.equal(flow.unsure)
    assert again.hidden is flow.hidden or again.hidden.equal(flow.hidden)


@pytest.mark.parametrize("name", SHOTS)
def test_it_keeps_its_paths_at_another_size_and_frame_count(saved, name):
    flow, file = saved(name)
    size = flow.size.scaled(1.5)
    one, other = (each.retimed(12).resized(size).vectors for each in (flow, read_flow(file)))
    assert (one - other).abs().amax((0, 1)).quantile(0.995) < 0.15


def test_a_flow_file_has_the_vectors_and_the_scene(tmp_path):
    write_flow(flow := SHOTS["fade"]().resized(Size(80, 48)), file := tmp_path / "a")
    tensors, again = load_file(file), read_flow(file)
    assert tensors["flow"].shape == (7, 2, 48, 80) and tensors["subject"].equal(flow.subject)
    assert again.vectors.equal(flow.vectors) and changed_share(flow, again) == 0


def test_vectors_that_another_program_changed_are_not_ignored(tmp_path, caplog):
    write_flow(flow := SHOTS["fade"](), file := tmp_path / "a")
    with safe_open(file, "pt") as opened:
        save_file(load_file(file) | {"flow": 2 * flow.vectors}, tmp_path / "b", opened.metadata())
    doubled = read_flow(tmp_path / "b").retimed(3)
    assert doubled.vectors[-1].allclose(2 * flow.vectors[-1], atol=1e-3)
    assert "have been changed" in caplog.text


def test_a_long_shot_is_no_larger_for_its_frames(tmp_path):
    write_scene(shot(arrow(*ROLLS, turn=90)).retimed(1000), tmp_path / "a")
    assert (tmp_path / "a").stat().st_size < 100_000 and is_flow_file(tmp_path / "a")


def test_saving_again_changes_nothing(saved, tmp_path):
    first = read_flow(saved("limb")[1])
    write_scene(first, tmp_path / "a")
    assert read_flow(tmp_path / "a").vectors.equal(first.vectors)


def test_edits_treat_a_saved_scene_as_they_do_the_first(saved):
    flow, file = saved("turn")
    one, other = (edit.scaled(each, 0.5).vectors for each in (flow, read_flow(file)))
    assert (one - other).abs().max() < 0.2


def test_layers_that_shared_a_motion_still_do(tmp_path):
    flow = SHOTS["footage"]()
    rider = replace(flow.scene.layers[0], warp=flow.scene.background.warp)
    write_scene(with_scene(flow, layers=(rider,)), tmp_path / "a")
    scene = read_flow(tmp_path / "a").scene
    assert not scene.layers[0].leaves_hole_in(scene.background)


def test_a_clips_camera_path_is_kept(tmp_path):
    poses = torch.eye(4, dtype=torch.float64).repeat(3, 1, 1)
    poses[:, 0, 3] = torch.arange(3)
    recording = Recording(poses, torch.full((3, 4), 0.5, dtype=torch.float64), 5.0, False)
    flow = with_scene(SHOTS["footage"](), recording=recording)
    write_scene(flow, tmp_path / "a")
    paths = (each.camera.views(4, flow.size).poses for each in (flow, read_flow(tmp_path / "a")))
    assert torch.equal(*paths)


def test_a_field_that_the_schema_lacks_stops_every_save(monkeypatch, tmp_path):
    """So whoever adds a field to a scene's types finds all these tests failing."""
    wider = dataclasses.make_dataclass("Layer", [("glow", float, 0)], bases=(Layer,), frozen=True)
    monkeypatch.setattr(scene_schema, "Layer", wider)
    with pytest.raises(TypeError, match="glow"):
        write_scene(shot(arrow(*ROLLS)), tmp_path / "a")


def test_a_file_that_would_not_open_is_not_written(tmp_path):
    broken = Plate(torch.full((8, 8, 3), torch.nan), Rect.of(SIZE))
    with pytest.raises(InputError, match=r"cannot be saved.*plate\.colours"):
        write_scene(with_scene(shot(arrow(*ROLLS)), plate=broken), tmp_path / "a")
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(os.name == "nt", reason="Windows has no umask")
@pytest.mark.parametrize("write", [write_flow, write_scene])
def test_files_have_the_users_usual_permissions(write, tmp_path):
    write(shot(arrow(*ROLLS)), tmp_path / "ours")
    (tmp_path / "plain").touch()
    assert (tmp_path / "ours").stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.parametrize("dtype", ["i1", "<i4", "<i8"])
@pytest.mark.parametrize("shape", [(1,), (5, 3), (2, 3, 4, 1)])
def test_packing_loses_no_bit(dtype, shape):
    limits = np.iinfo(dtype)
    numbers = np.random.default_rng(0).integers(limits.min, limits.max, shape, dtype, True)
    assert np.array_equal(unpacked(packed(numbers), shape, dtype), numbers)


def rewritten(file, change):
    """A copy of a scene file, after `change` has altered its JSON in place."""
    with safe_open(file, "pt") as opened:
        metadata = opened.metadata()
    change(flow := json.loads(metadata["scene"]))
    copy = file.with_name("changed")
    save_file(load_file(file), copy, metadata | {"scene": json.dumps(flow)})
    return copy


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"class": "os.system"}, "does not know. Update"),
        ({"warp": 3}, r"layers\.warp is damaged"),
        ({"clearance": "far"}, r"layers\.clearance is damaged"),
        ({"inverse_depth": {"tensor": "scene.0", "shape": [2, 2], "levels": 0}}, "damaged"),
        ({"inverse_depth": {"tensor": "scene.0", "shape": [10**7] * 2, "levels": 0}}, "memory"),
    ],
)
def test_a_wrong_scene_is_explained(saved, fields, message):
    file = rewritten(saved("fade")[1], lambda flow: flow["source"]["layers"][0].update(fields))
    with pytest.raises(InputError, match=message):
        read_flow(file)


def test_a_field_that_an_older_file_lacks_has_its_default(saved):
    file = rewritten(saved("corrected")[1], lambda f: f["source"]["layers"][0].pop("auto_shadow"))
    assert read_flow(file).scene.layers[0].auto_shadow


@pytest.mark.parametrize("name", ["stream", "depth", "corrected"])
@settings(max_examples=25, deadline=None, derandomize=True)
@given(data=st.data())
def test_any_value_in_a_field_plays_or_is_refused(saved, name, data):
    def places(value):
        if isinstance(value, dict | list):
            for key in value if isinstance(value, dict) else range(len(value)):
                yield value, key
                yield from places(value[key])

    def change(flow):
        found = list(places(flow))
        parent, key = found[data.draw(st.integers(0, len(found) - 1))]
        odd = [None, True, 0, -1, 3, 0.5, 10**9, float("nan"), f"{records.PREFIX}1", [], {}]
        parent[key] = data.draw(st.sampled_from(odd))

    try:
        flow = read_flow(rewritten(saved(name)[1], change))
    except InputError:
        return
    assert render_preview(PICTURE, flow.retimed(2)).picture.isfinite().all()


def test_dense_vectors_become_a_scene_that_gives_them_back():
    flow = SHOTS["footage"]()
    view = replace(flow)
    assert view.vectors.allclose(flow.vectors, atol=1e-4) and view.subject.equal(BALL)


def test_a_window_keeps_its_place_and_zoom_unless_another_is_asked_for():
    flow = SHOTS["fade"]().cropped(100, 10, tall := Size(40, 80))
    assert flow.size_on(SIZE) == tall and flow.size_on(Size(99, 99)) == Size(99, 99)
    assert flow.window_on(SIZE, Size(80, 160), 0.5) == ((320, 192), (200, 20, 280, 180))
    assert flow.window_on(SIZE, tall, 0).rect.left == 0
    assert flow.window_on(SIZE, SIZE, 0.5) == (SIZE, (0, 0, *SIZE))


@pytest.mark.parametrize("combine", edit.COMBINATIONS.values())
def test_corrections_survive_another_motion(combine):
    flow = SHOTS["corrected"]()
    own = flow.scene.layers[0].correction
    flow = with_scene(flow, background=replace(flow.scene.background, correction=own))
    scene = combine(flow, SHOTS["fade"]()).scene
    assert scene.background.correction is own and scene.layers[-1].correction is own
