"""Stage 1 as the paper has it: the controls go through a trained Flow Generation Model."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ..errors import InputError
from ..limits import check_clip
from ..motion.camera import CameraPath
from ..motion.dense import guessed_layers
from ..motion.flow import THUMBNAIL, Flow
from ..motion.size import Size, resize_nearest, resize_picture
from ..motion.views import Views
from ..motion.window import Window
from ..perception.analysis import Analyser
from .build import Controls, framed, unify

if TYPE_CHECKING:
    from ..networks.flow_model import FlowModel


def make_flow(
    picture: Tensor,
    controls: Controls,
    frames: int,
    size: Size,
    analyser: Analyser,
    model: "FlowModel | None",
    on_step: Callable[[], object] = lambda: None,
) -> Flow:
    """Stage 1 by the trained model if there is one, and else by geometry."""
    if model is None:
        flow = unify(picture, controls, frames, size, analyser)
    else:
        flow = unify_learned(picture, controls, frames, size, analyser, model, on_step=on_step)
    return replace(flow, thumbnail=resize_picture(picture.cpu(), THUMBNAIL))


@torch.no_grad()
def unify_learned(
    picture: Tensor,
    controls: Controls,
    frames: int,
    size: Size,
    analyser: Analyser,
    model: "FlowModel",
    seed: int = 0,
    on_step: Callable[[], object] = lambda: None,
) -> Flow:
    """As `unify`. The flow is made at the model's own size and length, and stretched to fit."""
    from ..networks.flow_model import plucker_rays

    check_clip(frames, size)
    if controls.camera is None and not (controls.drawing and controls.drawing.arrows):
        return unify(picture, controls, frames, size, analyser)  # A reference is a flow already.
    _refuse_what_it_cannot_honour(controls)
    # Arrows, masks and the lens belong to the whole picture, so the window is cut out last.
    window = Window.of(Size.of(picture), size, controls.place)
    hint, mask = densify(picture, controls, model, analyser)
    views = _stretched(
        (controls.camera or CameraPath()).views(model.frames, window.whole), model.size
    )
    device = next(model.parameters()).device
    vectors = model.generate(
        model.encode_pictures(resize_picture(picture, model.size)[None].to(device)),
        model.encode_hints(hint[None].to(device), mask[None].to(device)),
        plucker_rays(views)[None].to(device),
        torch.Generator().manual_seed(seed),
        on_step,
    )[0].cpu()
    if not vectors.isfinite().all():
        raise InputError("The flow generator gave NaN. Its file is damaged: copy it again.")
    depth = guessed_layers(vectors)[0]
    # What was drawn on is in front, however little it travels.
    flow = Flow.of(vectors, torch.where(mask, depth * depth.min(), depth), mask)
    return framed(replace(flow.retimed(frames), window=window), controls)


def densify(
    picture: Tensor, controls: Controls, model: "FlowModel", analyser: Analyser
) -> tuple[Tensor, Tensor]:
    """The hint `[F,2,H,W]` and its mask `[H,W]`: all but the camera, made dense by geometry.

    This replaces the paper's CMP, in both training and inference.
    """
    if not (controls.reference or (controls.drawing and controls.drawing.arrows)):
        nowhere = torch.zeros(model.size.shape, dtype=torch.bool)
        return torch.zeros(model.frames, 2, *model.size.shape), nowhere
    shape = Size.of(picture).covering(model.size)
    flow = unify(picture, replace(controls, camera=None), model.frames, shape, analyser)
    return flow.resized(model.size).vectors, resize_nearest(flow.subject, model.size)


def _refuse_what_it_cannot_honour(controls: Controls) -> None:
    remedy = "or leave the flow generator out, and the geometric engine will honour it"
    if controls.depth is not None or controls.parallax != 1:
        raise InputError(
            "The flow generator judges depth by itself, so it takes no depth map or parallax. "
            f"Unplug depth and set parallax to 1, {remedy}."
        )
    if controls.loop or (controls.drawing and (controls.drawing.streams or controls.drawing.sways)):
        raise InputError(
            f"The flow generator makes no streams, sways or loops. Drop them, {remedy}."
        )
    if controls.drawing and controls.drawing.holds:
        raise InputError(
            f"The flow generator cannot hold a region still. Erase the hold, {remedy}."
        )
    if controls.drawing and controls.drawing.overlays:
        raise InputError(f"The flow generator cannot move an added layer. Unplug it, {remedy}.")
    if controls.drawing and any(arrow.arrive for arrow in controls.drawing.arrows):
        raise InputError(f"The flow generator cannot fly things in. Turn Arrive off, {remedy}.")


def _stretched(views: Views, size: Size) -> Views:
    scale = torch.tensor(size) / torch.tensor(views.size)
    focal, centre = views.intrinsics[:, :2] * scale, (views.intrinsics[:, 2:] + 0.5) * scale - 0.5
    return Views(views.poses, torch.cat([focal, centre], 1), size)
