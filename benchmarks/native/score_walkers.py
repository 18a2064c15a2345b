"""Steer Video Model on the walkers: whether an actor keeps to its path, and still acts."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from pack.animateanything_core.motion.arrows import Arrow, Drawing
from pack.animateanything_core.perception.analysis import Analyser
from pack.animateanything_core.scene.build import Controls
from pack.animateanything_core.scene.learned import make_flow
from pack.animateanything_core.training.evaluate_run import means
from pack.animateanything_core.training.report import write_contact_sheet
from torch import Tensor
from tqdm import trange

from .linear_vae import BLOCK, WALKERS_VAE
from .sampling import Miniature
from .score import SHEETS
from .walkers import FRAMES, SIZE, WalkerScene

LOOSELY = {"follow": "loosely"}
RUNS: dict[str, dict[str, Any]] = {
    "unguided, euler 20": {"steps": 20, "strength": 0},
    "closely, euler 20": {"steps": 20},
    "closely, euler 4": {"steps": 4},
    "closely, uni_pc 4": {"steps": 4, "sampler": "uni_pc", "shift": 8},
    "loosely, euler 20": {"steps": 20} | LOOSELY,
    "loosely, euler 4": {"steps": 4} | LOOSELY,
    "loosely, res_multistep 8": {"steps": 8, "sampler": "res_multistep", "shift": 12} | LOOSELY,
}


@torch.inference_mode()
def score_walkers(
    file: Path, count: int, pictures: Path | None = None, runs: dict[str, Any] = RUNS
) -> dict[str, dict[str, float]]:
    """Means of `judge`'s two figures, and of the model's passes."""
    model, analyser = Miniature(file, WALKERS_VAE), Analyser(torch.device("cpu"))
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for seed in trange(count, desc="Scenes", mininterval=5):
        scene = WalkerScene.moving(seed)
        truth, alpha = scene.render()
        points = (scene.torso[::2] / torch.tensor(SIZE)).tolist()
        arrow = Arrow(tuple(map(tuple, points)), pace="points")
        controls = Controls(Drawing((arrow,), mask=(alpha[0] > 0.5).float()))
        flow, rows = make_flow(truth[0], controls, FRAMES, SIZE, analyser, None), [truth]
        for name, options in runs.items():
            latent = model.latent(truth[0], flow, seed, **options)
            rows.append(model.vae.decode(latent)[0])
            results = *judge(scene, model.vae.blocks(latent)[0]), model.passes
            for measure, value in zip(("astray", "wrong", "passes"), results, strict=True):
                figures[name][measure].append(value)
        if pictures and seed < SHEETS:
            write_contact_sheet(torch.stack(rows), pictures / f"{seed}.png")
    return {name: means(values) for name, values in figures.items()}


def judge(scene: WalkerScene, video: Tensor) -> tuple[float, float]:
    """How far a video, as `LinearVae.blocks` gives it, strays in pixels, and how wrong it is.

    Wrongness is its squared distance from the true video of the path that it took, over that of a
    cut-out. Frozen legs, copies, smears and jumps all count.
    """
    truth = _blocks(scene.render()[0])
    astray = _centres(scene, video) - _centres(scene, truth)
    middles = torch.cat([torch.zeros(1), torch.arange(2.5, FRAMES, 4)])  # Of the latent frames.
    shift = (-(((torch.arange(FRAMES)[:, None] - middles) / 2.5) ** 2)).softmax(1) @ astray
    taken = _blocks(scene.along(scene.path + shift - shift[0]).render()[0])
    stiff = (_blocks(scene.render(cutout=True)[0]) - truth).square().sum()
    return float(astray[1:].norm(dim=1).mean()), float((video - taken).square().sum() / stiff)


def _blocks(video: Tensor) -> Tensor:
    return WALKERS_VAE.blocks(WALKERS_VAE.encode(video))[0]


def _centres(scene: WalkerScene, video: Tensor) -> Tensor:
    """`[T,2]`, of what has the torso's colour."""
    chroma = scene.colour - scene.colour.mean()
    change = (video - _blocks(scene.empty()[None]))[:, :3]
    likeness = torch.einsum("tchw,c->thw", change, chroma / chroma.square().sum())
    likeness = (likeness - 0.2).clamp(min=0) + 1e-6
    places = (SIZE.scaled(1 / BLOCK).grid() + 0.5) * BLOCK
    return torch.einsum("thw,ahw->ta", likeness, places) / likeness.sum((1, 2))[:, None]
