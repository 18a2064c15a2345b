"""The nodes that run the artist's own video graph once for each part of a shot."""

from comfy_api.latest import io

from .begin import BeginShot
from .end import EndShot
from .step import ShotStep

NODES: list[type[io.ComfyNode]] = [BeginShot, EndShot, ShotStep]
