"""Flow files and scene files, which are safetensors, and Middlebury .flo sequences."""

import logging
import re
import struct
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from ..errors import InputError
from ..limits import check_clip, check_whole
from ..motion.dense import guessed_layers
from ..motion.flow import Flow, even_times
from ..motion.rect import Rect
from ..motion.size import Size
from ..motion.window import Window
from ..render.flow_steps import chain_steps, split_steps
from .files import numbered_files, reading, writing, writing_frames
from .flow_fields import check_vectors
from .flow_streams import PREFIX, take_streams
from .records import PREFIX as SCENE_PREFIX
from .scene_schema import restored, stored

VERSION = "2"
VERSIONS = ("1", VERSION)
FLOW_SUFFIXES = (".safetensors", ".flo")
_FLO_HEADER = struct.Struct("<4sii")

log = logging.getLogger("animateanything")


def write_scene(flow: Flow, path: str | Path) -> None:
    """Write a scene file, which can replay the flow but holds no dense vectors."""
    _write(flow, Path(path), {}, {})


def write_flow(flow: Flow, path: str | Path) -> None:
    """Write a flow file: the scene, and the dense view for other programs."""
    tensors = {"flow": flow.vectors, "depth": flow.depth, "subject": flow.subject}
    if flow.hidden is not None:
        tensors["hidden"] = flow.hidden
    if (unsure := flow.unsure).any():
        tensors["unsure"] = unsure
    if flow.window.whole != flow.size:
        tensors["window"] = torch.tensor([*flow.window.whole, *flow.window.rect[:2]])
    if flow.loops:
        tensors["loops"] = torch.tensor(True)
    _write(flow, Path(path), tensors, {"checksum": _checksum(flow.vectors)})


def _checksum(vectors: Tensor) -> str:
    """Tells whether another program has changed a file's `flow` since its scene was written."""
    return f"{zlib.crc32(vectors.cpu().contiguous().numpy().data):08x}"


def _write(flow: Flow, path: Path, tensors: dict[str, Tensor], metadata: dict[str, str]) -> None:
    scene, arrays = stored(flow)
    tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    tensors |= {name: torch.from_numpy(data) for name, data in arrays.items()}
    with writing(path) as draft:
        try:
            save_file(tensors, draft, metadata | {"version": VERSION, "scene": scene})
        except SafetensorError as error:
            raise OSError(str(error)) from error


def is_flow_file(path: Path) -> bool:
    """Whether `write_flow` or `write_scene` wrote it, in any version."""
    metadata, has_vectors = _header(path)
    return "version" in metadata and (has_vectors or "scene" in metadata)


def holds_flow(path: Path) -> bool:
    """Whether it is a safetensors file with motion in it, whoever wrote it."""
    return _header(path)[1] or is_flow_file(path)


def _header(path: Path) -> tuple[dict[str, str], bool]:
    """A file's metadata, and whether it has a `flow`."""
    try:
        with safe_open(path, "numpy") as file:
            return file.metadata() or {}, "flow" in file.keys()  # noqa: SIM118 - It is no dict.
    except (SafetensorError, OSError):
        return {}, False


def write_flo_steps(flow: Flow, folder: Path) -> None:
    """00000.flo onward, from each frame to the next."""
    with writing_frames(folder, ".flo") as file_of:
        for index, step in enumerate(split_steps(flow)):
            header = _FLO_HEADER.pack(b"PIEH", *flow.size)
            file_of(index).write_bytes(header + step.cpu().numpy().astype("<f4").tobytes())


def sequence_name(name: str) -> str:
    """What the files of one sequence have in common: all but the last number."""
    return re.sub(r"\d+(?=\D*$)", "#", name)


def flow_files(path: Path) -> list[Path]:
    """The files that `path` stands for. A .flo file includes the rest of its sequence."""
    if path.is_dir():
        return numbered_files(path, frozenset({".flo"}))
    if path.suffix.lower() != ".flo" or not path.is_file():
        return [path]
    steps = flow_files(path.parent)
    alike = [file for file in steps if sequence_name(file.name) == sequence_name(path.name)]
    return alike[alike.index(path) :] if path in alike else [path]


def read_flow(path: str | Path) -> Flow:
    """A flow file, a scene file, or a .flo sequence named by its folder or its first file."""
    path = Path(path)
    if path.is_dir() or path.suffix.lower() == ".flo":
        return _read_steps(flow_files(path), path)
    with reading(path):
        try:
            return _read_safetensors(path)
        except SafetensorError as error:
            raise InputError(
                "It is no flow file, or is cut short. Give a .safetensors flow or .flo files."
            ) from error


def _read_safetensors(path: Path) -> Flow:
    with safe_open(path, "pt") as file:
        names, metadata = file.keys(), file.metadata() or {}
        if (version := metadata.get("version", VERSION)) not in VERSIONS and is_flow_file(path):
            raise InputError(
                f"It is version {version[:20]}, and this release reads up to version {VERSION}. "
                "Update the AnimateAnything pack."
            )
        if "scene" in metadata and "flow" not in names:
            return _read_scene(file)
        shape = file.get_slice("flow").get_shape() if "flow" in names else []
        if len(shape) != 4 or shape[1] != 2:
            raise InputError(
                "It has no scene, and no tensor 'flow' of shape [frames, 2, height, width]."
            )
        frames, size = shape[0], Size(shape[3], shape[2])
        check_clip(frames, size)
        vectors = file.get_tensor("flow").to(torch.float32, copy=True)

        def planes(name: str, *leading: list[int]) -> Tensor | None:
            if name not in names:
                return None
            found = file.get_slice(name).get_shape()
            if found not in [[*counts, *size.shape] for counts in leading]:
                raise InputError(f"Its '{name}' is {found}, unlike its flow. Save it again.")
            # A copy, since a mapped file cannot be replaced on Windows while the flow lives.
            return file.get_tensor(name).clone()

        depth, subject = planes("depth", [frames], [1]), planes("subject", [])
        if depth is not None and not (depth.float() > 0).all():
            raise InputError("Its 'depth' is not positive everywhere. Save it again.")
        if "scene" in metadata and metadata.get("checksum") == _checksum(vectors):
            flow = _read_scene(file)
            if depth is None or subject is None or (flow.frames, flow.size) != (frames, size):
                return flow
            return flow.with_view(vectors, depth.float(), subject.bool())
        if "scene" in metadata:
            log.warning(
                "The vectors in %s have been changed since it was saved, so they play in place of "
                "its scene, without any fades, plate or added layers.",
                path.name,
            )
        hidden = planes("hidden", [frames])
        unsure = file.get_tensor("unsure").bool().clone() if "unsure" in names else None
        window = _window(file.get_tensor("window"), size) if "window" in names else None
        streams = {name: file.get_tensor(name).clone() for name in names if name.startswith(PREFIX)}
    if unsure is not None and unsure.shape != (frames,):
        raise InputError("Its 'unsure' is not one flag for each frame. Save it again.")
    check_vectors(vectors)
    if depth is None or subject is None:
        guessed = guessed_layers(vectors)
        depth = guessed[0] if depth is None else depth
        subject = guessed[1] if subject is None else subject
    loops = "loops" in names
    currents, depth = take_streams(streams, vectors, depth.float())

    def closed(clip: Tensor) -> Tensor:
        """With its first frame again at time 1, if it loops."""
        return torch.cat([clip, clip[:1]]) if loops and len(clip) > 1 else clip

    flow = Flow.of(
        closed(vectors),
        closed(depth),
        subject.bool(),
        None if hidden is None else closed(hidden.bool()),
        None if unsure is None else closed(unsure),
    )
    if loops:
        flow = replace(flow, times=even_times(frames, loops))
    if currents:
        background = replace(flow.scene.background, currents=currents)
        flow = replace(flow, source=replace(flow.scene, background=background))
    return flow if window is None else flow.placed(window)


def _read_scene(file: Any) -> Flow:
    """From an open safetensors file."""
    names = (name for name in file.keys() if name.startswith(SCENE_PREFIX))  # noqa: SIM118
    packed = (name for name in names if file.get_slice(name).get_dtype() == "U8")
    arrays = {name: file.get_tensor(name).numpy() for name in packed}
    return restored(file.metadata()["scene"], arrays)


def _window(values: Tensor, size: Size) -> Window:
    """From the whole picture's width and height, and the flow's left and top on it."""
    if values.shape == (4,) and not values.is_floating_point():
        width, height, left, top = values.long().tolist()
        if 0 <= left <= width - size.width and 0 <= top <= height - size.height:
            check_whole(Size(width, height))
            return Window(Size(width, height), Rect.of(size, left, top))
    raise InputError("Its 'window' does not hold its flow. Save it again.")


def _read_steps(files: list[Path], source: Path) -> Flow:
    if not files:
        raise InputError(f"{source} holds no .flo files. Give the folder that does.")
    if len({sequence_name(file.name) for file in files}) > 1:
        raise InputError(f"{source} holds several .flo sequences. Name the first file of one.")
    return chain_steps(map(_read_flo, files), len(files))


def _read_flo(path: Path) -> Tensor:
    """`[H,W,2]`."""
    with reading(path), path.open("rb") as file:
        tag, width, height = _FLO_HEADER.unpack(file.read(12).ljust(12, b"\0"))
        if tag != b"PIEH":
            raise InputError("It does not begin with PIEH, as a .flo file does. Export it again.")
        check_clip(2, Size(width, height))
        vectors = np.fromfile(file, "<f4", count=2 * width * height)
        if len(vectors) < 2 * width * height:
            raise InputError(f"It is cut short of its {width}x{height} vectors. Export it again.")
        return torch.from_numpy(vectors.reshape(height, width, 2))
