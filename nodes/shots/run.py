"""One run of End Shot, which grows ComfyUI's graph by a part at a time."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import folder_paths
from comfy.utils import ProgressBar
from comfy_api.latest import InputImpl, io
from comfy_execution.graph_utils import GraphBuilder
from comfy_execution.utils import get_executing_context
from torch import Tensor

from ...animateanything_core.errors import InputError
from ...animateanything_core.formats.sound import Sound, add_sound
from ...animateanything_core.formats.video_out import write_clip
from ...animateanything_core.guidance.shots.job import ShotJob
from ...animateanything_core.limits import check_memory
from ...animateanything_core.motion.flow import DEFAULT_FPS
from ...animateanything_core.motion.size import Size, blank_clip
from ..messages import show_status
from ..progress import ticker
from .begin import part_outputs
from .body import ShotBody
from .cache import forget
from .step import STEP

FRAMES, OUTPUTS = 0, 3  # End Shot's output of float frames, and how many outputs it has.


@dataclass(eq=False)
class ShotRun:
    """The state that End Shot's steps share.

    Each part is a stand-in for Begin Shot, the body, a step that keeps the frames, and a step that
    expands into the next part. That last one waits until the shot ends, and ComfyUI holds a waiting
    node's inputs, so it must not be the one that takes the frames.

    Attributes:
        fps: None if the body gives it.
    """

    job: ShotJob
    body: ShotBody
    end: str
    fps: float | None
    wants_frames: bool
    _last_nodes: list[str] = field(default_factory=list, init=False)

    def next_part(self, **_: Any) -> io.NodeOutput:
        job, body, count = self.job, self.body, len(self.job.shot.starts)
        if count > 1:
            forget(self._last_nodes)
        is_unfinished, index = job.advance(), len(job.finished)
        ProgressBar(count, self.end).update_absolute(index)
        if not is_unfinished:
            return self._joined()
        show_status(f"Part {index + 1} of {count}")

        graph = GraphBuilder(f"{self.end}.{index + 1}.")
        has_end_frame = job.part.end_frames is not None
        if index or (body.needs_end_frame and not has_end_frame):
            begin = graph.node(STEP, "begin part", call=self._begin)
            begin.set_override_display_id(body.begin)
            results = body.copy(graph, begin.id, has_end_frame)
            self._last_nodes = list(graph.nodes)
        # The original nodes make the first part, so a preview among them needs no second run.
        else:
            results, self._last_nodes = body.results, body.inside
        keep = graph.node(STEP, "keep part", call=self._keep, **results)
        rest = graph.node(STEP, "next part", call=self.next_part, kept=keep.out(0))
        return io.NodeOutput(*map(rest.out, range(OUTPUTS)), expand=graph.finalize())

    def _begin(self) -> io.NodeOutput:
        return part_outputs(self.job.shot, self.job.part, len(self.job.finished))

    def _keep(
        self, frames: Tensor, fps: float = DEFAULT_FPS, audio: dict[str, Any] | None = None
    ) -> io.NodeOutput:
        if get_executing_context().list_index:
            raise InputError(
                "The nodes before End Shot make a list of videos, and a shot is one. Give them "
                "one prompt and one seed at a time."
            )
        sound = audio and Sound(audio["waveform"][0].float().cpu(), audio["sample_rate"])
        self.job.keep(frames[..., :3].float().cpu(), fps, sound or None)
        self._check_memory(Size.of(frames))
        return io.NodeOutput(None)

    def _check_memory(self, size: Size) -> None:
        if self.wants_frames:
            remedy = ", or use only its video output. Finished parts are kept"
            check_memory(self.job.shot.flow.frames, size, 12, "End Shot", remedy)

    def _joined(self) -> io.NodeOutput:
        job, count = self.job, self.job.shot.flow.frames
        show_status("Joining the parts")
        size, fps = Size.of(next(job.finished[0].frames(0, 1))), self.fps or job.finished[0].fps()
        self._check_memory(size)
        clip = blank_clip(count, *size.shape, 3) if self.wants_frames else None

        def frames() -> Iterator[Tensor]:
            tick = ticker(count)
            for index, frame in enumerate(job.frames()):
                if clip is not None:
                    clip[index] = frame
                tick()
                yield frame

        path = Path(folder_paths.get_temp_directory(), f"animateanything_{uuid.uuid4().hex}.mp4")
        write_clip(frames(), path, fps)
        audio = None
        if sound := job.sound(fps):
            add_sound(path, sound)
            audio = {"waveform": sound.waveform[None], "sample_rate": sound.rate}
        return io.NodeOutput(clip, InputImpl.VideoFromFile(str(path)), audio)
