"""Small pictures whose objects and depth are known exactly."""

import json
from dataclasses import replace

import torch

from animateanything_core.motion.document import parse_document
from animateanything_core.motion.size import Size
from animateanything_core.render.preview import Frame, render_frames
from animateanything_core.scene.build import Controls, unify

SIZE = Size(160, 96)
RED, BLUE = (1.0, 0.0, 0.0), (0.0, 0.0, 1.0)


def box(left, top, right, bottom):
    mask = torch.zeros(SIZE.shape, dtype=torch.bool)
    mask[top:bottom, left:right] = True
    return mask


def lawn(*things):
    """A grainy green picture with (mask, colour) things on it. Only things have red or blue."""
    picture = torch.zeros(*SIZE.shape, 3)
    picture[..., 1] = 0.4 + 0.3 * torch.rand(SIZE.shape, generator=torch.Generator().manual_seed(0))
    for mask, colour in things:
        picture[mask] = torch.tensor(colour)
    return picture


def at(x, y):
    """A pixel's centre as fractions of the picture."""
    return [(x + 0.5) / SIZE.width, (y + 0.5) / SIZE.height]


def arrow(*pixels, **fields):
    return {"points": [at(*pixel) for pixel in pixels], **fields}


def brush(*pixels, radius, **fields):
    return {"brush": [at(*pixel) for pixel in pixels], "radius": radius / max(SIZE), **fields}


def drawing(*arrows, holds=(), mask=None, **lists):
    document = {"version": 2, "arrows": arrows, "holds": holds, **lists}
    return replace(parse_document(json.dumps(document)), mask=mask)


class NoModels:
    device = torch.device("cpu")

    def of(self, picture):
        raise AssertionError("This motion should need no model.")


def flow_of(frames=5, analyser=None, picture=None, **controls):
    picture = lawn() if picture is None else picture
    return unify(picture, Controls(**controls), frames, Size.of(picture), analyser or NoModels())


def render_preview(picture, flow):
    """The whole clip, as a `Frame` with a leading axis of frames."""
    frames = [(each.picture, each.uncovered, each.subject) for each in render_frames(picture, flow)]
    return Frame(*map(torch.stack, zip(*frames, strict=True)))
