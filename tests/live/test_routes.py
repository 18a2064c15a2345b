import json

import numpy as np
import pytest
from support import stand_in
from support.live import ORBIT, motion, post, preview
from support.scenes import render_preview
from support.toy_scene import BODY, BOX, save_toy_pictures, toy_picture

from animateanything_core.formats.pictures import read_picture, to_bytes
from animateanything_core.live.preview import FRAMES
from animateanything_core.motion.document import parse_document
from animateanything_core.motion.size import Size
from animateanything_core.perception.analysis import Analyser
from animateanything_core.scene.build import Controls, unify

PAINTED = {"points": [BODY, BOX], "extent": "painted", "edits": [{"brush": [BODY], "radius": 0.2}]}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    base = tmp_path_factory.mktemp("routes")
    save_toy_pictures(base / "input")
    save_toy_pictures(base / "output")
    toy_picture().save(base / "private.png")
    toy_picture().convert("L").save(base / "input" / "depth.png")
    return base


@pytest.fixture(scope="module")
def url(base):
    with stand_in.serve(base) as (url,):
        yield url


def test_the_preview_is_the_real_flow_rendered(url, base):
    picture, text = read_picture(base / "input" / "toy.png"), motion(PAINTED)
    flow = unify(picture, Controls(parse_document(text)), FRAMES, Size.of(picture), Analyser())
    expected = to_bytes(render_preview(picture, flow).picture)
    frames = np.array(preview(url, "toy.png", motion=text)["frame"])
    assert np.abs(frames - expected).mean() < 3  # What JPEG loses.
    assert np.abs(frames[-1] - expected[0]).mean() > 10


def test_arrows_on_one_object_share_a_region_and_holds_have_their_own(url):
    arrows = [{"points": [point]} for point in (BODY, BOX, (0.1, 0.7))]
    text = motion(*arrows, holds=[{"edits": [{"click": BOX}]}])
    found = preview(url, "toy.png", motion=text, regions_only=True)
    places = [[tuple(it.values()) for it in region["places"]] for region in found["regions"][0]]
    assert places == [[("arrows", 0), ("arrows", 2)], [("arrows", 1)], [("holds", 0)]]
    assert list(found) == ["regions"]


def test_a_camera_uses_wired_depth_and_says_when_it_has_none(url):
    deep = preview(url, "toy.png", camera=[ORBIT], depth={"file": "depth.png"})
    flat, waiting = (preview(url, "toy.png", camera=[ORBIT], depth=it) for it in (None, {}))
    assert "note" not in deep and np.abs(deep["frame"][-1] - flat["frame"][-1]).mean() > 3
    assert "did not load" in flat["note"][0] and "until a run" in waiting["note"][0]
    assert len(flat["frame"]) == len(waiting["frame"]) == FRAMES


def test_pictures_come_only_from_comfyuis_own_folders(url, base):
    assert post(url, "picture", {"file": "toy.png [output]"})[0] == 200
    for name in ("../private.png", "..\\private.png [output]", str(base / "private.png"), "a\0"):
        status, answer = post(url, "picture", {"file": name})
        assert status == 422 and b"is not in ComfyUI's" in answer
        assert "is not in ComfyUI's" in preview(url, "toy.png", mask={"file": name})["error"][0]


@pytest.mark.parametrize(
    ("route", "body", "reason"),
    [
        ("check", b"{", "not JSON"),
        ("check", [], "'motion'"),
        ("check", {"motion": motion({"points": [[640, 360]]})}, "fractions"),
        pytest.param("check", b" " * 9_000_001, "over 9 MB", id="too large"),
        ("curves", {"motion": "", "size": [0, 5]}, "size"),
        ("camera", {"camera": [{**ORBIT, "amount": "far"}], "size": [3, 2]}, "'amount'"),
        ("camera", {"camera": [{**ORBIT, "field_of_view": 0}], "size": [3, 2]}, "field of view"),
        ("camera", {"camera": [ORBIT] * 65, "size": [3, 2]}, "64 camera moves"),
        ("preview", {}, "'editor'"),
    ],
)
def test_a_bad_request_is_refused_with_its_reason(url, route, body, reason):
    status, answer = post(url, route, body)
    assert status == 422 and reason in json.loads(answer)["error"]


@pytest.mark.parametrize("point", [[2, 0.5], ["a", 0], [0.5], None])
def test_joints_are_proposed_only_for_a_point_on_the_picture(url, point):
    status, answer = post(url, "joints", {"picture": {"file": "toy.png"}, "point": point})
    assert status == 422 and "point" in str(answer)


def test_a_files_stamp_changes_with_it_and_tells_nothing_of_other_folders(url, base):
    def stamps(*files):
        return json.loads(post(url, "stamps", {"files": files})[1])["stamps"]

    toy_picture().save(base / "input/stamped.png")
    before = stamps("stamped.png", "../private.png", "none", "a\0b")
    toy_picture(32, 32).save(base / "input/stamped.png")
    assert before[0] not in ("", *stamps("stamped.png")) and before[1:] == [""] * 3


def test_the_preview_takes_a_masks_side_as_a_run_does(url):
    def width(point, **switch):
        mask, text = (
            {"file": "masked.png", "alpha": True, **switch},
            motion({"points": [point, BOX]}),
        )
        found = preview(url, "toy.png", motion=text, mask=mask, regions_only=True)
        return (
            np.ptp(np.vstack(found["regions"][0][0]["outline"])[:, 0]) if "regions" in found else 0
        )

    erased = (0.5, 0.25)
    assert [width(erased), width(BODY)] == pytest.approx([0.2, 1], abs=0.02)
    assert width(BODY, marks="white") == width(erased, marks="black") == 0
