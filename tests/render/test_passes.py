"""Layer sequences: stacked again they are the preview, and they cost the user no file."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from support.scenes import BLUE, RED, SIZE, arrow, box, brush, drawing, flow_of, lawn

from animateanything_core.errors import InputError
from animateanything_core.formats.layer_sequences import write_layers
from animateanything_core.motion.depth import Depth
from animateanything_core.motion.layer import Layer
from animateanything_core.motion.notation import parse_moves
from animateanything_core.motion.region import Region
from animateanything_core.motion.warp import Warp
from animateanything_core.render.passes import Passes
from animateanything_core.render.preview import prepare, render_pictures

THING, OTHER, SHADOW = box(20, 30, 50, 60), box(110, 34, 140, 64), box(18, 60, 56, 66)
PICTURE = lawn((THING, RED), (OTHER, BLUE)) * (1 - 0.6 * SHADOW[..., None])
AWAY, BACK = arrow((35, 45), (85, 45)), arrow((125, 45), (90, 50))


def moved(*arrows, mask=THING, **controls):
    return flow_of(picture=PICTURE, drawing=drawing(*arrows, mask=mask), **controls)


def with_sticker():
    flow, region = moved(AWAY), Region.of(box(70, 40, 100, 70))
    colours = torch.ones(3, *region.rect.size.shape)
    sticker = Layer(replace(region, alpha=region.alpha / 2), colours=colours)
    return replace(flow, source=replace(flow.scene, layers=(*flow.scene.layers, sticker)))


class Nearing(Warp):
    def track(self, points):
        return lambda time: points * torch.tensor([[1], [1], [1 + time]])


def overtaking():
    distance = torch.full(SIZE.shape, 9.0).masked_fill(THING, 4).masked_fill(OTHER, 3)
    flow = moved(AWAY, BACK, mask=THING | OTHER, depth=Depth(distance))
    far, near = flow.scene.layers
    layers = replace(far, warp=far.warp.then(Nearing())), near
    flow = replace(flow, source=replace(flow.scene, layers=layers))
    renderer = prepare(PICTURE, flow)
    assert renderer.in_order(0) != renderer.in_order(1)
    return flow


SHOTS = {
    "shadow": lambda: moved(AWAY | {"shadow": [brush((20, 63), (54, 63), radius=5)]}),
    "fade": lambda: moved(AWAY | {"opacity": 0.2}, BACK, mask=THING | OTHER),
    "added": with_sticker,
    "overtaking": overtaking,
    "behind scenery": lambda: moved(
        arrow((35, 45), (115, 45)),
        depth=Depth(torch.where(OTHER, 1.0, 4.0)),
        camera=parse_moves("truck:3"),
    ),
    "window": lambda: moved(AWAY, camera=parse_moves("pan:5")).cropped(30, 9, SIZE.scaled(0.6)),
}


def save(flow, folder, shutter=0):
    passes = Passes(prepare(PICTURE, flow), shutter)
    return write_layers(passes.names, passes.frames(), folder)


def read(sequence):
    return np.stack([Image.open(file) for file in sorted(sequence.iterdir())]) / 255


@pytest.mark.parametrize("shutter", [0, 180])
@pytest.mark.parametrize("shot", SHOTS)
def test_the_sequences_stack_to_the_preview(shot, shutter, tmp_path):
    flow, stacked = SHOTS[shot](), 0
    save(flow, tmp_path, shutter)
    for rgba in map(read, sorted(tmp_path.iterdir())):
        stacked = stacked + rgba[..., 3:] * (rgba[..., :3] - stacked)
    preview = np.stack(list(render_pictures(PICTURE, flow, shutter=shutter)))
    assert np.abs(stacked - preview).max() < 2.5 / 255


def test_each_sequence_holds_its_own_thing_alone(tmp_path):
    sequences = save(SHOTS["shadow"](), tmp_path)
    assert [each.name for each in sequences] == [
        "00-background",
        "01-shadow-1",
        "02-layer-1",
        "03-fringe-1",
    ]
    background, shadow, layer, fringe = (read(each)[-1] for each in sequences)
    assert background[..., 3].min() == 1 and background[..., 0].max() < 0.05
    assert shadow[63, 85, :3].max() < 0.1 and shadow[63, 85, 3] == pytest.approx(0.6, abs=0.1)
    assert np.array_equal(layer[..., 3] > 0.5, box(70, 30, 100, 60))
    assert not fringe.any()
    assert layer[45, 85].tolist() == [*RED, 1] and not layer[~box(66, 26, 104, 64)].any()


def test_a_fade_is_in_the_alpha(tmp_path):
    save(moved(AWAY | {"opacity": 0.2}), tmp_path)
    (layer,) = tmp_path.glob("*-layer-1")
    assert read(layer)[-1, 45, 85].tolist() == pytest.approx([*RED, 0.2], abs=0.01)


def test_a_second_run_leaves_no_stale_layer_or_frame_and_keeps_the_users_files(tmp_path):
    *_, last = save(SHOTS["shadow"](), tmp_path)
    (last / "notes.txt").write_text("mine")
    save(moved(AWAY | {"opacity": 0.2}).retimed(2), tmp_path)
    assert (last / "notes.txt").read_text() == "mine"
    kept = {file.parent for file in tmp_path.rglob("*.png")}
    assert kept == set(save(moved(AWAY | {"opacity": 0.2}).retimed(2), tmp_path))
    assert all(len(list(each.glob("*.png"))) == 2 for each in kept)


@pytest.mark.parametrize("sequence", ["00-background", "01-shadow-1"])
def test_a_retouched_frame_is_never_lost(sequence, tmp_path):
    save(SHOTS["shadow"](), tmp_path)
    Image.new("RGBA", SIZE).save(tmp_path / sequence / "00003.png")
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.png")}
    with pytest.raises(InputError, match="would be lost"):
        save(flow_of(camera=parse_moves("pan:5")), tmp_path)
    assert before == {file: file.read_bytes() for file in tmp_path.rglob("*.png")}
