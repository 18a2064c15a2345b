"""Edit Flow: retime, reverse, scale, mask and combine."""

import torch
from comfy_api.latest import io
from torch import Tensor

from ...animateanything_core.errors import InputError
from ...animateanything_core.limits import MAX_FRAMES
from ...animateanything_core.motion.arrows import Point
from ...animateanything_core.motion.cutouts import AUTO
from ...animateanything_core.motion.easing import EASINGS
from ...animateanything_core.motion.flow import Flow
from ...animateanything_core.motion.masks import distance_to
from ...animateanything_core.motion.warp import STILL
from ...animateanything_core.scene import edit
from ..masks import first_mask, marks_input, wired_mask
from ..sockets import FLOW, Menu


class EditFlow(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AAEditFlow",
            display_name="Edit Flow",
            category=Menu.MOTION,
            description="Retimes, reverses, scales and masks a flow, and combines it with another.",
            search_aliases=["retime", "reverse", "combine flows", "mask flow", "boomerang"],
            inputs=[
                FLOW.Input("flow", tooltip="The motion to change."),
                io.Int.Input(
                    "frames",
                    default=0,
                    min=0,
                    max=MAX_FRAMES,
                    tooltip="The new length. 0 keeps the flow's own.",
                ),
                *(
                    io.Float.Input(
                        name,
                        default=default,
                        min=0,
                        max=1,
                        step=0.01,
                        tooltip=f"The kept part's {name}: 0 is the first frame, 1 the last.",
                    )
                    for name, default in (("start", 0), ("end", 1))
                ),
                io.Combo.Input(
                    "direction",
                    list(edit.DIRECTIONS),
                    tooltip="Reverse plays the motion backward, starting from the same picture.",
                ),
                io.Combo.Input(
                    "easing",
                    list(EASINGS),
                    tooltip="How it gathers and loses speed, on top of the flow's own pace.",
                ),
                io.Float.Input(
                    "strength",
                    default=1,
                    min=-10,
                    max=10,
                    step=0.05,
                    tooltip="How far everything goes: 2 is twice as far, below 0 the other way.",
                ),
                io.Combo.Input(
                    "combine",
                    list(edit.COMBINATIONS),
                    tooltip="How to join the 'other' flow: play both at once, use this one "
                    "on its subject and the other elsewhere, or play this and then the other.",
                ),
                io.Mask.Input(
                    "mask", optional=True, tooltip="What it marks goes on moving; the rest stops."
                ),
                FLOW.Input("other", optional=True, tooltip="A second flow, which is not edited."),
                marks_input(),
            ],
            outputs=[FLOW.Output("edited", "flow", tooltip="The changed motion.")],
        )

    @classmethod
    def execute(
        cls,
        flow: Flow,
        frames: int,
        start: float,
        end: float,
        direction: str,
        easing: str,
        strength: float,
        combine: str,
        mask: Tensor | None = None,
        other: Flow | None = None,
        mask_marks: str = AUTO,
    ) -> io.NodeOutput:
        if other is None and combine != next(iter(edit.COMBINATIONS)):
            raise InputError(f"'{combine}' needs a second flow. Wire one to the other input.")
        flow = edit.replayed(flow, frames or flow.frames, start, end, direction, easing)
        flow = edit.scaled(flow, strength)
        if mask is not None:
            mask = wired_mask("mask", mask, mask_marks, _subject_spots(flow))
            flow = edit.masked(flow, first_mask(mask) > 0.5)
        return io.NodeOutput(flow if other is None else edit.COMBINATIONS[combine](flow, other))


def _subject_spots(flow: Flow) -> list[Point]:
    """The innermost point of each moving region, or no points if the whole scene moves."""
    scene, spots = flow.scene, []
    regions = [layer.region for layer in scene.layers if layer.warp is not STILL]
    regions += [current.region for current in scene.background.currents]
    for region in [] if flow.scene_moves() else regions:
        rect = region.rect.grown(1)
        row, column = divmod(int(distance_to(region.on(rect) <= 0.5).argmax()), rect.size.width)
        x, y = scene.size.to_fractions(torch.tensor([rect.left + column, rect.top + row])).tolist()
        spots.append((x, y))
    return spots
