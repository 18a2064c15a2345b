"""Which installed CogVideoX `auto` picks, and why it skips the others."""

import logging
from collections.abc import Callable
from pathlib import Path

from ...animateanything_core.cogvideox.architecture import transformer_config
from ...animateanything_core.cogvideox.models import VideoModels, transformer_path
from ...animateanything_core.cogvideox.text import folder_encoder
from ...animateanything_core.errors import InputError
from ...animateanything_core.formats.weights import Weights
from . import library

log = logging.getLogger("animateanything")


def first_usable(open_model: Callable[[Path], VideoModels], needs_t5: bool) -> Path:
    """The first model that has all its parts, or else the first that lacks only its T5.

    Raises InputError, with what is wrong with each candidate, if there is neither.
    """
    ggufs = library.gguf_files()
    faults = {file: f"{file.name} is a GGUF, which this pack cannot read." for file in ggufs}
    chosen = without_t5 = None
    for name, path in library.models().items():
        if path in ggufs or not (library.is_named_cogvideo(name) or _is_cogvideox(path)):
            continue
        try:
            models = open_model(path)
            without_t5 = without_t5 or path
            if needs_t5:
                folder_encoder(models)
        except InputError as fault:
            faults[path] = str(fault)
        else:
            chosen = path
            break
    if not (chosen := chosen or without_t5):
        raise InputError(" ".join([*dict.fromkeys(faults.values()), _how_to_install(faults)]))
    log.info("Using %s.", chosen.name)
    for path, why in faults.items():
        if path != chosen:
            log.info("Passed over: %s", why)
    return chosen


def _is_cogvideox(path: Path) -> bool:
    try:
        transformer_config(Weights.open(transformer_path(path)))
    except InputError:
        return False
    return True


def _how_to_install(faults: dict[Path, str]) -> str:
    return (
        f"No {'usable ' if faults else ''}CogVideoX image-to-video model is installed. In Load AA "
        "Models, pick a download as the model, or put the CogVideoX-5b-I2V folder in "
        f"{library.cogvideo_folders()[0]}, or its single file in models/diffusion_models."
    )
