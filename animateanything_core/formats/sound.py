"""A sound track, and adding one to an .mp4."""

from dataclasses import dataclass
from pathlib import Path

import av
from torch import Tensor

from .files import writing

AAC_RATE = 48_000  # AAC takes only some rates, so the encoder resamples to this one.


@dataclass(frozen=True, eq=False)
class Sound:
    """`waveform` is `[channels,samples]` float32, with `rate` samples a second."""

    waveform: Tensor
    rate: int


def add_sound(path: Path, sound: Sound) -> None:
    """Give a silent .mp4 a sound track. Its pictures are copied, not encoded again."""
    layout = av.AudioLayout(f"{len(sound.waveform)}c").name
    with (
        writing(path) as draft,
        av.open(str(draft), "w", "mp4", options={"movflags": "+faststart"}) as container,
        av.open(str(path)) as silent,
    ):
        video = container.add_stream_from_template(silent.streams.video[0])
        audio = container.add_stream("aac", AAC_RATE, layout=layout)
        frame = av.AudioFrame.from_ndarray(sound.waveform.contiguous().numpy(), "fltp", layout)
        frame.sample_rate, frame.pts = sound.rate, 0
        container.mux([*audio.encode(frame), *audio.encode()])
        for packet in silent.demux():
            if packet.dts is not None:
                packet.stream = video
                container.mux(packet)
