"""The pictures that editors have open."""

import io
import threading
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path

from PIL import Image
from torch import Tensor

from ..errors import InputError
from ..formats.files import reading
from ..formats.pictures import to_bytes
from ..limits import MIN_SIDE
from ..motion.size import Size, resize_picture

MAX_PIXELS = 120_000_000
CACHE_BYTES = 600_000_000  # A 24-megapixel photograph takes 290 MB.
CACHE_PICTURES = 8


class Picture:
    """A picture that the editor is drawing on.

    Attributes:
        pixels: `[H,W,3]`, exactly as a run gets them, so that both share one analysis.
        mask: `[H,W]` at any resolution, the file's transparency.
    """

    def __init__(self, pixels: Tensor, mask: Tensor):
        self.pixels, self.mask = pixels, mask
        self._copies: dict[int, Tensor] = {}

    def within(self, long_side: int) -> Tensor:
        if long_side not in self._copies:
            size = Size.of(self.pixels).within(long_side)
            if min(size) < MIN_SIDE:
                size = size.covering(Size(MIN_SIDE, MIN_SIDE))
            self._copies[long_side] = resize_picture(self.pixels, size)
        return self._copies[long_side]

    @property
    def bytes(self) -> int:
        return sum(planes.nbytes for planes in (self.pixels, self.mask, *self._copies.values()))


class PictureCache:
    """A thread-safe LRU cache of pictures. A file is read again if it has changed."""

    def __init__(self, read: Callable[[Path], Picture], most_bytes: int = CACHE_BYTES):
        self._read, self._most_bytes = read, most_bytes
        self._lock = threading.Lock()
        self._kept: OrderedDict[tuple[Path, int, int], Picture] = OrderedDict()

    def get(self, path: Path) -> Picture:
        status = path.stat()
        key = path, status.st_mtime_ns, status.st_size
        with self._lock:
            if key not in self._kept:
                _check_header(path)
                self._kept[key] = self._read(path)
            self._kept.move_to_end(key)
            while len(self._kept) > 1 and self._is_overfull():
                self._kept.popitem(last=False)
            return self._kept[key]

    def _is_overfull(self) -> bool:
        held = sum(picture.bytes for picture in self._kept.values())
        return held > self._most_bytes or len(self._kept) > CACHE_PICTURES


def _check_header(path: Path) -> None:
    with reading(path):
        try:
            with Image.open(path) as image:
                pixels = image.width * image.height * getattr(image, "n_frames", 1)
        except Image.DecompressionBombError:
            pixels = MAX_PIXELS + 1
        except Image.UnidentifiedImageError as error:
            raise InputError("It is no picture. Save it as PNG or JPEG.") from error
        if pixels > MAX_PIXELS:
            raise InputError(f"It has over {MAX_PIXELS // 10**6} million pixels. Scale it down.")


def to_jpeg(picture: Tensor, quality: int) -> bytes:
    encoded = io.BytesIO()
    Image.fromarray(to_bytes(picture)).save(encoded, "JPEG", quality=quality)
    return encoded.getvalue()
