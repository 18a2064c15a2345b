from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from support.footage import Scene

from animateanything_core.errors import InputError
from animateanything_core.formats.flow_fields import flow_from_socket
from animateanything_core.formats.flow_file import read_flow, write_flo_steps, write_flow
from animateanything_core.motion.flow import Flow
from animateanything_core.motion.size import Size

FLOW = Scene(4, speed=(5, 2)).flow()


def test_a_flow_file_keeps_everything(tmp_path):
    flow = Flow.of(FLOW.vectors, FLOW.depth, FLOW.subject, FLOW.subject.expand(4, -1, -1))
    write_flow(flow, tmp_path / "new" / "a.safetensors")
    read = read_flow(tmp_path / "new" / "a.safetensors")
    for name in ("vectors", "depth", "subject", "hidden"):
        assert getattr(flow, name).equal(getattr(read, name))


def test_the_vectors_alone_are_enough(tmp_path):
    save_file({"flow": FLOW.vectors.half()}, tmp_path / "a.safetensors")
    read = read_flow(tmp_path / "a.safetensors")
    assert read.vectors.equal(FLOW.vectors) and read.subject.equal(FLOW.subject)


@pytest.mark.parametrize(
    ("tensors", "metadata", "message"),
    [
        ({"weight": torch.zeros(1)}, None, "no tensor 'flow'"),
        ({"flow": FLOW.vectors}, {"version": "3"}, "Update"),
        ({"flow": FLOW.vectors + 1}, None, "first frame is not zero"),
        ({"flow": FLOW.vectors / 0}, None, "NaN"),
        ({"flow": FLOW.vectors, "depth": torch.ones(2, 2)}, None, "'depth' is"),
    ],
)
def test_a_wrong_flow_file_is_explained(tmp_path, tensors, metadata, message):
    save_file(tensors, tmp_path / "a.safetensors", metadata)
    with pytest.raises(InputError, match=message):
        read_flow(tmp_path / "a.safetensors")


def test_flo_steps_lie_on_each_frames_own_grid(tmp_path):
    write_flo_steps(FLOW, tmp_path)
    last = cv2.readOpticalFlow(str(tmp_path / "00002.flo"))
    assert last[84, 85].tolist() == [5, 2] and last[80, 25, 0] > 1e9
    assert read_flow(tmp_path).vectors[-1][:, FLOW.subject].median(1).values.tolist() == [15, 6]


def test_a_flo_file_stands_for_its_own_sequence(tmp_path):
    for name, step in {"a9": 1, "a10": 2, "a11": 4, "b1": 100}.items():
        cv2.writeOpticalFlow(str(tmp_path / f"{name}.flo"), np.full((16, 20, 2), step, "f4"))
    assert read_flow(tmp_path / "a9.flo").vectors[:, 0, 0, 0].tolist() == pytest.approx(
        [0, 1, 3, 7]
    )
    assert read_flow(tmp_path / "a11.flo").frames == 2
    with pytest.raises(InputError, match="several"):
        read_flow(tmp_path)


@pytest.mark.parametrize(
    "packed", [lambda s: s, lambda s: s.permute(0, 3, 1, 2), lambda s: list(s.numpy())]
)
def test_steps_are_followed_and_not_just_added(packed):
    """Each step grows the picture by a tenth."""
    grid = Size(40, 30).grid()
    flow = flow_from_socket(packed((0.1 * grid).permute(1, 2, 0).expand(2, -1, -1, -1)), False)
    assert flow.vectors[2, :, :20, :30].allclose(0.21 * grid[:, :20, :30], atol=1e-4)


def test_fields_from_the_first_frame_and_with_swapped_axes():
    assert flow_from_socket(FLOW.vectors, True).vectors.equal(FLOW.vectors)
    assert flow_from_socket(FLOW.vectors.flip(1), True, swap_axes=True).vectors.equal(FLOW.vectors)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (SimpleNamespace(model=None), "RAFT model"),
        (torch.zeros(2, 20, 20, 3), "colour"),
        ([], "no flow"),
    ],
)
def test_other_payloads_of_the_same_socket_are_explained(value, message):
    with pytest.raises(InputError, match=message):
        flow_from_socket(value, False)


def test_flo_steps_never_replace_another_tools(tmp_path):
    cv2.writeOpticalFlow(str(tmp_path / "00001.flo"), np.ones((16, 20, 2), "f4"))
    with pytest.raises(InputError, match="would be lost"):
        write_flo_steps(FLOW, tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["00001.flo"]
