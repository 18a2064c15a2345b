"""Files stored by release 0.1.1 open whole. That release's code wrote `v1/`: never write it again.
The next release wrote the one with streams.

`expected.safetensors` holds what it computed from the motion document and the checkpoints.
"""

from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from animateanything_core.errors import InputError
from animateanything_core.formats.flow_file import read_flow
from animateanything_core.formats.tracks import read_drawing
from animateanything_core.motion.arrows import Brush, Click
from animateanything_core.motion.size import Size
from animateanything_core.motion.tracks import sample_tracks
from animateanything_core.networks.adapter import FlowAdapter
from animateanything_core.networks.checkpoint import ADAPTER, FLOW_MODEL, Checkpoint
from animateanything_core.networks.flow_model import FlowModel

V1 = Path(__file__).with_name("v1")
SIZE = Size(24, 16)


def ramp(*shape):
    return torch.linspace(0, 1, torch.Size(shape).numel()).view(shape)


def computed():
    """What the stored files give with the installed code."""
    tracks = sample_tracks(read_drawing(V1 / "motion.json", SIZE).arrows, 9, SIZE)
    model = Checkpoint.open(V1 / "flow_model.safetensors", FLOW_MODEL).load(FlowModel)
    picture = model.encode_pictures(ramp(1, 16, 16, 3))
    hint = model.encode_hints(ramp(1, 3, 2, 16, 16), ramp(1, 16, 16) > 0.5)
    seeded = torch.Generator().manual_seed(0)
    adapter = Checkpoint.open(V1 / "adapter.safetensors", ADAPTER).load(FlowAdapter)
    tokens = adapter.encode(64 * ramp(1, 9, 2, 16, 16))
    return {
        "positions": tracks.positions,
        "spin": torch.view_as_real(tracks.spin),
        "flow_model": model.generate(picture, hint, ramp(1, 2, 6, 16, 16), seeded),
        "adapter": adapter.filters[0](adapter.block(ramp(1, 3, 16), tokens)),
    }


def test_the_document_and_both_checkpoints_compute_what_they_did():
    expected = load_file(V1 / "expected.safetensors")
    torch.testing.assert_close(computed(), expected, atol=1e-3, rtol=1e-3)


def test_a_motion_document_keeps_its_regions_and_layers():
    drawing = read_drawing(V1 / "motion.json", SIZE)
    (arrow, pin), (hold,) = drawing.arrows, drawing.holds
    assert (arrow.layer, arrow.extent, pin.layer, pin.extent) == (2, "painted", 0, "whole")
    assert arrow.edits == (Brush(((0.25, 0.5), (0.3, 0.5)), 0.1), Click((0.1, 0.1), True))
    assert hold.edits == (Brush(((0.9, 0.9),), 0.02, True), Click((0.8, 0.1)))
    assert hold.anchor == "screen"


@pytest.mark.parametrize("name", ["flow_from_footage", "flow_with_one_depth"])
def test_a_flow_file_keeps_every_tensor(name):
    stored, flow = load_file(V1 / f"{name}.safetensors"), read_flow(V1 / f"{name}.safetensors")
    assert flow.vectors.equal(stored["flow"]) and flow.subject.equal(stored["subject"])
    assert (flow.depth == stored["depth"]).all()
    assert flow.hidden.equal(stored["hidden"]) if "hidden" in stored else flow.hidden is None


def test_a_flow_file_keeps_its_streams_window_and_loop():
    stored = load_file(file := V1 / "flow_with_streams.safetensors")
    flow = read_flow(file)
    assert flow.loops and flow.window == ((40, 24), (8, 4, 32, 20))
    (current,) = flow.scene.background.currents
    assert current.velocity.equal(stored["streams.0.velocity"])
    assert current.wobble.modes.equal(stored["streams.0.modes"])
    assert flow.vectors.allclose(stored["flow"], atol=1e-3)


def test_damaged_streams_are_explained(tmp_path):
    stored = load_file(V1 / "flow_with_streams.safetensors")
    save_file(stored | {"streams.0.velocity": torch.zeros(3)}, tmp_path / "damaged.safetensors")
    with pytest.raises(InputError, match="streams are damaged"):
        read_flow(tmp_path / "damaged.safetensors")
