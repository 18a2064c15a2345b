"""Which side of a mask counts, for each way in which a workflow can bring one."""

import numpy as np
import pytest
from PIL import Image
from support.prompts import node, preview_prompt, save_picture

pytestmark = pytest.mark.comfyui

SIDE, GREEN = 64, (0, 255, 0)
BORDER = np.pad(np.zeros((40, 40), bool), 12, constant_values=True)
LETTER = np.ones((SIDE, SIDE), bool)
LETTER[16:48, 20:] = False  # A C, trimmed so tightly that it has all four corners.
BLOB = ~BORDER


def save(comfy, name, alpha):
    rgba = np.dstack([(alpha > 0)[..., None] * GREEN, alpha * 255]).astype("u1")
    (path := comfy.base / "input" / name).parent.mkdir(exist_ok=True)
    Image.fromarray(rgba).save(path)
    return name


def first_picture(comfy, output):
    return np.array(Image.open(comfy.path(output["images"][0])).convert("RGB")).astype(int)


def added(comfy, file, *steps, **switch):
    """How much of the layer shows at each pixel, when its mask goes through these nodes."""
    prompt = {
        "picture": node("EmptyImage", width=SIDE, height=SIDE, batch_size=1, color=0xFF0000),
        "layer": node("LoadImage", image=file),
    }
    mask = ["layer", 1]
    for index, (kind, name, settings) in enumerate(steps):
        prompt[str(index)], mask = node(kind, **{name: mask}, **settings), [str(index), 0]
    placing = {"x": 0.5, "y": 0.5, "width": 1, "stack": 0}
    wired = {"image": ["picture", 0], "layer": ["layer", 0], "mask": mask}
    prompt["add"] = node("AAAddLayer", **wired, **placing, **switch)
    return 1 - first_picture(comfy, comfy.run(prompt)["add"])[..., 0] / 255


INVERT = "InvertMask", "mask", {}
GROW = "GrowMask", "mask", {"expand": 0, "tapered_corners": True}
AS_PICTURE = ("MaskToImage", "mask", {}), ("ImageToMask", "image", {"channel": "red"})


@pytest.mark.parametrize("steps", [(), (INVERT,), (GROW,), (INVERT, GROW, INVERT), AS_PICTURE])
@pytest.mark.parametrize("name", ["border", "letter", "watermark"])
def test_a_layer_is_its_opaque_part_whatever_its_shape(comfy, name, steps):
    alpha = {"border": BORDER * 1.0, "letter": LETTER * 1.0, "watermark": LETTER * 0.45}[name]
    file = save(comfy, f"{name}.png", alpha)
    assert added(comfy, file, *steps) == pytest.approx(alpha, abs=0.01)


def test_the_switch_and_the_mask_editor_take_the_white_part(comfy):
    painted = save(comfy, "clipspace/clipspace-painted-masked-1.png", 1.0 - BORDER)
    assert (added(comfy, f"{painted} [input]") > 0.5).tolist() == BORDER.tolist()
    erased = save(comfy, "erased.png", 1.0 - BORDER)
    assert (added(comfy, erased, mask_marks="white") > 0.5).tolist() == BORDER.tolist()
    assert (added(comfy, erased, INVERT, mask_marks="black") > 0.5).tolist() == BORDER.tolist()


def test_a_file_with_no_alpha_is_added_whole(comfy):
    Image.new("RGB", (32, 32), GREEN).save(comfy.base / "input/opaque.png")
    assert added(comfy, "opaque.png").min() == 1


def moving(comfy, prompt, flow):
    prompt["preview"]["inputs"]["flow"] = [flow, 0]
    prompt["colours"] = node("PreviewImage", images=["preview", 2])
    last = comfy.path(comfy.run(prompt)["colours"]["images"][-1])
    return np.array(Image.open(last).convert("RGB")).min(2) < 250


def edited(comfy, prompt, alpha, marks="auto"):
    prompt["cut"] = node("LoadImage", image=save(comfy, "edit.png", alpha * 1.0))
    settings = {"frames": 0, "start": 0, "end": 1, "direction": "forward", "easing": "linear"}
    settings |= {"strength": 1, "combine": "add", "mask_marks": marks}
    prompt["edit"] = node("AAEditFlow", flow=["flow", 0], mask=["cut", 1], **settings)
    return moving(comfy, prompt, "edit").tolist()


@pytest.mark.parametrize(("marks", "expected"), [("auto", BLOB), ("white", BORDER)])
def test_edit_flow_keeps_a_cut_outs_thing_moving_under_a_camera(comfy, marks, expected):
    prompt = preview_prompt(save_picture(comfy, size=(SIDE, SIDE)), frames=2)
    assert edited(comfy, prompt, BLOB, marks) == expected.tolist()


@pytest.mark.parametrize("alpha", [LETTER, ~LETTER], ids=["cut out", "erased"])
def test_a_thing_that_lines_the_pictures_edge_moves_and_stays_moving(comfy, alpha):
    arrows = [{"points": [[0.1, 0.5], [0.2, 0.5]]}]
    prompt = preview_prompt(save_picture(comfy, size=(SIDE, SIDE)), arrows, frames=2)
    del prompt["flow"]["inputs"]["camera"]
    prompt["drag"]["inputs"]["mask"] = ["cut", 1]
    assert edited(comfy, prompt, alpha) == LETTER.tolist()
