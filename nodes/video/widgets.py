"""Widgets that the nodes which steer a video model share."""

from comfy_api.latest import io

from ...animateanything_core.cogvideox.settings import Settings
from ...animateanything_core.guidance.hold import FOLLOWING


def seed_input(tooltip: str) -> io.Int.Input:
    return io.Int.Input(
        "seed",
        default=0,
        min=0,
        max=2**64 - 1,
        # Fixed, so that queueing again after a later node has failed does not sample again.
        control_after_generate=io.ControlAfterGenerate.fixed,
        tooltip=tooltip,
    )


def hold_inputs() -> list[io.Input]:
    """How Time-to-Move treats the subject."""
    return [
        io.Combo.Input(
            "follow",
            list(FOLLOWING),
            optional=True,
            tooltip="closely copies the preview: pick it for rigid things. loosely keeps each "
            "thing on its path and lets the model move its legs, wheels and shadow, for 4 to 6 "
            "more model passes. What you posed is held either way.",
        ),
        io.Boolean.Input(
            "prevent_copies",
            default=True,
            optional=True,
            advanced=True,
            tooltip="Stops a second copy of a moved thing from growing where it was. Turn it off "
            "if something that looks like the subject should appear elsewhere.",
        ),
    ]


def hold_background_input(optional: bool = False) -> io.Boolean.Input:
    return io.Boolean.Input(
        "hold_background",
        default=False,
        optional=optional,
        tooltip="Under a still camera, keeps still whatever you did not move. Off lets the model "
        "animate the background.",
    )


def strength_input() -> io.Float.Input:
    return io.Float.Input(
        "strength",
        default=Settings.strength,
        min=0.0,
        max=1.0,
        step=0.01,
        tooltip="Higher follows the flow more closely; lower leaves the model freer. 0 ignores it.",
    )
