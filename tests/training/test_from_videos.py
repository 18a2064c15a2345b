"""The full-size recipe's own phases, on a folder of videos and tiny pretrained models."""

import codecs

import pytest
import torch
from PIL import Image
from support.paper import ADAPTER, save_tiny_stable_diffusion, shipped, shortened, train
from support.tiny_cogvideox import save_tiny_cogvideox

from animateanything_core.cli import main
from animateanything_core.errors import InputError
from animateanything_core.formats.video_out import write_clip
from animateanything_core.motion.size import Size
from animateanything_core.networks.checkpoint import Checkpoint
from animateanything_core.training.data.cache import label
from animateanything_core.training.data.synthetic import SyntheticScene
from animateanything_core.training.data.videos import Videos
from animateanything_core.training.metrics import end_point_errors, in_sight, psnr
from animateanything_core.training.recipe import Stage

SIZE, FRAMES = Size(96, 64), 17
SEEDS = {"fixed": 3, "posed": 1, "free": 2}
STAGE = Stage(*SIZE, frames=5)


def real_estate_text(views):
    rows = ["https://example.com/watch"]
    for index, (pose, (fx, fy, _, _)) in enumerate(zip(views.poses, views.intrinsics, strict=True)):
        lens = [fx / SIZE.width, fy / SIZE.height, 0.5, 0.5, 0, 0]
        numbers = [*lens, *pose.inverse()[:3].flatten()]
        rows.append(" ".join([str(index), *(f"{float(number):.9f}" for number in numbers)]))
    return "\n".join(rows)


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for name, seed in SEEDS.items():
        write_clip(SyntheticScene(seed, SIZE, FRAMES).video, folder / f"{name}.mp4", 16)
    (folder / "fixed.txt").write_bytes(codecs.BOM_UTF8 + b"a ball\r\nrolls\r\n")
    (folder / "posed.txt").write_text(real_estate_text(SyntheticScene(1, SIZE, FRAMES).views))
    (folder / "posed.caption.txt").write_text("a cat")
    (folder / "zz broken.mp4").write_bytes(b"not a video")
    (folder / "._fixed.mp4").write_bytes(b"")
    return folder


def test_clips_get_their_kind_caption_flow_and_camera(videos):
    source = Videos(videos, STAGE)
    clips = {name: source[index] for index, name in enumerate(sorted(SEEDS))}
    assert {name: (clip.kind, clip.caption) for name, clip in clips.items()} == {
        "fixed": ("fixed", "a ball rolls"),
        "free": ("free", ""),
        "posed": ("posed", "a cat"),
    }
    posed, true = clips["posed"], SyntheticScene(1, SIZE, STAGE.frames)
    assert psnr(posed.frames, true.video) > 30
    assert end_point_errors(posed.flow.vectors, true.flow.vectors)[in_sight(true.flow)].mean() < 0.7
    torch.testing.assert_close(posed.views.poses[:, :3, :3], true.views.poses[:, :3, :3])
    torch.testing.assert_close(posed.views.intrinsics, true.views.intrinsics)


def test_poses_follow_the_stretch_that_is_taken(videos):
    half = Videos(videos, Stage(*SIZE, frames=5, seconds=0.5))[2]
    true = SyntheticScene(1, SIZE, 9)
    assert psnr(half.frames, true.video[:5]) > 30
    torch.testing.assert_close(half.views.poses[:, :3, :3], true.views.poses[:5, :3, :3])


def test_a_short_clip_and_poses_of_another_length_are_named(videos, tmp_path):
    with pytest.raises(InputError, match=r"fixed\.mp4: It has 17 frames, and 25 are needed"):
        Videos(videos, Stage(*SIZE, frames=25))[0]
    write_clip(SyntheticScene(1, SIZE, 9).video, tmp_path / "a.mp4", 16)
    (tmp_path / "a.txt").write_bytes((videos / "posed.txt").read_bytes())
    with pytest.raises(InputError, match=r"9 frames and a\.txt has 17 poses"):
        Videos(tmp_path, STAGE)[0]


def tiny_full_recipe():
    recipe = shortened(shipped("full"), scenes=0) | {"workers": 0}
    recipe["stages"] = {
        "flow": {"width": 96, "height": 64, "frames": 3},
        "video": {"width": 96, "height": 64, "frames": 9},
    }
    recipe["networks"]["adapter"] = ADAPTER
    recipe["networks"]["flow_model"]["steps"] = 2
    return recipe


def test_the_curriculum_makes_checkpoints_that_animate(videos, tmp_path, caplog):
    base, run = save_tiny_cogvideox(tmp_path / "base"), tmp_path / "run"
    models = "--cogvideox", base, "--stable-diffusion", save_tiny_stable_diffusion(tmp_path / "sd")
    assert train(tiny_full_recipe(), run, "--videos", videos, *models) == 0

    assert "Skipped a clip. zz broken.mp4" in caplog.text
    kinds = sorted(label(file, "kind") for file in (run / "work/cache/clips").iterdir())
    assert kinds == sorted(2 * list(SEEDS))
    for phase in tiny_full_recipe()["phases"]:
        left = {file.name for file in (run / "work" / phase).iterdir()}
        assert {"loss.csv", "loss.png", "sample-000002.png"} <= left

    Image.new("RGB", SIZE, "teal").save(picture := tmp_path / "picture.png")
    networks = (
        "--flow-model",
        run / "flow_model.safetensors",
        "--adapter",
        run / "adapter.safetensors",
    )
    options = picture, "--camera", "pan", "--model", base, "--steps", 2, "-o", tmp_path / "frames"
    assert main(["animate", *map(str, (*options, "--frames", 9, *networks))]) == 0
    assert len(list((tmp_path / "frames").iterdir())) == 9


def test_an_adapter_trains_on_cogvideox_1_5(tmp_path):
    recipe, base = tiny_full_recipe(), save_tiny_cogvideox(tmp_path / "base", "1.5")
    recipe["stages"]["video"] |= {"width": 32, "height": 32, "scenes": 2}
    recipe["phases"]["adapter"]["options"]["network"] = {"heads": 1}
    assert train(recipe, tmp_path / "run", "--cogvideox", base, "--only", "adapter") == 0
    config = Checkpoint.open(tmp_path / "run/adapter.safetensors", "adapter").config
    assert (config["width"], config["heads"]) == (ADAPTER["width"], 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "--videos"),
        (("--videos", "nowhere"), "holds no video"),
        (("--videos", None), "--stable-diffusion"),
        (("--videos", None, "--only", "adapter"), "--cogvideox"),
        (("--videos", None, "--only", "adaptor"), "is no phase"),
    ],
)
def test_what_is_missing_is_named_before_any_work(videos, tmp_path, capsys, options, message):
    options = [videos if option is None else option for option in options]
    assert train(tiny_full_recipe(), tmp_path / "run", *options) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
