"""Batches and lists of pictures, through the nodes of a real ComfyUI."""

import json
import shutil

import av
import numpy as np
import pytest
from PIL import Image
from support.comfy_server import REPOSITORY, PromptError, serve
from support.prompts import node, preview_prompt

pytestmark = pytest.mark.comfyui

COLOURS = (200, 30, 30), (30, 200, 30), (30, 30, 200)
SIZES = (96, 64), (64, 96), (128, 128)
ARROW = {"points": [[0.25, 0.5], [0.75, 0.5]]}


@pytest.fixture(scope="module")
def comfy(tmp_path_factory):
    base = tmp_path_factory.mktemp("batches")
    (base / "custom_nodes").mkdir()
    shutil.copy(REPOSITORY / "tests/support/probe_nodes.py", base / "custom_nodes")
    with serve(base) as server:
        yield server


def pictures(comfy, sizes, bad=None):
    """Loaders of coloured blocks, whose masks mark them. The `bad` one's is far from the arrow."""
    loaders = {}
    for index, (colour, (width, height)) in enumerate(zip(COLOURS, sizes, strict=True)):
        block = np.zeros((height, width), "u1")
        block[height * 3 // 8 : height * 5 // 8, width // 8 : width * 3 // 8] = 255
        picture = np.where(block[..., None], np.uint8(colour), np.uint8(128))
        name = f"{index}-{width}-{index == bad}"
        Image.fromarray(picture).save(comfy.base / f"input/{name}.png")
        marked = np.fliplr(block) if index == bad else block
        Image.fromarray(marked).convert("RGB").save(comfy.base / f"input/{name}-mask.png")
        loaders[f"image{index}"] = node("LoadImage", image=f"{name}.png")
        loaders[f"mask{index}"] = node("LoadImageMask", image=f"{name}-mask.png", channel="red")
    return loaders


def shot(comfy, joined, sizes, bad=None):
    prompt = preview_prompt("", [ARROW]) | pictures(comfy, sizes, bad)
    del prompt["camera"], prompt["flow"]["inputs"]["camera"]
    for name, kind in (("picture", "image"), ("masks", "mask")):
        prompt[name] = node(joined, **{key: [f"{kind}{n}", 0] for n, key in enumerate("abc")})
    prompt["drag"]["inputs"]["mask"] = ["masks", 0]
    saving = {"filename_prefix": "each", "format": "auto", "codec": "auto"}
    return prompt | {"save": node("SaveVideo", video=["preview", 3], **saving)}


def endings(comfy, outputs):
    """Each saved video's size, and which colour has arrived at the arrow's tip."""
    for saved in outputs["save"]["images"]:
        with av.open(comfy.path(saved)) as video:
            last = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)][-1]
        height, width, _ = last.shape
        tip = last[height // 2, width * 3 // 4]
        assert tip.max() > 170
        yield (width, height), int(tip.argmax())


WAYS = [("JoinBatch", 3 * SIZES[:1]), ("JoinList", SIZES)]


@pytest.mark.parametrize(("joined", "sizes"), WAYS)
def test_each_picture_gets_its_own_video(comfy, joined, sizes):
    outputs = comfy.run(shot(comfy, joined, sizes))
    assert list(endings(comfy, outputs)) == list(zip(sizes, range(3), strict=True))
    assert len(outputs["preview"]["images"]) == 3


@pytest.mark.parametrize("bad", range(3))
@pytest.mark.parametrize(("joined", "sizes"), WAYS)
def test_a_bad_picture_is_named_and_the_others_are_made(comfy, joined, sizes, bad):
    outputs = comfy.run(shot(comfy, joined, sizes, bad))
    assert list(endings(comfy, outputs)) == [(sizes[n], n) for n in range(3) if n != bad]
    assert f"warning: Picture {bad + 1} of 3 is left out" in json.dumps(outputs["flow"])


def test_the_one_good_picture_of_a_batch_does_not_lend_its_flow_to_the_others(comfy):
    prompt = shot(comfy, "JoinBatch", 3 * SIZES[:1], bad=1)
    prompt["masks"]["inputs"]["c"] = ["mask1", 0]
    assert list(endings(comfy, comfy.run(prompt))) == [(SIZES[0], 0)]


def test_when_every_picture_fails_the_run_does(comfy):
    prompt = shot(comfy, "JoinList", SIZES)
    prompt["flow"]["inputs"] |= {"width": 3, "height": 3}
    with pytest.raises(PromptError):
        comfy.run(prompt)


def test_a_list_of_batches_is_refused(comfy):
    prompt = shot(comfy, "JoinBatch", 3 * SIZES[:1])
    prompt["first"], prompt["second"] = prompt["picture"], node("ImageInvert", image=["first", 0])
    prompt["picture"] = node("JoinList", a=["first", 0], b=["second", 0], c=["first", 0])
    with pytest.raises(PromptError, match="Rebatch Images"):
        comfy.run(prompt)
