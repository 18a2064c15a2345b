"""Stage 1's diffusion model: the FGM, the CRM and the trajectory encoder, trained together."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...errors import InputError
from ...formats.weights import Weights
from ...motion.size import Size
from ...motion.views import Views
from ...networks.checkpoint import FLOW_MODEL, fingerprint, save_checkpoint
from ...networks.flow_model import FlowModel, plucker_rays
from ...perception.analysis import Analyser
from ...scene.build import Controls
from ...scene.learned import densify
from ..data.cache import Tensors, label, read
from ..data.hints import random_drawing, through_virtual_camera
from ..pretrained import architecture, empty_prompt, read_all, read_vae
from ..report import flow_pictures
from .base import Examples, Run, Task, biased_timesteps, channels_last, paired


class FlowModelTask(Task):
    """The denoising loss on flow latents.

    Args:
        clips: the kinds of clip to train on; one that is named twice is seen twice as often.
            "virtual" is a fixed clip seen through a made-up camera move.
        arrows: the fewest and most that are drawn on a clip in which something moves by itself.
        draws: how many sets of arrows each such clip gets.
    """

    def __init__(
        self,
        run: Run,
        clips: Sequence[str] = ("posed", "fixed", "both", "virtual"),
        arrows: Sequence[int] = (0, 8),
        draws: int = 1,
        noise_bias: float = 1.0,
    ):
        super().__init__()
        self._run, self._arrows, self._noise_bias = run, arrows, noise_bias
        self.model, self._base = _initial_model(run)
        self.model.to(run.accelerator.device)
        channels_last(self.model)
        if run.recipe.gradient_checkpointing:
            self.model.denoiser.enable_gradient_checkpointing()
        files = [file for kind in clips for file in self._cached(kind, draws)]
        if not files:
            raise InputError(
                f"No clip is of the kinds {', '.join(clips)}. Add videos with pose files (posed) "
                "or from a fixed camera (fixed), or leave this phase out with --only."
            )
        self.examples = Examples(files, _with_rays)

    def forward(self, batch: Tensors) -> Tensor:
        clean, scheduler, denoiser = batch["latents"], self.model.scheduler, self.model.denoiser
        timesteps = biased_timesteps(len(clean), len(scheduler), self._noise_bias, clean.device)
        noise = torch.randn_like(clean)
        noisy = scheduler.add_noise(clean, noise, timesteps)
        made = denoiser(
            noisy, timesteps, batch["hint"], batch["picture"], denoiser.camera(batch["rays"])
        )
        velocity = scheduler.get_velocity(clean, noise, timesteps)
        targets = {"epsilon": noise, "v_prediction": velocity, "sample": clean}
        return functional.mse_loss(made.float(), targets[scheduler.config.prediction_type])

    def validation_clips(self) -> Tensor:
        batch = self.first(min(3, self._run.clips_at_once("flow")))
        generator = torch.Generator().manual_seed(0)
        made = self.model.generate(batch["picture"], batch["hint"], batch["rays"], generator)
        return flow_pictures(paired(self.model.decode_flows(batch["latents"]), made))

    def export(self, steps: int) -> None:
        file = self._run.folder / f"{FLOW_MODEL}.safetensors"
        save_checkpoint(self.model, file, FLOW_MODEL, self._base, steps)

    def _cached(self, kind: str, draws: int) -> list[Path]:
        run, source = self._run, "fixed" if kind == "virtual" else kind
        clips = [clip for clip in run.clips("flow") if label(clip, "kind") == source]
        encoders = [fingerprint(vae) for vae in _vaes(run)]
        files = []
        for draw in range(1 if kind == "posed" else draws):

            def make(batch: list[Path], draw: int = draw) -> list[Tensors]:
                return self._encode([self._example(clip, kind, draw) for clip in batch])

            maker = json.dumps([encoders, kind, self._arrows, draw])
            files += run.cache.derived(
                "flow-latents", maker, clips, make, run.clips_at_once("flow")
            )
        return files

    @torch.autocast("cpu", enabled=False)
    def _example(self, file: Path, kind: str, draw: int) -> Tensors:
        clip, random = read(file), np.random.default_rng([int(file.stem, 16), draw])
        picture, vectors = clip["frames"][0] / 255, clip["vectors"].float()
        fewest, most = self._arrows
        count = 0 if kind == "posed" else int(random.integers(fewest, most, endpoint=True))
        drawing = random_drawing(clip.get("own", vectors).float(), clip["subject"], count, random)
        hint, mask = densify(picture, Controls(drawing), self.model, Analyser())
        views = Views(clip["poses"], clip["lenses"], self.model.size)
        if kind == "virtual":
            vectors, views = through_virtual_camera(vectors, random)
        seen = {"picture": picture, "vectors": vectors, "hint": hint, "mask": mask}
        return seen | {"poses": views.poses, "lenses": views.intrinsics}

    def _encode(self, examples: list[Tensors]) -> list[Tensors]:
        def all_of(name: str) -> Tensor:
            return torch.stack([one[name] for one in examples]).to(self._run.accelerator.device)

        encoded = {
            "picture": self.model.encode_pictures(all_of("picture")),
            "latents": self.model.encode_flows(all_of("vectors")),
            "hint": self.model.encode_hints(all_of("hint"), all_of("mask")),
            "poses": all_of("poses"),
            "lenses": all_of("lenses"),
        }
        size = {"size": torch.tensor(self.model.size)}
        return [{k: v[i] for k, v in encoded.items()} | size for i in range(len(examples))]


def _with_rays(file: Path) -> Tensors:
    example = read(file)
    views = Views(example.pop("poses"), example.pop("lenses"), Size(*example.pop("size").tolist()))
    return example | {"rays": plucker_rays(views)}


def _vaes(run: Run) -> tuple[Weights, Weights]:
    return Weights.open(run.home("image_vae")), Weights.open(run.home("flow_vae"))


def _initial_model(run: Run) -> tuple[FlowModel, str]:
    """The model with its trained VAEs and any pretrained U-Net, and that U-Net's fingerprint."""
    image_vae, flow_vae = _vaes(run)
    stage, options = run.recipe.stages["flow"], dict(run.recipe.network("flow_model"))
    unet = Weights.open(run.stable_diffusion / "unet") if run.stable_diffusion else None
    if unet:
        prompt = empty_prompt(unet.path.parent)
        options |= {"unet": architecture(unet), "prompt_tokens": len(prompt)}
    vaes = architecture(image_vae), architecture(flow_vae)
    model = FlowModel(stage.width, stage.height, stage.frames, *vaes, **options)
    if stage.width % model.vae_stride or stage.height % model.vae_stride:
        raise InputError(f"Give stages.flow sides that are multiples of {model.vae_stride}.")
    model.image_vae.load_state_dict(read_vae(image_vae), strict=False)  # It has no decoder.
    model.flow_vae.load_state_dict(read_vae(flow_vae))
    if unet:
        model.denoiser.start_from(read_all(unet), prompt)
    else:
        model.denoiser.start_afresh()
    return model, fingerprint(unet) if unet else ""
