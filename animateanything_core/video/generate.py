"""From picture and flow to finished frames in one call, outside ComfyUI."""

from pathlib import Path

from torch import Tensor

from ..motion.flow import Flow
from .autoencoder import decode
from .models import VideoModels
from .sampler import sample
from .settings import Settings


def generate_video(
    picture: Tensor,
    flow: Flow,
    model_folder: Path | str,
    prompt: str,
    steps: int,
    seed: int,
    adapter: Path | None = None,
) -> tuple[Tensor, float]:
    """Frames `[F,H,W,3]` at the flow's size, and their rate. F is the model's own frame count."""
    settings = Settings(prompt=prompt, steps=steps, seed=seed)
    models = VideoModels.open(Path(model_folder), adapter=adapter)
    sampled = sample(picture, flow, models, settings)
    models.host.forget("transformer")
    return sampled.framing.restored(decode(sampled.latents, models)), models.fps
