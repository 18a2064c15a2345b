"""The small public models that the pack fetches by itself."""

from collections.abc import Sequence
from pathlib import Path

from .errors import InputError

FILES = ("config.json", "model.safetensors")


def public_model(repo_id: str, folders: Sequence[Path] = ()) -> Path:
    """The folder of a model: under one of `folders`, in the hub's cache, or else downloaded.

    A model that is on disk is used without asking the network.
    """
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    name = repo_id.split("/")[1]
    for folder in folders:
        if all((folder / name / file).is_file() for file in FILES):
            return folder / name
    cached = [try_to_load_from_cache(repo_id, file) for file in FILES]
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).parent
    try:
        downloaded = [hf_hub_download(repo_id, file) for file in FILES]
    except Exception as error:  # Which types a failed request raises depends on the hub's release.
        by_hand = f", or put its {' and '.join(FILES)} in {folders[0] / name}" if folders else ""
        raise InputError(
            f"{repo_id} is not on disk and could not be downloaded from huggingface.co "
            f"({type(error).__name__}). Check the connection{by_hand}."
        ) from error
    return Path(downloaded[0]).parent
