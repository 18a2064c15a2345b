"""What SAM 2.1 and Depth Anything V2 see in a picture, worked out once per picture."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from ..memory import is_out_of_memory
from ..motion.arrows import Extent, Point
from ..motion.depth import Depth
from ..motion.size import Size, resize_picture
from .faces import Face, find_faces
from .models import DEPTH_ANYTHING, SAM, Pretrained, normalised
from .precision import fast_on_cpu
from .segments import owner_of, segment_at, to_mask

SAM_SIZE = Size(1024, 1024)
FACES_LONG_SIDE = 400
DEPTH_SHORT_SIDE = 518
DEPTH_PATCH = 14
WORKING_MEMORY = 2**30  # Bytes on the device for any of the models and one picture.
PICTURES_KEPT = 4  # About 30 MB each.
CANDIDATES_KEPT = 48  # 0.8 MB each.
SEGMENTS_KEPT = 512  # 0.26 MB each.


class Analyser:
    """Loads each model when it is first needed, and remembers the last few pictures.

    Models stay in RAM and move to `device` only for a new picture, so they take no memory from
    the video model. One analyser may be shared between threads.

    Args:
        folders: gives the folders that may hold the models.
        reserve: asks the program that owns `device` for a number of bytes. If it refuses, or the
            device runs out all the same, the model runs on the CPU.
    """

    def __init__(
        self,
        device: torch.device | str = "cpu",
        folders: Callable[[], Sequence[Path]] = tuple,
        reserve: Callable[[int], bool] = lambda _: True,
    ):
        self.device = torch.device(device)
        self.lock = threading.RLock()
        self._folders = folders
        self._reserve = reserve
        self._models: dict[Pretrained, Any] = {}
        self._by_content: OrderedDict[bytes, Analysis] = OrderedDict()
        self._alive: WeakValueDictionary[bytes, Analysis] = WeakValueDictionary()
        self._digests = WeakIdKeyDictionary()

    def of(self, picture: Tensor) -> "Analysis":
        with self.lock:
            if picture not in self._digests:
                # In 8 bits, so that a picture is recognised after a trip through a PNG file.
                pixels = (picture * 255).clamp_(0, 255).byte().cpu().contiguous().numpy()
                self._digests[picture] = hashlib.sha256(pixels.data).digest() + b"%d" % len(pixels)
            digest = self._digests[picture]
            if digest not in self._by_content:
                # An analysis evicted from the cache may still be held by an earlier node of a
                # batch.
                analysis = self._alive.get(digest) or Analysis(picture, self)
                self._by_content[digest] = self._alive[digest] = analysis
            self._by_content.move_to_end(digest)
            if len(self._by_content) > PICTURES_KEPT:
                self._by_content.popitem(last=False)
            return self._by_content[digest]

    def model(self, which: Pretrained) -> Any:
        """The model, on the CPU for as long as the caller holds `lock`."""
        with self.lock, torch.inference_mode():
            if which not in self._models:
                self._models[which] = which.load(self._folders())
            return self._models[which]

    def run(
        self, which: Pretrained, pixels: Tensor, forward: Callable[[Any, Tensor], Iterable[Tensor]]
    ) -> list[Tensor]:
        """`forward(model, pixels)`, on the device if it has room. The results are on the CPU."""
        with self.lock, torch.inference_mode():
            model = self.model(which)
            if self.device.type != "cpu" and self._reserve(WORKING_MEMORY):
                try:
                    return [x.cpu() for x in forward(model.to(self.device), pixels.to(self.device))]
                except RuntimeError as error:
                    if not is_out_of_memory(error):
                        raise
                finally:
                    model.cpu()
            return list(forward(model, pixels))


class Analysis:
    """One picture's embeddings and depth, each computed when first asked for."""

    def __init__(self, picture: Tensor, analyser: Analyser):
        self._size = Size.of(picture)
        self._square = resize_picture(picture.cpu(), SAM_SIZE).clone()
        self._analyser = analyser
        self._embeddings: list[Tensor] | None = None
        self._depth: Depth | None = None
        self.candidates = lru_cache(CANDIDATES_KEPT)(self._segment)
        self._segment_at = lru_cache(SEGMENTS_KEPT)(partial(segment_at, self.candidates))
        self._owner_of = lru_cache(SEGMENTS_KEPT)(partial(owner_of, self.candidates))

    def thing_at(self, point: Point, extent: Extent, size: Size) -> Tensor:
        """The object, part or detail at a point, as `[H,W]` bool."""
        return to_mask(self._segment_at(point, extent), size)

    def owner_of(self, point: Point, size: Size) -> Tensor:
        """`[H,W]` bool: the figure that the part at a point, such as a glove, belongs to."""
        return to_mask(self._owner_of(point), size)

    @property
    def embedding(self) -> Tensor | None:
        """SAM's image embedding `[C,64,64]`, once a segment has been asked for."""
        return self._embeddings[-1][0] if self._embeddings else None

    @cached_property
    def faces(self) -> list[Face]:
        return find_faces(resize_picture(self._square, self._size.within(FACES_LONG_SIDE)))

    def _segment(self, points: tuple[Point, ...]) -> Tensor:
        """SAM's three mask candidates for `points`, smallest first.

        They are logits `[3,256,256]`, stretched over the picture.
        """
        prompt = SAM_SIZE.to_pixels(torch.tensor(points, dtype=torch.float32).clamp(0, 1))
        embeddings = self._embed()
        with self._analyser.lock, torch.inference_mode():
            sam = self._analyser.model(SAM)
            result = sam(image_embeddings=embeddings, input_points=prompt[None, None])
        logits = result.pred_masks[0, 0]
        return logits[(logits > 0).sum((1, 2)).argsort()]

    def _embed(self) -> list[Tensor]:
        with self._analyser.lock:
            if self._embeddings is None:
                with fast_on_cpu():
                    planes = self._analyser.run(
                        SAM, self._normalised(SAM_SIZE), lambda sam, x: sam.get_image_embeddings(x)
                    )
                self._embeddings = [each.float() for each in planes]
            return self._embeddings

    def depth(self) -> Depth:
        with self._analyser.lock:
            if self._depth is None:
                # The long side is capped because attention grows with its square.
                size = self._size.scaled(DEPTH_SHORT_SIDE / min(self._size)).within()
                size = Size(*(max(1, round(side / DEPTH_PATCH)) * DEPTH_PATCH for side in size))
                (inverse,) = self._analyser.run(
                    DEPTH_ANYTHING, self._normalised(size), lambda net, x: net(x).predicted_depth
                )
                self._depth = Depth.from_inverse(inverse)
            return self._depth

    def _normalised(self, size: Size) -> Tensor:
        return normalised(resize_picture(self._square, size)[None])
