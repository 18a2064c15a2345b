"""What must be read from ComfyUI's own video models, their VAEs and their latents."""

from collections.abc import Sequence
from itertools import count
from typing import Any

from comfy import latent_formats, model_sampling

from ...animateanything_core.errors import InputError
from ...animateanything_core.motion.latent import LatentGeometry

PROBE_LENGTH = 1000  # Latent frames: far enough into a clip that its start no longer matters.
# Models whose latent is not one clip that is sampled whole. Listed by name, since older ComfyUI
# releases lack some of the classes.
NOT_ONE_CLIP = {"WAN21_CausalAR", "WAN22_Animate", "WAN_Animate2"}


def geometry_of(vae: Any) -> LatentGeometry:
    if vae.latent_dim != 3 or not isinstance(vae.upscale_ratio, tuple):
        raise InputError("This VAE is for pictures or sound. Wire the model's video VAE.")
    frames = vae.upscale_ratio[0]
    # The number of frames that each latent frame adds is constant, or periodic in the VAE's chunk.
    added = [
        frames(length + 1) - frames(length) for length in range(PROBE_LENGTH, 2 * PROBE_LENGTH)
    ]
    chunk = next(period for period in count(1) if added[period:] == added[:-period])
    timing = (added[0], 0) if chunk == 1 else ((sum(added[:chunk]) - 1) // (chunk - 1), chunk)
    return LatentGeometry(vae.latent_channels, vae.spacial_compression_encode(), *timing)


def check_steerable(model: Any, geometry: LatentGeometry) -> None:
    name = type(model.model).__name__
    latent_format = model.get_model_object("latent_format")
    sampling = model.get_model_object("model_sampling")
    if latent_format.latent_dimensions != 3:
        raise InputError(f"{name} makes no video. Load a video model, such as Wan or LTX.")
    if not isinstance(sampling, model_sampling.CONST) or isinstance(
        sampling, model_sampling.IMG_TO_IMG_FLOW
    ):
        raise InputError(
            f"{name} cannot be steered, since it is no rectified-flow model. Use one that is, such "
            "as Wan or LTX. CogVideoX has its own node, Flow-Guided CogVideoX Sampler."
        )
    if NOT_ONE_CLIP & {kind.__name__ for kind in type(model.model).__mro__}:
        raise InputError(
            f"{name} cannot be steered, since its latent is not one clip that is sampled whole. "
            "Use an image-to-video model."
        )
    # MiniMax H3's format counts the channels of its sound, which are more than its video's.
    channels = getattr(model.model.diffusion_model, "latents_dim", latent_format.latent_channels)
    if channels != geometry.channels:
        raise InputError(
            f"The VAE has {geometry.channels} channels and {name} needs {channels}. "
            "Wire the VAE that decodes this model's video."
        )


def video_frames(shape: Sequence[int], conditioning: dict[str, list[dict[str, Any]]]) -> slice:
    """Which frames of a latent `[B,C,T,h,w]` are the video, and not guides that are cut off."""
    *_, length, height, width = shape
    start, stop = 0, length
    for values in (each for group in conditioning.values() for each in group):
        if (positions := values.get("keyframe_idxs")) is not None:  # LTX appends its guides.
            stop = length - positions.shape[2] // (height * width)
        if values.get("k6_reference_tail"):  # Kandinsky 6 appends its first picture.
            stop = length - 1
        for control in values.get("vace_frames", ()):
            # VACE prepends a reference picture, and leaves the second half of its channels blank.
            blank = latent_formats.Wan21().process_in(control[:, 16:, :1].float()).abs().max()
            start = max(start, int(blank < 0.05))
    return slice(start, stop)
