import pytest
import torch
from PIL import Image, ImageSequence

from animateanything_core.formats.animations import write_gif, write_webp


@pytest.mark.parametrize("fps", [8, 16, 24, 30, 50, 60, 120])
@pytest.mark.parametrize("write", [write_gif, write_webp])
def test_an_animation_lasts_as_long_as_its_clip_in_a_browser(tmp_path, write, fps):
    frames = torch.rand(49, 16, 16, 3, generator=torch.Generator().manual_seed(0))
    write(frames, tmp_path / "clip", fps)
    with Image.open(tmp_path / "clip") as clip:
        durations = [frame.copy().info["duration"] for frame in ImageSequence.Iterator(clip)]
    assert sum(durations) == pytest.approx(49_000 / fps, abs=5)
    assert min(durations) >= 20 and (fps > 50 or len(durations) == 49)
