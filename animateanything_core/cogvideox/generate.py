"""From picture and flow to finished frames in one call, outside ComfyUI."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import psutil
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from ..errors import InputError
from ..formats.files import writing
from ..guidance.shots.job import ShotJob
from ..guidance.shots.plan import DEFAULT_OVERLAP, Shot
from ..guidance.shots.store import digest, paths_of
from ..guidance.summary import MotionSummary
from ..motion.flow import Flow
from .autoencoder import decode
from .clip_inputs import ClipInputs, framing_of
from .host import GIB, Host
from .models import VideoModels
from .sampler import Sampled, sample_video
from .settings import Settings

DECODE_RAM = 12 * GIB  # With less free, the transformer is dropped to make room for the VAE.


def generate_video(
    picture: Tensor,
    flow: Flow,
    model_folder: Path | str,
    prompt: str,
    steps: int,
    seed: int,
    adapter: Path | None = None,
    fast: bool = False,
    fit: str = Settings.fit,
    end_frame: Tensor | None = None,
) -> tuple[Iterable[Tensor], float]:
    """Frames `[H,W,3]` of the flow or a crop of it, and their rate.

    A flow that is longer than one pass of the model is made in parts, and a shorter one is retimed.
    """
    settings = Settings(prompt=prompt, steps=steps, seed=seed, fast=fast, fit=fit)
    models = VideoModels.open(Path(model_folder), adapter=adapter, host=_host())
    length = models.config["sample_frames"]
    if flow.frames <= length and not flow.loops and end_frame is None:
        return _one_pass(picture, flow, models, settings), models.fps

    # The whole motion decides the crop, so that every part has the same one.
    summary = MotionSummary.of(flow)
    if end_frame is None:
        summary.check_steers()
    window = framing_of(flow.size, models, settings, summary).window
    flow, settings = flow.cropped(*window[:2], window.size), replace(settings, fit="pad")
    shot = Shot.of(picture, flow, length, min(DEFAULT_OVERLAP, (length - 1) // 2), end_frame)
    models.host.note(shot.description)
    recipe = repr((settings, models.transformer, models.vae, _adapter(models)))
    job = ShotJob(shot, _cache_folder(), recipe)
    while job.advance():
        models.host.note(f"Part {len(job.finished) + 1} of {len(shot.starts)}.")
        job.keep(_one_pass(picture, job.part, models, settings), models.fps)
    return job.frames(), models.fps


def _one_pass(picture: Tensor, flow: Flow, models: VideoModels, settings: Settings) -> Tensor:
    """Sample and decode one clip, `[F,H,W,3]`.

    The latent is kept on disk until it is decoded, so a failed decode needs no new sampling.
    """
    kept = _latent_file(picture, flow, models, settings)
    try:
        latents = load(kept.read_bytes())["latents"]
    except (OSError, SafetensorError):
        sampled = sample_video(picture, flow, models, settings)
        if psutil.virtual_memory().available < DECODE_RAM:
            models.host.forget("transformer")
        with suppress(InputError), writing(kept) as draft:  # A full disk must not stop the decode.
            draft.write_bytes(save({"latents": sampled.latents.contiguous()}))
            models.host.note("If the decode fails or is stopped, the same command goes on from it.")
    else:
        models.host.note("This video was already sampled, and is only decoded.")
        sampled = Sampled(latents, ClipInputs.of(picture, flow, models, settings).framing)
    frames = sampled.framing.restored(decode(sampled.latents, models))
    kept.unlink(missing_ok=True)
    return frames


def _latent_file(picture: Tensor, flow: Flow, models: VideoModels, settings: Settings) -> Path:
    """Named by a hash of the inputs. The VAE is left out, since it may have to be replaced."""
    recipe = repr((settings, models.transformer, _adapter(models)))
    name = digest([recipe, picture, flow, paths_of(flow)], flow.times)
    return _cache_folder() / f"latent-{name}.safetensors"


def _adapter(models: VideoModels) -> object:
    return models.adapter and models.adapter.weights


def _cache_folder() -> Path:
    """A private folder for unfinished work, in the user's cache so that it survives a restart."""
    root = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    folder = Path(root, "animateanything", "parts")
    with suppress(OSError):  # A later write reports the error.
        folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


@cache
def _host() -> Host:
    """A shared host, so that a folder of pictures loads the models once."""
    return Host()
