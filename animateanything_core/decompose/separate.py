"""Take a picture apart into the textures of a scene's layers.

At rest they composite to the picture exactly: what the estimated alpha and the filled background
do not explain along an outline goes with the layer, and dissolves with its margin.
"""

from dataclasses import dataclass, replace

import cv2
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from ..motion.fill import fill_smoothly
from ..motion.flow import Flow
from ..motion.layer import Layer
from ..motion.masks import bounds, grow, shrink
from ..motion.rect import Rect, Reframing
from ..motion.scene import Plate
from ..motion.size import Size, resize_picture
from ..motion.texture import Texture, sampled_times
from ..motion.warp import apply_affine, fit_affine
from .completion import CONTEXT, continued, notches, shape_under
from .inpaint import cell_for, inpaint
from .matte import Matte, joint_between
from .shadows import darken, find_shadows, ground_shadow, shadow_factor, softened

NOTCH = 0.035  # The radius of the bites that are mended in a front layer, in long sides.
SHADOW_RUNS_ON = 0.2  # In long sides.

_RESIZED = WeakIdKeyDictionary()  # A photograph takes longer to scale down than to animate.


@dataclass(frozen=True, eq=False)
class Cutout:
    """What is drawn for one layer.

    Attributes:
        texture: premultiplied RGBA.
        masks: over the same rectangle. The channels are 1 where the texture replaces what is under
            it, where it is the subject, and where it is invented.
        shadow: a `shadow_factor`, with 1 in the last channel where it has any effect.
    """

    layer: Layer
    texture: Texture
    masks: Tensor
    shadow: Texture | None = None


def picture_in_scene(picture: Tensor, flow: Flow) -> tuple[Tensor, Rect]:
    """Planes `[3,h,w]` on the CPU, without any added layers, and what they fill of the scene.

    A picture of another shape reaches past the scene, which takes its middle.
    """
    reframing = Reframing.covering(Size.of(picture), flow.scene.size)
    resized = picture if reframing.new == reframing.old else _RESIZED.get(picture, picture)
    if Size.of(resized) != reframing.new:
        resized = _RESIZED[picture] = resize_picture(picture, reframing.new)
    planes = resized.cpu().permute(2, 0, 1).clone(memory_format=torch.contiguous_format)
    rect = Rect.of(reframing.new, reframing.left, reframing.top)
    for layer in reversed(flow.scene.layers):
        if layer.under is not None and not (box := layer.region.rect & rect).is_empty:
            part, under = box.cut(planes, rect), box.cut(layer.under, layer.region.rect)
            part.copy_(torch.where(grow(layer.region.on(box) > 0, 2), under, part))
    return planes, rect


def separate(planes: Tensor, picture: Rect, flow: Flow) -> tuple[Texture, list[Cutout]]:
    """The background, with 1 in its last channel where it is invented, and each layer's cutout.

    `planes` `[3,H,W]` are the picture, which fills `picture` of the flow's scene.
    """
    mattes = [Matte.of(layer, planes, picture, flow) for layer in flow.scene.layers]
    mattes = [matte for matte in mattes if matte.support.any()]
    holes, erased = torch.zeros(2, *picture.size.shape, dtype=torch.bool)
    for matte in mattes:
        if matte.leaves_hole:
            holes[matte.rect.within(picture)] |= matte.support
            erased[matte.rect.within(picture)] |= matte.covered_on(matte.rect)
    plate = _plate_planes(flow.scene.plate) if flow.scene.plate else None
    rect = picture | flow.scene.plate.rect if flow.scene.plate else picture
    areas = _shadow_areas(mattes, planes, picture, picture.cut(*plate, True) if plate else None)
    for area in areas.values():
        erased |= area
    known = rect.cut(~erased, picture)
    if plate:
        # An inpainting model shifts colours a little everywhere, which would show as a seam.
        clean = rect.cut(*plate, replicate=True)
        drift = fill_smoothly(rect.cut(planes, picture) - clean, known, relaxations=2)
        filled = torch.where(known, rect.cut(planes, picture), (clean + drift).clamp_(0, 1))
        invented = torch.zeros_like(known)
    else:
        filled = inpaint(planes, known) if erased.any() and known.any() else planes
        invented = erased
    background = Texture.of(torch.cat([filled, invented[None]]), rect)

    composite = picture.cut(filled, rect).clone() if mattes else planes
    shadows = {
        matte: _shadow(planes, composite, area, holes, picture, bool(matte.margin and not plate))
        for matte, area in areas.items()
    }
    cutouts = [
        _cutout(matte.layer, *backing)
        for index, matte in enumerate(mattes)
        if (backing := _backing(matte, mattes[:index], planes, composite, picture))
    ]
    for index, matte in enumerate(mattes):
        in_front = [each for each in mattes[index + 1 :] if each.layer.colours is None]
        layered, box = _peeled(matte, in_front, planes, composite, picture)
        if matte.layer.colours is None and box.grown(1) & picture != box.grown(1):
            layered, box = continued(layered, box, picture, _reach(matte.layer, flow))
        cutouts.append(_cutout(matte.layer, layered, box, shadows.get(matte)))
        if matte.layer.colours is None:
            _lay(matte.rect.cut(layered, box), matte.rect.cut(composite, picture))
        if matte.margin:
            area = matte.covered_on(picture) | picture.cut(layered[4] > 0, box)
            area |= areas.get(matte, False)
            for other in in_front:
                area[other.rect.within(picture)] &= ~other.covered_on(other.rect)
            if area.any():
                fading = replace(matte.layer, opacity=matte.margin.opacity)
                cutouts.append(_cutout(fading, *_residual(area, planes, composite, picture)))
    return background, cutouts


def _cutout(layer: Layer, layered: Tensor, rect: Rect, shadow: Texture | None = None) -> Cutout:
    def interleaved(planes: list[Tensor]) -> Tensor:
        merged = cv2.merge([plane.numpy() for plane in planes])
        # An empty border, since a texture's edge is read for all that lies beyond it.
        return torch.from_numpy(cv2.copyMakeBorder(merged, 1, 1, 1, 1, cv2.BORDER_CONSTANT))

    masks = interleaved([*layered[4:], torch.zeros_like(layered[0])])
    return Cutout(layer, Texture(interleaved([*layered[:4]]), rect.grown(1)), masks, shadow)


def _plate_planes(plate: Plate) -> tuple[Tensor, Rect]:
    return resize_picture(plate.colours, plate.rect.size).permute(2, 0, 1), plate.rect


def _shadow_areas(
    mattes: list[Matte], planes: Tensor, picture: Rect, plate: Tensor | None
) -> dict[Matte, Tensor]:
    """`[H,W]` for each layer with a shadow: as painted, or as a plate or the ground shows it."""
    casting = [matte for matte in mattes if matte.leaves_hole]
    areas = {m: m.layer.shadow.on(picture) > 0.5 for m in casting if m.layer.shadow}
    if plate is not None and casting:
        found = find_shadows(planes, plate, [matte.support_on(picture) for matte in casting])
        areas |= {m: area | areas.get(m, False) for m, area in zip(casting, found, strict=True)}
    elif plate is None:
        for matte in (m for m in casting if m not in areas and _travels(m.layer)):
            if (pool := ground_shadow(planes, matte.layer.region.on(picture) > 0.5)) is not None:
                areas[matte] = pool
    return {matte: area for matte, area in areas.items() if area.any()}


def _travels(layer: Layer) -> bool:
    """Whether a layer goes along the ground. A limb's shadow stays, and so does a jumper's."""
    spots, anchor = layer.region.points(50), layer.warp.anchor
    # A thing that shrinks as it goes has a spot that stays, but not the one that it hangs on.
    if anchor is not None:
        spots = torch.cat([spots, torch.tensor([[anchor.real], [anchor.imag]])], 1)
    probes = layer.lift(spots)
    trajectory = layer.warp.track(probes)
    moves = torch.stack([trajectory(time)[:2] - probes[:2] for time in (0, 0.25, 0.5, 0.75, 1)])
    across, up = moves[:, 0].abs().amax(0), -moves[:, 1].amin(0)
    return bool((across.min() if anchor is None else across[-1]) > 2 and across.mean() > up.mean())


def _shadow(
    planes: Tensor, composite: Tensor, area: Tensor, holes: Tensor, picture: Rect, soft: bool
) -> Texture:
    """The shadow in `area`, which is also cast on `composite`, in place.

    If it is `soft`, that leaves a residual.
    """
    rect = picture.around_mask(area).grown(5) & picture
    own, lit, area, holes = (rect.cut(each, picture) for each in (planes, composite, area, holes))
    change = shadow_factor(own, lit, area, holes)
    if soft:
        change = softened(change, max(picture.size)) * (area | holes)
    darken(lit, change)
    # Where the picture's side cuts it, it runs on and fades.
    run_on = round(SHADOW_RUNS_ON * max(picture.size))
    longer = Rect(
        rect.left - run_on * (rect.left == picture.left),
        rect.top,
        rect.right + run_on * (rect.right == picture.right),
        rect.bottom,
    )
    x = torch.arange(longer.left, longer.right)
    fade = 1 - (x - x.clamp(rect.left, rect.right - 1)).abs() / run_on
    shadow = torch.cat([longer.cut(change, rect, True) * fade, longer.cut(area[None], rect)])
    return Texture.of(longer.grown(1).cut(shadow, longer), longer.grown(1))


def _lay(layered: Tensor, under: Tensor) -> None:
    """Composite a cutout's planes over `under` `[3,h,w]`, in place."""
    under.mul_(1 - layered[3]).add_(layered[:3])


def _residual(
    area: Tensor, planes: Tensor, composite: Tensor, picture: Rect
) -> tuple[Tensor, Rect]:
    """As `_peeled`, for what `composite` lacks of the picture in `area`. It gains that too."""
    rect = picture.around_mask(area)
    area, under = rect.cut(area, picture), rect.cut(composite, picture)
    layered = under.new_zeros(7, *area.shape)
    layered[:3], layered[4] = (rect.cut(planes, picture) - under).mul_(area), area
    layered[3] = area * 1e-12  # What is wholly clear is not drawn, and would count as uncovered.
    _lay(layered, under)
    return layered, rect


def _peeled(
    matte: Matte, in_front: list[Matte], planes: Tensor, composite: Tensor, picture: Rect
) -> tuple[Tensor, Rect]:
    """`[7,h,w]`: a cutout's texture and then its masks. `composite` is what lies under it."""
    layer, rect, alpha, support = matte.layer, matte.rect, matte.alpha, matte.support
    solid = layer.region.on(rect) > 0.5
    if layer.colours is not None:
        replaces = support if layer.invented else solid
        flags = torch.stack([replaces, solid, replaces & layer.invented])
        return torch.cat([layer.colours * alpha, alpha[None], flags]), rect
    colours, under = rect.cut(planes, picture), rect.cut(composite, picture)
    premultiplied = torch.addcmul(colours, under, alpha - 1).mul_(support)
    if matte.margin:  # A colour that no light has is an error of the fill, and would be a halo.
        valid = premultiplied.clamp(min=0)
        valid *= (alpha / (valid.amax(0) + 1e-9)).clamp_(max=1)
        premultiplied = torch.where(matte.margin.joint, premultiplied, valid)
    covered = torch.zeros_like(solid)
    for other in (each for each in in_front if not (each.rect & rect).is_empty):
        if other.leaves_hole or matte.leaves_hole:
            covered |= other.support_on(rect)
        if matte.leaves_hole:
            covered |= other.covered_on(rect) & solid
    invented = torch.zeros_like(solid)
    known = (alpha > 0.95) & ~covered
    if matte.leaves_hole and (covered & grow(solid, 3)).any() and known.any():
        hidden = shape_under(solid, covered)
        invented = hidden > 0
        guess = _from_nearby(colours, known, invented, picture)
        alpha = torch.where(covered, hidden, alpha)
        premultiplied = torch.where(covered, guess * hidden, premultiplied)
        solid, support = solid | (hidden > 0.5), support & ~covered | invented
    flags = torch.stack([support, solid, invented])
    return torch.cat([premultiplied, alpha[None], flags]), rect


def _from_nearby(colours: Tensor, known: Tensor, wanted: Tensor, picture: Rect) -> Tensor:
    """A layer's colours `[3,h,w]`, with `wanted` invented from what is `known` round that."""
    box = bounds(wanted, margin=round(CONTEXT * max(picture.size)))
    result = colours.clone()
    result[(..., *box)] = inpaint(
        colours[(..., *box)], known[box], wanted[box], cell_for(max(picture.size))
    )
    return result


def _backing(
    matte: Matte, behind: list[Matte], planes: Tensor, composite: Tensor, picture: Rect
) -> tuple[Tensor, Rect] | None:
    """As `_peeled`, for what a layer lacks under those behind it, as a lap does under a hand.

    It is drawn below every layer. A limb or a head gets none from its own body.
    """
    rect, region = matte.rect, matte.layer.region
    peers = [
        other.layer.region.on(rect) > 0.5
        for other in behind
        if other.leaves_hole
        and other.layer.region.area < 2 * region.area
        and not (other.rect & rect).is_empty
        and not joint_between(matte.layer, other.layer, rect, max(picture.size)).any()
    ]
    if not (matte.leaves_hole and peers and (known := matte.alpha > 0.95).any()):
        return None
    solid, covered = region.on(rect) > 0.5, torch.stack(peers).any(0)
    alpha = notches(solid, covered & ~solid, round(NOTCH * max(picture.size)))
    if not shrink(alpha > 0.5, 2).any():
        return None
    alpha = torch.maximum(alpha, grow(alpha > 0.5, 3) & solid)  # It reaches under the layer's edge.
    premultiplied = _from_nearby(rect.cut(planes, picture), known, alpha > 0, picture) * alpha
    layered = torch.cat([premultiplied, alpha.expand(4, -1, -1)])
    _lay(layered, rect.cut(composite, picture))
    return layered, rect


def _reach(layer: Layer, flow: Flow) -> Rect:
    """About which part of a layer's own plane ever comes into view."""
    region = layer.region
    window = flow.window.rect
    probes = layer.lift(region.points(200))
    trajectory = layer.place(probes)
    corners = torch.cartesian_prod(*torch.tensor(window).view(2, 2).T).T.float()
    corners[0].clamp_(max=window.right - 1)
    corners[1].clamp_(max=window.bottom - 1)
    seen = [
        apply_affine(fit_affine(trajectory(t), probes), corners) for t in sampled_times(flow, 13)
    ]
    sources = torch.cat(seen, dim=1).nan_to_num().clamp(-1e5, 1e5)
    exact = Rect.around(sources.round())
    return exact if exact == window else exact.grown(max(region.rect.size) // 10)
