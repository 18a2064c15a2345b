"""The picture, moved by a flow."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..decompose.scenery import complete_scenery
from ..decompose.separate import Cutout, picture_in_scene, separate
from ..decompose.shadows import darken
from ..limits import check_memory
from ..motion.flow import Flow
from ..motion.layer import Layer
from ..motion.rect import Rect
from ..motion.sampling import over
from ..motion.size import Size, blank_clip
from ..motion.texture import Texture
from ..threads import map_in_order, on_one_core
from .background import Background, Canvas
from .currents import flowing
from .mesh import Mesh
from .raster import PlanarRaster, Raster

MINIFIED = 1.5  # Texture pixels to a frame's pixel, past which one sample would flicker.
ROTATED_GRID = ((0.125, 0.375), (0.375, -0.125), (-0.125, -0.375), (-0.375, 0.125))
ONE_CORE_PIXELS = 400_000  # Up to here, more cores hardly speed up taking a picture apart.
OVERTAKING = 1.15  # A layer that has come this many times as near as a later one passes over it.


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame, or a whole clip with a leading F axis on each attribute.

    Attributes:
        picture: `[H,W,3]` float32.
        uncovered: `[H,W]` bool, where the picture has nothing to show and the colour is invented.
        subject: `[H,W]` bool, where the scene's layers are now.
    """

    picture: Tensor
    uncovered: Tensor
    subject: Tensor


def render_frames(picture: Tensor, flow: Flow) -> Iterator[Frame]:
    """Each frame in turn, at the flow's size, on the CPU.

    `picture` `[H,W,3]` is the whole picture at any resolution, whatever the flow's window is.
    """
    renderer = prepare(picture, flow)
    return map_in_order(renderer.frame, flow.times)


def render_pictures(picture: Tensor, flow: Flow) -> Iterator[Tensor]:
    """As `render_frames`, but faster for leaving out the masks."""
    renderer = prepare(picture, flow)
    return map_in_order(renderer.picture, flow.times)


def render_preview(
    picture: Tensor, flow: Flow, on_frame: Callable[[], object] = lambda: None
) -> Frame:
    """The whole clip, in RAM."""
    check_memory(flow.frames, flow.size, 14, "The moved picture")
    shape = (flow.frames, *flow.size.shape)
    clip = Frame(blank_clip(*shape, 3), *blank_clip(2, *shape, dtype=bool))
    for index, frame in enumerate(render_frames(picture, flow)):
        clip.picture[index] = frame.picture
        clip.uncovered[index] = frame.uncovered
        clip.subject[index] = frame.subject
        on_frame()
    return clip


def first_frame(picture: Tensor, flow: Flow) -> Tensor:
    """`[H,W,3]` on the CPU: the picture through the window, with everything where it starts."""
    if all(layer.starts_as_pictured() for layer in flow.scene.layers):
        planes, rect = picture_in_scene(picture, flow)
        return flow.window.rect.cut(planes, rect).permute(1, 2, 0).contiguous()
    return Renderer(picture.cpu(), flow).picture(flow.times[0]).contiguous()


def prepare(picture: Tensor, flow: Flow) -> "Renderer":
    """A renderer. Its slowest work, filling holes, is remembered for the next one."""
    if max(Size.of(picture).pixels, flow.window.whole.pixels) > ONE_CORE_PIXELS:
        return Renderer(picture, flow)
    return on_one_core(lambda: Renderer(picture, flow))


class Renderer:
    """Takes the picture apart once, and then draws the scene at any time."""

    def __init__(self, picture: Tensor, flow: Flow):
        self._window = flow.window.rect
        planes, rect = picture_in_scene(picture, flow)
        plate, cutouts = separate(planes, rect, flow)
        self._background = Background(complete_scenery(plate, rect, flow), flow)
        self._sprites = [_Sprite(cutout, max(rect.size)) for cutout in cutouts]
        self._shadows = [_Shadow(c.layer, c.shadow) for c in cutouts if c.shadow]
        self._needs_depth = not all(cutout.layer.is_stacked for cutout in cutouts)

    def picture(self, time: float) -> Tensor:
        return self._draw(time, None)[..., :3]

    def frame(self, time: float) -> Frame:
        subject = torch.zeros(self._window.size.shape, dtype=torch.bool)
        rgba = self._draw(time, subject)
        return Frame(rgba[..., :3], rgba[..., 3] > 0.5, subject)

    def _draw(self, time: float, subject: Tensor | None) -> Tensor:
        """`[H,W,4]`. Its last channel holds, and `subject` is filled in, only if that is given."""
        canvas = self._background.draw(time, self._needs_depth)
        for shadow in self._shadows:
            shadow.draw(canvas, self._window, time)
        for sprite in self._in_order(time):
            sprite.draw(canvas, self._window, time, subject)
        return canvas.rgba

    def _in_order(self, time: float) -> list["_Sprite"]:
        """Back to front. Layers in depth keep their order until one is clearly the nearer."""
        in_depth = [sprite for sprite in self._sprites if not sprite.layer.is_stacked]
        if len(in_depth) < 2:
            return self._sprites
        order: list[tuple[_Sprite, float]] = []
        for sprite in in_depth:
            nearness, place = sprite.nearness(time), len(order)
            while place and order[place - 1][1] > OVERTAKING * nearness:
                place -= 1
            order.insert(place, (sprite, nearness))
        return [each for each, _ in order] + [s for s in self._sprites if s.layer.is_stacked]


def _mesh(layer: Layer, texture: Texture) -> Mesh:
    return Mesh(layer, texture.rect, texture.support())


def _filtered(texture: Texture, raster: Raster | PlanarRaster, minification: float) -> Tensor:
    """`[h,w,4]`, supersampled if the texture is minified."""
    if not MINIFIED < minification < 20:
        return raster.read(texture)
    shifts = ((minification * x, minification * y) for x, y in ROTATED_GRID)
    return torch.stack([raster.read(texture, shift) for shift in shifts]).mean(0)


class _Shadow:
    """A layer's shadow, which darkens the background before any layer is drawn."""

    def __init__(self, layer: Layer, texture: Texture):
        self._opacity = layer.opacity
        self._mesh, self._texture = _mesh(layer, texture), texture

    def draw(self, canvas: Canvas, window: Rect, time: float) -> None:
        if raster := self._mesh.raster(time, window):
            change = _filtered(self._texture, raster, raster.minification())
            change *= self._opacity(time)
            part = canvas.rgba[raster.rect.within(window)]
            darken(part[..., :3], change[..., :3])
            part[..., 3] *= 1 - change[..., 3]  # At rest, this is the picture again.
            part.clamp_(0, 1)


class _Sprite:
    """A layer's cutout, ready to draw."""

    def __init__(self, cutout: Cutout, scale: int):
        self.layer, self._rect = cutout.layer, cutout.texture.rect
        self._mesh = _mesh(self.layer, cutout.texture)
        self._texture = flowing(self.layer.currents, cutout.texture.rgba, self._rect, scale)
        self._masks = Texture(cutout.masks, self._rect)
        self._probes = self.layer.place(self.layer.lift(self.layer.region.points(25)))

    def nearness(self, time: float) -> float:
        return float(self._probes(time)[2].median())

    def draw(self, canvas: Canvas, window: Rect, time: float, subject: Tensor | None) -> None:
        opacity = self.layer.opacity(time)
        raster = self._mesh.raster(time, window, not self.layer.is_stacked) if opacity else None
        if raster is None:
            return
        if isinstance(raster, Raster):
            raster = self._depth_tested(raster, canvas, window)
        texture, minification = Texture(self._texture(time), self._rect), raster.minification()
        for strip in raster.strips():
            place = strip.rect.within(window)
            rgba, part = _filtered(texture, strip, minification), canvas.rgba[place]
            if opacity != 1:
                rgba *= opacity
            invented = None if subject is None else part[..., 3].clone()
            over(rgba, part)
            if subject is not None and invented is not None:
                masks = _filtered(self._masks, strip, minification).mul_(opacity)
                replaces, solid, own, _ = masks.unbind(2)
                part[..., 3] = invented.lerp_(own, replaces)
                subject[place] |= solid > 0.5

    def _depth_tested(self, raster: Raster, canvas: Canvas, window: Rect) -> Raster:
        """Without the pixels that the background hides."""
        if raster.inverse_depth is None or canvas.inverse_depth is None:
            return raster
        behind = canvas.inverse_depth[raster.rect.within(window)]
        clear = raster.inverse_depth * self.layer.clearance >= behind
        return replace(raster, covered=clear if raster.covered is None else clear & raster.covered)
