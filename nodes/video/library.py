"""The models that ComfyUI's folders hold, and those on offer for download, by their menu names.

A workflow's value is only ever looked up in these menus. It never becomes a path itself.
"""

from pathlib import Path

import folder_paths

from ...animateanything_core.cogvideox.architecture import vae_config
from ...animateanything_core.cogvideox.download import Download
from ...animateanything_core.errors import InputError
from ...animateanything_core.formats.weights import Weights
from ..analyser import FOLDER

ModelMenu = dict[str, Path]

_VIDEO_PARTS = ("transformer", "vae", "scheduler")
T5_PARTS = ("tokenizer", "text_encoder")
_ALL_PARTS = (*_VIDEO_PARTS, *T5_PARTS)
MODEL_DOWNLOADS = {
    f"download {name}{extra}": Download(f"zai-org/{name}", parts)
    for name in ("CogVideoX-5b-I2V", "CogVideoX1.5-5B-I2V")
    for extra, parts in ((" with its T5", _ALL_PARTS), (" (12 GB)", _VIDEO_PARTS))
}
NOISE_LORA_FILE = "I2V5B_final_i38800_nearest_lora_weights.safetensors"
NOISE_LORA_DOWNLOADS = {
    "download Go-with-the-Flow": Download("Eyeline-Labs/Go-with-the-Flow", (NOISE_LORA_FILE,))
}


def cogvideo_folders() -> list[Path]:
    """models/CogVideo, where CogVideoXWrapper keeps its models, and extra_model_paths.yaml's."""
    folder_paths.add_model_folder_path("CogVideo", str(Path(folder_paths.models_dir, "CogVideo")))
    return _folders("CogVideo")


def models() -> ModelMenu:
    menu: ModelMenu = {}
    for kind, roots in (("CogVideo", cogvideo_folders()), ("diffusers", _folders("diffusers"))):
        for root in roots:
            # CogVideoXWrapper's 1.5 folder has transformer_I2V beside transformer_T2V.
            for path in sorted([*root.glob("*/transformer*"), *root.glob("*/*/transformer*")]):
                named = path.parent if path.name == "transformer" else path
                if path.is_dir():
                    menu.setdefault(f"{kind}/{named.relative_to(root).as_posix()}", named)
    for root in cogvideo_folders():
        for path in sorted(root.glob("*.safetensors")):
            menu.setdefault(f"CogVideo/{path.name}", path)
    return menu | _files("diffusion_models")


def vaes() -> ModelMenu:
    return _files("vae")


def loras() -> ModelMenu:
    menu = _files("loras")
    for root in [
        *(folder / "loras" for folder in cogvideo_folders()),
        *_folders("cogvideox_loras"),
    ]:
        for path in sorted(root.rglob("*.safetensors")):
            menu.setdefault(path.relative_to(root).as_posix(), path)
    return menu


def checkpoints() -> ModelMenu:
    """What `animateanything train` made, in models/animateanything."""
    return _files(FOLDER)


def pick(menu: ModelMenu, name: str) -> Path:
    if name not in menu:
        raise InputError(f"{name} is not in ComfyUI's model folders. Pick another in the node.")
    return menu[name]


def is_named_cogvideo(name: str) -> bool:
    """Whether a faulty entry is worth reporting. Other folders are full of other models."""
    return "cogvideo" in name.lower()


def first_vae() -> Path | None:
    """The first CogVideoX VAE in models/vae. If there is none, a faulty one is reported."""
    faults = []
    for name, path in vaes().items():
        try:
            vae_config(Weights.open(path))
        except InputError as fault:
            faults += [fault] if is_named_cogvideo(name) else []
        else:
            return path
    if faults:
        raise faults[0]
    return None


def gguf_files() -> list[Path]:
    """CogVideoX in GGUF, which is not read. CogVideoXWrapper's have the suffix .safetensors."""
    roots = [*cogvideo_folders(), *_folders("diffusion_models")]
    files = (file for root in roots for file in sorted(root.rglob("*.*")))
    return [file for file in files if is_named_cogvideo(file.name) and _is_gguf(file)]


def _is_gguf(file: Path) -> bool:
    return "gguf" in file.name.lower() and file.suffix.lower() in (".gguf", ".safetensors")


def _folders(kind: str) -> list[Path]:
    known = kind in folder_paths.folder_names_and_paths
    return [Path(path) for path in folder_paths.get_folder_paths(kind)] if known else []


def _files(kind: str) -> ModelMenu:
    """With forward slashes, so that a workflow means the same on every system."""
    return {
        Path(name).as_posix(): Path(path)
        for name in folder_paths.get_filename_list(kind)
        if name.lower().endswith((".safetensors", ".sft"))
        and (path := folder_paths.get_full_path(kind, name))
    }
