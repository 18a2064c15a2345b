import os
import socket
import subprocess
import sys
import time
from dataclasses import replace

import pytest
import torch
from support.paper import shipped, shortened, train, train_arguments

from animateanything_core.errors import InputError
from animateanything_core.networks.checkpoint import ADAPTER, FLOW_MODEL, Checkpoint
from animateanything_core.training.data.cache import read
from animateanything_core.training.recipe import Recipe

# Afterwards each process saves the weights that it holds, under its rank.
COMMAND = """
import os, sys, torch
from animateanything_core import cli
from animateanything_core.training import curriculum

def keep(task, phase, recipe, folder, accelerator, train=curriculum.train_phase):
    train(task, phase, recipe, folder, accelerator)
    torch.save(task.trainable(), folder / f"rank{accelerator.process_index}.pt")

curriculum.train_phase = keep
sys.exit(cli.main(sys.argv[1:]))
"""


def start(arguments, **environment):
    environment = os.environ | {"OMP_NUM_THREADS": "1"} | environment
    return subprocess.Popen([sys.executable, "-c", COMMAND, *arguments], env=environment)


def miniature(*phases, steps=2):
    recipe = shortened(shipped("miniature"), steps)
    recipe["phases"] = {name: recipe["phases"][name] for name in phases}
    return recipe


def state(run, phase):
    return read(run / "work" / phase / "state.safetensors")


def same(one, other):
    return one.keys() == other.keys() and all(one[name].equal(other[name]) for name in one)


def test_a_killed_run_resumes_to_the_same_weights(tmp_path, caplog):
    recipe = miniature("flow_vae", steps=24) | {"save_every": 2}
    killed, whole = tmp_path / "killed", tmp_path / "whole"
    with start(train_arguments(recipe, killed)) as process:
        while process.poll() is None and not (killed / "work/flow_vae/state.safetensors").exists():
            time.sleep(0.005)
        process.kill()
    assert 2 <= len(state(killed, "flow_vae")["losses"]) < 24

    assert train(recipe, killed) == 0
    assert "flow_vae resumes after step" in caplog.text
    assert train(recipe, whole) == 0
    assert same(state(killed, "flow_vae"), state(whole, "flow_vae"))


def test_two_processes_train_the_whole_miniature_together(tmp_path):
    phases = list(shipped("miniature")["phases"])
    recipe, run = miniature(*phases), tmp_path / "run"
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    arguments = train_arguments(recipe, run)
    meeting |= {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "CUDA_VISIBLE_DEVICES": ""}
    processes = [start(arguments, RANK=rank, LOCAL_RANK=rank, **meeting) for rank in "01"]
    try:
        assert [process.wait(300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()

    for phase in phases:
        assert same(*(torch.load(run / "work" / phase / f"rank{rank}.pt") for rank in "01"))
    Checkpoint.open(run / "flow_model.safetensors", FLOW_MODEL)
    Checkpoint.open(run / "adapter.safetensors", ADAPTER)
    # The second process's clips counted: alone, the first comes to other weights.
    assert train(miniature("flow_vae"), tmp_path / "alone") == 0
    name = "weights.vae.decoder.conv_out.weight"
    assert not state(run, "flow_vae")[name].equal(state(tmp_path / "alone", "flow_vae")[name])


def test_a_finished_phase_is_kept_and_cannot_be_changed_unnoticed(tmp_path, capsys):
    recipe, file = miniature("flow_vae"), tmp_path / "run/work/flow_vae/state.safetensors"
    assert train(recipe, tmp_path / "run") == 0
    written = file.stat().st_mtime_ns
    assert train(recipe, tmp_path / "run") == 0
    recipe["phases"]["flow_vae"]["learning_rate"] /= 2
    assert train(recipe, tmp_path / "run") == 2
    assert "other settings" in capsys.readouterr().err
    assert file.stat().st_mtime_ns == written


def test_an_unfinished_phase_spoils_no_earlier_model_and_starts_no_later_one(tmp_path, capsys):
    recipe, run = miniature("video_vae", "video_model", "adapter"), tmp_path / "run"
    phases = recipe["phases"]
    phases["more"] = phases["video_model"] | {"after": "video_model", "learning_rate": 1e30}
    phases["more"]["steps"], phases["adapter"] = 9, phases.pop("adapter")
    assert train(recipe, run, "--only", "video_vae", "video_model") == 0
    file = run / "cogvideox/transformer/diffusion_pytorch_model.safetensors"
    trained = file.read_bytes()
    assert train(recipe, run) == 2
    assert "more diverged" in capsys.readouterr().err
    assert file.read_bytes() == trained
    assert train(recipe, run, "--only", "adapter") == 2
    assert "Train more to its end first" in capsys.readouterr().err


def test_a_recipe_extends_a_shipped_one(tmp_path):
    file, full = tmp_path / "mine.json", Recipe.read("full")
    file.write_text('{"extends": "full", "phases": {"adapter": {"batch": 7}}}')
    phases = full.phases | {"adapter": replace(full.phases["adapter"], batch=7)}
    assert Recipe.read(str(file)) == replace(full, phases=phases)
    assert list(Recipe.read("proof").phases)[:8] == list(Recipe.read("miniature").phases)
    file.write_text('{"extends": "mine.json"}')
    with pytest.raises(InputError, match="is no shipped recipe"):
        Recipe.read(str(file))


def test_a_run_that_diverges_stops_and_says_so(tmp_path, capsys):
    recipe = miniature("flow_vae", steps=9)
    recipe["phases"]["flow_vae"]["learning_rate"] = 1e30
    assert train(recipe, tmp_path / "run") == 2
    assert "flow_vae diverged" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"steps": 0}, "steps is 0"),
        ({"stepz": 3}, "stepz"),
        ({"task": "vae"}, "'vae' is no task"),
        ({"after": "later"}, "no earlier flow_vae phase"),
        ({"options": {"crops": 8}}, "no option 'crops'"),
        ({"task": "flow_model"}, "needs the image_vae"),
    ],
)
def test_a_faulty_phase_is_named(tmp_path, capsys, change, message):
    recipe = miniature("flow_vae")
    recipe["phases"]["flow_vae"] |= change
    assert train(recipe, tmp_path / "run") == 2
    assert message in capsys.readouterr().err
