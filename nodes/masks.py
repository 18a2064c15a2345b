"""The polarity of a wired MASK, inferred from the graph unless the artist sets it."""

import re
from collections.abc import Sequence
from typing import Any

from comfy_api.latest import io
from comfy_execution.graph_utils import is_link
from torch import Tensor

import nodes  # ComfyUI's own nodes.py.

from ..animateanything_core.motion.arrows import Point
from ..animateanything_core.motion.cutouts import (
    AUTO,
    BLACK,
    MARKS,
    WHITE,
    to_alpha,
    white_on_thing,
)
from .wired import link_to, prompt_node

# Nodes whose MASK is 1 - alpha. Other packs' loaders follow Load Image in this.
_GIVES_TRANSPARENCY = re.compile(r"load.?image|image.?load|SplitImageWithAlpha", re.IGNORECASE)
_MASK_EDITOR_FILE = "clipspace"


def marks_input(mask: str = "mask") -> io.Input:
    """The widget that sets the polarity of the input named `mask`."""
    return io.Combo.Input(
        f"{mask}_marks",
        list(MARKS),
        default=AUTO,
        optional=True,
        tooltip=f"Which part of {mask} is meant. 'auto' takes the opaque part of a cut-out from "
        "Load Image, and the white part of any other mask.",
    )


def wired_mask(name: str, mask: Tensor, marks: str, spots: Sequence[Point] = ()) -> Tensor:
    """The MASK that came to the running node's input `name`, made white on the thing."""
    return white_on_thing(mask, marks, is_cut_out(name), spots, name)


def layer_alpha(name: str, mask: Tensor, marks: str) -> Tensor:
    """Alpha `[B,h,w]`. It is not scaled up to 1, since a layer may be translucent."""
    # An empty mask counts too: Load Image gives that for a file that is opaque all over.
    from_graph = BLACK if is_cut_out(name) else WHITE
    mask = white_on_thing(mask, from_graph if marks == AUTO else marks, is_cut_out=False)
    return mask.reshape(-1, *mask.shape[-2:])


def first_mask(mask: Tensor) -> Tensor:
    """Alpha `[H,W]` from a MASK. A batch is taken to be a clip, and its first frame is used."""
    return to_alpha(mask.reshape(-1, *mask.shape[-2:])[0])


def is_cut_out(name: str) -> bool:
    """Whether the running node's input `name` is a picture's transparency, 1 - alpha.

    The link is traced upstream through nodes that grow, blur, scale or invert the mask.
    """
    link: list[Any] | None = link_to(name)
    inverted = False
    while link:
        source = prompt_node(link[0])
        kind, inputs = source["class_type"], source["inputs"]
        if _GIVES_TRANSPARENCY.search(kind):
            from_alpha = _output(link)[0] == "MASK" and inputs.get("channel", "alpha") == "alpha"
            return from_alpha and not inverted and not is_painted(str(inputs.get("image")))
        switches = (key for key, value in inputs.items() if value is True)
        words = " ".join([kind, _output(link)[1], *switches])
        inverted ^= "invert" in words.lower()
        link = _mask_source(link)
    return False


def is_painted(file: str) -> bool:
    """Whether ComfyUI's mask editor saved this file. It makes what was painted transparent."""
    return _MASK_EDITOR_FILE in file


def _mask_source(link: list[Any]) -> list[Any] | None:
    """The link that brought the mask to the node at `link`, or None if that node made it."""
    source = prompt_node(link[0])
    kind, inputs = source["class_type"], source["inputs"]
    is_picture = _output(link)[0] == "IMAGE"
    from_picture = kind == "ImageToMask" and inputs["channel"] != "alpha"
    wanted = "IMAGE" if from_picture or (is_picture and kind != "MaskToImage") else "MASK"
    links = (value for value in inputs.values() if is_link(value))
    return next((each for each in links if _output(each)[0] == wanted), None)


def _output(link: list[Any]) -> tuple[str, str]:
    """The type and the name of the output at `link`. A node that takes any type passes on MASK."""
    source = nodes.NODE_CLASS_MAPPINGS[prompt_node(link[0])["class_type"]]
    kind = str(source.RETURN_TYPES[link[1]])
    names = getattr(source, "RETURN_NAMES", None) or ()
    name = str(names[link[1]]) if link[1] < len(names) else ""
    return "MASK" if kind in ("*", io.MatchType.io_type) else kind, name
