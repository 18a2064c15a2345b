import os

import pytest
import torch
from support.video import block_flow, smooth_picture

from animateanything_core.cogvideox import generate


def test_a_stopped_decode_costs_no_sampling(folder, tmp_path, monkeypatch):
    def make(seed=0, travel=(32, 0)):
        flow = block_flow(travel=travel)
        return generate.generate_video(smooth_picture(), flow, folder, "a cat", 1, seed)[0]

    def stopped(*_):
        raise KeyboardInterrupt

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    expected = make()
    with monkeypatch.context() as patch:
        patch.setattr(generate, "decode", stopped)
        with pytest.raises(KeyboardInterrupt):
            make()
    (kept,) = tmp_path.rglob("*.safetensors")
    assert os.name == "nt" or not kept.parent.stat().st_mode & 0o077
    monkeypatch.setattr(generate, "sample_video", stopped)
    for other in ({"seed": 1}, {"travel": (31, 0)}):
        with pytest.raises(KeyboardInterrupt):
            make(**other)
    assert torch.equal(make(), expected)
    assert not list(tmp_path.rglob("*.safetensors"))


def test_a_long_flow_is_made_in_parts_that_outlast_a_stop(folder, tmp_path, monkeypatch):
    picture, starts, sample = smooth_picture(), [], generate.sample_video
    end = picture.flip(1)

    def make():
        flow = block_flow(frames=14)
        video, _ = generate.generate_video(picture, flow, folder, "a cat", 1, 0, end_frame=end)
        return torch.stack([*video])

    def stopping(picture, part, *arguments):
        starts.append(part.start_frames)
        if len(starts) == 2:
            raise KeyboardInterrupt
        return sample(picture, part, *arguments)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(generate, "sample_video", stopping)
    with pytest.raises(KeyboardInterrupt):
        make()
    video = make()
    assert video.shape == (14, *picture.shape)
    assert [each is None for each in starts] == [True, False, False]
    assert starts[1].equal(starts[2])
