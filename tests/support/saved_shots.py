"""A shot of each kind that a file must play again, all on one small picture."""

from dataclasses import replace

import cv2
import torch

from animateanything_core.motion.correction import Correction
from animateanything_core.motion.depth import Depth
from animateanything_core.motion.flow import Flow
from animateanything_core.motion.notation import parse_moves
from animateanything_core.motion.overlay import Overlay
from animateanything_core.motion.rect import Rect
from animateanything_core.motion.region import Region
from animateanything_core.motion.scene import Plate
from animateanything_core.motion.size import Size
from animateanything_core.scene import edit

from .scenes import BLUE, RED, SIZE, arrow, at, box, brush, drawing, flow_of, lawn

TORSO, ARM, BALL = box(70, 10, 110, 90), box(60, 12, 70, 80), box(20, 50, 40, 70)
FIGURE, RIVER = TORSO | ARM, box(115, 10, 160, 90)
PICTURE = lawn((TORSO, RED), (ARM, BLUE), (BALL, BLUE))
PICTURE = torch.from_numpy(cv2.GaussianBlur(PICTURE.numpy(), (0, 0), 0.7))
DEPTH = Depth(torch.where(FIGURE | BALL, 1.0, 4 - SIZE.grid()[1] / 40))
ROLLS, WALKS = ((30, 60), (50, 30)), ((90, 50), (110, 45))
LIMB = arrow((64, 76), (25, 15), joints=[at(63, 46), at(64, 18)])
STREAM = arrow((120, 50), (150, 50), kind="ripples")


def shot(*arrows, mask=BALL, overlays=(), holds=(), sways=(), streams=(), **controls):
    drawn = drawing(*arrows, mask=mask, holds=holds, sways=sways, streams=streams)
    return flow_of(7, picture=PICTURE, drawing=replace(drawn, overlays=overlays), **controls)


def with_scene(flow, **fields):
    return replace(flow, source=replace(flow.scene, **fields))


def added_layer():
    colours = torch.rand(12, 20, 3, generator=torch.Generator().manual_seed(0))
    overlay = Overlay.placed(
        torch.cat([colours, torch.ones(12, 20, 1)], 2), PICTURE, (0.85, 0.2), 0.125
    )
    return shot(arrow((136, 19), (120, 70), turn=40), mask=None, overlays=(overlay,))


def corrected():
    flow = shot(arrow(*ROLLS))
    alpha = torch.linspace(0, 1, 30).expand(24, 30)
    own = Correction(alpha * torch.tensor(RED)[:, None, None], alpha, Rect(15, 48, 45, 72))
    layer = replace(flow.scene.layers[0], correction=own, auto_shadow=False)
    return with_scene(flow, layers=(layer,), bystanders=Region.of(FIGURE))


def measured():
    """As from footage: dense, torn, and hidden toward the end."""
    flow = shot(arrow(*ROLLS, turn=30), camera=parse_moves("pan:3"))
    hidden = BALL & (torch.arange(7) > 4)[:, None, None]
    depth = 2 - BALL.float() + 2 * hidden
    return Flow.of(flow.vectors, depth, BALL, hidden, torch.arange(7) > 3)


SHOTS = {
    "fade": lambda: shot(arrow(*ROLLS, opacity=0.1)),
    "plate": lambda: with_scene(shot(arrow(*ROLLS)), plate=Plate(lawn(), Rect.of(SIZE))),
    "two layers": lambda: shot(arrow((30, 60), (100, 50)), arrow(*WALKS), mask=BALL | FIGURE),
    "added layer": added_layer,
    "corrected": corrected,
    "fly-in": lambda: shot(arrow((-40, 60), (30, 60), arrive=True)),
    "window": lambda: shot(arrow(*ROLLS), camera=parse_moves("pan:14")).fitted(Size(54, 96)),
    "stream": lambda: shot(streams=[STREAM], mask=RIVER, loop=True),
    "sway": lambda: shot(sways=[arrow((90, 88), (90, 14), amount=0.05)], mask=FIGURE, loop=True),
    "limb": lambda: shot(LIMB, arrow(*WALKS), mask=FIGURE),
    "turn": lambda: shot(arrow(*WALKS, turn=170, yaw=20, squash=0.5), mask=FIGURE),
    "hold": lambda: shot(
        arrow(*ROLLS),
        holds=[{"edits": [brush((90, 50), radius=12)], "anchor": "screen"}],
        camera=parse_moves("roll:10"),
    ),
    "depth": lambda: shot(arrow((30, 60), (130, 60)), camera=parse_moves("orbit:6"), depth=DEPTH),
    "footage": measured,
    "footage and an arrow": lambda: shot(arrow(*WALKS), mask=FIGURE, reference=measured()),
    "edited": lambda: edit.replayed(edit.scaled(SHOTS["limb"](), 0.7), 7, 0.2, 1, "reverse"),
}
