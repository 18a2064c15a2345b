"""The moving preview, as messages in the order in which the editor can use them."""

import base64
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ..decompose.memo import TensorMemo
from ..decompose.picture import decompose
from ..motion.arrows import Click, Drawing, Point
from ..motion.flow import Flow, even_times
from ..motion.layered import LayeredPicture
from ..motion.rect import Rect
from ..motion.size import Size
from ..motion.window import Window
from ..perception.analysis import Analyser
from ..render.preview import prepare
from ..render.renderer import Renderer
from ..scene.build import Controls, NoDepthError, unify
from ..scene.framing import without_borders
from ..scene.joints import propose_joints
from ..scene.overlays import SplitDrawing, overlay_layer
from ..scene.regions import find_bodies, paint_region
from ..scene.strokes import StrokeRegions
from ..threads import map_in_order, on_one_core
from .pictures import Picture, to_jpeg
from .shapes import outline

FRAMES = 37
LONG_SIDE = 448
LARGE_LONG_SIDE = 768
JPEG_QUALITY = 85
DEPTH_RETRY_SECONDS = 300
FLAT_NOTE = "Shown flat: the depth model did not load. Wire depth, or set parallax to 0."


class Previewer:
    """Answers the editor: regions, proposed joints and the frames of its preview."""

    def __init__(self, analyser: Analyser):
        self._analyser = analyser
        self._memo = TensorMemo()  # Caches inpainted holes from one stroke to the next.
        self._next_depth_attempt = 0.0

    def messages(
        self,
        picture: Picture,
        controls: Controls,
        large: bool = False,
        output: Size | None = None,
        regions_only: bool = False,
    ) -> Iterator[dict[str, Any]]:
        """Yield `regions`; then, if anything moves, any `note`, the `frames` count, each `frame`.

        `shadows` comes before the frames if any travel with their objects, found or painted.
        With `regions_only`, the remaining work only warms the caches and yields empty messages.
        Frames show the whole picture. Where borders are hidden, `window` comes before them, with
        the part that a video of the shape of `output` shows.
        """
        small = picture.within(LARGE_LONG_SIDE if large else LONG_SIDE)
        size = Size.of(small)
        drawing = controls.drawing or Drawing()
        yield {"regions": self._regions(drawing, picture.pixels, size)}
        whole = replace(controls, hide_borders=False)
        if regions_only and drawing.moves:
            # While the arrow is being drawn, there is time to inpaint the hole that it will leave.
            for likely in _likely_drawings(drawing):
                flow, _ = self._flow(picture.pixels, replace(whole, drawing=likely), size)
                prepare(small, flow, self._memo)
                yield {}  # A newer request can cancel this one here.
        elif drawing.moves or controls.camera:
            flow, notes = self._flow(picture.pixels, whole, size)
            if controls.hide_borders:
                yield {"window": _zoomed_window(flow, output or size, controls.place).fractions()}
            # The editor plays from time 0 to 1, so a loop is sent with its closing frame.
            flow = replace(flow, times=even_times(FRAMES))
            yield from ({"note": note} for note in notes)
            layered = on_one_core(lambda: decompose(small, flow, self._memo))
            if shadows := _shadow_outline(layered):
                yield {"shadows": shadows}
            yield {"frames": flow.frames}
            for frame in map_in_order(Renderer(layered, flow).picture, flow.times):
                yield {"frame": base64.b64encode(to_jpeg(frame, JPEG_QUALITY)).decode()}
        if controls.drawing and not drawing.moves and drawing.mask is None:
            # The first arrow is about to be drawn, and should not have to wait for the analysis.
            paint_region([Click((0.5, 0.5))], picture.pixels, size, self._analyser)

    @torch.inference_mode()
    def outline(self, picture: Picture, drawing: Drawing) -> list[Any]:
        """The outline polygons of all of a drawing's regions."""
        regions = self._regions(drawing, picture.pixels, Size.of(picture.within(LONG_SIDE)))
        return [ring for region in regions for ring in region["outline"]]

    @torch.inference_mode()
    def joints(self, picture: Picture, tip: Point) -> Sequence[Point]:
        return propose_joints(tip, self._analyser.of(picture.pixels), Size.of(picture.pixels))

    def _regions(self, drawing: Drawing, picture: Tensor, size: Size) -> list[dict[str, Any]]:
        shares = SplitDrawing.of(drawing.numbered())
        patches = StrokeRegions.of(shares.picture, picture, size, self._analyser)
        bodies = find_bodies(patches.rest, picture, size, self._analyser)
        holds = [
            paint_region(hold.edits, picture, size, self._analyser) for hold in shares.picture.holds
        ]
        found = [("streams", each.strokes, each.region) for each in patches.streams]
        found += [("arrows", tuple(shares.indices[i] for i in b.arrows), b.region) for b in bodies]
        for added in shares.added:
            region = overlay_layer(added.overlay, size).region.on(Rect.of(size)) > 0.5
            if added.arrows:
                found.append(("arrows", tuple(added.arrows), region))
            for index in added.holds:
                holds[index] = holds[index] | region
        found += [("sways", each.strokes, each.region) for each in patches.sways]
        found += [("holds", (index,), region) for index, region in enumerate(holds)]
        return [
            {
                "places": [{"list": kind, "index": index} for index in indices],
                "outline": outline(region),
            }
            for kind, indices, region in found
        ]

    def _flow(self, picture: Tensor, controls: Controls, size: Size) -> tuple[Flow, list[str]]:
        camera = controls.camera
        estimates = camera and camera.travels() and controls.parallax and controls.depth is None
        # A download that fails can take seconds to do so: too long to try after every stroke.
        if not estimates or time.monotonic() >= self._next_depth_attempt:
            try:
                return unify(picture, controls, FRAMES, size, self._analyser), []
            except NoDepthError:
                self._next_depth_attempt = time.monotonic() + DEPTH_RETRY_SECONDS
        flat = replace(controls, parallax=0)
        return unify(picture, flat, FRAMES, size, self._analyser), [FLAT_NOTE]


def _shadow_outline(layered: LayeredPicture) -> list[Any]:
    shadows = (cutout.shadow for cutout in layered.cutouts if cutout.shadow)
    return [ring for each in shadows for ring in outline(layered.picture.cut(each.area, each.rect))]


def _likely_drawings(drawing: Drawing) -> list[Drawing]:
    """The likely final forms of a drawing whose last arrow is unfinished, likeliest first.

    A short arrow on a face turns the head, and a longer one moves the whole figure.
    """
    if not drawing.arrows or (last := drawing.arrows[-1]).swivel is not None:
        return [drawing]
    return [replace(drawing, arrows=(*drawing.arrows[:-1], replace(last, swivel=False))), drawing]


def _zoomed_window(flow: Flow, output: Size, place: float) -> Window:
    fitting = output.scaled(min(own / side for own, side in zip(flow.size, output, strict=True)))
    return without_borders(replace(flow, window=Window.of(flow.size, fitting, place))).window
