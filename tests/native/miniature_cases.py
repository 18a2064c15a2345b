"""The trained miniature Wans, through KSampler. test_native.py runs this in ComfyUI's Python."""

import pytest
from support.comfy_server import REPOSITORY

from benchmarks.native.score import score
from benchmarks.native.score_walkers import RUNS, score_walkers


@pytest.fixture(scope="module")
def figures():
    methods = {"unguided": {"strength": 0}, "steered": {}, "loosely": {"follow": "loosely"}}
    return score(REPOSITORY / "tests/miniature/wan.safetensors", 18, methods=methods)


@pytest.mark.parametrize("steps", [20, 4])
def test_steering_leaves_about_half_of_the_motion_error(figures, steps):
    """The goal is 0.5, and 60 scenes give 0.52 and 0.53. This bound keeps it from getting worse."""
    errors = figures["error"]
    assert errors[f"steered, {steps} steps"] <= 0.56 * errors[f"unguided, {steps} steps"]


@pytest.mark.parametrize("steps", [20, 4])
def test_it_follows_another_scenes_flow_when_given_that(figures, steps):
    errors = figures["other_flow_error"]
    for other in ("unguided", "against its own"):
        assert errors[f"steered, {steps} steps"] < 0.7 * errors[f"{other}, {steps} steps"]


@pytest.mark.parametrize("steps", [20, 4])
@pytest.mark.parametrize("method", ["steered", "loosely"])
def test_each_thing_keeps_to_its_path_and_leaves_no_copy(figures, method, steps):
    stray = figures["stray_subject"]
    assert stray[f"{method}, {steps} steps"] < 0.02 < stray[f"unguided, {steps} steps"] / 5


def test_loosely_a_walker_keeps_to_its_path_and_acts_where_closely_it_slides():
    runs = {name: RUNS[name] for name in ("closely, euler 4", "loosely, euler 4")}
    file = REPOSITORY / "tests/miniature/walkers.safetensors"
    closely, loosely = score_walkers(file, 10, runs=runs).values()
    assert closely["astray"] < 1.5 and closely["passes"] <= 4
    assert loosely["astray"] < 2 and loosely["passes"] <= 8
    assert loosely["wrong"] < 0.45 < closely["wrong"]
