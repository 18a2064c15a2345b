import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.scenes import arrow, box, drawing, flow_of

from animateanything_core.errors import InputError
from animateanything_core.limits import check_clip
from animateanything_core.motion.masks import grow
from animateanything_core.motion.size import Size


@pytest.fixture(scope="module")
def flow():
    return flow_of(drawing=drawing(arrow((70, 40), (90, 48)), mask=box(60, 30, 90, 60)))


def test_resizing_scales_vectors_and_keeps_edges_sharp(flow):
    larger = flow.resized(Size(400, 192))
    assert larger.vectors[-1, 0].round(decimals=2).unique().tolist() == [0, 50]
    assert larger.vectors[-1, 1].max() == pytest.approx(16, abs=1e-3)
    assert larger.subject.equal(larger.vectors[-1, 0] > 0)


def test_fitting_to_another_shape_takes_the_middle(flow):
    square = flow.fitted(Size(96, 96))
    assert square.vectors.equal(flow.vectors[..., 32:128])


def test_retiming_keeps_both_ends(flow):
    moves = flow.retimed(11).vectors[:, 0, 40, 70]
    assert moves.tolist() == pytest.approx(list(range(0, 21, 2)), abs=1e-3)


def test_the_working_size():
    assert Size(6000, 4000).chosen() == (1280, 853)
    assert Size(640, 427).chosen() == (640, 427)
    assert Size(600, 400).chosen(height=200) == (300, 200)


@pytest.mark.parametrize(
    ("frames", "size"), [(1, (64, 64)), (1001, (64, 64)), (9, (8, 64)), (999, (1920, 1080))]
)
def test_limits(frames, size):
    check_clip(161, Size(1920, 1080))
    with pytest.raises(InputError):
        check_clip(frames, Size(*size))


@given(st.integers(0, 30), st.integers(0, 999))
def test_growing_a_mask_is_a_box_dilation(radius, seed):
    mask = torch.rand(9, 40, generator=torch.Generator().manual_seed(seed)) > 0.98
    pooled = torch.max_pool2d(mask[None].float(), 2 * radius + 1, 1, radius)[0]
    assert grow(mask, radius).equal(pooled > 0)
