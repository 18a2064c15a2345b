"""A finished frame, split into the scene's layers and warped to other times."""

from dataclasses import dataclass

import cv2
import torch
from torch import Tensor
from torch.nn import functional

from ...motion.fill import fill_smoothly
from ...motion.flow import Flow
from ...motion.layer import Layer
from ...motion.masks import distance_to, extend_into, grow, nearest_in, shrink
from ...motion.rect import Rect, Reframing
from ...motion.sampling import remap
from ...motion.size import Size
from ...motion.warp import apply_affine, fit_affine
from ...render.renderer import Frame
from .subject import CHANGED, find_offset, find_subject, torso_of, without_limbs

PROBES = 200  # Points at which a layer's motion is sampled.
MAP_SIDE = 64  # Backward maps are computed on a grid with this long side, and enlarged.
BLUR_REACH = 0.15  # How far an object's motion blur tints the ground, in square roots of its area.
MAP_ERROR = 0.006  # In long sides: how far such a map may be from the renderer's own.


class LayerMotion:
    """One layer's motion from the keyframe's time, in the window's pixels."""

    def __init__(self, layer: Layer, probes: Tensor, window: Rect, time: float):
        """Track those of the layer's `probes` `[2,N]` that are nearest the window's middle."""
        self._size, self._corner = window.size, window.corner(probes)
        start = layer.place(layer.lift(probes))(time)
        away = (start[:2] - self._corner - probes.new_tensor(window.size)[:, None] / 2).norm(dim=0)
        self._probes = probes[:, away.where(start[2] > 0, torch.inf).argsort()[: 2 * PROBES]]
        self._path = layer.place(layer.lift(self._probes))
        self._start = self._path(time)

    def on_layer(self) -> Tensor:
        """`[2,H,W]`: for each pixel of the keyframe, the layer's own pixel there."""
        return self._backward_map(self._start, self._probes)

    def in_keyframe(self, time: float) -> Tensor:
        """`[2,H,W]`: for each pixel at `time`, where the keyframe shows it."""
        return self._backward_map(self._path(time), self._start[:2] - self._corner)

    def _backward_map(self, placed: Tensor, sources: Tensor) -> Tensor:
        """An affine fit, with its residuals spread by Shepard's interpolation."""
        in_front = (placed[2] > 0) & (self._start[2] > 0)
        if not in_front.any():
            return torch.full((2, *self._size.shape), -1e4)
        targets, sources = (placed[:2] - self._corner)[:, in_front], sources[:, in_front]
        affine, coarse = fit_affine(targets, sources), self._size.within(MAP_SIDE)
        grid = Reframing(coarse, self._size).forward(coarse.grid()).flatten(1)
        weights = functional.normalize((1 + torch.cdist(targets.T, grid.T)) ** -4, 1, 0, 1e-30)
        rest = ((sources - apply_affine(affine, targets)) @ weights).view(1, 2, *coarse.shape)
        rest = functional.interpolate(rest, self._size.shape, mode="bilinear")[0]
        return apply_affine(affine, self._size.grid()) + rest


@dataclass(frozen=True, eq=False)
class Piece:
    """What a keyframe shows of one layer.

    Attributes:
        cutout: `[H,W,4]`, premultiplied: the layer as the renderer draws it at that time.
        rgba: the same, as the keyframe has it.
        restored: the same with the original picture's torso, which undoes the model's degradation.
        offset: `[2,1,1]`, from the cut-out to those two, in pixels.
    """

    layer: Layer
    motion: LayerMotion
    cutout: Tensor
    rgba: Tensor
    restored: Tensor
    offset: Tensor


class Keyframe:
    """A frame that a model or the artist has made, which replaces the first picture's pixels.

    Each layer keeps the pose that it has in the keyframe. The background is the renderer's plus
    the keyframe's difference from it, so parallax and streams stay exact. Whatever the keyframe
    does not show is still the renderer's.
    """

    def __init__(self, picture: Tensor, time: float, flow: Flow, drawn: Frame, ground: Frame):
        """`picture` `[H,W,3]` is at the flow's size. `drawn` is the renderer's frame at `time`,
        and `ground` the same without its layers."""
        self._time, self._size = time, flow.size
        self._error = max(1, round(MAP_ERROR * max(flow.size)))
        background, window = flow.scene.background, flow.window.rect
        around = background.region.rect.grown(max(flow.scene.size))
        probes = around.grid(step=max(1, max(flow.size) // 8)).flatten(1)
        self._background = LayerMotion(background, probes, window, time)
        self._pieces = _pieces(picture, time, flow, drawn, ground)

        seen = torch.ones_like(drawn.subject)
        for piece in self._pieces:
            thing = piece.rgba[..., 3] > 0
            seen &= distance_to(thing) > BLUR_REACH * thing.sum().sqrt()
        change = fill_smoothly((picture - ground.picture).permute(2, 0, 1), seen, relaxations=2)
        self._change = torch.cat([change, seen[None]]).permute(1, 2, 0).contiguous()
        # Under a still camera, a large change is new content, such as a passer-by, and is kept.
        # Under a moving one it is mostly misalignment. A small change is always degradation.
        self._keep_threshold = torch.inf if flow.scene_moves() else CHANGED

    def draw(self, time: float, drawn: Frame, ground: Frame, settled: float) -> Frame:
        """The keyframe warped to `time`, given the renderer's frames at that time.

        As `settled` goes from 0 to 1, each drifted object returns to its path and its torso to the
        picture's, so that errors do not accumulate from part to part.
        """
        sources = self._background.in_keyframe(time)
        change = remap(self._change, sources) * Rect.of(self._size).contains(sources)[..., None]
        lasts = ground.uncovered | (change[..., :3].abs().amax(2) > self._keep_threshold)
        kept = torch.where(lasts, 1.0, 1 - settled)
        picture = ground.picture + change[..., :3] * kept[..., None]
        uncovered = ground.uncovered & (change[..., 3] < 0.5)

        maps = [piece.motion.in_keyframe(time) for piece in self._pieces]
        cutouts = [_read(piece.cutout, at) for piece, at in zip(self._pieces, maps, strict=True)]
        subject = drawn.subject.clone()  # At first, only what the keyframe does not show.
        for cutout in cutouts:
            subject &= cutout[..., 3] <= 0.5
        subject = drawn.subject & grow(shrink(subject, self._error), 2 * self._error)
        picture = torch.where(subject[..., None], drawn.picture, picture)
        uncovered = torch.where(subject, drawn.uncovered, uncovered)

        for piece, at, cutout in zip(self._pieces, maps, cutouts, strict=True):
            rgba = _read(piece.rgba.lerp(piece.restored, settled), at + settled * piece.offset)
            core = shrink(cutout[..., 3] > 0.5, self._error)
            if (hidden := core & ~drawn.subject).any():
                rgba *= ~extend_into(hidden, ~core)[..., None]
            opacity = min(1, piece.layer.opacity(time) / piece.layer.opacity(self._time))
            picture = (rgba[..., :3] - picture * rgba[..., 3:]).mul_(opacity).add_(picture)
            # Motion that is too fine for the map, such as a blink, comes from the renderer.
            detail = drawn.picture - ground.picture.lerp(cutout[..., :3], opacity)
            picture += detail * (rgba[..., 3] * core)[..., None]
            solid = rgba[..., 3] * opacity > 0.5
            subject, uncovered = subject | solid, uncovered & ~solid
        return Frame(picture.clamp_(0, 1), uncovered, subject)


def _read(image: Tensor, pixels: Tensor) -> Tensor:
    """As `remap`, with zeros beyond the image."""
    x, y = pixels.numpy()
    return torch.from_numpy(cv2.remap(image.numpy(), x, y, cv2.INTER_LINEAR))


def _anchor(layer: Layer, time: float, flow: Flow) -> Tensor | None:
    """`[2]`: where the window shows the spot whose path the artist drew."""
    if (spot := layer.warp.anchor) is None:
        return None
    point = layer.place(layer.lift(torch.tensor([[spot.real], [spot.imag]])))(time)[:2]
    return (point - flow.window.rect.corner(point))[:, 0]


def _pieces(picture: Tensor, time: float, flow: Flow, drawn: Frame, ground: Frame) -> list[Piece]:
    """The layers that are in view, from back to front."""
    found, free = [], drawn.subject.clone()
    for layer in reversed(flow.scene.layers):
        motion = LayerMotion(layer, layer.region.points(PROBES), flow.window.rect, time)
        cutout = free & layer.region.contains(motion.on_layer())
        if cutout.any() and layer.opacity(time):
            torso = torso_of(cutout, _anchor(layer, time, flow))
            found.append((layer, motion, cutout, torso, find_offset(drawn.picture, torso, picture)))
            free &= ~cutout
    found.reverse()
    owners, grid = torch.zeros(flow.size.shape, dtype=torch.long), Size.of(picture).grid()
    for rank, (_, _, cutout, _, offset) in enumerate(found, 1):
        owners[_read(cutout.float(), grid - offset) > 0.5] = rank
    if not owners.any():
        return []
    subject = find_subject(picture, owners > 0, ground)
    owners = owners.flatten()[nearest_in(owners > 0)[0]] * subject
    made, original = (functional.pad(each, (0, 1), value=1.0) for each in (picture, drawn.picture))
    pieces = []
    for rank, (layer, motion, cutout, torso, offset) in enumerate(found, 1):
        rgba = made * (owners == rank)[..., None]
        share = (2 * torso).clamp(max=1) * without_limbs(cutout)
        restored = rgba.lerp(_read(original, grid - offset), _read(share, grid - offset)[..., None])
        pieces.append(Piece(layer, motion, original * cutout[..., None], rgba, restored, offset))
    return pieces
