import json
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file
from support.scenes import RED, arrow, box, lawn
from support.tiny_cogvideox import save_tiny_cogvideox

from animateanything_core.cli import main
from animateanything_core.perception import models

THING = box(20, 30, 50, 60)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(models, "public_model", lambda *_: pytest.fail("A model was loaded."))
    Image.fromarray((lawn((THING, RED)) * 255).byte().numpy()).save("lawn.png")
    Image.fromarray(THING.numpy()).save("mask.png")
    document = {"version": 1, "arrows": [arrow((30, 40), (100, 40))]}
    (tmp_path / "motion.json").write_text(json.dumps(document), encoding="utf-8-sig")


def run(line):
    return main(line.split())


def frames_of(path):
    with av.open(path) as video:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])


def test_the_demo_lifts_the_rocket_with_no_model():
    assert run("demo") == 0
    frames = frames_of("demo.mp4")
    assert frames.shape == (49, 428, 640, 3)
    sky, pad = np.s_[20:80, 300:400], np.s_[340:380, 290:330]
    assert frames[0][sky].max() < 120 < frames[-1][sky].max()
    assert frames[-1][pad].mean() < frames[0][pad].mean()


def test_a_saved_flow_gives_the_same_frames(tmp_path):
    controls = "--motion motion.json --mask mask.png --camera pan-left:3 --frames 3"
    assert run(f"animate lawn.png {controls} --save-flow saved.safetensors -o first") == 0
    assert run("animate lawn.png --flow saved.safetensors -o second") == 0
    assert load_file("saved.safetensors")["flow"].shape == (3, 2, 96, 160)
    first, second = (sorted((tmp_path / name).iterdir()) for name in ("first", "second"))
    assert [file.name for file in first] == ["00000.png", "00001.png", "00002.png"]
    for pair in zip(first, second, strict=True):
        real = np.s_[:, 12:]  # What slides in from the left is invented anew.
        before, after = (np.asarray(Image.open(file), int)[real] for file in pair)
        assert np.mean(np.abs(before - after) > 4) < 0.01
    assert Image.open(first[-1]).getpixel((110, 45)) == (255, 0, 0)


def test_a_default_name_never_replaces_an_earlier_video():
    assert run("animate lawn.png --camera orbit --depth flat --frames 2 --size 64x64") == 0
    assert run("animate lawn.png --camera zoom --frames 3") == 0
    assert frames_of("lawn-animated.mp4").shape == (2, 64, 64, 3)
    assert frames_of("lawn-animated-2.mp4").shape == (3, 96, 160, 3)


def test_a_video_model_renders(tmp_path):
    save_tiny_cogvideox(tmp_path / "model")
    line = "animate lawn.png --camera pan --model model --prompt grass --steps 4 --frames 9"
    assert run(f"{line} -o o.mp4") == 0
    assert frames_of("o.mp4").shape == (9, 96, 144, 3)  # Cropped a little, to the model's shape.


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("", "COMMAND"),
        ("animate lawn.png", "Nothing moves"),
        ("animate missing.png --camera pan", "missing.png"),
        ("animate motion.json --camera pan", "motion.json"),
        ("animate lawn.png --camera spin", "orbit"),
        ("animate lawn.png --camera missing.txt", "missing.txt"),
        ("animate lawn.png --camera pan --frames 1", "2 to 1000"),
        ("animate lawn.png --camera pan --size big", "720x480"),
        ("animate lawn.png --camera pan --size 9000x9000", "4096"),
        ("animate lawn.png --camera pan --prompt grass", "--model"),
        ("animate lawn.png --camera pan --model nowhere", "nowhere"),
        ("animate lawn.png --camera pan --start 2", "--video"),
        ("animate lawn.png --camera pan -o mask.png/out.mp4", "cannot be written"),
        ("animate lawn.png --camera pan -o out.avi", "mp4"),
        ("animate lawn.png --camera pan --save-flow lawn.png", "also an input"),
    ],
)
def test_bad_input_gives_one_message_and_writes_nothing(line, names, capsys, tmp_path):
    before = sorted(tmp_path.iterdir())
    assert run(line) != 0
    message = capsys.readouterr().err
    assert names in message
    assert message.count("\n") == 1
    assert sorted(tmp_path.iterdir()) == before


def test_a_plate_shows_through_a_placed_window(tmp_path):
    plate = (lawn() * 255).byte().numpy()
    Image.fromarray(plate).save("plate.png")
    controls = "--motion motion.json --mask mask.png --plate plate.png --frames 2"
    assert run(f"animate lawn.png {controls} --size 64x96 --window 0 --hide-borders -o out") == 0
    assert np.array_equal(Image.open(tmp_path / "out/00001.png"), plate[:, :64])


@pytest.fixture
def folder(tmp_path):
    """Pictures of three sizes, two of one name, with a damaged one and strays among them."""
    (folder := tmp_path / "my {} shots").mkdir()
    for name, size in (("a.png", (160, 96)), ("a.JPG", (80, 48)), ("c.webp", (64, 96))):
        Image.open("lawn.png").resize(size).save(folder / name)
    for name in ("b.png", "._a.png", "notes.txt"):
        (folder / name).write_text("no picture")
    return str(folder)


def test_a_folder_gives_a_video_each_and_names_the_picture_that_fails(folder, capsys, caplog):
    assert main(["animate", folder, "--camera", "pan", "--frames", "3", "-o", "out"]) == 2
    shapes = {file.name: frames_of(file).shape[1:3] for file in Path("out").iterdir()}
    assert shapes == {"a.png.mp4": (96, 160), "a.JPG.mp4": (48, 80), "c.mp4": (96, 64)}
    assert "1 of 4 pictures failed: b.png" in capsys.readouterr().err
    assert "b.png is left out: b.png: It is damaged" in caplog.text


def test_each_picture_of_a_folder_can_have_its_own_mask(tmp_path):
    for name in ("pictures", "masks"):
        (tmp_path / name).mkdir()
    for name in ("one", "two"):
        shutil.copy("lawn.png", f"pictures/{name}.png")
        shutil.copy("mask.png", f"masks/{name}.png")
    assert run("animate pictures --motion motion.json --mask masks/{}.png --frames 3") == 0
    assert run("animate lawn.png --motion motion.json --mask mask.png --frames 3 -o one.mp4") == 0
    assert np.array_equal(frames_of("pictures-animated/two.mp4"), frames_of("one.mp4"))


@pytest.mark.parametrize("option", [["-o", "all.mp4"], ["--save-flow", "all.safetensors"]])
def test_a_folders_pictures_are_not_written_over_one_another(folder, capsys, option):
    assert main(["animate", folder, "--camera", "pan", *option]) == 2
    assert "Put {} in that name" in capsys.readouterr().err
