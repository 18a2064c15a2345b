"""Steer Video Model on the discs, through stock KSampler, on scenes that it never saw."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from pack.animateanything_core.training.data.synthetic import UNSEEN, SyntheticScene
from pack.animateanything_core.training.evaluate_run import means, motion_error
from pack.animateanything_core.training.metrics import stray_subject
from pack.animateanything_core.training.motion_of import motion_of
from pack.animateanything_core.training.report import write_contact_sheet
from tqdm import trange

from .linear_vae import DISCS_VAE
from .sampling import Miniature
from .train import FRAMES, SIZE

METHODS: dict[str, dict[str, Any]] = {
    "unguided": {"strength": 0},
    "steered": {},
    "loosely": {"follow": "loosely"},
    "uni_pc": {"sampler": "uni_pc"},
}
STEPS = 20, 4
SHEETS = 6


@torch.inference_mode()
def score(
    file: Path, count: int, pictures: Path | None = None, methods: dict[str, Any] = METHODS
) -> dict[str, dict[str, float]]:
    """Errors are mean end-point errors in pixels, between a flow and the video's own motion."""
    model = Miniature(file, DISCS_VAE)
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for index in trange(count, desc="Scenes", mininterval=5):
        scene, other = (SyntheticScene(UNSEEN + index + step, SIZE, FRAMES) for step in (0, 1))
        rows = [model.vae.decode(model.vae.encode(scene.video))[0]]
        figures["error"]["vae_alone"].append(motion_error(motion_of(rows[0]), scene.flow))
        for steps in STEPS:
            for name, options in methods.items():
                rows.append(model.video(scene.video[0], scene.flow, index, steps, **options))
                motion, label = motion_of(rows[-1]), f"{name}, {steps} steps"
                figures["error"][label].append(motion_error(motion, scene.flow))
                if scene.kind != "posed":
                    figures["stray_subject"][label].append(stray_subject(rows[-1], scene.discs))
                if name == "unguided":
                    figures["other_flow_error"][label].append(motion_error(motion, other.flow))
            motion = motion_of(model.video(scene.video[0], other.flow, index, steps))
            for label, asked in (("steered", other), ("against its own", scene)):
                error = motion_error(motion, asked.flow)
                figures["other_flow_error"][f"{label}, {steps} steps"].append(error)
        if pictures and index < SHEETS:
            write_contact_sheet(torch.stack(rows), pictures / f"{index}.png")
    return {measure: means(values) for measure, values in figures.items()}
