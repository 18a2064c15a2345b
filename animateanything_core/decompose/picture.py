"""Take a picture apart into a scene's layers.

At rest they composite to exactly the picture. Along an outline, the error that the estimated alpha
and the inpainted background leave is a residual cutout, which moves with the layer and fades out
with its margin.
"""

from dataclasses import replace

import torch
from torch import Tensor

from ..motion.correction import Correction
from ..motion.flow import Flow
from ..motion.layered import Cutout, LayeredPicture, Shadow
from ..motion.masks import grow
from .background import background_of
from .contact import spread_contact
from .cutouts import composite_over, corrected, extended, layer_cutout, notch_fill, residual
from .matte import Matte
from .memo import TensorMemo
from .scenery import complete_scenery
from .shadows import cast_shadow, shadow_areas
from .source import SourcePicture


def decompose(picture: Tensor, flow: Flow, memo: TensorMemo | None = None) -> LayeredPicture:
    """The layers of a picture `[H,W,3]` at any resolution, at the scale of the flow's scene.

    Each is completed as far as the flow brings it into view.
    """
    source = SourcePicture.of(picture, flow, memo)
    rect, flow = source.rect, source.flow
    mattes = [Matte.of(layer, source) for layer in flow.scene.layers]
    mattes = [matte for matte in mattes if matte.support.any()]
    holes, erased = torch.zeros(2, *rect.size.shape, dtype=torch.bool)
    for matte in mattes:
        if matte.leaves_hole:
            holes[matte.rect.within(rect)] |= matte.support
            erased[matte.rect.within(rect)] |= matte.covered_on(matte.rect)
            if matte.layer.correction:
                erased |= _added_by(matte.layer.correction, source)
    areas = shadow_areas(mattes, source)
    for area in areas.values():
        erased |= area
    background = background_of(source, erased)
    drawn, contacts = background, []
    for matte in (each for each in mattes if each not in areas):
        if spread := spread_contact(matte, drawn, holes, source):
            drawn, sharp = spread
            contacts.append(sharp)

    composite = rect.cut(drawn.colour, drawn.rect).clone()
    shadows = {
        matte: cast_shadow(source, composite, area, holes, bool(matte.margin))
        for matte, area in areas.items()
    }
    for contact in contacts:
        composite_over(contact, composite, rect)
    cutouts = _cutouts(mattes, shadows, source, composite)
    scenery = complete_scenery(drawn.texture(), rect, flow, source.memo)
    return LayeredPicture(rect, background, scenery, (*contacts, *cutouts))


def _cutouts(
    mattes: list[Matte], shadows: dict[Matte, Shadow], source: SourcePicture, composite: Tensor
) -> list[Cutout]:
    """The cutouts from back to front.

    `composite` `[3,H,W]` starts as the shadowed background, and each is composited onto it.
    """
    rect, cutouts = source.rect, list[Cutout]()

    def add(cutout: Cutout) -> None:
        # A corrected layer is cut out all the same, since those in front are matted against it.
        if not cutout.layer.correction:
            cutouts.append(cutout)
        if cutout.layer.colours is None:
            composite_over(cutout, composite, rect)

    for index, matte in enumerate(mattes):
        if hidden := notch_fill(matte, mattes[:index], source):
            add(hidden)
    for index, matte in enumerate(mattes):
        in_front = [each for each in mattes[index + 1 :] if each.layer.colours is None]
        cutout = extended(layer_cutout(matte, in_front, source, composite), source)
        add(replace(cutout, shadow=shadows.get(matte)))
        if correction := matte.layer.correction:
            cutout = corrected(matte.layer, correction, source)
            cutouts.append(replace(cutout, shadow=shadows.get(matte)))
        elif matte.margin:
            area = matte.covered_on(rect) | rect.cut(cutout.support > 0, cutout.rect)
            if shadow := shadows.get(matte):
                area |= rect.cut(shadow.area, shadow.rect)
            for other in in_front:
                area[other.rect.within(rect)] &= ~other.covered_on(other.rect)
            if area.any():
                fading = replace(matte.layer, opacity=matte.margin.opacity)
                add(residual(fading, area, source, composite))
    return cutouts


def _added_by(correction: Correction, source: SourcePicture) -> Tensor:
    """`[H,W]`: the pixels that a correction moves into its layer, such as a missed fingertip."""
    colour, alpha = correction.on(source.rect)
    return grow(source.shows(colour, alpha), 2) & (grow(alpha > 0, 1) & ~source.held)
