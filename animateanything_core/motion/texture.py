"""The images that the renderer warps."""

from dataclasses import dataclass

import cv2
import torch
from torch import Tensor

from .flow import Flow
from .rect import Rect


@dataclass(frozen=True, eq=False)
class Texture:
    """Four channels `[h,w,4]` that fill `rect` of the scene."""

    rgba: Tensor
    rect: Rect

    @classmethod
    def of(cls, planes: Tensor, rect: Rect) -> "Texture":
        """From `[4,h,w]` on the CPU."""
        if planes.stride(0) == 1:
            return cls(planes.permute(1, 2, 0).contiguous(), rect)
        # OpenCV interleaves several times as fast as PyTorch.
        return cls(torch.from_numpy(cv2.merge(list(planes.numpy()))), rect)

    def to(self, device: torch.device) -> "Texture":
        return Texture(self.rgba.to(device), self.rect)

    def support(self) -> Tensor:
        """`[h,w]` bool, where any channel is not zero."""
        return torch.from_numpy(cv2.inRange(self.rgba.numpy(), (0,) * 4, (0,) * 4) == 0)


def sampled_times(flow: Flow, most: int) -> list[float]:
    """Up to `most` of a flow's times, evenly spread, with the first and the last."""
    count = min(most, flow.frames)
    return [flow.times[round(i * (flow.frames - 1) / max(1, count - 1))] for i in range(count)]
