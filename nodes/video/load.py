"""Load AA Models."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

from comfy_api.latest import io

from ...animateanything_core.cogvideox.architecture import TRANSFORMER_CLASS, model_class
from ...animateanything_core.cogvideox.download import Download, ensure, installed
from ...animateanything_core.cogvideox.models import VideoModels, own_vae
from ...animateanything_core.cogvideox.precision import PRECISIONS
from ...animateanything_core.errors import InputError
from ...animateanything_core.networks.checkpoint import FLOW_MODEL, Checkpoint
from ..sockets import MODELS, Menu
from . import library
from .choose import first_usable
from .host import ComfyHost
from .models import Models

AUTO, NONE = "auto", "none"

log = logging.getLogger("animateanything")


class LoadModels(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        loras = list(library.loras())
        return io.Schema(
            node_id="AALoadModels",
            display_name="Load AA Models",
            category=Menu.COGVIDEOX,
            description="Picks a CogVideoX image-to-video model. Each part loads when first used.",
            search_aliases=["CogVideoX", "CogVideoX loader", "load CogVideoX"],
            inputs=[
                io.Combo.Input(
                    "model",
                    [AUTO, *library.models(), *library.MODEL_DOWNLOADS],
                    tooltip="CogVideoX-5b-I2V or CogVideoX1.5-5B-I2V, from models/CogVideo, "
                    "diffusers or diffusion_models. auto takes the first that is complete, and "
                    "never downloads. The 12 GB downloads need Load CLIP on the sampler.",
                ),
                io.Combo.Input(
                    "vae",
                    [AUTO, *library.vaes()],
                    tooltip="auto takes the model folder's own, or CogVideoX's from models/vae.",
                ),
                io.Combo.Input(
                    "precision",
                    list(PRECISIONS),
                    tooltip="Leave it on auto: bf16 where the card has it, and else fp32. fp16 is "
                    "faster on older cards, but can stop the run with an error.",
                ),
                io.Boolean.Input(
                    "fp8_weights",
                    default=False,
                    tooltip="Keeps the model in 6.5 GB in place of 11, at some cost in quality.",
                ),
                io.Combo.Input(
                    "lora", [NONE, *loras], tooltip="A CogVideoX LoRA for style or subject."
                ),
                io.Float.Input(
                    "lora_strength",
                    default=1.0,
                    min=-10.0,
                    max=10.0,
                    step=0.0001,
                    tooltip="How strongly that LoRA acts. 1 is as it was trained.",
                ),
                io.Combo.Input(
                    "noise_lora",
                    [NONE, *library.NOISE_LORA_DOWNLOADS, *loras],
                    tooltip="The Go-with-the-Flow LoRA. Needed only if the sampler's guidance "
                    "is warped_noise.",
                ),
                io.Combo.Input(
                    "flow_model",
                    [NONE, *library.checkpoints()],
                    display_name="trained flow generator",
                    optional=True,
                    tooltip="A network that you trained to invent motion from arrows, from "
                    "models/animateanything. Wire models to Generate Unified Flow to use it. "
                    "None is public.",
                ),
                io.Combo.Input(
                    "adapter",
                    [NONE, *library.checkpoints()],
                    optional=True,
                    tooltip="A network that you trained to make CogVideoX follow the flow, from "
                    "models/animateanything. The sampler then uses it. None is public.",
                ),
            ],
            outputs=[
                MODELS.Output(
                    "models",
                    tooltip="For the sampler, Decode and Generate Unified Flow.",
                )
            ],
            hidden=[io.Hidden.prompt, io.Hidden.unique_id],
        )

    @classmethod
    def fingerprint_inputs(cls, **inputs: object) -> object:
        """Changes when a file that may be meant is added or replaced."""
        menus = {
            "model": library.models(),
            "vae": library.vaes(),
            "lora": library.loras(),
            "noise_lora": library.loras(),
            "flow_model": library.checkpoints(),
            "adapter": library.checkpoints(),
        }
        paths = [
            path
            for name, menu in menus.items()
            for entry, path in menu.items()
            if inputs.get(name) == entry or (inputs.get(name) == AUTO and "cog" in entry.lower())
        ]
        files = [file for path in paths for file in (path, *sorted(path.rglob("*.safetensors")))]
        stamps = [(str(file), file.stat().st_mtime_ns) for file in files if file.is_file()]
        return stamps, [list(menus[name]) for name in menus if inputs.get(name) == AUTO]

    @classmethod
    def execute(
        cls,
        model: str,
        vae: str,
        precision: str,
        fp8_weights: bool,
        lora: str,
        lora_strength: float,
        noise_lora: str,
        flow_model: str = NONE,
        adapter: str = NONE,
    ) -> io.NodeOutput:
        host = ComfyHost.shared()
        host.begin()
        stage_one = _checkpoint_path(flow_model)
        network = Checkpoint.open(stage_one, FLOW_MODEL) if stage_one else None
        if network and not any(
            "models" in inputs for inputs in cls._queued("AAGenerateUnifiedFlow")
        ):
            log.warning("The flow generator is unused. Wire models to Generate Unified Flow.")
        needs_t5 = any(
            inputs.get("models") == [cls.hidden.unique_id, 0] and "clip" not in inputs
            for inputs in cls._queued("AAFlowGuidedSampler")
        )
        open_model = partial(_open, vae=vae, host=host)
        if source := library.MODEL_DOWNLOADS.get(model):
            path = _downloaded(source, needs_t5, host)
        elif model != AUTO:
            path = library.pick(library.models(), model)
        else:
            try:
                path = first_usable(open_model, needs_t5)
            except InputError as missing:
                log.warning("%s", missing)
                return io.NodeOutput(Models(host, None, network, str(missing)))
        cogvideox = open_model(
            path,
            loras=() if lora == NONE else ((library.pick(library.loras(), lora), lora_strength),),
            noise_lora=_noise_lora_path(noise_lora, host),
            precision=precision,
            fp8=fp8_weights,
            adapter=_checkpoint_path(adapter),
        )
        if not all(merged.has_alpha for merged in cogvideox.loras):
            log.info("%s states no alpha. If the video burns out, lower lora_strength.", lora)
        return io.NodeOutput(Models(host, cogvideox, network))

    @classmethod
    def _queued(cls, node_id: str) -> list[dict[str, Any]]:
        """The inputs of each node of that kind in this run."""
        nodes = cls.hidden.prompt.values()
        return [node["inputs"] for node in nodes if node.get("class_type") == node_id]


def _open(model: Path, vae: str, host: ComfyHost, **options: Any) -> VideoModels:
    picked = None if vae == AUTO else library.pick(library.vaes(), vae)
    vae_path = picked or own_vae(model) or library.first_vae()
    return VideoModels.open(model, vae=vae_path, host=host, **options)


def _downloaded(source: Download, needs_t5: bool, host: ComfyHost) -> Path:
    """The model's folder. What would stop the run after the download stops it before."""
    model_class(TRANSFORMER_CLASS)
    folders = [root / source.repo.split("/")[1] for root in library.cogvideo_folders()]
    t5 = Download(source.repo, library.T5_PARTS)
    if needs_t5 and "text_encoder" not in source.parts and not installed(t5, folders):
        raise InputError(
            "This download has no T5 to read the prompt, and no Load CLIP is wired to the sampler. "
            "Pick the download 'with its T5', or turn on or add Load CLIP (t5xxl, type cogvideox)."
        )
    return ensure(source, folders, host)


def _checkpoint_path(name: str) -> Path | None:
    return None if name == NONE else library.pick(library.checkpoints(), name)


def _noise_lora_path(name: str, host: ComfyHost) -> Path | None:
    if source := library.NOISE_LORA_DOWNLOADS.get(name):
        file = library.NOISE_LORA_FILE
        installed = [path.parent for path in library.loras().values() if path.name == file]
        return ensure(source, [*installed, library.cogvideo_folders()[0] / "loras"], host) / file
    return None if name == NONE else library.pick(library.loras(), name)
