"""A run that was trained on generated scenes, measured on scenes that it never saw.

Everything goes through the code that the nodes use. Errors are mean end-point errors in pixels.
"""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from ..cogvideox.autoencoder import decode, encode
from ..cogvideox.models import VideoModels
from ..cogvideox.sampler import sample_video
from ..cogvideox.settings import Settings
from ..errors import InputError
from ..formats.files import check_replaceable
from ..formats.png import is_our_png
from ..motion.flow import Flow
from ..motion.size import Size
from ..networks.checkpoint import ADAPTER, FLOW_MODEL, Checkpoint
from ..networks.flow_model import FlowModel
from ..perception.analysis import Analyser
from ..scene.build import Controls, unify
from ..scene.learned import unify_learned
from .data.flow_noise import with_noise
from .data.synthetic import UNSEEN, SyntheticScene
from .metrics import end_point_errors, flicker, in_sight, psnr, stray_subject
from .motion_of import motion_of
from .report import write_contact_sheet

Figures = dict[str, Any]

SETTINGS = Settings(steps=20, cfg=1.0)  # Scenes have no captions, so guidance has nothing to add.
CONTROLS = {"fixed": "arrows", "posed": "camera", "both": "both"}
SHEET_SCENES = 3
NOISY_FLOW = 1 / 16  # The most noise, as a share of the width, on the flow that tests robustness.


@torch.no_grad()
def evaluate_run(folder: Path, count: int, pictures: Path | None = None) -> Figures:
    """Figures for the stages in `folder`. `pictures` gets contact sheets of the first scenes."""
    if pictures:
        check_replaceable((pictures / f"{name}.png" for name in CONTROLS.values()), is_our_png)
    figures: Figures = {}
    if (file := folder / f"{FLOW_MODEL}.safetensors").is_file():
        figures["flow"] = flow_errors(Checkpoint.open(file, FLOW_MODEL).load(FlowModel), count)
    if (file := folder / f"{ADAPTER}.safetensors").is_file():
        figures["video"] = video_errors(_open(file), count, pictures)
    if others := sorted(folder.glob(f"{ADAPTER}_*.safetensors")):
        figures["adapters"] = {file.stem: adapter_figures(_open(file), count) for file in others}
    if not figures:
        raise InputError(f"{folder} holds no trained network. Give the folder of a finished run.")
    return figures


def flow_errors(model: FlowModel, count: int) -> Figures:
    """Stage 1's end-point errors over all pixels, for each kind of control."""
    errors: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for seed in tqdm(range(UNSEEN, UNSEEN + count), "Stage 1", mininterval=2):
        scene = SyntheticScene(seed, model.size, model.frames)
        controls, true = Controls(scene.drawing, scene.camera), scene.flow.vectors
        clip = model.frames, model.size, Analyser()
        flows = {
            "flow_model": unify_learned(scene.video[0], controls, *clip, model, seed).vectors,
            "zero": torch.zeros_like(true),
            "geometric_flat": unify(scene.video[0], replace(controls, parallax=0), *clip).vectors,
            "geometric_true_depth": unify(
                scene.video[0], replace(controls, depth=scene.depth), *clip
            ).vectors,
            "flow_vae_alone": model.decode_flows(model.encode_flows(true[None]))[0],
        }
        for name, vectors in flows.items():
            errors[CONTROLS[scene.kind]][name].append(float(end_point_errors(vectors, true).mean()))
    return {kind: means(by_method) for kind, by_method in errors.items()}


def video_errors(models: VideoModels, count: int, pictures: Path | None = None) -> Figures:
    """Stage 2's errors between the requested flow and the one measured from the video."""
    plain, scenes = replace(models, adapter=None), _scenes(models, count)
    methods = {
        "unguided": (plain, replace(SETTINGS, strength=0)),
        "adapter": (models, SETTINGS),
        "time_to_move": (plain, SETTINGS),
        "time_to_move_copies_allowed": (plain, replace(SETTINGS, prevent_copies=False)),
        "time_to_move_full_strength": (plain, replace(SETTINGS, strength=1)),
    }
    errors: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for index, scene in enumerate(tqdm(scenes, "Stage 2", mininterval=2)):
        other = scenes[(index + 1) % count].flow
        latents = encode(scene.video.permute(0, 3, 1, 2), models, torch.Generator().manual_seed(0))
        videos = {"true_video": scene.video, "vae_alone": decode(latents, models)}
        swapped = {}
        for name, (method, settings) in methods.items():
            settings = replace(settings, seed=index)
            videos[name] = _video(scene, scene.flow, method, settings)
            swapped[name] = _video(scene, other, method, settings)
        for name, video in videos.items():
            motion = motion_of(video)
            errors["own_flow"][name].append(motion_error(motion, scene.flow))
            if scene.kind == "fixed":
                errors["moved_discs"][name].append(
                    motion_error(motion, scene.flow, scene.flow.subject)
                )
            if scene.kind != "posed":
                errors["stray_subject"][name].append(stray_subject(video, scene.discs))
        for name, video in swapped.items():
            motion = motion_of(video)
            errors["other_flow"][name].append(motion_error(motion, other))
            errors["other_flow_against_own"][name].append(motion_error(motion, scene.flow))
        errors["own_flow"]["still"].append(motion_error(Flow.of(0 * other.vectors), scene.flow))
        if pictures and index < SHEET_SCENES:
            rows = torch.stack([*videos.values(), swapped["adapter"]])
            write_contact_sheet(rows, pictures / f"{CONTROLS[scene.kind]}.png")
    return {measure: means(by_method) for measure, by_method in errors.items()}


def adapter_figures(models: VideoModels, count: int) -> Figures:
    """Error, flicker and PSNR with the exact flow, and the error with a noisy one."""
    figures = defaultdict(list)
    for index, scene in enumerate(tqdm(_scenes(models, count), "Adapter", mininterval=2)):
        settings = replace(SETTINGS, seed=index)
        video = _video(scene, scene.flow, models, settings)
        motion = motion_of(video)
        figures["error"].append(motion_error(motion, scene.flow))
        figures["flicker"].append(flicker(video, motion))
        figures["psnr"].append(psnr(video, scene.video))
        with torch.random.fork_rng():
            torch.manual_seed(index)
            noisy = with_noise(scene.flow.vectors[None], NOISY_FLOW * scene.size.width)[0]
        video = _video(
            scene, Flow.of(noisy, scene.flow.depth, scene.flow.subject), models, settings
        )
        figures["error_with_noisy_flow"].append(motion_error(motion_of(video), scene.flow))
    return means(figures)


def _open(adapter: Path) -> VideoModels:
    return VideoModels.open(adapter.parent / "cogvideox", adapter=adapter)


def _scenes(models: VideoModels, count: int) -> list[SyntheticScene]:
    config = models.config
    size = Size(
        config["sample_width"] * models.vae_stride, config["sample_height"] * models.vae_stride
    )
    return [SyntheticScene(UNSEEN + index, size, config["sample_frames"]) for index in range(count)]


def _video(scene: SyntheticScene, flow: Flow, models: VideoModels, settings: Settings) -> Tensor:
    return decode(sample_video(scene.video[0], flow, models, settings).latents, models)


def motion_error(measured: Flow, asked: Flow, region: Tensor | None = None) -> float:
    """The mean end-point error over visible pixels, since no video shows the others."""
    counted = in_sight(asked) if region is None else in_sight(asked) & region
    return float(end_point_errors(measured.vectors, asked.vectors)[counted].mean())


def means(values: dict[str, list[float]]) -> dict[str, float]:
    return {name: round(fmean(each), 3) for name, each in values.items()}
