"""Drag-to-Sparse-Flow: the node that holds the editor."""

import json
from dataclasses import replace
from typing import Any

from comfy_api.latest import io
from comfy_execution.graph_utils import is_link
from torch import Tensor

from ..animateanything_core.errors import InputError
from ..animateanything_core.formats.keypoints import read_faces
from ..animateanything_core.motion.arrows import Drawing
from ..animateanything_core.motion.cutouts import AUTO, moving_spots, to_alpha, white_on_thing
from ..animateanything_core.motion.document import EMPTY_DOCUMENT, document_schema, parse_document
from ..animateanything_core.motion.document_out import write_document
from ..animateanything_core.motion.overlay import Overlay
from .editor_images import UI_KEY, editor_images, file_of
from .masks import is_cut_out, marks_input
from .sockets import SPARSE_FLOW, Menu
from .wired import link_to, prompt_node

PICTURES_KEPT = 8
_ADDED: dict[str, tuple[Overlay, ...]] = {}
# For each mask file saved for the editor, whether it came from a picture's transparency.
CUT_OUT_FILES: dict[str, bool] = {}


def added_layers(file: str) -> tuple[Overlay, ...]:
    """The added layers of the picture that a run saved for the editor as `file`."""
    return _ADDED.get(file, ())


def is_first_run(arrows: Drawing | None) -> bool:
    """Whether a run with no motion may have been queued only to give the editor its picture.

    Only Load Image's picture shows in the editor without a run.
    """
    if arrows is None:
        return False
    return bool(arrows.overlays) or prompt_node(link_to("image")[0])["class_type"] != "LoadImage"


def _comes_from_action(link: list[Any]) -> bool:
    """Whether an Animate Subject node is in the chain of `arrows` inputs that ends at `link`."""
    source = prompt_node(link[0])
    earlier = source["inputs"].get("arrows")
    return source["class_type"] == "AAAction" or (is_link(earlier) and _comes_from_action(earlier))


class DragToSparseFlow(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="AADragToSparseFlow",
            display_name="Drag-to-Sparse-Flow",
            category=Menu.MOTION,
            description="Draw arrows and pins on a picture to say where things go.",
            search_aliases=["arrows", "drag", "motion editor", "trajectory"],
            has_intermediate_output=True,
            inputs=[
                io.Image.Input("image", tooltip="The picture to draw on."),
                io.String.Input(
                    "motion",
                    default=EMPTY_DOCUMENT,
                    extra_dict={"widgetType": "AA_MOTION", "document": document_schema()},
                    tooltip="Drag on the picture to draw. Saved as a motion document (JSON).",
                ),
                io.Mask.Input(
                    "mask",
                    optional=True,
                    tooltip="White marks what moves; a cut-out's MASK works too. Without it, the "
                    "object under each arrow moves.",
                ),
                SPARSE_FLOW.Input(
                    "arrows", optional=True, tooltip="Other arrows or imported tracks to add to."
                ),
                marks_input(),
                io.Custom("FACE_LANDMARKS").Input(
                    "face_landmarks",
                    optional=True,
                    tooltip="From Detect Face Landmarks (MediaPipe), run on this picture. A head "
                    "turn then always finds its face.",
                ),
            ],
            outputs=[
                SPARSE_FLOW.Output("arrows", tooltip="The arrows, for Generate Unified Flow.")
            ],
        )

    @classmethod
    def validate_inputs(cls, motion: str | None = None) -> bool | str:
        try:
            parse_document(motion or "")
        except InputError as error:
            return str(error)
        return True

    @classmethod
    def build(
        cls, motion: str, mask: Tensor | None, marks: str, cut_out: bool, arrows: Drawing | None
    ) -> Drawing:
        drawing = parse_document(motion).joined(arrows or Drawing())
        if mask is None:
            return drawing
        masks = white_on_thing(mask, marks, cut_out, moving_spots(drawing))
        # Several masks, as a detector gives for several objects, all count.
        return replace(drawing, mask=to_alpha(masks.reshape(-1, *mask.shape[-2:]).amax(0)))

    @classmethod
    def execute(
        cls,
        image: Tensor,
        motion: str,
        mask: Tensor | None = None,
        arrows: Drawing | None = None,
        mask_marks: str = AUTO,
        face_landmarks: Any = None,
    ) -> io.NodeOutput:
        cut_out = mask is not None and is_cut_out("mask")
        drawing = cls.build(motion, mask, mask_marks, cut_out, arrows)
        if face_landmarks is not None:
            drawing = replace(drawing, faces=read_faces(face_landmarks, "face_landmarks"))
        # The editor gets the raw mask, since `mask_marks` and the strokes may still change.
        wired = None if mask is None else mask.reshape(-1, *mask.shape[-2:]).amax(0, keepdim=True)
        shown = editor_images(image=image, mask=wired)
        files = shown[UI_KEY][0]
        _ADDED.pop(files["image"], None)
        _ADDED[files["image"]] = drawing.overlays
        if len(_ADDED) > PICTURES_KEPT:
            del _ADDED[next(iter(_ADDED))]
        if mask is not None:
            CUT_OUT_FILES[files["mask"]] = cut_out
        if arrows is not None and _comes_from_action(link_to("arrows")):
            # The editor can import these strokes, and uses their mask to preview its own.
            inherited = None if arrows.mask is None else file_of(arrows.mask[None])
            files["arrows"] = json.dumps({"strokes": write_document(arrows), "mask": inherited})
        return io.NodeOutput(drawing, ui=shown)
