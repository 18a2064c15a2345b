"""A picture of flat shapes, and a segmenter for it that needs no weights.

A red animal with a darker head stands at the left, a green box at the right, and a yellow logo in
the top right corner, all on a blue ground.
"""

import torch
from PIL import Image, ImageDraw
from torch.nn import functional

BODY, HEAD, BOX, LOGO, GROUND = (0.2, 0.6), (0.2, 0.3), (0.75, 0.65), (0.88, 0.12), (0.5, 0.9)
RED, DARK_RED, GREEN = (230, 40, 40), (170, 40, 40), (40, 200, 60)
YELLOW, BLUE = (250, 230, 40), (40, 70, 160)
# How far a colour may be from the one at the point, for a detail, a part and a whole.
TOLERANCES = (0.05, 0.1, 0.35)


def toy_picture(width=192, height=128):
    picture = Image.new("RGB", (width, height), BLUE)
    shapes = [
        (RED, (0.08, 0.4, 0.32, 0.8)),
        (DARK_RED, (0.12, 0.2, 0.28, 0.4)),
        (GREEN, (0.65, 0.5, 0.85, 0.8)),
        (YELLOW, (0.8, 0.05, 0.96, 0.2)),
    ]
    for colour, corners in shapes:
        box = [round(it * side) for it, side in zip(corners, (width, height) * 2, strict=True)]
        ImageDraw.Draw(picture).rectangle(box, colour)
    return picture


def save_toy_pictures(folder):
    folder.mkdir(parents=True, exist_ok=True)
    toy_picture().save(folder / "toy.png")
    toy_picture(1024, 1024).save(folder / "large.png")
    toy_picture(64, 128).save(folder / "tall.png")
    masked = toy_picture().convert("RGBA")
    ImageDraw.Draw(masked).rectangle((77, 13, 115, 51), (*BLUE, 0))  # 0.4-0.6 across, 0.1-0.4 down.
    masked.save(folder / "masked.png")


def segment_by_colour(picture, points):
    """Answers as SAM does: logits `[3,256,256]`, smallest first."""
    planes = functional.interpolate(picture.permute(2, 0, 1)[None], (256, 256))[0]
    x, y = (min(255, max(0, int(side * 256))) for side in points[0])
    difference = (planes - planes[:, y, x, None, None]).abs().amax(0)
    inside = difference < torch.tensor(TOLERANCES)[:, None, None]
    return inside * 20.0 - 10
