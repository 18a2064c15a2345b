"""Long shots and loops on the walkers: whether joins show, and whether a tint builds up.

Their VAE changes most between two latent frames, even for a true video, and a join always lies
between two. So the usual change is that of the other such steps.
"""

import tempfile
from collections import defaultdict
from pathlib import Path

import torch
from pack.animateanything_core.guidance.shots.job import ShotJob
from pack.animateanything_core.guidance.shots.plan import Shot
from pack.animateanything_core.motion.arrows import Arrow, Drawing
from pack.animateanything_core.perception.analysis import Analyser
from pack.animateanything_core.scene.build import Controls
from pack.animateanything_core.scene.learned import make_flow
from pack.animateanything_core.training.evaluate_run import means
from pack.animateanything_core.training.report import write_contact_sheet
from torch import Tensor
from tqdm import trange

from .linear_vae import WALKERS_VAE
from .sampling import Miniature
from .score import SHEETS
from .walkers import FRAMES, SIZE, WalkerScene

SIX_PARTS, LOOP = 77, 48  # Frames.
TINT = torch.tensor([0.04, 0, -0.04])  # Added to every decoded part.


@torch.inference_mode()
def score_shots(file: Path, count: int, pictures: Path | None = None) -> dict[str, float]:
    """Ratios of mean absolute changes between frames, and the tint in levels of 255."""
    model, figures = Miniature(file, WALKERS_VAE), defaultdict(list)
    for seed in trange(count, desc="Scenes", mininterval=5):
        truth, video, shot = _shot(model, seed, SIX_PARTS, loop=False)
        made, true = _changes(video), _changes(WALKERS_VAE.decode(WALKERS_VAE.encode(truth))[0])
        joins = [start + shot.overlap - 1 for start in shot.starts[1:]]
        others = [step for step in range(4, SIX_PARTS - 1, 4) if step not in joins]
        tints = 255 * (video - truth).mean((1, 2)) @ TINT.sign() / 2
        loop = _changes(_shot(model, seed, LOOP, loop=True)[1])
        results = {
            "join, over the usual change": made[joins].mean() / made[others].mean(),
            "worst join, over the usual change": made[joins].max() / made[others].mean(),
            "the true video's worst": true[joins].max() / true[others].mean(),
            "join, over all steps": made[joins].mean() / made[:-1].mean(),
            "the true video's, over all steps": true[joins].mean() / true[:-1].mean(),
            "loop's seam, over all steps": loop[-1] / loop.mean(),
            "tint of the first part": tints[:FRAMES].mean().abs(),
            "tint of the sixth part": tints[-FRAMES:].mean().abs(),
        }
        for name, value in results.items():
            figures[name].append(float(value))
        if pictures and seed < SHEETS:
            write_contact_sheet(torch.stack([truth, video])[:, ::4], pictures / f"{seed}.png")
    return means(figures)


def _shot(model: Miniature, seed: int, frames: int, loop: bool) -> tuple[Tensor, Tensor, Shot]:
    """The true video of an actor that paces to and fro, the model's, and the shot."""
    scene = WalkerScene.moving(seed)
    period = frames if loop else 50 + 30 * scene.backdrop[0, 0]
    sway = 28 * (scene.phase + 2 * torch.pi * torch.arange(frames + loop) / period).sin()
    scene = scene.along(torch.stack([64 + sway, scene.path[0, 1].expand_as(sway)], 1))
    truth, alpha = scene.render()
    points = (scene.torso[::2] / torch.tensor(SIZE)).tolist()
    drawing = Drawing((Arrow(tuple(map(tuple, points)), pace="points"),), mask=alpha[0].round())
    analyser = Analyser(torch.device("cpu"))
    flow = make_flow(truth[0], Controls(drawing, loop=loop), frames, SIZE, analyser, None)
    with tempfile.TemporaryDirectory() as folder:
        job = ShotJob(Shot.of(truth[0], flow, FRAMES), Path(folder), recipe="")
        while job.advance():
            job.keep(model.video(truth[0], job.part, seed, 8, follow="loosely") + TINT, fps=16)
        return truth, torch.stack([*job.frames()]), job.shot


def _changes(video: Tensor) -> Tensor:
    """`[F]`: from each frame to the next, and from the last to the first."""
    return (video.roll(-1, 0) - video).abs().mean((1, 2, 3))
