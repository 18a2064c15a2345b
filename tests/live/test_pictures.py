import pytest
import torch
from PIL import Image
from support.toy_scene import toy_picture

from animateanything_core.errors import InputError
from animateanything_core.formats.pictures import read_picture
from animateanything_core.live.pictures import Picture, PictureCache
from animateanything_core.motion.size import Size


def read(path):
    return Picture(read_picture(path), torch.zeros(1, 1))


def test_the_cache_keeps_the_most_recent_pictures_that_fit(tmp_path):
    paths = [tmp_path / f"{name}.png" for name in "abc"]
    for path in paths:
        toy_picture().save(path)
    cache = PictureCache(read, most_bytes=2 * read(paths[0]).bytes)
    first, second = cache.get(paths[0]), cache.get(paths[1])
    cache.get(paths[0])
    cache.get(paths[2])
    assert cache.get(paths[0]) is first
    assert cache.get(paths[1]) is not second


def test_a_changed_file_is_read_again(tmp_path):
    cache = PictureCache(read)
    for size in (Size(64, 32), Size(200, 300)):
        toy_picture(*size).save(tmp_path / "toy.png")
        assert Size.of(cache.get(tmp_path / "toy.png").pixels) == size


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_huge_picture_or_another_kind_of_file_is_refused_unread(tmp_path):
    Image.new("1", (12_000, 11_000)).save(tmp_path / "huge.png")
    (tmp_path / "notes.png").write_text("words")
    cache = PictureCache(lambda path: pytest.fail("It was read."))
    for name, reason in (("huge.png", "million pixels"), ("notes.png", "no picture")):
        with pytest.raises(InputError, match=reason):
            cache.get(tmp_path / name)


def test_a_strip_stays_tall_enough_to_move():
    assert Size.of(Picture(torch.zeros(20, 2000, 3), torch.zeros(1, 1)).within(448)).height == 16
