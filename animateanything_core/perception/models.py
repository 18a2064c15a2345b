"""The small pretrained models, and how each is loaded."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..errors import InputError
from ..hub import public_model
from ..installation import install_advice

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
# Several times as fast as the 1024 that SAM was trained at. Its attention windows tile this side
# with no padding.
SAM_VIDEO_SIDE = 448


class Pretrained(NamedTuple):
    """A public checkpoint, the transformers class that runs it, and any change to its config."""

    repo_id: str
    class_name: str
    configure: Callable[[Any], None] = lambda config: None

    def load(self, folders: Sequence[Path]) -> Any:
        """Load the model from one of `folders` or the hub's cache, or else download it."""
        import transformers
        from safetensors import SafetensorError

        if not hasattr(transformers, self.class_name):
            raise InputError(
                f"transformers {transformers.__version__} cannot run {self.repo_id}. "
                f"{install_advice()}"
            )
        folder = public_model(self.repo_id, folders)
        remedy = "Delete that folder, and it is downloaded again."
        # SAM's checkpoint holds more than `Sam2Model` uses, about which transformers would warn.
        verbosity = transformers.logging.get_verbosity()
        transformers.logging.set_verbosity_error()
        try:
            architecture = getattr(transformers, self.class_name)
            config = architecture.config_class.from_pretrained(folder)
            self.configure(config)
            model, report = architecture.from_pretrained(
                folder,
                config=config,
                use_safetensors=True,
                dtype=torch.float32,
                output_loading_info=True,
            )
        except (OSError, RuntimeError, SafetensorError, ValueError) as error:
            raise InputError(
                f"{folder} is damaged or is not {self.repo_id} ({error}). {remedy}"
            ) from error
        finally:
            transformers.logging.set_verbosity(verbosity)
        if report["missing_keys"]:
            raise InputError(f"{folder} lacks weights that {self.repo_id} has. {remedy}")
        return model.eval()


def _at_video_side(config: Any) -> None:
    side = config.image_size = config.prompt_encoder_config.image_size = SAM_VIDEO_SIDE
    config.vision_config.backbone_feature_sizes = [[side // stride] * 2 for stride in (4, 8, 16)]
    config.memory_attention_rope_feat_sizes = [side // 16] * 2


SAM = Pretrained("facebook/sam2.1-hiera-tiny", "Sam2Model")
SAM_VIDEO = Pretrained(SAM.repo_id, "Sam2VideoModel", _at_video_side)
DINO = Pretrained("facebook/dinov2-small", "Dinov2Model")
DEPTH_ANYTHING = Pretrained(
    "depth-anything/Depth-Anything-V2-Small-hf", "DepthAnythingForDepthEstimation"
)


def normalised(pictures: Tensor) -> Tensor:
    """Pictures `[N,H,W,3]` in 0..1 as `[N,3,H,W]`, as all of these models take them."""
    mean, deviation = pictures.new_tensor([IMAGENET_MEAN, IMAGENET_STD])
    return ((pictures - mean) / deviation).permute(0, 3, 1, 2)
