"""A phase's loss curve and sample pictures."""

from pathlib import Path

import numpy as np
from einops import rearrange
from PIL import Image, ImageDraw
from torch import Tensor

from ..formats.files import writing
from ..formats.pictures import to_bytes
from ..formats.png import signed_png
from ..motion.flow import Flow
from ..render.diagrams import flow_colours

PLOT_WIDTH, PLOT_HEIGHT, MARGIN = 720, 360, 60
CURVE_POINTS = 200
SAMPLE_FRAMES = 9
MIN_TILE = 128


def write_losses(losses: list[float], folder: Path) -> None:
    """loss.csv with every step, and loss.png with their running means on a log scale."""
    with writing(folder / "loss.csv") as draft:
        rows = (f"{step},{loss:.6g}\n" for step, loss in enumerate(losses, 1))
        draft.write_text("step,loss\n" + "".join(rows))
    parts = np.array_split(np.array(losses), min(len(losses), CURVE_POINTS))
    means = np.array([part.mean() for part in parts]).clip(1e-12)
    low, high = np.log(means.min()), np.log(means.max())
    x = np.linspace(MARGIN, PLOT_WIDTH - MARGIN, len(means))
    y = np.interp(np.log(means), [low, high], [PLOT_HEIGHT - MARGIN, MARGIN])
    plot = Image.new("RGB", (PLOT_WIDTH, PLOT_HEIGHT), "white")
    pen = ImageDraw.Draw(plot)
    pen.rectangle((MARGIN, MARGIN, PLOT_WIDTH - MARGIN, PLOT_HEIGHT - MARGIN), outline="grey")
    pen.line(np.c_[x, y].ravel().tolist(), "navy", 2)
    pen.text((MARGIN, MARGIN / 2), f"{folder.name}: loss over {len(losses)} steps", "black")
    pen.text((8, MARGIN), f"{means.max():.3g}", "black")
    pen.text((8, PLOT_HEIGHT - MARGIN - 10), f"{means.min():.3g}", "black")
    with writing(folder / "loss.png") as draft:
        plot.save(draft, "PNG")


def write_contact_sheet(rows: Tensor, file: Path) -> None:
    """Clips `[R,F,H,W,3]` in 0..1 as one sheet, a clip to a row."""
    shown = np.linspace(0, rows.shape[1] - 1, min(rows.shape[1], SAMPLE_FRAMES)).round().astype(int)
    zoom = max(1, MIN_TILE // rows.shape[3])
    sheet = to_bytes(rearrange(rows[:, shown].float(), "r f h w c -> (r h) (f w) c"))
    with writing(file) as draft:
        draft.write_bytes(signed_png(sheet.repeat(zoom, 0).repeat(zoom, 1)))


def flow_pictures(flows: Tensor) -> Tensor:
    """Flows `[R,F,2,H,W]` in colour, `[R,F,H,W,3]`, all on one scale."""
    return flow_colours(Flow.of(flows.flatten(0, 1).cpu())).unflatten(0, flows.shape[:2])
