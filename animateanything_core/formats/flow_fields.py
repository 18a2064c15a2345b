"""Other packs' flow fields, most of which go from each frame to the next."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..limits import check_clip
from ..motion.flow import Flow
from ..motion.size import Size
from ..render.flow_steps import UNKNOWN, chain_steps


def check_vectors(vectors: Tensor) -> None:
    """Refuse `[F,2,H,W]` unless it is finite and measured from frame 0."""
    if not all(frame.abs().max() < UNKNOWN for frame in vectors):
        raise InputError("The flow holds NaN or infinite vectors. Make it again.")
    if vectors[0].abs().max() > 1e-3:
        raise InputError(
            "The flow's first frame is not zero, so it is not measured from frame 0. "
            "Import it as frame-to-frame flow."
        )


def flow_from_socket(value: Any, from_first_frame: bool, swap_axes: bool = False) -> Flow:
    """A tensor `[T,H,W,2]` or `[T,2,H,W]`, or a list of such fields, in pixels."""
    if hasattr(value, "model"):
        raise InputError(
            "This OPTICAL_FLOW is ComfyUI's RAFT model and not a flow. "
            "Wire it to Flow From Video's RAFT model input."
        )
    if not isinstance(value, Tensor | np.ndarray | list | tuple) or len(value) == 0:
        raise InputError("The input holds no flow. Wire a tensor or a list of flow fields.")
    fields = (_field(item).flip(2) if swap_axes else _field(item) for item in value)
    if not from_first_frame:
        return chain_steps(fields, len(value))
    check_clip(len(value), Size.of(_field(value[0])))
    if len({tuple(getattr(field, "shape", ())) for field in value}) > 1:
        raise InputError("The flow fields differ in size. Use one size.")
    check_vectors(vectors := torch.stack([field.permute(2, 0, 1) for field in fields]))
    return Flow.of(vectors)


def _field(value: Any) -> Tensor:
    shape = tuple(getattr(value, "shape", ()))
    if len(shape) != 3 or 2 not in (shape[0], shape[2]):
        raise InputError(
            f"A flow field has the shape {list(shape)}, not [height, width, 2] or "
            "[2, height, width]. Wire the vectors, not their colour picture."
        )
    field = torch.as_tensor(value).float().cpu()
    return field if shape[2] == 2 else field.permute(1, 2, 0)
