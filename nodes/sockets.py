"""Our socket types, and what ComfyUI's own become in the core."""

from comfy_api.latest import io
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from ..animateanything_core.errors import InputError


class Menu:
    """The sub-menus that nodes are listed in."""

    MOTION = "AnimateAnything/motion"
    LAYERS = "AnimateAnything/layers"
    VIDEO_MODELS = "AnimateAnything/video models"
    COGVIDEOX = "AnimateAnything/CogVideoX"
    FILES = "AnimateAnything/import and export"


MODELS = io.Custom("AA_MODELS")  # Models
SPARSE_FLOW = io.Custom("AA_SPARSE_FLOW")  # Drawing
CAMERA = io.Custom("AA_CAMERA")  # CameraPath
FLOW = io.Custom("AA_FLOW")  # Flow

# The same tensor is returned for an image each time, since the core caches by identity.
_PICTURES = WeakIdKeyDictionary()


def single_picture(image: Tensor, name: str = "image") -> Tensor:
    """The one picture `[H,W,3]` in an IMAGE `[B,H,W,C]`, which came to the input `name`."""
    if len(image) != 1:
        raise InputError(
            f"The {name} input holds {len(image)} pictures and takes one. "
            "Pick it with an ImageFromBatch node."
        )
    if image not in _PICTURES:
        planes = image[0].float()
        planes = planes[..., :3] if planes.shape[-1] >= 3 else planes[..., :1].expand(-1, -1, 3)
        _PICTURES[image] = planes.detach()
    return _PICTURES[image]


def even_sides(clip: Tensor) -> Tensor:
    """An IMAGE or MASK batch without the last line of an odd side, on which Save Video fails."""
    height, width = (side - side % 2 for side in clip.shape[1:3])
    return clip[:, :height, :width]
