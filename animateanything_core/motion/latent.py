"""How a video VAE's latent maps to the frames and pixels of a clip."""

from dataclasses import dataclass
from itertools import accumulate

from .size import Size


@dataclass(frozen=True)
class LatentGeometry:
    """The shape of a causal VAE's latent, whose first latent frame holds one frame alone.

    Attributes:
        spatial_stride: pixels along each side of a latent cell.
        temporal_stride: frames in each of the other latent frames.
        chunk: for a VAE that encodes in chunks, the latent frames in each. Every chunk then
            starts with a single frame. 0 for one that does not.
    """

    channels: int
    spatial_stride: int
    temporal_stride: int
    chunk: int = 0

    def spans(self, latent_frames: int) -> list[int]:
        """How many frames each latent frame holds."""
        chunk = self.chunk or latent_frames
        return [self.temporal_stride if index % chunk else 1 for index in range(latent_frames)]

    def frames(self, latent_frames: int) -> int:
        return sum(self.spans(latent_frames))

    def latent_frames(self, frames: int) -> int:
        """How many latent frames a clip fills. Frames that are left over are dropped."""
        return sum(end <= frames for end in accumulate(self.spans(frames)))

    def shape(self, frames: int, size: Size) -> tuple[int, int, int, int]:
        """`[C,T,h,w]` for a clip."""
        height, width = (side // self.spatial_stride for side in size.shape)
        return self.channels, self.latent_frames(frames), height, width


COGVIDEOX = WAN_2_1 = LatentGeometry(channels=16, spatial_stride=8, temporal_stride=4)
