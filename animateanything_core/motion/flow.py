"""The flow that every control becomes: a scene, seen through a window at a sequence of times."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..limits import check_memory
from .camera import CameraPath, Replay
from .dense import guessed_layers, scene_from_vectors
from .layer import Layer
from .masks import flat_indices
from .rect import Rect, Reframing
from .scene import Scene
from .size import Size, blank_clip, resize_nearest
from .warp import STILL, fit_affine
from .window import MIDDLE, Window

DEFAULT_FRAMES = 49
DEFAULT_FPS = 16
THUMBNAIL = Size(32, 32)
STACK_DEPTH = 1e-3  # In the dense view, stacked layers stand at this share of the nearest depth.
INVERSION_STEPS = 8


def even_times(frames: int, loop: bool = False) -> tuple[float, ...]:
    """From 0 to 1. A loop stops one frame short, since time 1 is its first frame again."""
    return tuple(frame / (frames if loop else max(1, frames - 1)) for frame in range(frames))


@dataclass(frozen=True, eq=False)
class Flow:
    """Motion at a size and a frame count. Both can be changed without resampling the motion.

    `vectors`, `depth`, `subject` and `hidden` are the dense view, on frame 0's grid. It is made
    when first asked for; `track` and `dense_frames` give parts of it without its memory.

    Attributes:
        source: the scene, on its own grid. `scene` is the same at the output's scale.
        times: the scene's time, 0 to 1, at each frame.
        thumbnail: `[h,w,3]`, the whole picture that it was made for, squashed to `THUMBNAIL`.
    """

    source: Scene
    times: tuple[float, ...]
    window: Window
    thumbnail: Tensor | None = None

    @classmethod
    def of(
        cls,
        vectors: Tensor,
        depth: Tensor | None = None,
        subject: Tensor | None = None,
        hidden: Tensor | None = None,
        unsure: Tensor | None = None,
    ) -> "Flow":
        """From a dense view. Without depth, what travels farthest is taken to be nearest.

        `unsure` is given only if the subject is a smooth warp from footage.
        """
        if depth is None or subject is None:
            guessed = guessed_layers(vectors)
            depth = guessed[0] if depth is None else depth
            subject = guessed[1] if subject is None else subject
        scene = replace(scene_from_vectors(vectors, depth, [subject], unsure), hidden=hidden)
        return cls.whole(scene, len(vectors)).with_view(vectors, depth, subject)

    @classmethod
    def whole(cls, scene: Scene, frames: int, size: Size | None = None) -> "Flow":
        """All of a scene from start to end, at its own size or stretched to `size`."""
        size = size or scene.size
        return cls(scene, even_times(frames), Window(size, Rect.of(size)))

    def with_view(self, vectors: Tensor, depth: Tensor, subject: Tensor) -> "Flow":
        """A copy with the dense view supplied, so that it is not recomputed or rounded."""
        flow = replace(self)
        vars(flow).update(_dense=(vectors, depth), subject=subject)
        return flow

    @property
    def frames(self) -> int:
        return len(self.times)

    @property
    def loops(self) -> bool:
        """Whether the frame after the last would be the first."""
        return self.frames > 1 and self.times == even_times(self.frames, loop=True)

    @property
    def size(self) -> Size:
        return self.window.size

    @cached_property
    def scene(self) -> Scene:
        """The scene at the output's scale, on the grid of `window.whole`."""
        return self.source.reframed(
            Reframing(self.source.size, self.window.whole), self.window.whole
        )

    def retimed(self, frames: int) -> "Flow":
        """The same motion from start to end in another number of frames."""
        if frames == self.frames:
            return self
        if self.loops:
            return replace(self, times=even_times(frames, loop=True))
        return self.at(torch.linspace(0, self.frames - 1, frames, dtype=torch.float64))

    def at(self, times: Tensor) -> "Flow":
        """The flow at fractional frames `[F]`."""
        return replace(self, times=tuple(map(self.time_at, times.tolist())))

    def time_at(self, frame: float) -> float:
        """The scene's time at a fractional frame."""
        return float(np.interp(frame, range(self.frames), self.times))

    def resized(self, size: Size) -> "Flow":
        """Stretched to `size`."""
        return self if size == self.size else replace(self, window=self.window.resized(size))

    def cropped(self, left: int, top: int, size: Size) -> "Flow":
        """Through a smaller window. What lies outside it can still move into view."""
        if size == self.size:
            return self
        return replace(self, window=self.window.cropped(left, top, size))

    def fitted(self, size: Size) -> "Flow":
        """Scaled to cover `size` and cut to it about the centre, so that no motion is squashed."""
        cover = self.size.covering(size)
        return self.resized(cover).cropped(*size.centred_in(cover), size)

    def placed(self, window: Window) -> "Flow":
        """This flow, with its picture placed at the same size in a window on a larger picture."""
        scene = self.scene.reframed(Reframing(self.size, self.size, *window.rect[:2]), window.whole)
        return replace(self, source=scene, window=window)

    def window_on(self, picture: Size, size: Size, place: float) -> Window:
        """The window of `size` through which this flow plays on a picture.

        This is the flow's own window, unless another shape or place is asked for.
        """
        if self._is_window_on(picture) and place == MIDDLE and self.size.covering(size) == size:
            return self.window.resized(size)
        return Window.of(picture, size, place)

    def size_on(self, picture: Size) -> Size:
        """The size at which it plays on a picture if none is asked for."""
        return self.size if self._is_window_on(picture) else picture.chosen()

    def _is_window_on(self, picture: Size) -> bool:
        """Whether it shows only a part of a picture of this shape."""
        return self.window.whole != self.size and self.window.whole.covering(picture) == picture

    def scene_moves(self) -> bool:
        """Whether anything but the subject moves, as it does under a moving camera."""
        background = self.scene.background
        return background.warp is not STILL or not all(
            map(background.camera.is_at_rest, self.times)
        )

    def track(self, pixels: Tensor) -> Callable[[int], Tensor]:
        """For pixels `[2,N]` of frame 0, their (x, y, depth) `[3,N]` as a function of the frame."""
        scene, start = self.scene, pixels + self.window.rect.corner(pixels)
        layers = scene.background, *scene.layers
        owners, sources = self._visible_layers(start)
        stack = STACK_DEPTH / max(
            1.0 if each.inverse_depth is None else float(each.inverse_depth.max())
            for each in layers
        )
        parts = []
        for rank in flat_indices(owners.bincount() > 0).tolist():
            index = flat_indices(owners == rank)
            at = layers[rank].track(layers[rank].lift(sources.index_select(1, index)))
            parts.append((rank, index, at))

        def tracked(frame: int) -> Tensor:
            result = pixels.new_empty(3, pixels.shape[1])
            for rank, index, at in parts:
                moved, layer = at(self.times[frame]), layers[rank]
                if rank and layer.is_stacked:
                    depth = stack * (1 - rank / len(layers)) / moved[2:].sign()
                else:
                    depth = 1 / (moved[2:] * (layer.clearance if rank else 1))
                part = torch.cat([moved[:2], depth])
                result = part if len(parts) == 1 else result.scatter_(1, index.expand(3, -1), part)
            if any(self.window.rect[:2]):
                result[:2].sub_(start).add_(pixels)
            return result

        return tracked

    def dense_frames(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Each frame's vectors `[2,H,W]` and depth `[H,W]` in turn."""
        if "_dense" in vars(self):
            yield from zip(self.vectors, self.depth.expand(self.frames, -1, -1), strict=True)
            return
        pixels = self.size.grid()
        for moved in map(self.track(pixels.flatten(1)), range(self.frames)):
            moved = moved.unflatten(1, self.size.shape)
            yield moved[:2].sub_(pixels), moved[2]

    @property
    def vectors(self) -> Tensor:
        """`[F,2,H,W]` float32, (dx, dy) in pixels from frame 0 to frame f. Frame 0 is zero."""
        return self._dense[0]

    @property
    def depth(self) -> Tensor:
        """`[F,H,W]` float32, positive, or `[1,H,W]` if it never changes.

        Where two pixels land together, the lesser depth wins. Infinity is behind the camera.
        """
        return self._dense[1]

    def depth_at(self, frame: int) -> Tensor:
        """`[H,W]`."""
        return self.depth[frame if len(self.depth) > 1 else 0]

    @cached_property
    def subject(self) -> Tensor:
        """`[H,W]` bool, the foreground: whatever moves by itself or is pinned."""
        return self._visible_layers(self.window.rect.grid().flatten(1))[0].view(self.size.shape) > 0

    @cached_property
    def hidden(self) -> Tensor | None:
        """`[F,H,W]` bool, the occlusions measured in footage. None for any other flow."""
        if (hidden := self.source.hidden) is None:
            return None
        frames = [round(time * (len(hidden) - 1)) for time in self.times]
        whole, rect = self.window
        return rect.cut(resize_nearest(hidden[frames], whole), Rect.of(whole))

    @property
    def unsure(self) -> Tensor:
        """`[F]` bool: the frames in which the shape of something that moves is a guess."""
        layers = self.scene.layers
        return torch.tensor([any(each.unsure(time) for each in layers) for time in self.times])

    @property
    def camera(self) -> CameraPath | None:
        """The camera path, if this flow is a clip's camera move, uncropped and not retimed."""
        recording, (whole, rect) = self.source.recording, self.window
        unedited = self.times == even_times(self.frames) and rect == Rect.of(whole)
        if recording is None or not unedited or self.source.plate:
            return None
        return CameraPath().then(Replay(recording))

    @cached_property
    def _dense(self) -> tuple[Tensor, Tensor]:
        check_memory(self.frames, self.size, 12, "The dense flow")
        vectors = blank_clip(self.frames, 2, *self.size.shape)
        depths, changes = blank_clip(self.frames, *self.size.shape), False
        for frame, (moves, depth) in enumerate(self.dense_frames()):
            vectors[frame] = moves
            if not changes and frame and not depth.equal(depths[0]):
                depths[1:frame], changes = depths[0], True
            if changes or not frame:
                depths[frame] = depth
        return vectors, depths if changes else depths[:1].clone()

    def _visible_layers(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Which layer `[N]` shows at pixels `[2,N]` at time 0, and their source `[2,N]` in it.

        The background is layer 0.
        """
        owners, sources = torch.zeros(pixels.shape[1], dtype=torch.long), pixels.clone()
        for rank, layer in enumerate(self.scene.layers, 1):
            index, source = _shown_at_start(layer, pixels)
            owners[index], sources[:, index] = rank, source
        return owners, sources


def _shown_at_start(layer: Layer, pixels: Tensor) -> tuple[Tensor, Tensor]:
    """The indices of those pixels `[2,N]` that a layer covers at time 0, and its own pixels there.

    They are the same pixels, unless the layer starts away from where the picture shows it.
    """
    probes = layer.region.points(100)
    landed = layer.place(layer.lift(probes))(0.0)[:2]
    if torch.allclose(landed, probes, atol=1e-2, rtol=0):
        index = flat_indices(layer.region.contains(pixels))
        return index, pixels[:, index]
    back = fit_affine(landed, probes)
    source = torch.addmm(back[:, 2:], back[:, :2], pixels)
    rect = layer.region.rect.grown(max(layer.region.rect.size) // 4)
    if not len(index := flat_indices(rect.contains(source))):
        return index, source[:, index]
    source, target = source[:, index], pixels[:, index]
    for _ in range(INVERSION_STEPS):  # Newton's method, with the layer's mean Jacobian.
        source = source + back[:, :2] @ (target - layer.place(layer.lift(source))(0.0)[:2])
    inside = layer.region.contains(source)
    return index[inside], source[:, inside]
